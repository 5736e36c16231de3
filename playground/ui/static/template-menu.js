// @ts-check
// The template's name above the stream, which is also the menu of its rarer switches.

import { checkbox, h, labelled, menu, plural, select } from "./dom.js";
import { edit, state } from "./store.js";

const MODEL_TURN = { null: "unless an answer is last", true: "always", false: "never" };

/** @type {(label: string, name: "preserve_thinking" | "sanitize_control_tokens", lacks?: string | null) => unknown} */
function flag(label, name, lacks) {
  const on = state.desk[name];
  const box = checkbox(on, (checked) => edit({ [name]: checked || null }), { disabled: Boolean(lacks) && !on });
  return labelled([label, h("small.quiet", null, lacks ?? name)], box);
}

export function templateMenu() {
  const { desk, model } = state;
  if (!model.has_template) return h("span.quiet", { id: "revision" }, model.template);
  const changed = [desk.preserve_thinking, desk.sanitize_control_tokens, desk.add_generation_prompt !== null];
  const options = changed.filter(Boolean).length;
  /** @param {string} value */
  const chooseTurn = (value) => edit({ add_generation_prompt: JSON.parse(value) });
  return menu(
    options ? `${model.template} · ${plural(options, "option")} set` : model.template,
    { class: "plain right", id: "revision", title: "The template's options" },
    flag("Keep earlier thoughts on calls", "preserve_thinking", model.lacks.preserve_thinking),
    flag("Keep typed control tokens as plain text", "sanitize_control_tokens"),
    labelled(
      ["Open a model turn", h("small.quiet", null, "add_generation_prompt")],
      select("Open a model turn", `${desk.add_generation_prompt}`, MODEL_TURN, chooseTurn),
    ),
  );
}
