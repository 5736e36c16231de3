// @ts-check
// The list of cards: the shown branch, and all else that goes into a run or a link.

/** @import { Attachment, Card, Version } from "./state/types.js" */
/** @import { CardReview } from "./types.js" */
import { beginLink, begunCard } from "./begun-reply.js";
import { cardView } from "./cards.js";
import { $, field, focusSoon, h, link, patch } from "./dom.js";
import { described } from "./media.js";
import { shownWhole } from "./long-text.js";
import { otherKeys } from "./other-keys.js";
import { blankCard } from "./state/cards.js";
import { isReworded } from "./state/replies.js";
import { hasOthers } from "./state/tree.js";
import { dispatch, edit, isRaw, newId, onPaint, shownVersion, state } from "./store.js";
import { areToolsShown, rawCard } from "./switches.js";
import { toolsCard } from "./tools.js";
import { emptyVersion } from "./versions.js";

/** @type {WeakMap<Card, {inputs: unknown[], view: unknown}>} */
const views = new WeakMap();

/** @param {string} [json] */
const saysOnlyThatItIsARow = (json) => json?.replace(/\s/g, "") === '{"in_dataset":true}';

const TRAINING_ROW = "With this, it is checked as a row to train on. Edits here change neither its file nor Mend.";

/**
 * Where a message's media is in the stream.
 * @type {(message: number) => Attachment[]}
 */
export const placesOf = (message) => state.stream?.attachments?.filter((place) => place.message === message) ?? [];

/**
 * A card is described again only when something about it has changed.
 * @type {(place: Omit<import("./cards.js").CardFacts, "tokens" | "lit">, review?: CardReview) => unknown}
 */
function cached(place, review) {
  const { stream, lit, model, pointed } = state;
  const { card, message } = place;
  const facts = { ...place, tokens: stream?.counts?.[message], lit: lit?.message === message };
  const hasMedia = card.parts.some((part) => part.type !== "text");
  const inputs = [
    ...Object.values(facts),
    model,
    shownWhole.size,
    review && JSON.stringify(review),
    ...(hasMedia ? [stream, pointed, ...card.parts.map(described)] : []),
  ];
  const old = views.get(card);
  if (old && inputs.every((value, index) => value === old.inputs[index])) return old.view;
  const view = cardView(facts, review, hasMedia ? placesOf(message) : []);
  views.set(card, { inputs, view });
  return view;
}

/**
 * The versions of one place share an element, so that typing goes on when an edit makes a new one, and ‹ › stay under
 * the pointer. It is named after the oldest.
 * @param {Version} version
 */
function keyOf(version) {
  const { id, cards } = version.earlier[0]?.[0] ?? version;
  return cards[0]?.id ?? id;
}

function messages() {
  const { conversation, desk, review, stream } = state;
  const reviews = new Map(review?.desk.cards.map((card, index) => [card.id, review.cards[index]]));
  const latest = conversation.branch.at(-1);
  const taken = new Set(); // A hidden version may hold a copy of a message that is shown further down.
  /** @type {(key: string) => string} */
  const distinct = (key) => (taken.has(key) ? distinct(`${key}+`) : taken.add(key) && key);
  let position = -1;
  return conversation.branch.map((version) => {
    if (!version.cards.length) return emptyVersion(version, distinct(keyOf(version)));
    // An earlier reply is marked only for the message just before it, or one edit would mark them all.
    const first = version === latest ? 0 : Math.max(position, 0);
    const isStale = Boolean(version.reply ? isReworded(version.reply, desk.cards, first) : version.isStale);
    return version.cards.map((card, index) => {
      position++;
      const [message, last] = [(stream?.first ?? 0) + position, position === desk.cards.length - 1];
      const key = distinct(index ? card.id : keyOf(version));
      const begun = !index && hasOthers(version) ? version : null;
      const isBeforeResult = desk.cards[position + 1]?.role === "tool";
      const place = { card, key, message, position, last, version: begun, isStale: isStale && !index, isBeforeResult };
      return cached(place, reviews.get(card.id));
    });
  });
}

function lowCard() {
  return h(
    "article.card",
    { key: "low" },
    h("h3", null, "Low thinking · added to the system text"),
    field(
      "Low thinking instruction",
      state.desk.low_instruction,
      (low_instruction) => edit({ low_instruction }, "low"),
    ),
  );
}

/** @param {string} role */
function add(role) {
  const added = blankCard(newId(), role);
  dispatch({ type: "send", draftId: newId(), added });
  focusSoon(`[data-card="${added.id}"] textarea`);
}

function conversationCards() {
  const { desk, model } = state;
  return [
    otherKeys("Other keys of the conversation", desk.rest, (rest, group) => edit({ rest }, group)),
    desk.system_on &&
    cached({ card: desk.system, key: "system", message: 0, position: null, last: false, version: null }),
    desk.think === "low" && !model.lacks.enable_thinking && lowCard(),
    areToolsShown() && toolsCard(),
    messages(),
    h(
      "div.line.adding",
      { key: "add" },
      link("+ user message", () => add("user")),
      link("+ model message", () => add("assistant")),
      beginLink(),
    ),
  ];
}

const list = $("cards");
const scroller = /** @type {HTMLElement} */ (list.parentElement);
let atEnd = true;
let scrolledTo = 0;
let drawn = { id: "", running: false };

// Only scrolling up leaves the end. A quick reply can have grown again by the time that a scroll is reported.
scroller.onscroll = () => {
  const { scrollTop, clientHeight, scrollHeight } = scroller;
  atEnd = scrollTop + clientHeight > scrollHeight - 40 || (atEnd && scrollTop >= scrolledTo);
  scrolledTo = scrollTop;
};
// Flipping to a longer branch must leave its arrows in view.
list.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest(".versions")) atEnd = false;
}, { capture: true });
new ResizeObserver(() => {
  if (atEnd && !list.contains(document.activeElement)) scroller.scrollTop = list.scrollHeight;
}).observe(list);

function focusWaitingResult() {
  const card = shownVersion()?.reply?.pause && state.desk.cards.at(-1);
  const boxes = card ? list.querySelectorAll(`[data-card="${card.id}"] [aria-label=Result]`) : [];
  [.../** @type {HTMLTextAreaElement[]} */ (boxes)].find((box) => !box.value)?.focus();
}

onPaint(() => {
  const { conversation, desk } = state;
  const running = Boolean(state.running);
  patch(
    list,
    otherKeys("Request settings", desk.request, (request, group) => edit({ request }, group)),
    !saysOnlyThatItIsARow(desk.training) &&
      otherKeys("Training row", desk.training, (training, group) => edit({ training }, group), TRAINING_ROW),
    isRaw() ? rawCard() : conversationCards(),
    begunCard(),
  );
  list.className = desk.cards.length > 100 ? "many" : "";
  list.toggleAttribute("disabled", running);
  if ((running && !drawn.running) || conversation.id !== drawn.id) {
    scroller.scrollTop = list.scrollHeight;
    atEnd = true;
  }
  if (drawn.running && !running) focusWaitingResult();
  drawn = { id: conversation.id, running };
});
