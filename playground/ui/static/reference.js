// One page on the loaded model's control tokens.

import { h } from "./dom.js";
import { state } from "./store.js";

export function referenceDialog() {
  const { name, toy, controls } = state.model;
  const row = ({ text, id, part, meaning }) =>
    h(
      "tr",
      null,
      h("th", null, h("code.key", { class: `part-${part}` }, text)),
      h("td.code", null, id),
      h("td", null, meaning),
    );
  return {
    title: `Control tokens of ${name}`,
    wide: true,
    body: [
      toy && h("p.finding.warning", null, toy),
      h(
        "table",
        null,
        h(
          "tr",
          null,
          ["Token", "ID", "Meaning"].map((title) => h("th", null, title)),
        ),
        controls.map(row),
      ),
    ],
  };
}
