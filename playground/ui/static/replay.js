// Replays the last run one event at a time: a prompt, a thought, a call, the prompt with its result, an answer.

import { partOf } from "./chips.js";
import { button, h, link } from "./dom.js";
import { roundsOf } from "./run.js";
import { assign, set, state } from "./store.js";

const CAPTIONS = {
  thought: "The model thinks. End users never see this.",
  tool: "The model asks for a tool. It runs nothing itself.",
  result: "The model hands over, and waits for the application.",
  text: "The model answers.",
  structure: "The model ends its turn.",
  media: "The model writes a media marker.",
};

let replay = null; // {version, steps, at}

function stepsOf(rounds) {
  return rounds.flatMap(({ tokens, generated }, round) => {
    const upTo = (count, caption) => {
      const end = tokens.length + count;
      const hidden = generated.slice(count).reduce((length, token) => length + token.text.length, 0);
      const text = tokens.text.slice(0, tokens.text.length - hidden);
      return {
        caption,
        tokens: { ...tokens, ids: tokens.ids.subarray(0, end), marks: tokens.marks.subarray(0, end), text },
      };
    };
    const first = round
      ? "The application adds the result, and renders the whole prompt again."
      : "The template turns the conversation into this prompt.";
    const ends = generated.flatMap((token, index) =>
      partOf(token.marks) === partOf(generated[index + 1]?.marks ?? -1) ? [] : [index],
    );
    return [upTo(0, first), ...ends.map((index) => upTo(index + 1, CAPTIONS[partOf(generated[index].marks)]))];
  });
}

const active = () => (replay?.version === state.versions[state.shown] && state.showRun ? replay : (replay = null));

export const replayed = () => active()?.steps[replay.at].tokens;

export function stepper() {
  const version = state.versions[state.shown];
  const go = (at) => () => assign(replay, { at });
  if (!active()) {
    const start = () => {
      replay = { version, steps: stepsOf(roundsOf(version)), at: 0 };
      set({ showRun: true });
    };
    return roundsOf(version)?.length > 0 && !state.running && link("Replay", start);
  }
  const { steps, at } = replay;
  return h(
    "div.stepper",
    null,
    button("Back", go(Math.max(at - 1, 0)), { "aria-disabled": at === 0 }),
    button("Next", go(Math.min(at + 1, steps.length - 1)), { "aria-disabled": at === steps.length - 1 }),
    h("strong", { "aria-live": "polite" }, `${at + 1} of ${steps.length}. ${steps[at].caption}`),
    link("Done", () => assign(replay, { version: null })),
  );
}
