// @ts-check
// Replies: where in the tree a run puts one, how it grows, and which one is in view.

/** @import { Branch, Card, Editor, Label, Prompt, Reply, Round, Token, Version } from "./types.js" */
import { isBlank, isToolStep, textOf } from "./cards.js";
import { holderOf } from "./messages.js";
import { branchOff, cardsOf, everyVersion, hasOthers, newVersion, withDistinctIds } from "./tree.js";

/**
 * Where a run starts: after the first `count` messages, or at the beginning of one round of an earlier reply.
 * With `anew`, an answer that the last of those messages holds beside its results is left out.
 * @typedef {{count: number, anew?: boolean} | {version: string, round: number}} Start
 */

/**
 * One update of a run. `cards` are all the shown messages, and `prompt` comes when a round begins.
 * @typedef {object} Progress
 * @property {Card[]} cards
 * @property {Prompt} [prompt]
 * @property {Token[]} tokens
 * @property {Record<number, Label>} labels
 * @property {number} reused
 * @property {Partial<Reply>} reply
 */

/**
 * Where the new version goes, and what it inherits. If it `extends` the one that is there, it holds all that one did.
 * @type {(branch: Branch, start: Start) => {index: number, cards: Card[], rounds: Round[], extends?: boolean}}
 */
function placeOf(branch, start) {
  if ("version" in start) {
    const index = branch.findIndex((version) => version.id === start.version);
    const rounds = branch[index].reply?.rounds ?? [];
    return { index, cards: rounds[start.round].cards, rounds: rounds.slice(0, start.round) };
  }
  const last = cardsOf(branch)[start.count - 1];
  if (!last) return { index: 0, cards: [], rounds: [] };
  const index = holderOf(branch, last.id);
  const version = branch[index];
  const cards = version.cards.slice(0, version.cards.indexOf(last) + 1);
  if (start.anew && last.results.length && !isToolStep(last)) {
    return { index, cards: cards.with(-1, { ...last, parts: [{ type: "text", text: "" }] }), rounds: [] };
  }
  const whole = cards.length === version.cards.length;
  // A run may fill in the results of the last message, so a message with calls becomes part of the new version.
  if (whole && !isToolStep(last)) return { index: index + 1, cards: [], rounds: [] };
  const extending = whole && index === branch.length - 1;
  const rounds = (version.reply?.rounds ?? []).filter(
    (round) => round.output.tokens.length > 0 && (extending || round.cards.length < cards.length),
  );
  return { index, cards, rounds, extends: extending };
}

/**
 * The branch without a last answer that is only there as a copy, beside the edited result that it was not written for.
 * The reply that it came from stays, so a run from that result then makes one more version and not two.
 * @param {Branch} branch
 */
function withoutStaleCopy(branch) {
  const last = branch[branch.length - 1];
  if (!last.isStale || hasOthers(last)) return branch;
  const isKept = everyVersion(branch).some(({ reply, cards }) => reply && cards.at(-1)?.id === last.cards[0]?.id);
  return isKept ? branch.slice(0, -1) : branch;
}

/**
 * Ends the branch in a reply that has yet to say anything.
 * @type {(branch: Branch, start: Start, facts: Pick<Reply, "id" | "model" | "settings">) => Branch}
 */
export function startReply(whole, start, facts) {
  const branch = "count" in start && start.count === cardsOf(whole).length - 1 ? withoutStaleCopy(whole) : whole;
  const { index, cards, rounds, ...place } = placeOf(branch, start);
  const { id } = facts;
  const reply = { ...facts, rounds, thought: null, html: "", unfinished: true };
  if (place.extends) return branch.with(index, { ...branch[index], id, reply });
  return branchOff(branch, index, [{ ...newVersion(id, cards), reply }]);
}

/**
 * Makes the last `count` messages of a branch that was just opened into one version: the reply that they are.
 * @type {(branch: Branch, count: number, reply: Reply) => Branch}
 */
export function withOpenedReply(branch, count, reply) {
  const start = branch.length - count;
  return [...branch.slice(0, start), { ...newVersion(reply.id, cardsOf(branch.slice(start))), reply }];
}

/**
 * Changes the reply that ends the branch.
 * @type {(branch: Branch, changes: Partial<Reply>) => Branch}
 */
export function withReply(branch, changes) {
  const version = branch[branch.length - 1];
  return branch.with(-1, { ...version, reply: version.reply && { ...version.reply, ...changes } });
}

/** @type {(branch: Branch, progress: Progress) => Branch} */
export function growReply(branch, { cards: all, prompt, tokens, labels, reused, reply }) {
  const version = branch[branch.length - 1];
  const cards = all.slice(cardsOf(branch).length - version.cards.length);
  const rounds = [...(version.reply?.rounds ?? [])];
  if (prompt) rounds.push({ cards, prompt, output: { tokens: [], labels: {} }, reused });
  const round = rounds.at(-1);
  if (round && tokens.length) {
    const output = { tokens: [...round.output.tokens, ...tokens], labels: { ...round.output.labels, ...labels } };
    rounds[rounds.length - 1] = { ...round, output, reused };
  }
  return withReply(withDistinctIds(branch.with(-1, { ...version, cards })), { ...reply, rounds });
}

/**
 * Whether a message that the reply was written for, from position `first` on, reads differently in `cards`.
 * @type {(reply: Reply, cards: Card[], first?: number) => boolean}
 */
export const isReworded = ({ rounds }, cards, first = 0) =>
  (rounds[0]?.prompt.desk.cards ?? []).slice(first).some((asked, offset) => {
    const now = cards[first + offset];
    return now?.id === asked.id && now !== asked && textOf(now) !== textOf(asked);
  });

/** @param {Version} version */
export const isFromModel = (version) => version.reply !== null || version.cards[0]?.role === "assistant";

/**
 * The version that the Reply pane shows: the one that is running, or was picked, or else ends the branch. A message
 * that no run here wrote is not shown beside a new question, whose answer it would seem to be.
 * @type {(editor: Editor, raw: boolean) => Version | undefined}
 */
export function selectedVersion({ conversation, selected, running }, raw) {
  if (running) return conversation[running.tree].at(-1);
  const branch = raw ? conversation.rawReplies : conversation.branch;
  const version = branch.find((each) => each.id === selected) ?? branch.at(-1);
  const isPast = version?.id !== selected && !version?.reply && !isBlank(conversation.setup.draft);
  return version && isFromModel(version) && !isPast ? version : undefined;
}

/**
 * How many messages stay when a version, or else the last answer, is written again. They end at the last question, or at
 * a later tool round that the model was given: one that was opened, typed or edited. 0 if there is neither.
 * @type {(branch: Branch, version?: Version) => number}
 */
export function givenBefore(branch, version) {
  const versions = version ? branch.slice(0, branch.indexOf(version) + (version.reply ? 1 : 0)) : branch;
  /** @param {Card} card */
  const asksForAnswer = (card) => ["user", "tool"].includes(card.role) || card.results.length > 0;
  const ends = versions.flatMap(({ cards, reply }) => {
    const given = reply ? reply.rounds[0]?.cards.length ?? 0 : cards.length;
    return cards.map((card, at) => at < given && asksForAnswer(card));
  });
  return ends.lastIndexOf(true) + 1;
}
