// @ts-check
// A stored round as the stream's pane draws it.

/** @import { Prompt, Round } from "./state/types.js" */
/** @import { Tokens } from "./types.js" */
import { GIVEN } from "./chips.js";
import { plural } from "./dom.js";
import { labelsOf, spliced } from "./inspect.js";

const LEAST_SAVING = 16; // Tokens. Short prompts often begin alike, and a line would only cut their question in two.

/** @type {WeakMap<Round, Tokens>} */
const drawn = new WeakMap();
/** @type {WeakSet<Prompt>} */
const labelled = new WeakSet();

/**
 * The round's prompt, and the first `limit` of the tokens that followed it.
 * @type {(round: Round, limit: number) => Tokens}
 */
export function tokensUpTo({ prompt, output, reused }, limit) {
  const { length } = prompt.ids;
  const generated = output.tokens.slice(0, limit);
  if (!labelled.has(prompt)) labelsOf(prompt.model, prompt.labels);
  labelled.add(prompt);
  const dividers = new Map();
  if (reused >= LEAST_SAVING) {
    dividers.set(
      reused,
      `${plural(reused, "token")} above came from the cache, which only saves time when prompts begin alike`,
    );
  }
  const given = generated.findLastIndex((token) => token.marks & GIVEN) + 1;
  if (given) dividers.set(length, "the reply's start, as it was given");
  return {
    version: prompt,
    ids: spliced(prompt.ids, length, 0, generated.map((token) => token.id)),
    marks: spliced(prompt.marks, length, 0, generated.map((token) => token.marks)),
    length,
    text: prompt.text + generated.map((token) => token.text).join(""),
    labels: labelsOf(prompt.model, output.labels),
    dividers: dividers.set(length + given, prompt.divider),
    sampled: (position) => generated[position - length],
    attachments: prompt.attachments,
    traced: prompt.traced,
    desk: prompt.desk,
    modelName: prompt.model,
  };
}

/**
 * All of a round, and the same object each time.
 * @param {Round} round
 */
export function tokensOf(round) {
  const tokens = drawn.get(round) ?? tokensUpTo(round, Infinity);
  drawn.set(round, tokens);
  return tokens;
}
