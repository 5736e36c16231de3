// @ts-check
// The Sampling menu: the settings of a run.

import { input, labelled, menu } from "./dom.js";
import { edit, state } from "./store.js";

/** @type {Record<string, [label: string, props: object]>} */
const NUMBERS = {
  temperature: ["Temperature (0 is greedy)", {
    min: 0,
    step: 0.1,
    title: "At 0 the likeliest token is always chosen. The higher it is, the more often others are",
  }],
  top_k: ["Top-k (0 is off)", { min: 0, title: "Choose only among this many of the likeliest tokens" }],
  top_p: ["Top-p", {
    min: 0,
    max: 1,
    step: 0.05,
    title: "Choose only among the likeliest that add up to this, from 0 to 1",
  }],
  seed: ["Seed", { min: 0, placeholder: "random", title: "The same number repeats the same random choices" }],
  max_tokens: ["Length in tokens", { min: 1, title: "The reply is cut off here. Its thought counts too" }],
  thought_budget: ["Thought budget", {
    min: 0,
    placeholder: "none",
    title: "The thought is closed after this many tokens",
  }],
  max_rounds: ["Tool rounds", { min: 1, title: "How often the model may call tools in one run" }],
};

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

/** Opening a run or a request may have set these, and they change every reply. So they show outside too. */
const ON_THE_BUTTON = { seed: "seed", temperature: "temp.", max_tokens: "length" };

export function samplingMenu() {
  const { settings } = state.desk;
  const shown = Object.entries(ON_THE_BUTTON).filter(([name]) => (settings[name] ?? null) !== null);
  const label = ["Sampling", ...shown.map(([name, word]) => `${word} ${settings[name]}`)].join(" · ");
  return menu(label, {}, Object.keys(NUMBERS).map(number));
}
