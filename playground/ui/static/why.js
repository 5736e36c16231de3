// @ts-check
// The pane of Score and Why, which takes the Reply pane's place, and the links that open it.

/** @import { Explanation, Part, ScoredReply, Scores, Span, Words } from "./scores.js" */
/** @import { Version } from "./state/types.js" */
import { $, button, h, link, patch, percent } from "./dom.js";
import { change, close, current, explain, isOutdated, modelCards, runFrom, score, scoreAgain } from "./scores.js";
import { media } from "./server.js";
import { isRaw, onPaint, set, state } from "./store.js";
import { pick } from "./token-details.js";

const MORE = 10;

/** @type {{words?: Words, span?: Span}} What is selected: words outside this pane, or tokens inside it */
let selected = {};

/** @type {Record<string, string>} What each of a model card's fields holds, by its label */
const SIDES = { Thought: "thought", Arguments: "call", "Model text": "answer" };

/** @type {(text: string, after: string, side: string, card?: number) => Words | undefined} */
function wordsOf(text, after, side, card) {
  const words = text.trim();
  return words ? { text: words, side, later: after.split(words).length - 1, card } : undefined;
}

/** @type {(field: HTMLTextAreaElement, card: HTMLElement) => Words | undefined} */
function wordsInCard(field, card) {
  const label = field.getAttribute("aria-label") ?? "";
  if (!SIDES[label]) return;
  const alike = [...card.querySelectorAll("textarea")].filter((each) => each.getAttribute("aria-label") === label);
  const { value, selectionStart: start, selectionEnd: end } = field;
  const after = [value.slice(end), ...alike.slice(alike.indexOf(field) + 1).map((each) => each.value)].join("\n");
  const position = state.desk.cards.findIndex(({ id }) => id === card.dataset.card);
  return wordsOf(value.slice(start, end), after, SIDES[label], position);
}

/** @returns {typeof selected} */
function readSelection() {
  const field = document.activeElement;
  const card = /** @type {HTMLElement | null | undefined} */ (field?.closest("[data-role=assistant]"));
  // Asking for the selection while it is in a text box takes time in proportion to the text.
  if (field instanceof HTMLTextAreaElement) return card ? { words: wordsInCard(field, card) } : {};
  const selection = getSelection();
  if (!selection?.rangeCount || selection.isCollapsed) return {};
  const range = selection.getRangeAt(0);
  const side = [$("thought"), $("answer")].find((each) => each.contains(range.startContainer));
  if (!side) return { span: spanOf(range) };
  const [inside, after] = [range.cloneRange(), new Range()];
  after.selectNodeContents(side);
  if (side.contains(range.endContainer)) after.setStart(range.endContainer, range.endOffset);
  else {
    inside.setEnd(after.endContainer, after.endOffset);
    after.collapse();
  }
  return { words: wordsOf(inside.toString(), after.toString(), side.id) };
}

/**
 * The tokens that a range covers, in the first reply that it touches.
 * @type {(range: Range) => Span | undefined}
 */
function spanOf(range) {
  const text = [...$("why").querySelectorAll(".scored")].findIndex((each) => range.intersectsNode(each));
  const tokens = [...($("why").querySelectorAll(".scored")[text]?.children ?? [])];
  /** @param {Element} token */
  const isCovered = (token) =>
    range.intersectsNode(token) &&
    !(token.contains(range.endContainer) && range.endOffset === 0) &&
    !(token.firstChild === range.startContainer && range.startOffset === token.textContent?.length);
  const start = tokens.findIndex(isCovered);
  return start < 0 ? undefined : { reply: text, start, end: tokens.findLastIndex(isCovered) + 1 };
}

document.addEventListener("selectionchange", () => {
  // Tabbing from a card to the link must not lose what was selected there.
  if (document.activeElement?.id === "ask-why" && selected.words) return;
  const now = readSelection();
  if (JSON.stringify(now) === JSON.stringify(selected)) return;
  selected = now;
  set();
});

/** @param {string} text */
const quoted = (text) => `“${text.length > 24 ? `${text.slice(0, 23)}…` : text}”`;

/** Props for a button whose click leaves the selection as it is. */
const KEEPS_SELECTION = { onmousedown: (/** @type {Event} */ event) => event.preventDefault() };

/** The selection has done its work once the question is asked. */
function deselect() {
  selected = {};
  getSelection()?.removeAllRanges();
}

/** @param {Words | undefined} words */
function askWhy(words) {
  const ask = () => score({ explain: true, selection: words }).then(deselect);
  const title = "Find what in the prompt this reply rests on. Select some of it first to ask about just that.";
  return link(words ? `Why ${quoted(words.text)}?` : "Why?", ask, { ...KEEPS_SELECTION, id: "ask-why", title });
}

/**
 * For the head of the Reply pane.
 * @param {Version | undefined} version
 */
export const whyLinks = (version) =>
  modelCards(version).length > 0 && !isRaw() && !state.running && !current()
    ? [link("Score", () => score({}), { title: "Show how likely each token of this reply is" }), askWhy(selected.words)]
    : [null, null];

