// @ts-check
// The ways to get a reply: Run, Regenerate, Run from here, Continue, and picking another token.

/** @import { Card, Desk, Prompt, Round, Version } from "./state/types.js" */
/** @import { Job } from "./types.js" */
import { stopRecording } from "./capture.js";
import { toast } from "./dom.js";
import { currentStream, numbers } from "./inspect.js";
import { exclusively, listen, submit } from "./jobs.js";
import { isLoadingModel } from "./models.js";
import { revive } from "./server.js";
import { blankCard, isBlank, isToolStep } from "./state/cards.js";
import { givenBefore } from "./state/replies.js";
import { assign, dispatch, isRaw, newId, set, shownVersion, state, until } from "./store.js";
import { isUploading } from "./uploads.js";

/** @type {(round: any, desk: Desk, model: string) => Prompt} */
export function promptOf({ ids, marks, labels, text, divider, traced, attachments }, desk, model) {
  return { ids: numbers(ids), marks: numbers(marks), labels, text, divider, traced, attachments, desk, model };
}

/** @type {(one: Prompt, other: Prompt) => boolean} */
const sameTokens = (one, other) =>
  one.ids.length === other.ids.length && one.ids.every((id, at) => id === other.ids[at]);

/**
 * Turns the server's updates into actions.
 * @param {string} id The reply's
 * @param {Desk} desk What was sent
 * @param {Round} [resumed] The round whose first tokens the reply was given
 */
function updater(id, desk, resumed) {
  const model = state.model.name;
  const raw = isRaw();
  let inherited = resumed?.output.tokens ?? [];
  /** @param {any} update */
  return ({ round, kept, cards: tail, tokens, labels, reused, reply }) => {
    /** @type {Card[]} */
    const fresh = revive(tail, desk).map((/** @type {Card} */ card, /** @type {number} */ at) =>
      typeof tail[at] === "string" ? card : { ...card, id: `${id}-${at}` }
    );
    const cards = raw ? [] : [...desk.cards.slice(0, kept), ...fresh];
    const prompt = round ? promptOf(round, { ...desk, cards }, model) : undefined;
    if (prompt && resumed && inherited.length && !sameTokens(prompt, resumed.prompt)) {
      inherited = []; // Their probabilities were those after the other prompt.
      toast("The prompt has changed since that reply. Its tokens follow the new prompt, marked as given.");
    }
    const known = inherited.slice(0, tokens.length);
    inherited = inherited.slice(tokens.length);
    const progress = { cards, prompt, tokens: [...known, ...tokens.slice(known.length)], labels, reused, reply };
    dispatch({ type: "progress", progress });
  };
}

/**
 * Adds a version to the tree and has the model write it. What is sent is what the page then shows.
 * @param {Job} job
 * @param {import("./state/replies.js").Start} start
 * @param {{ids: number[], round?: Round}} [given] The tokens to begin with, and the round that the first ones are from
 */
async function generate(job, start, given) {
  const id = newId();
  dispatch({ type: "startRun", id, start, raw: isRaw(), model: state.model.name });
  const begun = given ? { ...state.desk.opening, text: "" } : state.desk.opening;
  const desk = { ...state.desk, draft: blankCard(id, "user"), opening: begun };
  const onUpdate = updater(id, desk, given?.round);
  let accepted = false;
  try {
    accepted = await submit(job, { kind: "reply", desk, ids: given?.ids, opening: begun.text ? begun : undefined });
  } finally {
    if (!accepted) dispatch({ type: "cancelRun" });
  }
  if (!accepted) return;
  const changes = await listen(job, onUpdate).then(
    () => ({}),
    (error) =>
      error.name === "AbortError"
        ? { ending: "stopped by you" }
        : { ending: "failed", error: `${error.message} What had arrived is kept.` },
  );
  dispatch({ type: "endRun", changes });
}

/**
 * Starts `work` once the recording and the files that are on their way have reached the conversation, and
 * its model has loaded.
 * @param {(job: Job) => unknown} work
 */
const whenReady = (work) =>
  exclusively(async (job) => {
    const { signal } = job.abort;
    signal.addEventListener("abort", () => set());
    await stopRecording();
    if (isUploading()) assign(job, { status: { text: "Waiting for your files" } });
    await until(() => (!isUploading() && !isLoadingModel()) || signal.aborted);
    if (!signal.aborted) await work(job);
  });

/** @param {Version} [version] */
const keptFor = (version) => (isRaw() ? 0 : givenBefore(state.conversation.branch, version));

/** Whether all has been answered, so that the only thing to run is the last answer again. */
export const isFinished = () => Boolean(state.stream?.finished) && isBlank(state.desk.draft) && keptFor() > 0;

export const run = () =>
  whenReady(async (job) => {
    if (isRaw()) return generate(job, { count: 0 });
    if (isBlank(state.desk.draft)) await currentStream();
    if (isFinished()) return generate(job, { count: keptFor(), anew: true });
    dispatch({ type: "send", draftId: newId() });
    const { cards, system, system_on } = state.desk;
    if (!cards.length && (!system_on || isBlank(system))) return toast("Type a message first.");
    return generate(job, { count: cards.length });
  });

export const canRegenerate = () => !state.running && keptFor(shownVersion()) > 0;

export const regenerate = () => whenReady((job) => generate(job, { count: keptFor(shownVersion()), anew: true }));

/**
 * Has the model go on after a message, or write it anew if it is one of its own answers.
 * @param {string} id
 */
export const runFrom = (id) =>
  whenReady((job) => {
    const position = state.desk.cards.findIndex((card) => card.id === id);
    const card = state.desk.cards[position];
    const anew = card?.role === "assistant" && !isToolStep(card);
    return generate(job, { count: anew ? position : position + 1 });
  });

/**
 * Has the model go on after the last message, beginning with these tokens. The composer stays as it is.
 * @param {number[]} ids
 */
export const runOn = (ids) => whenReady((job) => generate(job, { count: state.desk.cards.length }, { ids }));

/**
 * Continues one round of the shown reply from its first `count` tokens, and then from `id` if that is given.
 * @type {(round: number, count: number, id?: number) => unknown}
 */
export const fork = (round, count, id) =>
  whenReady((job) => {
    const version = shownVersion();
    const old = version?.reply?.rounds[round];
    if (!version || !old) return;
    const { model } = old.prompt;
    if (model !== state.model.name) return toast(`These tokens are ${model}'s. Switch back to continue from them.`);
    const tokens = old.output.tokens.slice(0, count);
    const ids = [...tokens.map((token) => token.id), ...(id === undefined ? [] : [id])];
    return generate(job, { version: version.id, round }, { ids, round: { ...old, output: { ...old.output, tokens } } });
  });
