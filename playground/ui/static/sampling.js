// @ts-check
// The Sampling menu: the settings of a run.

import { checkbox, field, h, input, labelled, menu, select } from "./dom.js";
import { edit, state } from "./store.js";

/** @type {Record<string, [label: string, props: object]>} */
const NUMBERS = {
  temperature: ["Temperature (0 is greedy)", { min: 0, step: 0.1 }],
  top_k: ["Top-k (0 is off)", { min: 0 }],
  top_p: ["Top-p", { min: 0, max: 1, step: 0.05 }],
  seed: ["Seed", { min: 0, placeholder: "random" }],
  max_tokens: ["Length in tokens", { min: 1 }],
  thought_budget: ["Thought budget", { min: 0, placeholder: "none" }],
  max_rounds: ["Tool rounds", { min: 1 }],
};
const MODEL_TURN = { null: "unless an answer is last", true: "always", false: "never" };

/** @param {string} name */
function number(name) {
  const { desk, model } = state;
  const [label, props] = NUMBERS[name];
  /** @param {string} text */
  const write = (text) =>
    edit({ settings: { ...state.desk.settings, [name]: text === "" ? null : Number(text) } }, name);
  const focused = /** @type {HTMLInputElement | null} */ (document.activeElement);
  const value = focused?.name === name ? focused.value : (desk.settings[name] ?? ""); // "0." is still being typed.
  const lacks = name === "thought_budget" && !model.has_channel && "This model has no thought channel.";
  // A value that is set can always be cleared.
  const shared = {
    type: "number",
    name,
    placeholder: model.defaults[name],
    disabled: lacks && value === "",
    title: lacks,
  };
  return labelled(label, input(label, value, write, { ...shared, ...props }));
}

/** @type {(label: string, name: "preserve_thinking" | "sanitize_control_tokens", lacks?: string | null) => unknown} */
function flag(label, name, lacks) {
  const on = state.desk[name];
  const box = checkbox(on, (checked) => edit({ [name]: checked || null }), { disabled: Boolean(lacks) && !on });
  return labelled([label, lacks && h("small.quiet", null, lacks)], box);
}

export function samplingMenu() {
  const { desk, model } = state;
  const { opening } = desk;
  const parts = { answer: "answer", ...((model.has_channel || opening.kind === "thought") && { thought: "thought" }) };
  /** @param {string} value */
  const chooseTurn = (value) => edit({ add_generation_prompt: JSON.parse(value) });
  return menu(
    opening.text ? "Sampling · reply begun" : "Sampling",
    { class: "up" },
    Object.keys(NUMBERS).map(number),
    flag("Keep earlier thoughts on calls (preserve_thinking)", "preserve_thinking", model.lacks.preserve_thinking),
    flag("Keep typed control tokens as plain text", "sanitize_control_tokens"),
    labelled("Open a model turn", select("Open a model turn", `${desk.add_generation_prompt}`, MODEL_TURN, chooseTurn)),
    labelled(
      "Begin the reply's",
      select("Part to begin", opening.kind, parts, (kind) => edit({ opening: { ...opening, kind } })),
    ),
    field("Start of the reply", opening.text, (text) => edit({ opening: { ...opening, text } }, "opening"), {
      class: "boxed",
      placeholder: "Words for the model to continue",
    }),
  );
}
