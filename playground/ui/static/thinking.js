// @ts-check
// The same conversation with Think Off, Low and On, side by side.

import { button, h, input, labelled } from "./dom.js";
import { exclusively, listen, stop, submit } from "./jobs.js";
import { assign, set, state } from "./store.js";

/** @typedef {{level: string, figures: string, thought: string | null, answer: string}} Cell */

const LEVELS = { off: "Off", low: "Low", on: "On" };

/**
 * The last comparison. It is shown again if the dialog is reopened on the same conversation.
 * @type {{cells: Cell[], desk?: unknown, summary?: Record<string, string>, remark?: string, error?: string}}
 */
let results = { cells: [] };
let seeds = 3;

/** @param {import("./types.js").Job} job */
async function compare(job) {
  const { desk } = state;
  results = { desk, cells: [] };
  const accepted = await submit(job, { kind: "thinking", desk, seeds });
  // A download's question may have covered the dialog, or the user may have closed it meanwhile.
  set({ dialog: { kind: "thinking", answer: stop } });
  if (!accepted) return;
  await listen(job, ({ cell, summary, remark, error }) => {
    assign(results, cell ? { cells: [...results.cells, cell], summary, remark } : { error });
  });
  if (state.dialog?.kind === "thinking") set({ dialog: { kind: "thinking" } });
}

const start = () =>
  exclusively(compare).catch((error) => error.name === "AbortError" || assign(results, { error: error.message }));

/** @param {Cell} cell */
const cellView = ({ figures, thought, answer }) =>
  h(
    "div.stack",
    null,
    h("p.quiet", null, figures),
    thought && h("p.block.part-thought", null, thought),
    h("p.block.part-text", null, answer),
  );

export function thinkingDialog() {
  const { cells, summary, remark, error } = results.desk === state.desk ? results : (results = { cells: [] });
  const columns = Object.entries(LEVELS).map(([level, label]) =>
    h(
      "div.stack",
      null,
      h("h3", null, label),
      h("strong", null, summary?.[level]),
      cells.filter((cell) => cell.level === level).map(cellView),
    )
  );
  return {
    title: "Thinking, side by side",
    wide: true,
    body: [
      error && h("p.finding.error", { role: "alert" }, error),
      h(
        "div.line",
        null,
        labelled("Seeds", input("Seeds", seeds, (text) => (seeds = Number(text)), { type: "number", min: 1, max: 20 })),
        state.running ? button("Stop", stop) : button("Run all three", start, { class: "primary" }),
        h("span.quiet", { role: "status" }, state.running?.status?.text),
      ),
      remark && h("p.finding.warning", null, remark),
      h("div.columns", null, columns),
    ],
  };
}
