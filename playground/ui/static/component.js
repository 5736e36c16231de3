// @ts-check
// The inside of the frame of ui/component.py: the page's token stream, drawn from what the frame is sent.

/** @import { Label } from "./state/types.js" */
import { PARTS } from "./chips.js";
import { $, h, patch, plural } from "./dom.js";
import { show } from "./tokens.js";

/** @typedef {{ids: number[], marks: number[], labels: [number, Label][], notices: string[]}} Sent */

/** @type {Sent} */
const NOTHING = { ids: [], marks: [], labels: [], notices: [] };

/** @param {Sent} sent */
function draw({ ids, marks, labels, notices }) {
  patch(
    $("legend"),
    h("strong", null, plural(ids.length, "token")),
    PARTS.map((part) => h("span.key", { class: `part-${part}` }, part)),
    h("span.quiet", null, "solid = control token"),
    notices.map((notice) => h("p.quiet", null, notice)),
  );
  const tokens = { ids, marks, labels: new Map(labels), dividers: new Map(), sampled: () => undefined };
  // @ts-expect-error: tokens.js has no types, so its default of null is taken for the type of `reveal`.
  show({ tokens, colour: "part", selected: null, lit: null, unfolded: new Set() }, ids.length);
}

addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  document.documentElement.dataset.theme = data.theme;
  draw(data.stream ?? NOTHING);
});
parent.postMessage("ready", "*");
