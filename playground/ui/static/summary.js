// @ts-check
// Carry over: the model summarises a thought, and the summary begins the next message.

import { focusSoon, toast } from "./dom.js";
import { exclusively, listen, submit } from "./jobs.js";
import { editableParts } from "./state/cards.js";
import { editCard, notify, state } from "./store.js";

/** @param {string} thought */
export const carryOver = (thought) =>
  exclusively(async (job) => {
    if (!(await submit(job, { kind: "summary", desk: state.desk, thought }))) return;
    /** @type {{text?: string, error?: string, cut?: string}} */
    let summary = {};
    await listen(job, (update) => (summary = update));
    const { text, error, cut } = summary;
    if (!text) return toast(error ?? "The model wrote no summary.");
    const { id } = state.desk.draft;
    editCard(id, (draft) => {
      const parts = editableParts(draft);
      const first = parts.findIndex((part) => part.type === "text");
      return { parts: parts.with(first, { ...parts[first], text: `${text}\n\n${parts[first].text}` }) };
    });
    focusSoon("[data-testid=composer]");
    const problem = error ?? cut;
    if (!problem) toast("The summary now begins your next message. Edit it as you like.");
    const holds = () => state.desk.draft.id === id && state.desk.draft.parts.some((part) => part.text?.includes(text));
    notify("summary", problem ? { text: `The summary in your next message is cut off: ${problem}.`, holds } : null);
  });
