// Choosing the model. The choice is remembered for as long as the server's own default stays the same.

import { button, h, input, menu } from "./dom.js";
import { call } from "./server.js";
import { edit, notify, set, state } from "./store.js";

let latest = 0;

/** Without a name, the server's default. Only that may fall back to the pocket model. */
async function load(name) {
  const ticket = ++latest;
  notify("loading", { text: `Loading the tokenizer of ${name ?? state.boot.default_model}…` });
  const model = await call("model", { model: name }).finally(() => ticket === latest && notify("loading", null));
  if (ticket !== latest) return;
  set({ model, showRun: state.showRun && Boolean(state.running) });
  notify("model", model.fallback ? { text: model.fallback, action: ["Retry", () => load(null)], lasting: true } : null);
  if (!model.has_template && state.desk && !state.desk.raw) edit({ raw: model.raw_start });
}

export async function chooseModel(name) {
  try {
    await load(name);
    localStorage.model = JSON.stringify({ name, insteadOf: state.boot.default_model });
    ["suggested", "choice"].forEach((cause) => notify(cause, null));
  } catch (error) {
    notify("choice", { text: error.message, action: ["Retry", () => chooseModel(name)] });
  }
}

/** A model that was chosen here and now fails is not replaced: the page says why, and offers the default. */
export async function firstModel() {
  const { name, insteadOf } = JSON.parse(localStorage.model ?? "{}");
  const standard = state.boot.default_model;
  if (insteadOf !== standard || name === standard) return load(null);
  await load(name).catch((error) => {
    const giveUp = () => {
      localStorage.removeItem("model");
      return load(null);
    };
    notify("model", { text: error.message, action: [`Use ${standard} instead`, giveUp], lasting: true });
  });
}

let typed = "";

export function modelMenu() {
  const { boot, model } = state;
  const choose = (name) =>
    button(name === "pocket" ? "pocket (a toy, works offline)" : name, () => chooseModel(name), {
      "aria-current": name === model.name,
    });
  const onsubmit = (event) => {
    event.preventDefault();
    event.target.closest("details").open = false;
    if (typed.trim()) return chooseModel(typed.trim());
  };
  return menu(
    model.toy ? "pocket · a toy, not Google's model" : model.name.replace(/^[/~.].*\/(?=.)/, "…/"),
    { class: "right", id: "model", title: model.name },
    boot.models.map(choose),
    boot.trusted &&
      h(
        "form.line",
        { onsubmit },
        input("Hub ID", typed, (text) => (typed = text), { placeholder: "any Hub ID" }),
        h("button", null, "Load"),
      ),
  );
}
