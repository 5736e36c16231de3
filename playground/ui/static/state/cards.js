// @ts-check
// Questions about a single message, and plain changes to one.

/** @import { Card, Part } from "./types.js" */

/** @param {Card} card */
export const textOf = (card) => card.parts.map((part) => part.text ?? "").join("");

/** @param {Card} card */
export const isBlank = (card) => card.parts.every((part) => part.type === "text" && !part.text?.trim());

/**
 * Whether it is a model's message that a run goes on from: it has calls or results, and no answer yet.
 * @param {Card} card
 */
export const isToolStep = (card) =>
  card.role === "assistant" && card.calls.length + card.results.length > 0 && !textOf(card).trim();

/** @type {(id: string, role: string) => Card} */
export const blankCard = (id, role) => ({
  id,
  role,
  parts: [{ type: "text", text: "" }],
  thought: "",
  calls: [],
  results: [],
  malformed: [],
  rest: "{}",
});

/**
 * Its parts as they are edited. A message of media alone still has a box to type in.
 * @type {(card: Card) => Part[]}
 */
export const editableParts = ({ parts }) =>
  parts.some((part) => part.type === "text") ? parts : [...parts, { type: "text", text: "" }];

/**
 * Its parts, with the last text changed.
 * @type {(card: Card, change: (text: string) => string) => Part[]}
 */
export function withLastText(card, change) {
  const parts = editableParts(card);
  const last = parts.findLastIndex((part) => part.type === "text");
  return parts.with(last, { ...parts[last], text: change(parts[last].text ?? "") });
}

/**
 * The keys of the media in these messages.
 * @param {Card[]} cards
 */
export const mediaOf = (cards) => cards.flatMap((card) => card.parts.flatMap((part) => part.url ?? []));