/** @type {(scores: Scores, span: Span) => string} */
const textOf = ({ replies }, { reply, start, end }) =>
  replies[reply]?.round.output.tokens.slice(start, end).map((token) => token.text).join("").trim() ?? "";

/** @type {(reply: ScoredReply, number: number, span?: Span) => unknown} */
function scoredText({ round, unlikely, remark }, number, span) {
  const tokens = round.output.tokens.map(({ text, probability }, at) => {
    const p = probability ?? 0;
    const classes = [
      p >= 0.9 ? "sure" : p >= 0.5 ? "likely" : "unsure",
      at === unlikely && "first-unlikely",
      span?.reply === number && at >= span.start && at < span.end && "asked",
    ];
    const onclick = () => {
      if (!getSelection()?.isCollapsed) return;
      change({ shown: number });
      pick(round.prompt.ids.length + at);
    };
    return h("span", { class: classes.filter(Boolean).join(" "), title: percent(p), onclick }, text);
  });
  return [h("p.scored.code", { dir: "auto" }, tokens), h("p.quiet", null, remark)];
}

/** @param {Part} part */
function thumbnail({ picture, box }) {
  if (!picture || !box || !media.has(picture)) return null;
  const [left, top, right, bottom] = box.map((edge) => edge * 100);
  const style = `inset:${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  return h("span.region", null, h("img", { src: media.get(picture), alt: "" }), h("i", { style }));
}

/** @type {(explanation: Explanation, lit?: Part) => unknown} */
function partList({ parts, span }, lit) {
  const lines = parts.map((part) => {
    const show = () => {
      change({ part, shown: span.reply });
      if (part.positions.length) pick(part.positions[0]);
    };
    return h(
      "li.line",
      { key: part.index, class: part.matters && "matters" },
      h("span.tag", null, part.kind),
      thumbnail(part),
      link(part.text, show, { class: "link name", title: part.text, "aria-current": part.index === lit?.index }),
      h(
        "span.line.effect",
        null,
        h("span.change", null, part.change ? `without this, ${part.change}` : "estimate only"),
        link("Remove and run", () => runFrom(span, part), { disabled: Boolean(state.running) }),
      ),
    );
  });
  return h("ol", { id: "parts" }, lines);
}

/** @type {(scores: Scores, span?: Span) => boolean} */
const isWhole = ({ replies }, span) =>
  span?.start === 0 && span.end === replies[span.reply]?.round.output.tokens.length;

/** @param {Scores} scores */
function lead(scores) {
  if (!scores.explanation) {
    return "Dotted tokens are less than 90% likely, and wavy ones less than 50%. Select some to ask why.";
  }
  const { span, probability } = scores.explanation;
  return isWhole(scores, span)
    ? `The whole reply has a probability of ${probability}. Select words to ask about just those.`
    : `${quoted(textOf(scores, span))} has a probability of ${probability}.`;
}

/** @param {Scores} scores */
function actions(scores) {
  const { explanation } = scores;
  const { span, words } = selected;
  if (state.running) return h("span.quiet", { role: "status" }, state.running.status?.text);
  if (isOutdated(scores) || !scores.replies.length) {
    return button("Score again", () => scoreAgain(scores), { class: "primary" });
  }
  const last = scores.replies.length - 1;
  const whole = { reply: last, start: 0, end: scores.replies[last].round.output.tokens.length };
  return [
    explanation?.more && link(`Measure ${MORE} more`, () => explain(explanation.span, explanation.measured + MORE)),
    words && askWhy(words),
    span
      ? button(`Why ${quoted(textOf(scores, span))}?`, () => explain(span).then(deselect), {
        ...KEEPS_SELECTION,
        class: "primary",
      })
      : !words && !isWhole(scores, explanation?.span) && link("Why all of it?", () => explain(whole)),
  ];
}

onPaint(() => {
  const scores = state.tab === "compare" ? null : current();
  $("why").hidden = !scores;
  if (!scores) return patch($("why"));
  const { explanation, replies, error } = scores;
  const outdated = isOutdated(scores);
  const hadParts = Boolean($("why").querySelector("#parts li"));
  patch(
    $("why"),
    h(
      "div.head",
      null,
      h("h2", null, explanation ? "Why" : "Score"),
      h("span.quiet", { id: "asked" }, outdated ? "The conversation has changed since." : lead(scores)),
      h("span.gap"),
      h("span.line", null, actions(scores)),
      link("✕", close, { "aria-label": "Back to the reply", disabled: Boolean(state.running) }),
    ),
    error && h("p.finding.error", { role: "alert" }, error),
    h(
      "div.scrolls",
      { class: outdated && "outdated", tabindex: 0, role: "group", "aria-label": "The scored reply" },
      replies.map((reply, number) => scoredText(reply, number, explanation?.span)),
    ),
    explanation && !outdated && partList(explanation, scores.part),
    explanation?.verdict && !outdated && h("p.quiet", { id: "why-verdict", role: "status" }, explanation.verdict),
  );
  // In one column the list may begin below the fold.
  if (!hadParts) $("why").querySelector("#parts li")?.scrollIntoView({ block: "nearest" });
});
