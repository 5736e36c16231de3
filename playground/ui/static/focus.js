// @ts-check
// Keeps a keyboard user's place when the focused control goes: its neighbour takes the focus until it is back.

import { onAnyChange } from "./store.js";

const CONTROLS = "button, summary, select, input, textarea, a[href], [tabindex='0']";

/** @typedef {{control: HTMLElement, name: string, trail: [parent: Element, index: number][]}} Place */

/** @type {Place | null} Where the last key was pressed. A pointer needs no help. */
let place = null;
/** @type {HTMLElement | null} */
let standIn = null;

/** @param {Element} control */
const nameOf = (control) => control.ariaLabel ?? control.textContent ?? "";

/** @param {Element} control */
const isUsable = (control) => control.checkVisibility() && !control.matches(":disabled");

/** @param {Element[]} elements */
const controlsIn = (elements) =>
  /** @type {HTMLElement[]} */ (elements.flatMap((each) => [each, ...each.querySelectorAll(CONTROLS)]))
    .filter((each) => each.matches(CONTROLS) && isUsable(each));

/** @param {HTMLElement} control */
function remember(control) {
  /** @type {Place["trail"]} */
  const trail = [];
  for (let each = control; each.parentElement; each = each.parentElement) {
    trail.push([each.parentElement, [...each.parentElement.children].indexOf(each)]);
  }
  place = control === document.body ? null : { control, name: nameOf(control), trail };
  standIn = null;
}

/**
 * The same control, or one that was drawn in its stead, or else the next or the previous one.
 * @param {Place} place
 */
function nearest({ control, name, trail }) {
  if (isUsable(control)) return control;
  const twin = controlsIn([trail[0][0]]).find((each) => nameOf(each) === name);
  if (twin) return twin;
  for (const [parent, index] of trail) {
    const children = [...parent.children];
    const found = controlsIn(children.slice(index))[0] ?? controlsIn(children.slice(0, index)).at(-1);
    if (found) return found;
  }
}

function restore() {
  const focused = document.activeElement ?? document.body;
  if (!place || (focused !== document.body && focused !== standIn && isUsable(focused))) return;
  const target = nearest(place);
  if (!target || target === focused) return;
  standIn = target;
  target.focus({ preventScroll: true });
  // Going back into a card would select it, and so take a new reply out of its pane.
  if (place.control.closest(".card")) place = null;
}

document.addEventListener("pointerdown", () => (place = null), { capture: true });
document.addEventListener("keydown", (event) => {
  // A key that is still held down must not press the stand-in, which for Run is Stop.
  if (event.repeat && event.target === standIn && ["Enter", " "].includes(event.key)) return event.preventDefault();
  remember(/** @type {HTMLElement} */ (event.target));
  requestAnimationFrame(restore);
}, { capture: true });
document.addEventListener("focusin", (event) => {
  if (place && event.target !== standIn) remember(/** @type {HTMLElement} */ (event.target));
});
onAnyChange(() => place && requestAnimationFrame(restore));
