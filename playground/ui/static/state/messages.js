// @ts-check
// Edits to the messages of the shown branch. A generated reply is never changed: editing it makes a new version.

/** @import { Branch, Card } from "./types.js" */
import { isToolStep } from "./cards.js";
import { branchOff, cardsOf, isEmpty, remove, withDistinctIds, written } from "./tree.js";

/**
 * The index of the version that holds a card, or -1.
 * @type {(branch: Branch, id: string) => number}
 */
export const holderOf = (branch, id) => branch.findIndex((version) => version.cards.some((card) => card.id === id));

/**
 * Shows the reply at `index` as plain messages that can be edited, and keeps it as an earlier version.
 * @type {(branch: Branch, index: number) => Branch}
 */
function editable(branch, index) {
  const { reply, cards } = branch[index];
  if (!reply) return branch;
  return branchOff(branch.slice(0, index + 1), index, [...cards.map(written), ...branch.slice(index + 1)]);
}

/**
 * Adds messages at the end. They take the place of a gap there.
 * @type {(branch: Branch, cards: Card[]) => Branch}
 */
export function append(branch, cards) {
  const end = branch.findLastIndex((version) => !isEmpty(version)) + 1;
  return cards.length ? branchOff(branch, end, cards.map(written)) : branch;
}

/** @type {(branch: Branch, id: string, changes: Partial<Card>) => Branch} */
export function editCard(branch, id, changes) {
  const holder = holderOf(branch, id);
  if (holder < 0) return branch;
  const last = branch[holder].cards[branch[holder].cards.length - 1];
  // Results are the user's to give, so typing those that a reply waits for leaves it the same version.
  const answers = last.id === id && isToolStep(last) && Object.keys(changes).join() === "results";
  const edited = answers ? branch : editable(branch, holder);
  const index = holderOf(edited, id);
  const { isStale: _, ...version } = edited[index];
  const cards = version.cards.map((card) => (card.id === id ? { ...card, ...changes } : card));
  const changed = edited.with(index, { ...version, cards });
  // The rest of a reply, such as the answer to a result, was written for the message as it was.
  return last.id === id ? changed : changed.with(index + 1, { ...changed[index + 1], isStale: true });
}

/**
 * The branch in which a card is a version by itself, so that it can be moved or deleted alone.
 * @type {(branch: Branch, id: string) => Branch}
 */
function withCardAlone(branch, id) {
  const index = holderOf(branch, id);
  return branch[index].cards.length > 1 ? editable(branch, index) : branch;
}

/** @type {(branch: Branch, id: string) => Branch} */
export function deleteCard(branch, id) {
  if (holderOf(branch, id) < 0) return branch;
  const split = withCardAlone(branch, id);
  return remove(split, holderOf(split, id));
}

/**
 * Swaps a card with the one `step` places after it. Each takes its other versions along.
 * @type {(branch: Branch, id: string, step: number) => Branch}
 */
export function moveCard(branch, id, step) {
  const cards = cardsOf(branch);
  const position = cards.findIndex((card) => card.id === id);
  const other = position >= 0 && cards[position + step];
  if (!other) return branch;
  const split = withCardAlone(withCardAlone(branch, id), other.id);
  const [from, to] = [holderOf(split, id), holderOf(split, other.id)];
  return split.with(from, split[to]).with(to, split[from]);
}

/**
 * Makes the shown messages equal to `cards`, as a fix asks. Those that were already there keep their versions, and a
 * new one that stands in the place of an old one takes over that one's.
 * @type {(branch: Branch, cards: Card[]) => Branch}
 */
export function rewrite(branch, cards) {
  const [old, waiting] = [new Set(cardsOf(branch)), new Set(cards)];
  let [result, index, next] = [branch, 0, 0];
  while (index < result.length) {
    const version = result[index];
    const card = cards[next];
    if (version.cards.every((each, at) => each === cards[next + at])) {
      version.cards.forEach((each) => waiting.delete(each));
      next += version.cards.length;
      index++;
    } else if (waiting.has(version.cards[0]) && version.cards[0] !== card) {
      waiting.delete(card);
      result = result.toSpliced(index++, 0, written(cards[next++]));
    } else if (version.reply) result = editable(result, index);
    else if (card && !old.has(card)) result = result.with(index, { ...version, cards: [card] });
    else result = remove(result, index);
  }
  return withDistinctIds(append(result, cards.slice(next)));
}

/**
 * Shows `cards` as a new branch, from the first message that differs.
 * @type {(branch: Branch, cards: Card[]) => Branch}
 */
export function branchTo(branch, cards) {
  let [index, next] = [0, 0];
  while (branch[index]?.cards.every((each, at) => each === cards[next + at])) next += branch[index++].cards.length;
  if (index === branch.length) return append(branch, cards.slice(next));
  const tail = cards.slice(next).map(written);
  return branchOff(branch, index, tail.length ? tail : [{ ...branch[index], cards: [], reply: null }]);
}
