// @ts-check
// A picture or a video's frame under its grid. Pointing at a cell lights its soft token, and the other way round.

/** @import { About } from "./media.js" */
/** @import { Attachment } from "./state/types.js" */
import { h } from "./dom.js";
import { set, state } from "./store.js";

/** @type {(about: About, place: Attachment | undefined, pointed: number | undefined, alt: string) => unknown} */
export function picture({ columns, rows, preview }, place, pointed, alt) {
  /** @param {PointerEvent & {currentTarget: Element}} event */
  function light(event) {
    if (!place || !columns) return;
    const box = event.currentTarget.getBoundingClientRect();
    /** @type {(share: number, cells: number) => number} */
    const cell = (share, cells) => Math.min(Math.max(Math.floor(share * cells), 0), cells - 1);
    const row = cell((event.clientY - box.top) / box.height, rows);
    const index = row * columns + cell((event.clientX - box.left) / box.width, columns);
    const lit = { ranges: [[place.start + index, place.start + index + 1]], quietly: true };
    if (index !== state.pointed?.index) set({ pointed: { ...place, index }, lit });
  }
  const cell = pointed !== undefined &&
    `left:${((pointed % columns) * 100) / columns}%;top:${(Math.floor(pointed / columns) * 100) / rows}%`;
  return h(
    "div.picture",
    {
      style: columns && `--columns:${columns};--rows:${rows}`,
      onpointermove: light,
      onpointerleave: () => set({ pointed: null, lit: null }),
    },
    h("img", { src: preview, alt }),
    columns && h("span.grid"),
    cell && h("span.cell", { style: cell }),
  );
}
