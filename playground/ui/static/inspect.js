// @ts-check
// Keeps `state.stream` and `state.review` in step with the conversation.

/** @import { Label } from "./state/types.js" */
/** @import { Stream } from "./types.js" */
import { call } from "./server.js";
import { follow, set, state, until } from "./store.js";

/** @type {Map<string, Map<number, Label>>} */
const vocabularies = new Map();

/**
 * The labels of the tokens seen so far, by ID.
 * @type {(model: string, more: Record<number, Label>) => Map<number, Label>}
 */
export function labelsOf(model, more) {
  const labels = vocabularies.get(model) ?? new Map();
  vocabularies.set(model, labels);
  for (const id in more) labels.set(Number(id), more[id]);
  return labels;
}

/** @param {string} base64 */
export function numbers(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Int32Array(bytes.buffer);
}

/** @type {(old: Int32Array, start: number, removed: number, added: ArrayLike<number>) => Int32Array} */
export function spliced(old, start, removed, added) {
  const result = new Int32Array(old.length - removed + added.length);
  result.set(old.subarray(0, start));
  result.set(added, start);
  result.set(old.subarray(start + removed), start + added.length);
  return result;
}

/**
 * The stream that an update from the server describes. It may be a change to the `previous` one.
 * @type {(update: any, model: string, previous: Stream | null) => Stream}
 */
function applied(update, model, previous) {
  /** @param {"ids" | "marks"} name */
  const column = (name) => {
    const added = numbers(update[name]);
    return update.base && previous ? spliced(previous[name], update.start, update.removed, added) : added;
  };
  const columns = { ids: column("ids"), marks: column("marks"), labels: labelsOf(model, update.labels) };
  return { ...update, ...columns, dividers: new Map(), sampled: () => undefined };
}

export const options = { view: "tokens", colour: "part" };

const inputs = () => [state.desk, state.model, options.view === "text", options.colour === "training"];

export const isStreamCurrent = () => inputs().every((value, index) => value === state.stream?.inputs[index]);

/** The next prompt, once it has caught up with the last edit. */
export async function currentStream() {
  await until(isStreamCurrent);
  return /** @type {Stream} */ (state.stream);
}

follow(
  () => !state.editor.running && inputs(),
  async () => {
    const { desk, model, stream } = state;
    const source = { desk, modelName: model.name, inputs: inputs() };
    const wanted = { text: options.view === "text", training: options.colour === "training" };
    const next = await call("stream", { desk, base: stream?.version, ...wanted })
      .then(
        (update) => applied(update, model.name, stream),
        (error) => /** @type {Stream} */ ({ ...stream, finished: false, counts: undefined, error: error.message }),
      );
    set({ stream: { ...next, ...source } });
  },
);

follow(
  () => isStreamCurrent() && !state.editor.running && [state.stream],
  async () => {
    const { stream, desk } = state;
    // The tokens come first. On a long prompt, findings wait for a pause in the typing.
    await new Promise((resolve) => setTimeout(resolve, Math.min((stream?.ids?.length ?? 0) / 200, 400) + 30));
    if (stream !== state.stream || desk !== state.desk) return;
    const review = await call("review", { desk }).catch(() => null);
    set({ review: review && { ...review, desk } });
  },
);
