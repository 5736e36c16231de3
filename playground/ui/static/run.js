// Starting, following and stopping a run.

import { toast } from "./dom.js";
import { applied, labelsOf, spliced } from "./inspect.js";
import { call, queued, revive } from "./server.js";
import { edit, isBlank, isRaw, newCard, newId, remember, set, state } from "./store.js";
import { askedIn, versionsNow } from "./versions.js";

const rounds = new Map(); // By version ID: each round's prompt and tokens, which are not autosaved

export const roundsOf = (version) => rounds.get(version?.id);

/** Runs a job of any kind, giving each update to `onUpdate`. Returns whether it started. */
export async function perform(task, onUpdate, onStart) {
  if (state.running) return false;
  const running = { abort: new AbortController(), status: { text: "Starting…" } };
  set({ running });
  try {
    let started = await call("start", task);
    if (started.confirm) {
      const agreed = await new Promise((answer) => set({ dialog: { kind: "confirm", ...started, answer } }));
      if (!agreed) return false;
      started = await call("start", { ...task, confirmed: true });
    }
    running.job = started.job;
    onStart?.();
    for await (const update of queued(running.job, running.abort.signal)) {
      if ("rank" in update)
        running.status = {
          text: update.rank ? `Waiting: number ${update.rank + 1} in the queue` : "Waiting: next in the queue",
        };
      else {
        [running.began, running.status] = [true, update.status];
        onUpdate(update);
      }
      set();
    }
    return true;
  } finally {
    set({ running: null });
  }
}

export async function stop() {
  const { job, began, abort } = state.running ?? {};
  if (!began) abort?.abort();
  if (job) await call("stop", { job });
}

function grown(round, update, model, inherited) {
  const { tokens } = round;
  const added = update.tokens.map((token, index) => inherited[round.generated.length + index] ?? token);
  const extend = (name, key) =>
    spliced(
      tokens[name],
      tokens[name].length,
      0,
      Int32Array.from(added, (token) => token[key]),
    );
  round.generated.push(...added);
  const dividers = new Map(tokens.dividers);
  if (update.reused)
    dividers.set(update.reused, `the ${update.reused.toLocaleString("en")} tokens above came from the cache`);
  round.tokens = {
    ...tokens,
    ids: extend("ids", "id"),
    marks: extend("marks", "marks"),
    text: tokens.text + added.map((token) => token.text).join(""),
    labels: labelsOf(model.name, update.labels),
    dividers: dividers.set(tokens.length, tokens.divider),
  };
}

async function reply(desk, { again = false, inherited = [], ...steering } = {}) {
  const { model } = state;
  const id = newId();
  const earlier = again ? versionsNow().versions : [];
  const own = [];
  let version = null;
  const publish = (changes) => {
    version = { ...version, ...changes };
    const cards = version.cards;
    set({
      versions: [...earlier, version],
      shown: earlier.length,
      desk: { ...state.desk, cards },
      showRun: own.length > 0,
    });
  };
  const cardsOf = ({ cards: tail, kept }) => {
    const fresh = revive(tail, desk).map((card, index) =>
      typeof tail[index] === "string" ? card : { ...card, id: `${id}-${index}` },
    );
    return [...desk.cards.slice(0, kept), ...fresh];
  };
  const onStart = () => {
    remember();
    for (const key of rounds.keys()) if (!earlier.some((each) => each.id === key)) rounds.delete(key);
    rounds.set(id, own);
    publish({ id, cards: desk.cards, reply: { thought: null, html: "" } });
  };
  const onUpdate = (update) => {
    if (update.round) {
      const generated = [];
      const prompt = applied(update.round, model.name);
      const source = { model, desk: { ...desk, cards: cardsOf(update) } };
      own.push({
        generated,
        tokens: { ...prompt, ...source, generated, sampled: (position) => generated[position - prompt.length] },
      });
    }
    if (own.length) grown(own.at(-1), update, model, own.length === 1 ? inherited : []);
    publish({ cards: cardsOf(update), reply: update.reply });
  };
  try {
    await perform({ kind: "reply", desk, ...steering }, onUpdate, onStart);
  } catch (error) {
    if (!version) throw error;
    const ending =
      error.name === "AbortError"
        ? { ending: "stopped by you" }
        : { ending: "failed", error: `${error.message} What had arrived is kept.` };
    publish({ reply: { ...version.reply, ...ending } });
  }
}

const withoutDraft = (cards) => ({ ...state.desk, cards, draft: newCard("user") });

export const opening = { kind: "answer", text: "" };

const steering = () => (opening.text ? { opening: { ...opening } } : {});

/** Moves the composer's text into the conversation. */
export function commit() {
  const { cards, draft } = state.desk;
  if (!isBlank(draft)) edit({ cards: [...cards, draft], draft: newCard("user"), add_generation_prompt: null });
}

/** Whether all has been answered, so that the only thing to run is the last question again. */
export const isFinished = () =>
  state.stream?.finished &&
  state.stream.desk.cards === state.desk.cards &&
  isBlank(state.desk.draft) &&
  canRegenerate();

export function run() {
  if (state.running) return;
  if (isFinished()) return regenerate();
  if (!isRaw()) commit();
  if (!isRaw() && !state.desk.cards.length) return toast("Type a message first.");
  return reply(state.desk, steering());
}

export const canRegenerate = () => !state.running && !isRaw() && state.desk.cards.some((card) => card.role === "user");

export function regenerate() {
  const desk = { ...withoutDraft(askedIn(state.desk.cards)), add_generation_prompt: null };
  return reply(desk, { again: true, ...steering() });
}

/** Continues a round from `position`, with `id` as the token there if one is given. */
export function fork(tokens, position, id) {
  if (tokens.model.name !== state.model.name)
    return toast(`These tokens are ${tokens.model.name}'s. Switch back to continue from them.`);
  if (state.versions[state.shown].cards !== state.desk.cards)
    return toast("The conversation has changed since this run.");
  const inherited = tokens.generated.slice(0, position - tokens.length);
  const ids = [...inherited.map((token) => token.id), ...(id === undefined ? [] : [id])];
  return reply({ ...tokens.desk, settings: state.desk.settings }, { again: true, inherited, ids });
}

/** Has the model summarise a card's thought, and starts the next message with that. */
export async function carryOver(card) {
  let summary;
  await perform({ kind: "summary", desk: state.desk, thought: card.thought }, (update) => (summary = update));
  if (summary?.error) throw new Error(summary.error);
  if (!summary?.text) return;
  const { draft } = state.desk;
  const first = draft.parts.findIndex((part) => part.type === "text");
  const parts = draft.parts.with(first, { type: "text", text: `${summary.text}\n\n${draft.parts[first].text}` });
  edit({ draft: { ...draft, parts } });
  document.querySelector("[data-testid=composer]").focus();
  toast("The summary now begins your next message. Edit it as you like.");
}
