// @ts-check
// Reads autosave format 1. It has a flat list of messages, and `versions` of the last reply, each with all the messages.

/** @import { Branch, Card, Conversation, Desk, Reply, Version } from "../state/types.js" */
import { textOf } from "../state/cards.js";
import { newConversation } from "../state/conversation.js";
import { branchOff, newVersion, withRepliesOf, written } from "../state/tree.js";
import { browserPreferences } from "./preferences.js";

/** @typedef {{id: string, cards: Card[], reply: Partial<Reply>}} OldVersion */

/** @type {(one: unknown, other: unknown) => boolean} */
const equal = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/**
 * No tokens were saved then. A version that was edited by hand had no text of its own either, so it gets its cards'.
 * @type {(old: OldVersion, cards: Card[]) => Version}
 */
function replyOf({ id, reply }, cards) {
  const thought = cards.map((card) => card.thought).join("\n\n").trim() || null;
  const html = cards.map((card) => `<p>${textOf(card).replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</p>`).join("");
  return { ...newVersion(id, cards), reply: { thought, html, ...reply, id, rounds: [] } };
}

/** @type {(id: string, record: {lesson: string | null, desk: Desk, versions: OldVersion[]}) => Conversation} */
export function fromFormat1(id, { lesson, desk, versions }) {
  let shown = desk.cards.map(written);
  /** @type {Branch} */
  let rawReplies = [];
  /** @type {Branch} */
  let all = [];
  for (const old of versions) {
    const asked = old.cards.findLastIndex((card) => card.role === "user") + 1;
    const answer = old.cards.slice(asked);
    // A run writes cards under its own ID. One that said something and wrote none ran a raw prompt.
    if ((old.reply.html || old.reply.thought) && !answer.some((card) => card.id.startsWith(old.id))) {
      rawReplies = branchOff(rawReplies, 0, [replyOf(old, [])]);
      continue;
    }
    // A message that was edited after this reply is another version of that message.
    const path = old.cards.slice(0, asked).map((card, index) =>
      equal(card, desk.cards[index]) ? written(card) : newVersion(`${card.id} before ${old.id}`, [card])
    );
    const reply = replyOf(old, answer);
    const parting = path.findIndex((version, index) => version.id !== all[index]?.id);
    const index = parting < 0 ? path.length : parting;
    all = branchOff(all, index, [...path, reply].slice(index));
    if (answer.length && equal(old.cards, desk.cards.slice(0, old.cards.length))) {
      shown = [...path, reply, ...desk.cards.slice(old.cards.length).map(written)];
    }
  }
  // The model was then remembered for the whole browser.
  const model = JSON.parse(browserPreferences.get("model") ?? "null");
  const order = versions.map((old) => old.id);
  return { ...newConversation(id, desk), branch: inOrder(withRepliesOf(shown, all), order), rawReplies, lesson, model };
}

/**
 * Puts the hidden versions of a reply before or after the shown one, as they were numbered.
 * @type {(branch: Branch, order: string[]) => Branch}
 */
const inOrder = (branch, order) =>
  branch.map((version) => {
    const place = order.includes(version.id) ? order.indexOf(version.id) : Infinity;
    const others = [...version.earlier, ...version.later];
    const earlier = others.filter(([first]) => order.indexOf(first.id) < place);
    return { ...version, earlier, later: others.filter((other) => !earlier.includes(other)) };
  });
