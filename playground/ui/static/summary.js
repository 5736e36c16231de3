// @ts-check
// Carry over: the model summarises a thought, and the summary begins the next message.

import { focusSoon, toast } from "./dom.js";
import { exclusively, listen, submit } from "./jobs.js";
import { editableParts } from "./state/cards.js";
import { editCard, state } from "./store.js";

/** @param {string} thought */
export const carryOver = (thought) =>
  exclusively(async (job) => {
    if (!(await submit(job, { kind: "summary", desk: state.desk, thought }))) return;
    /** @type {{text?: string, error?: string}} */
    let summary = {};
    await listen(job, (update) => (summary = update));
    const { text, error } = summary;
    if (!text) return toast(error ?? "The model wrote no summary.");
    editCard(state.desk.draft.id, (draft) => {
      const parts = editableParts(draft);
      const first = parts.findIndex((part) => part.type === "text");
      if (parts[first].text?.startsWith(text)) return {};
      return { parts: parts.with(first, { ...parts[first], text: `${text}\n\n${parts[first].text}` }) };
    });
    focusSoon("[data-testid=composer]");
    toast("The summary now begins your next message. Edit it as you like.");
  });
