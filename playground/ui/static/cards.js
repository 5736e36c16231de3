// @ts-check
// One message of the conversation, as a card.

/** @import { Attachment, Card, Part, Version } from "./state/types.js" */
/** @import { CardReview } from "./types.js" */
import { callRow, malformedRow, resultRow } from "./calls.js";
import { button, field, h, link, menu, plural, select } from "./dom.js";
import { longField } from "./long-text.js";
import { mediaPart } from "./media.js";
import { otherKeys, otherKeysOfPart } from "./other-keys.js";
import { runFrom } from "./run.js";
import { editableParts } from "./state/cards.js";
import { holderOf } from "./state/messages.js";
import { isFromModel } from "./state/replies.js";
import { dispatch, editCard, set, state } from "./store.js";
import { carryOver } from "./summary.js";
import { chooseFiles } from "./uploads.js";
import { versionPicker } from "./versions.js";

const WITH_MARKERS = "What this message takes of the next prompt, with the markers round it";

/** @type {Record<string, string>} */
const ROLES = { user: "User", assistant: "Model", system: "System", tool: "Tool result" };

/**
 * @typedef {object} CardFacts
 * @property {Card} card
 * @property {string} key
 * @property {number} message Its index in the prompt's conversation
 * @property {number | null} position Its index among the cards. The system card has none.
 * @property {boolean} last
 * @property {Version | null} version The version that it begins
 * @property {number | undefined} tokens
 * @property {boolean} lit
 * @property {boolean} [isBeforeResult] Whether a tool's message follows it, which a result typed here would displace
 * @property {boolean} [isStale] Whether it was written for messages that have been edited since
 */

/**
 * The texts and media of a card, and its other keys. `main` gives the props of its last text.
 * @type {(card: Card, label: string, places: Attachment[], main: object) => unknown[]}
 */
export function content(card, label, places, main) {
  const parts = editableParts(card);
  const last = parts.findLastIndex((part) => part.type === "text");
  const media = parts.filter((part) => part.type !== "text");
  const views = parts.map((part, index) => {
    /** @type {(changed: Part, group?: string) => void} */
    const replace = (changed, group) =>
      editCard(card.id, (now) => ({ parts: editableParts(now).with(index, changed) }), group);
    const props = index === last ? { key: "main", ...main } : { key: `text ${index}`, placeholder: "Text" };
    /** @param {string} text */
    const write = (text) => replace({ ...part, text }, `text ${index}`);
    // Why finds a model's selected words by the text that follows them, so none of that is folded away.
    const box = card.role === "assistant" ? field : longField.bind(null, `${card.id} ${index}`);
    const view = part.type === "text"
      ? box(label, part.text, write, props)
      : mediaPart(card, index, places.filter(({ medium }) => medium === media.indexOf(part)));
    return [view, otherKeysOfPart(part, replace)];
  });
  /** @type {(rest: string, group?: string) => void} */
  const write = (rest, group) => editCard(card.id, () => ({ rest }), group);
  return [views, otherKeys("Other keys of this message", card.rest, write)];
}

/** @type {(card: Card, review?: CardReview) => unknown} */
function thought(card, review) {
  /** @param {string} text */
  const write = (text) => editCard(card.id, () => ({ thought: text, thinks: true }), "thought");
  const title = "Have the model summarise this thought for the next turn";
  return [
    field("Thought", card.thought, write, { key: "thought", class: "part-thought code", placeholder: "Thought" }),
    h(
      "p.quiet",
      { key: "status" },
      review?.thought?.reason,
      " ",
      card.thought && link("Carry over", () => carryOver(card.thought), { title }),
    ),
  ];
}

