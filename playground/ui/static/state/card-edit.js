// @ts-check
// A card as a change to an earlier state of it, so that a key press need not send a long text again.

/** @import { Card } from "./types.js" */

const LONG = 10_000; // Characters
const STEPS = [4096, 64, 1]; // Comparing slices is far quicker than comparing each character.

/**
 * The greatest length up to `most` that is all the same, where `isSame` compares one stretch.
 * @type {(most: number, isSame: (from: number, to: number) => boolean) => number}
 */
function sameLength(most, isSame) {
  let length = 0;
  for (const step of STEPS) while (length + step <= most && isSame(length, length + step)) length += step;
  return length;
}

/** @type {(text: string, at: number) => number} 1 if a cut there would halve a character, and otherwise 0 */
const halves = (text, at) => Number((text.codePointAt(at - 1) ?? 0) > 0xffff);

/**
 * `card` without the ends that its long text shares with `base`'s, as ui/context.py reads it. Null if it has none.
 * @type {(base: Card, card: Card) => {card: Card, part: number, kept_start: number, kept_end: number} | null}
 */
export function editOf(base, card) {
  const part = card.parts.findIndex(({ text }) => (text?.length ?? 0) > LONG);
  const [old, text] = [base.parts[part]?.text, card.parts[part]?.text];
  if (!old || !text) return null;
  const shared = Math.min(old.length, text.length);
  /** @type {(whole: string, from: number, to: number) => string} */
  const fromEnd = (whole, from, to) => whole.slice(whole.length - to, whole.length - from);
  let start = sameLength(shared, (from, to) => old.slice(from, to) === text.slice(from, to));
  start -= halves(text, start);
  let end = sameLength(shared - start, (from, to) => fromEnd(old, from, to) === fromEnd(text, from, to));
  end -= halves(text, text.length - end);
  const parts = card.parts.with(part, { ...card.parts[part], text: text.slice(start, text.length - end) });
  return { card: { ...card, parts }, part, kept_start: start, kept_end: end };
}
