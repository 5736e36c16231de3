// @ts-check
// The words with which each new reply begins, as the conversation's last card.

import { field, focusSoon, h, link, select } from "./dom.js";
import { assign, edit, isRaw, state } from "./store.js";

/** The conversation in which the card was asked for. There it stays while it is empty. */
const asked = { id: "" };

const isShown = () => Boolean(state.desk.opening.text) || (asked.id === state.conversation.id && !isRaw());

function begin() {
  assign(asked, { id: state.conversation.id });
  focusSoon("[aria-label='Start of the reply']");
}

export const beginLink = () => !isShown() && link("+ begin the reply", begin);

export function begunCard() {
  if (!isShown()) return null;
  const { desk: { opening }, model, conversation } = state;
  const parts = { answer: "answer", ...((model.has_channel || opening.kind === "thought") && { thought: "thought" }) };
  /** @param {string} text */
  function write(text) {
    asked.id = conversation.id;
    edit({ opening: { ...opening, text } }, "opening");
  }
  function remove() {
    assign(asked, { id: "" });
    if (opening.text) edit({ opening: { ...opening, text: "" } });
  }
  return h(
    "article.card.begun",
    { key: "begun" },
    h(
      "div.line",
      null,
      h("h3", null, "Begin each new"),
      select("Part to begin", opening.kind, parts, (kind) => edit({ opening: { ...opening, kind } })),
      h("span.gap"),
      link("✕", remove, { "aria-label": "Do not begin the reply" }),
    ),
    field("Start of the reply", opening.text, write, { placeholder: "Words for the model to continue" }),
  );
}