/** @param {Card} card */
function additions(card) {
  const { lacks } = state.model;
  /** @type {(label: string, onclick: () => unknown, reason: string | null) => unknown} */
  const offer = (label, onclick, reason) => button(label, onclick, { disabled: Boolean(reason), title: reason });
  /** @param {(card: Card) => Partial<Card>} change */
  const add = (change) => () => editCard(card.id, change);
  const firstTool = () => state.review?.tools[0]?.name ?? "";
  /** @param {Card} now */
  const newResult = (now) => ({ name: now.calls[now.results.length]?.name ?? firstTool(), text: "" });
  return menu(
    "+",
    { class: "plain right", title: "Add to this message" },
    card.role === "assistant" && [
      !card.thought && !card.thinks && offer("Thought", add(() => ({ thinks: true })), lacks.enable_thinking),
      offer("Call", add((now) => ({ calls: [...now.calls, { name: firstTool(), arguments: "{}" }] })), lacks.tools),
      offer("Result", add((now) => ({ results: [...now.results, newResult(now)] })), lacks.tools),
    ],
    offer("Image…", () => chooseFiles(card.id, "image"), lacks.image),
    offer("Video…", () => chooseFiles(card.id, "video"), lacks.video),
    offer("Audio…", () => chooseFiles(card.id, "audio"), lacks.audio),
  );
}

/** @param {CardFacts} facts */
function controls({ card, position, last }) {
  const { id } = card;
  /** @param {number} step */
  const move = (step) => () => dispatch({ type: "moveCard", id, step });
  return [
    additions(card),
    link("↑", move(-1), { "aria-label": "Move up", disabled: position === 0 }),
    link("↓", move(1), { "aria-label": "Move down", disabled: last }),
    link("✕", () => dispatch({ type: "deleteCard", id }), { "aria-label": "Delete message" }),
  ];
}

/**
 * Lights the message's tokens and, if it is the model's, shows it in the Reply pane.
 * @param {CardFacts} facts
 */
function selectCard({ card, message }) {
  const { branch } = state.conversation;
  const version = branch[holderOf(branch, card.id)];
  if (version && isFromModel(version) && version.id !== state.editor.selected) {
    dispatch({ type: "select", id: version.id });
  }
  if (state.lit?.message !== message) set({ lit: { message } });
}

/** @type {(facts: CardFacts, review: CardReview | undefined, places: Attachment[]) => unknown} */
export function cardView(facts, review, places) {
  const { card, key, position, version, tokens, lit } = facts;
  const role = ROLES[card.role] ?? card.role;
  const roles = { [card.role]: role, user: ROLES.user, assistant: ROLES.assistant, tool: ROLES.tool };
  const hasCalls = card.calls.length > 0 || card.results.length > 0;
  const onselect = () => selectCard(facts);
  return h(
    "article.card",
    { key, class: lit && "lit", "data-role": card.role, "data-card": card.id, onfocusin: onselect, onclick: onselect },
    h(
      "div.line",
      null,
      position === null
        ? h("h3", null, role)
        : select("Role", card.role, roles, (to) => editCard(card.id, () => ({ role: to })), { class: "role" }),
      version && versionPicker(version),
      h("span.quiet.name", { title: WITH_MARKERS }, tokens !== undefined && plural(tokens, "token")),
      h("span.gap"),
      link("Run from here", () => runFrom(card.id), {
        class: card.role === "tool" ? "link name" : "link name on-hover",
      }),
      position !== null && controls(facts),
    ),
    facts.isStale &&
      h(
        "p.quiet",
        { key: "stale" },
        "This was written before you edited the messages above. Run from here, on an edited one, answers anew.",
      ),
    (card.thought || card.thinks) && thought(card, review),
    card.calls.map((form, index) => callRow(card, form, index, review?.calls[index])),
    !(facts.isBeforeResult && card.results.every(({ text }) => !text)) &&
      card.results.map((form, index) => resultRow(card, form, index, review)),
    content(card, `${role} text`, places, { placeholder: hasCalls ? "Answer, after the results" : "Text" }),
    card.malformed.map((problem, index) => malformedRow(card, problem, index)),
  );
}
