// @ts-check
// Score and Why: asking for them, and what is known so far. why.js draws it.

/** @import { Desk, Round, Version } from "./state/types.js" */
/** @import { Tokens } from "./types.js" */
import { keepCopy } from "./autosave.js";
import { toast } from "./dom.js";
import { exclusively, listen, submit } from "./jobs.js";
import { tokensOf } from "./rounds.js";
import { promptOf, runOn } from "./run.js";
import { call, reviveDesk } from "./server.js";
import { WITH_THE_RUN } from "./state/reducer.js";
import { dispatch, set, shownVersion, state } from "./store.js";

/** @typedef {{reply: number, start: number, end: number}} Span */
/** @typedef {{text: string, side: string, later: number, card?: number}} Words Selected in the Reply pane or in a card */
/** @typedef {{round: Round, unlikely: number | null, remark: string}} ScoredReply */

/**
 * @typedef {object} Part
 * @property {number} index
 * @property {string} kind
 * @property {string} text
 * @property {string | null} change Null if it was only estimated
 * @property {boolean} matters
 * @property {number[]} positions
 * @property {string | null} picture
 * @property {number[] | null} box
 */

/**
 * @typedef {object} Explanation
 * @property {Span} span
 * @property {string} probability
 * @property {number[]} heat
 * @property {Part[]} parts
 * @property {number} measured
 * @property {boolean} more
 * @property {string} verdict
 */

/**
 * @typedef {object} Scores
 * @property {string} conversation Its ID
 * @property {string[]} cards The IDs of the model's messages
 * @property {Desk} desk What they were scored under
 * @property {string} model
 * @property {{ids: number[], probabilities: number[]}[]} earlier As they were generated, or first scored
 * @property {ScoredReply[]} replies
 * @property {number} shown The reply that the stream shows
 * @property {Explanation} [explanation]
 * @property {Part} [part] The one that is lit
 * @property {string} [error]
 */

/** @type {Scores | null} */
let scores = null;

/** @param {Partial<Scores>} changes */
export function change(changes) {
  scores &&= { ...scores, ...changes };
  set();
}

export function close() {
  scores = null;
  set();
}

/** @param {string[]} ids */
const positionsOf = (ids) => ids.map((id) => state.desk.cards.findIndex((card) => card.id === id));

/** The scores, for as long as their messages are in the conversation and the model writes no other. */
export function current() {
  const gone = scores && (scores.conversation !== state.conversation.id || positionsOf(scores.cards).includes(-1));
  if (gone || state.editor.running) scores = null;
  return scores;
}

/** @param {Scores} shown */
export const isOutdated = ({ desk, model }) => desk !== state.desk || model !== state.model.name;

/** @type {{scores: Scores, tokens: Tokens} | undefined} */
let drawn;

/** What the stream's pane shows in place of the next prompt, if anything. */
export function scoredTokens() {
  const shown = current();
  const round = shown && !isOutdated(shown) && shown.replies[shown.shown]?.round;
  if (!round) return null;
  if (drawn?.scores === shown) return drawn.tokens;
  const { explanation, part, shown: reply } = shown;
  const explained = explanation?.span.reply === reply;
  /** @type {Tokens["fork"]} */
  const fork = (count, id) => {
    const ids = round.output.tokens.slice(0, count).map((token) => token.id);
    return runFrom({ reply, start: 0, end: 0 }, null, [...ids, id]);
  };
  const heat = explained && explanation.heat.length ? explanation.heat : undefined;
  const lit = explained && part ? { ranges: part.positions.map((at) => [at, at + 1]) } : undefined;
  drawn = { scores: shown, tokens: { ...tokensOf(round), fork, heat, lit } };
  return drawn.tokens;
}

/** @param {Round[]} rounds */
const probabilitiesOf = (rounds) =>
  rounds.filter(({ prompt }) => prompt.model === state.model.name).map(({ output }) => {
    const unknown = output.tokens.findIndex((token) => token.probability === null);
    const known = unknown < 0 ? output.tokens : output.tokens.slice(0, unknown);
    return { ids: known.map((token) => token.id), probabilities: known.map((token) => token.probability ?? 0) };
  });

/** @param {any} update */
function take({ scored, explanation, error }) {
  if (scores && scored) {
    const { round, tokens, labels, unlikely, remark } = scored;
    const prompt = promptOf(round, scores.desk, scores.model);
    const reply = { round: { cards: [], prompt, output: { tokens, labels }, reused: 0 }, unlikely, remark };
    change({ replies: [...scores.replies, reply], shown: scores.replies.length });
  }
  if (explanation) change({ explanation, shown: explanation.span.reply });
  if (error) change({ error });
}

/**
 * Runs a job on the scores' messages. They are scored anew unless the task has a `span`.
 * @type {(next: Scores, task: {explain?: boolean, span?: Span, selection?: Words, measure?: number}) => Promise<void>}
 */
const ask = (next, task) =>
  exclusively(async (job) => {
    const { desk, earlier } = next;
    if (!(await submit(job, { desk, cards: positionsOf(next.cards), earlier, ...task }, "why"))) return;
    scores = { ...next, explanation: undefined, part: undefined, error: undefined };
    await listen(job, take);
  });

/** @type {(cards: string[], earlier: Scores["earlier"]) => Scores} */
function unscored(cards, earlier) {
  const { conversation, desk, model } = state;
  return { conversation: conversation.id, cards, desk, model: model.name, earlier, replies: [], shown: 0 };
}

/** @param {Version | undefined} version */
export const modelCards = (version) => version?.cards.filter((card) => card.role === "assistant") ?? [];

/**
 * Scores the reply that is in view, and with `explain`, explains the selected words or else all of it.
 * @param {{explain?: boolean, selection?: Words}} task
 */
export function score(task) {
  const version = shownVersion();
  const cards = modelCards(version).map((card) => card.id);
  return ask(unscored(cards, probabilitiesOf(version?.reply?.rounds ?? [])), task);
}

/** @param {Scores} old */
export function scoreAgain({ cards, earlier, replies, model }) {
  const first = earlier.length ? earlier : probabilitiesOf(replies.map((reply) => reply.round));
  return ask(unscored(cards, model === state.model.name ? first : []), {});
}

/** @type {(span: Span, measure?: number) => Promise<void>} */
export const explain = (span, measure) => scores ? ask(scores, { explain: true, span, measure }) : Promise.resolve();

/**
 * Has the model write a scored reply anew, on a branch: without a part of its prompt, or from given tokens.
 * @type {(span: Span, part: Part | null, opening?: number[]) => Promise<void>}
 */
export async function runFrom(span, part, opening) {
  if (!scores) return;
  const { desk, cards } = scores;
  const answer = await call("before", { desk, cards: positionsOf(cards), span, part: part?.index });
  const isShared = part?.kind === "system" || part?.kind === "tool"; // No other branch would keep it.
  if (isShared) await keepCopy();
  if (desk !== state.desk || state.running) return;
  dispatch({ type: "branch", desk: reviveDesk(answer.desk, desk), group: WITH_THE_RUN });
  if (isShared) toast("All branches share that part. Undo puts it back, and Open has a copy from before.");
  await runOn(opening ?? answer.ids);
}
