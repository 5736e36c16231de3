// Keeps `state.stream` and `state.review` in step with the desk.

import { call } from "./server.js";
import { follow, set, state } from "./store.js";

const vocabularies = new Map();

/** The labels of the tokens seen so far, by ID. */
export function labelsOf(model, more = {}) {
  if (!vocabularies.has(model)) vocabularies.set(model, new Map());
  const labels = vocabularies.get(model);
  for (const id in more) labels.set(Number(id), more[id]);
  return labels;
}

const numbers = (base64) => {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Int32Array(bytes.buffer);
};

export function spliced(old, start, removed, added) {
  const result = new Int32Array(old.length - removed + added.length);
  result.set(old.subarray(0, start));
  result.set(added, start);
  result.set(old.subarray(start + removed), start + added.length);
  return result;
}

/** The stream that an update from the server describes. It may be a change to the `previous` one. */
export function applied(update, model, previous) {
  const column = (name) =>
    update.base ? spliced(previous[name], update.start, update.removed, numbers(update[name])) : numbers(update[name]);
  const columns = { ids: column("ids"), marks: column("marks"), labels: labelsOf(model, update.labels) };
  return { ...update, ...columns, dividers: new Map(), sampled: () => undefined };
}

export const options = { view: "tokens", colour: "part", emptyThought: false };

export const asked = () => ({
  training: options.colour === "training",
  empty_thought: options.colour === "training" && options.emptyThought,
});

follow(
  () =>
    !state.running && [
      state.desk,
      state.model,
      options.view === "text",
      options.colour === "training",
      options.emptyThought,
    ],
  async () => {
    const { desk, model, stream } = state;
    try {
      const update = await call("stream", { desk, base: stream?.version, text: options.view === "text", ...asked() });
      set({ stream: { ...applied(update, model.name, stream), desk, model } });
    } catch (error) {
      set({ stream: { ...stream, desk, model, error: error.message } });
    }
  },
);

follow(
  () => state.stream?.desk === state.desk && !state.running && [state.stream],
  async () => {
    const { stream } = state;
    // The tokens come first. On a long prompt, findings wait for a pause in the typing.
    await new Promise((resolve) => setTimeout(resolve, Math.min((stream.ids?.length ?? 0) / 200, 400) + 30));
    if (stream !== state.stream || stream.desk !== state.desk) return;
    const review = await call("review", { desk: stream.desk }).catch(() => null);
    set({ review: review && { ...review, desk: stream.desk } });
  },
);
