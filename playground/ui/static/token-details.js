// @ts-check
// The selected token: what it is, why it is there, and what the model might have written instead.

/** @import { Tokens } from "./types.js" */
import { visible } from "./chips.js";
import { button, h, link, percent } from "./dom.js";
import { replayed } from "./replay.js";
import { tokensOf } from "./rounds.js";
import { fork } from "./run.js";
import { scoredTokens } from "./scores.js";
import { call } from "./server.js";
import { assign, follow, shownVersion, state } from "./store.js";

/**
 * `id` is that of the token that was picked, `about` is what the server says of the token, and `unfolded` holds the starts of the runs of soft tokens laid out.
 * @type {{subject: string, position: number | null, id?: number, about: string, unfolded: Set<number>}}
 */
const picked = { subject: "", position: null, about: "", unfolded: new Set() };

export const lastRound = () => shownVersion()?.reply?.rounds.at(-1);

/** @returns {Tokens | null} What the stream's pane shows */
export function shownTokens() {
  const round = state.editor.showRun && lastRound();
  return scoredTokens() ?? replayed() ?? (round ? tokensOf(round) : state.stream);
}

/** A position means nothing in another conversation or vocabulary. */
function current() {
  const subject = `${state.conversation.id} ${shownTokens()?.modelName}`;
  return subject === picked.subject ? picked : Object.assign(picked, { subject, position: null, unfolded: new Set() });
}

/** The position of the selected token. There is none once an edit has put another token in its place. */
export function selection() {
  const { position, id } = current();
  return position !== null && shownTokens()?.ids?.[position] === id ? position : null;
}

export const unfolded = () => current().unfolded;

/** @param {number} position */
export const pick = (position) =>
  position === selection() || assign(picked, { position, id: shownTokens()?.ids?.[position], about: "" });

follow(
  () => [selection(), shownTokens()?.version],
  async () => {
    const [position, tokens] = [selection(), shownTokens()];
    if (position === null || !tokens?.ids || tokens.error || position >= tokens.length) return;
    const { desk, modelName: model } = tokens;
    const answer = await call("token", { desk, model, position }).catch(() => null);
    if (position === selection()) assign(picked, { about: answer?.about ?? "" });
  },
);

/** @type {(tokens: Tokens, position: number) => unknown} */
function alternatives(tokens, position) {
  const round = shownVersion()?.reply?.rounds.findIndex(({ prompt }) => prompt === tokens.version) ?? -1;
  const buttons = tokens.sampled(position)?.alternatives.map(([id, probability]) =>
    button(
      [h("code", null, visible(tokens.labels.get(id)?.[0])), ` ${percent(probability)}`],
      () => {
        picked.id = id; // The token that takes its place is selected.
        return (tokens.fork ?? fork.bind(null, round))(position - tokens.length, id);
      },
      {
        "aria-pressed": id === tokens.ids[position],
        disabled: Boolean(state.running),
        title: "Continue from here with this token",
      },
    )
  );
  return buttons?.length ? h("div.alternatives", null, h("span.quiet", null, "Continue with"), buttons) : null;
}

/** @param {Tokens} tokens */
export function details(tokens) {
  const position = selection();
  if (position === null || position >= tokens.ids.length) {
    const more = state.tab === "lessons" ? "" : ", or see Lessons";
    return `The model reads text in pieces, called tokens. Select one to learn more${more}.`;
  }
  const id = tokens.ids[position];
  const [label, kind] = tokens.labels.get(id) ?? ["", ""];
  const sampled = tokens.sampled(position);
  let start = position;
  while (tokens.ids[start - 1] === id) start--;
  const refold = () => assign(picked, { unfolded: picked.unfolded.symmetricDifference(new Set([start])) });
  return [
    h("code", null, visible(label)),
    ` has ID ${id} · position ${position} · ${sampled ? sampled.about : picked.about} `,
    /⟨\w+⟩/.test(visible(label)) && "⟨…⟩ is an invisible character's Unicode number. Many emoji hold some. ",
    sampled && state.model.controls.find((control) => control.text === label)?.meaning,
    kind === "soft" && link(picked.unfolded.has(start) ? "Fold" : "Unfold", refold),
    alternatives(tokens, position),
  ];
}
