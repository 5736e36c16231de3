// @ts-check
// Choosing the model. The choice belongs to the conversation, and holds while the server's default stays the same.

/** @import { Model, Notice } from "./types.js" */
import { button, h, input, menu } from "./dom.js";
import { call } from "./server.js";
import { tabPreferences } from "./storage/preferences.js";
import { dispatch, edit, follow, notify, onAnyChange, set, state } from "./store.js";

/** @type {string | null | undefined} The name that `state.model` was last asked for by. Null is the default. */
let requested;
let latest = 0;
let loading = false;
let typed = "";
let isFallbackDismissed = Boolean(tabPreferences.get("fallback")); // The menu and the legend still say "toy".

function wanted() {
  const model = state.conversation?.model;
  return model?.insteadOf === state.boot.default_model ? model.name : null;
}

/** Whether `state.model` is about to change, so that a run should wait. */
export const isLoadingModel = () => loading;

/**
 * Resolves to nothing if another model has been asked for meanwhile.
 * @type {(name: string | null) => Promise<Model | undefined>}
 */
async function fetchModel(name) {
  const ticket = ++latest;
  loading = true;
  notify("model", { text: `Loading the tokenizer of ${name ?? state.boot.default_model}…` });
  try {
    const model = await call("model", { model: name });
    return ticket === latest ? model : undefined;
  } finally {
    if (ticket === latest) {
      loading = false;
      set({ notices: { ...state.notices, model: null } });
    }
  }
}

// A base model has only the raw prompt, so an empty one is given its start.
follow(() => [state.conversation.id, state.model], () => {
  const { has_template, raw_start } = state.model;
  if (!has_template && raw_start && !state.desk.raw) edit({ raw: raw_start });
});

/** Only the server's default may fall back to the pocket model. For another, the page says why it failed. */
export async function loadWanted() {
  const name = (requested = wanted());
  try {
    const model = await fetchModel(name);
    if (model) set({ model });
  } catch (error) {
    const standard = state.boot.default_model;
    /** @type {Notice["action"]} */
    const action = name
      ? [`Use ${standard} instead`, () => dispatch({ type: "model", model: null })]
      : ["Retry", loadWanted];
    const meanwhile = state.model ? ` The page still shows ${state.model.name}.` : "";
    const text = /** @type {Error} */ (error).message + meanwhile;
    notify("model", { text, action, holds: () => wanted() === name, dismiss: null });
  }
}

onAnyChange(() => state.conversation && wanted() !== requested && loadWanted());

/**
 * The conversation changes only once the model has loaded.
 * @param {string} name
 */
export async function chooseModel(name) {
  const { id } = state.conversation;
  const holds = () => state.conversation.id === id;
  try {
    const model = await fetchModel(name);
    if (!model || !holds()) return;
    requested = name;
    dispatch({ type: "model", model: { name, insteadOf: state.boot.default_model } });
    set({ model });
  } catch (error) {
    notify("model", { text: /** @type {Error} */ (error).message, action: ["Retry", () => chooseModel(name)], holds });
  }
}

/** @returns {Notice | null} */
function otherModelNotice() {
  const { conversation: { madeWith }, model } = state;
  if (!madeWith || madeWith.name === model.name || (!madeWith.name && madeWith.fingerprint === model.fingerprint)) {
    return null;
  }
  const { name } = madeWith;
  const source = name ?? (madeWith.fingerprint && "another model, from a folder");
  return {
    text: source
      ? `This was made with ${source}. ${model.name} may give it other tokens.`
      : `These numbers are read as token IDs of ${model.name}. Another model's IDs stand for other tokens.`,
    action: name ? [`Switch to ${name}`, () => chooseModel(name)] : undefined,
    dismiss: () => dispatch({ type: "acceptModel" }),
  };
}

/** @returns {Notice | null} */
function fallbackNotice() {
  const { fallback } = state.model;
  if (!fallback || isFallbackDismissed) return null;
  return {
    text: "Gemma did not load, so this is a toy model.",
    details: `The pocket model has its own vocabulary, and is not Google's. ${fallback}`,
    action: ["Retry", loadWanted],
    dismiss: () => {
      isFallbackDismissed = true;
      tabPreferences.set("fallback", "dismissed");
      set();
    },
  };
}

/** @returns {Record<string, Notice | null>} */
export const modelNotices = () =>
  state.model && state.conversation ? { fallback: fallbackNotice(), suggested: otherModelNotice() } : {};

export function modelMenu() {
  const { boot, model } = state;
  /** @param {string} name */
  const choice = (name) =>
    button(name === "pocket" ? "pocket (a toy, works offline)" : name, () => chooseModel(name), {
      "aria-current": name === model.name,
    });
  /** @param {any} event */
  function onsubmit(event) {
    event.preventDefault();
    event.target.closest("details").open = false;
    if (typed.trim()) chooseModel(typed.trim());
  }
  const hubId = input("Hub ID", typed, (text) => (typed = text), { placeholder: "any Hub ID", required: true });
  return menu(
    model.toy ? "pocket · a toy, not Google's model" : model.name.replace(/^[/~.].*\/(?=.)/, "…/"),
    { class: "right", id: "model", title: model.name },
    boot.models.map(choice),
    boot.trusted && h("form.line", { onsubmit }, hubId, h("button", null, "Load")),
  );
}
