// @ts-check
// Replays a run one event at a time: a prompt, a thought, a call, the prompt with its result, an answer.

/** @import { Round } from "./state/types.js" */
import { partOf } from "./chips.js";
import { button, h, link, REPEATS } from "./dom.js";
import { tokensUpTo } from "./rounds.js";
import { dispatch, set, shownVersion, state } from "./store.js";

/** @type {Record<string, string>} */
const CAPTIONS = {
  thought: "The model thinks. End users never see this.",
  tool: "The model asks for a tool. It runs nothing itself.",
  result: "The model hands over, and waits for the application.",
  text: "The model answers.",
  structure: "The model writes a marker that is the template's to write.",
  media: "The model writes a media marker.",
};

const CLOSER = /turn\|>|eos|eot|end/; // As each family spells one

/** @typedef {{rounds: Round[], steps: ReturnType<typeof stepsOf>, at: number}} Replay */

/** @type {Replay | null} */
let replay = null;

/** @param {Round[]} rounds */
const stepsOf = (rounds) =>
  rounds.flatMap((round, number) => {
    const first = number
      ? "The application adds the result, and renders the whole prompt again."
      : "The template turns the conversation into this prompt.";
    const parts = round.output.tokens.map((token) => partOf(token.marks));
    /** @param {number} at */
    const caption = (at) =>
      parts[at] === "structure" && CLOSER.test(round.output.tokens[at].text)
        ? "The model ends its turn."
        : CAPTIONS[parts[at]];
    const events = parts.flatMap((part, index) =>
      part === parts[index + 1] ? [] : [{ caption: caption(index), tokens: tokensUpTo(round, index + 1) }]
    );
    return [{ caption: first, tokens: tokensUpTo(round, 0) }, ...events];
  });

/** A replay ends when the stream turns to anything else. */
function active() {
  if (replay?.rounds !== shownVersion()?.reply?.rounds || !state.editor.showRun) replay = null;
  return replay;
}

export function replayed() {
  const now = active();
  return now?.steps[now.at].tokens;
}

/** @param {Replay | null} next */
function show(next) {
  replay = next;
  set();
}

export function stepper() {
  const now = active();
  if (!now) {
    const rounds = shownVersion()?.reply?.rounds ?? [];
    const start = () => {
      dispatch({ type: "showRun", on: true });
      show({ rounds, steps: stepsOf(rounds), at: 0 });
    };
    return rounds.length > 0 && !state.running && link("Replay step by step", start);
  }
  const { steps, at } = now;
  /** @type {(label: string, to: number) => unknown} */
  const step = (label, to) =>
    button(label, () => steps[to] && show({ ...now, at: to }), { ...REPEATS, "aria-disabled": !steps[to] });
  return h(
    "div.stepper",
    null,
    step("Back", at - 1),
    step("Next", at + 1),
    h("strong", { "aria-live": "polite" }, `${at + 1} of ${steps.length}. ${steps[at].caption}`),
    link("Done", () => show(null)),
  );
}
