// @ts-check
// The dividers between the panes. Each sets a CSS variable to a share of the window, which the browser remembers.

import { $ } from "./dom.js";
import { browserPreferences } from "./storage/preferences.js";

const [LEAST, MOST, STEP] = [10, 80, 3]; // In percent. The style sheet keeps each pane usable besides.

/**
 * @typedef {object} Divider
 * @property {string} name Of the CSS variable and the preference. With "-divider", it is the element's ID.
 * @property {"vw" | "vh"} unit
 * @property {() => number} size The pane's present size, in percent
 * @property {(event: PointerEvent) => number} position The pointer's, in percent, rising as the pane grows
 * @property {Record<string, number>} keys
 */

/** @param {Divider} divider */
function setUp({ name, unit, size, position, keys }) {
  const handle = $(`${name}-divider`);
  const announce = () => handle.setAttribute("aria-valuenow", `${Math.round(size())}`);
  /** @param {number} percent Zero leaves the size to the page. */
  function resize(percent) {
    document.documentElement.style.setProperty(`--${name}`, percent ? `${percent}${unit}` : "");
    browserPreferences.set(name, percent ? `${percent}` : "");
    announce();
  }
  /** @param {number} percent */
  const resizeWithin = (percent) => resize(Math.min(Math.max(percent, LEAST), MOST));

  handle.onpointerdown = (event) => {
    const offset = size() - position(event);
    handle.setPointerCapture(event.pointerId);
    handle.onpointermove = (moved) => resizeWithin(offset + position(moved));
  };
  handle.onlostpointercapture = () => (handle.onpointermove = null);
  handle.ondblclick = () => resize(0);
  handle.onfocus = announce;
  handle.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") resize(0);
    else if (event.key in keys) resizeWithin(size() + keys[event.key]);
    else return;
    event.preventDefault();
  };
  const saved = Number(browserPreferences.get(name));
  if (saved) resizeWithin(saved);
  announce();
}

/** @param {PointerEvent} event */
const across = (event) => (100 * event.clientX) / innerWidth;
/** @param {PointerEvent} event */
const up = (event) => (-100 * event.clientY) / innerHeight;

setUp({
  name: "conversation-width",
  unit: "vw",
  size: () => (100 * $("conversation").offsetWidth) / innerWidth,
  position: across,
  keys: { ArrowLeft: -STEP, ArrowRight: STEP },
});
setUp({
  name: "reply-height",
  unit: "vh",
  size: () => (100 * ($("why").offsetHeight || $("reply").offsetHeight)) / innerHeight,
  position: up,
  keys: { ArrowDown: -STEP, ArrowUp: STEP },
});
