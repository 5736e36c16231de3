// @ts-check
// A browser goes through all of a text box's text at each key press and each frame. So a very long text gets one box
// for its start and one for its end, and its middle is folded away.

import { field, h, link, plural } from "./dom.js";
import { set } from "./store.js";

const LONG = 100_000; // Characters
const SHOWN = 5_000; // At each end

/** @typedef {{text: string, start: number, end: number}} Fold The characters of `text` that are folded away */

/** @type {Map<string, Fold>} By the text's key */
const folds = new Map();

/** @type {Set<string>} The keys of the texts that a person has asked to see whole */
export const shownWhole = new Set();

/**
 * The place after the next line break, or else after the next space. A cut there halves no character.
 * @type {(text: string, from: number) => number}
 */
function cutAfter(text, from) {
  const next = text.slice(from, from + SHOWN / 2);
  return from + (next.indexOf("\n") + 1 || next.indexOf(" ") + 1 || Number(/^[\udc00-\udfff]/.test(next)));
}

/**
 * While a person types in either box, the same characters stay folded.
 * @type {(key: string, text: string) => Fold | null}
 */
function foldOf(key, text) {
  const last = folds.get(key);
  if (shownWhole.has(key)) return null;
  if (last?.text === text && last.start + text.length - last.end < LONG) return last;
  if (text.length < LONG) return null;
  return { text, start: cutAfter(text, SHOWN), end: cutAfter(text, text.length - SHOWN) };
}

/**
 * Where in a text a key press reaches, if that is either end or all of it.
 * @param {KeyboardEvent} event
 */
function goalOf({ key, ctrlKey, metaKey }) {
  if (!ctrlKey && !metaKey) return null;
  if (key === "Home" || (metaKey && key === "ArrowUp")) return "start";
  if (key === "End" || (metaKey && key === "ArrowDown")) return "end";
  return key.toLowerCase() === "a" ? "all" : null;
}

/**
 * A `field` for a text of any length. `key` tells it from every other text, and `props` go to the box with its end.
 * @type {(key: string, label: string, text: string | undefined, write: (text: string) => unknown,
 *   props?: import("./dom.js").Props) => unknown}
 */
export function longField(key, label, text = "", write, props) {
  const fold = foldOf(key, text);
  if (!fold) return field(label, text, write, props);
  const [start, middle, end] = [text.slice(0, fold.start), text.slice(fold.start, fold.end), text.slice(fold.end)];
  /** @type {(start: string, end: string) => void} */
  const writeEnds = (start, end) => {
    const whole = start + middle + end;
    folds.set(key, { text: whole, start: start.length, end: start.length + middle.length });
    write(whole);
  };
  const showAll = () => {
    shownWhole.add(key);
    set();
  };
  /**
   * A key that goes to either end, or selects up to there, means the whole text. It is passed on to the box that has
   * that end, or for a selection to the unfolded one, before the browser acts on it.
   * @type {(event: KeyboardEvent & {target: HTMLTextAreaElement}) => void}
   */
  const onkeydown = (event) => {
    const { target: box } = event;
    const goal = goalOf(event);
    const isStart = box.dataset.fold === "start";
    const other = /** @type {HTMLTextAreaElement} */ (
      isStart ? box.nextElementSibling?.nextElementSibling : box.previousElementSibling?.previousElementSibling
    );
    if (!goal || goal === box.dataset.fold) return;
    if (goal !== "all" && !event.shiftKey) return other.focus();
    const whole = isStart ? other : box;
    const anchor = box.selectionDirection === "backward" ? box.selectionEnd : box.selectionStart;
    const before = isStart ? 0 : (start + middle).replaceAll("\r\n", "\n").length; // As a text box counts
    showAll();
    queueMicrotask(() => {
      whole.focus();
      whole.setSelectionRange(before + anchor, before + anchor);
    });
  };
  const startProps = { key: `${props?.key} start`, class: props?.class, "data-fold": "start", onkeydown };
  return [
    field(`Start of: ${label}`, start, (typed) => writeEnds(typed, end), startProps),
    h("p.fold.quiet", null, `${plural(middle.length, "character")} folded · `, link("Show all", showAll)),
    field(label, end, (typed) => writeEnds(start, typed), { ...props, "data-fold": "end", onkeydown }),
  ];
}
