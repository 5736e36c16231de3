// The same conversation with Think Off, Low and On, side by side.

import { button, h, input, labelled } from "./dom.js";
import { perform, stop } from "./run.js";
import { set, state } from "./store.js";

let seeds = 3;

export function thinkingDialog(dialog) {
  const change = (changes) => state.dialog?.kind === "thinking" && set({ dialog: { ...state.dialog, ...changes } });
  const start = async () => {
    const cells = [];
    change({ cells, summary: null, error: null });
    const onUpdate = ({ cell, summary, remark, error }) => {
      if (cell) cells.push(cell);
      change({ cells, ...(summary && { summary, remark }), error });
    };
    const reopen = () => set({ dialog: { kind: "thinking", cells, answer: stop } }); // A download's question may have covered it.
    await perform({ kind: "thinking", desk: state.desk, seeds }, onUpdate, reopen).catch((error) =>
      change({ error: error.message }),
    );
  };
  const cell = ({ figures, thought, answer }) =>
    h(
      "div.stack",
      null,
      h("p.quiet", null, figures),
      thought && h("p.block.part-thought", null, thought),
      h("p.block.part-text", null, answer),
    );
  const column = ([level, label]) =>
    h(
      "div.stack",
      null,
      h("h3", null, label),
      h("strong", null, dialog.summary?.[level]),
      (dialog.cells ?? []).filter((each) => each.level === level).map(cell),
    );
  return {
    title: "Thinking, side by side",
    wide: true,
    body: [
      h(
        "div.line",
        null,
        labelled(
          "Seeds",
          input("Seeds", seeds, (text) => (seeds = Number(text)), { type: "number", min: 1, max: 20 }),
        ),
        state.running ? button("Stop", stop) : button("Run all three", start, { class: "primary" }),
        h("span.quiet", { role: "status" }, state.running?.status?.text ?? dialog.remark),
      ),
      h("div.columns", null, Object.entries({ off: "Off", low: "Low", on: "On" }).map(column)),
    ],
  };
}
