// The conversation's pane: its switches and its list of cards.

import { cardView } from "./cards.js";
import { $, field, h, link, patch, toggle } from "./dom.js";
import { described } from "./media.js";
import { commit } from "./run.js";
import { call, reviveDesk } from "./server.js";
import { edit, isRaw, newCard, onPaint, set, state } from "./store.js";
import { toolsCard } from "./tools.js";
import { reportOpened } from "./opening.js";

const NOWHERE = [];
const views = new WeakMap(); // A card is described again only when something about it has changed.

export const placesOf = (message) => {
  const places = state.stream?.attachments?.filter((place) => place.message === message);
  return places?.length ? places : NOWHERE;
};

function remembered(card, message, position, reviews) {
  const { stream, desk, lit, model, pointed } = state;
  const hasMedia = card.parts.length > 1 || card.parts[0]?.type !== "text";
  const review = reviews.get(card.id);
  const facts = {
    card,
    message,
    position,
    last: position === desk.cards.length - 1,
    tokens: stream?.counts?.[message],
    lit: lit?.message === message,
  };
  const inputs = [
    ...Object.values(facts),
    model,
    review && JSON.stringify(review),
    ...(hasMedia ? [stream, pointed, ...card.parts.map(described)] : []),
  ];
  const old = views.get(card);
  if (old && inputs.every((value, index) => value === old.inputs[index])) return old.view;
  const view = cardView({ ...facts, review, places: hasMedia ? placesOf(message) : NOWHERE });
  views.set(card, { inputs, view });
  return view;
}

let filled = "";

/** The raw prompt starts as the conversation's, unless that would overwrite something typed. */
function toRaw() {
  const { desk } = state;
  return desk.raw_on || (desk.raw && desk.raw !== filled) ? edit({ raw_on: !desk.raw_on }) : fillRaw();
}

async function fillRaw() {
  const { desk } = state;
  edit(reviveDesk((await call("to_raw", { desk })).desk, desk));
  filled = state.desk.raw;
}

async function fromRaw() {
  const { desk } = state;
  const answer = await call("from_raw", { desk });
  edit(reviveDesk(answer.desk, desk));
  reportOpened(answer.conversions);
}

function switches() {
  const { desk, model } = state;
  const reason = (lacks) =>
    isRaw() ? (model.has_template ? "A raw prompt is sent as it is written." : model.lacks.tools) : lacks;
  const noThinking = reason(model.lacks.enable_thinking);
  const toolsShown = desk.tools_on && (desk.tools.length > 0 || Boolean(state.toolsOpen));
  const flipTools = () => {
    set({ toolsOpen: !toolsShown });
    edit({ tools_on: !toolsShown });
  };
  return [
    h("h2", null, "Conversation"),
    h("span.gap"),
    toggle("System", desk.system_on, () => edit({ system_on: !desk.system_on }), reason()),
    h(
      "span.joined",
      null,
      toggle("Think", desk.think !== "off", () => edit({ think: desk.think === "off" ? "on" : "off" }), noThinking),
      toggle("Low", desk.think === "low", () => edit({ think: desk.think === "low" ? "on" : "low" }), noThinking),
    ),
    toggle(
      desk.tools.length ? `Tools · ${desk.tools.length}` : "Tools",
      toolsShown,
      flipTools,
      reason(!desk.tools.length && model.lacks.tools),
    ),
    model.has_template && toggle("Raw", desk.raw_on, toRaw),
  ];
}

function rawCard() {
  const { desk, model } = state;
  return h(
    "article.card",
    { key: "raw" },
    h("h3", null, desk.raw_is_ids ? "Raw IDs" : "Raw prompt"),
    h(
      "p.quiet",
      null,
      model.has_template
        ? "No template is applied. What you write below is the whole prompt, control tokens and all."
        : `${model.name} is a base model. It has no template, and continues whatever you write below.`,
    ),
    model.has_template &&
      h("div.line", null, link("Fill from the conversation", fillRaw), link("Turn into a conversation", fromRaw)),
  );
}

function lowCard() {
  const write = (low_instruction) => edit({ low_instruction }, "low");
  return h(
    "article.card",
    { key: "low" },
    h("h3", null, "Low thinking · added to the system text"),
    field("Low thinking instruction", state.desk.low_instruction, write),
  );
}

function add(role) {
  commit();
  const card = newCard(role);
  edit({ cards: [...state.desk.cards, card], add_generation_prompt: null });
  queueMicrotask(() => document.querySelector(`[data-card="${card.id}"] textarea`).focus());
}

function cards() {
  const { desk, model, review } = state;
  const first = state.stream?.first ?? 0;
  const reviews = new Map(
    Object.entries(review?.cards ?? {}).map(([index, about]) => [review.desk.cards[index].id, about]),
  );
  return [
    desk.system_on && remembered(desk.system, 0, null, reviews),
    desk.think === "low" && !model.lacks.enable_thinking && lowCard(),
    desk.tools_on && (desk.tools.length > 0 || state.toolsOpen) && toolsCard(),
    desk.cards.map((card, position) => remembered(card, first + position, position, reviews)),
    h(
      "div.line.adding",
      { key: "add" },
      link("+ user message", () => add("user")),
      link("+ model message", () => add("assistant")),
    ),
  ];
}

const list = $("cards");
let atEnd = true;
let shownSlot = null;
list.parentNode.onscroll = ({ target }) => (atEnd = target.scrollTop + target.clientHeight > target.scrollHeight - 40);
new ResizeObserver(() => {
  if (atEnd && !list.contains(document.activeElement)) list.parentNode.scrollTop = list.scrollHeight;
}).observe(list);

let wasRunning = false;
onPaint(() => {
  patch($("switches"), switches());
  patch(list, isRaw() ? rawCard() : cards());
  list.className = state.desk.cards.length > 100 ? "many" : "";
  list.disabled = $("switches").disabled = Boolean(state.running);
  if ((state.running && !wasRunning) || state.slot !== shownSlot) {
    list.parentNode.scrollTop = list.scrollHeight;
    [atEnd, shownSlot] = [true, state.slot];
  }
  const waiting = wasRunning && !state.running && state.versions[state.shown]?.reply.pause;
  if (waiting) [...list.querySelectorAll("[aria-label=Result]")].find((box) => !box.value)?.focus();
  wasRunning = Boolean(state.running);
});
