// The stream as rows of chips. Rows are laid out by arithmetic, and only those in view exist as elements.

import { FORCED, GIVEN, MISLABELLED, REWRITTEN, TRAINED, TYPED, authorOf, chip, messageOf, partOf, visible } from "./chips.js";
import { $, h, patch, percent } from "./dom.js";

const ROW = 38;
const GAP = 2;
const scroller = $("tokens");
const sheet = scroller.firstElementChild;
const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = `12.5px ${getComputedStyle(document.body).getPropertyValue("--mono")}`;
const CHARACTER = ruler.measureText("0").width;
const DIGIT = (CHARACTER * 10) / 12.5;

let view = null; // {tokens: {ids, marks, labels, dividers, sampled}, colour, selected, lit, unfolded}
let rows = []; // The first token of each row. A divider's row holds the complement of its position.
let widths = new Float32Array(0); // By ID. Negative where the line breaks after the token.
let measuredFor = null;
let revealed = 0; // Stays in view when findings or details take some of the pane
let size = { width: 0, height: 0 };

function measure(id) {
  const [text] = view.tokens.labels.get(id);
  const shown = visible(text);
  const width = /^[ -~]*$/.test(shown) ? shown.length * CHARACTER : ruler.measureText(shown).width;
  return (widths[id] = Math.ceil(Math.max(width + 7, `${id}`.length * DIGIT + 2)) * (text.endsWith("\n") ? -1 : 1));
}

/** How many tokens the chip at `start` stands for: a run of soft tokens folds into one. */
function foldAt(start) {
  const { ids, labels } = view.tokens;
  const id = ids[start];
  if (ids[start + 1] !== id || ids[start - 1] === id || labels.get(id)[1] !== "soft" || view.unfolded.has(start))
    return 1;
  let end = start;
  while (ids[end] === id) end++;
  return end - start;
}

const heatAt = (position, folded) => Math.max(0, ...(view.tokens.heat?.slice(position, position + folded) ?? []));

function under(position) {
  if (view.tokens.heat) return "•".repeat(heatAt(position, foldAt(position))) || `${view.tokens.ids[position]}`;
  const { ids, marks, sampled } = view.tokens;
  const [id, mark] = [ids[position], marks[position]];
  const note =
    mark & TYPED ? " typed" : mark & FORCED ? " forced" : mark & GIVEN ? " given" : mark & REWRITTEN ? " changed" : "";
  const probability = view.colour === "probability" && sampled(position)?.probability;
  if (typeof probability === "number") return `${id}: ${percent(probability)}`;
  if (view.colour === "training" && mark & MISLABELLED) return `${id}${mark & TRAINED ? "✓ extra" : " missed"}`;
  if (view.colour === "training") return `${id}${mark & TRAINED ? "✓" : ""}${note}`;
  // An author is named once, where their stretch begins.
  const begins = view.colour === "author" && (position === 0 || authorOf(marks[position - 1]) !== authorOf(mark));
  return `${id}${begins ? ` ${authorOf(mark)}` : note}`;
}

function widthAt(position, folded) {
  const id = view.tokens.ids[position];
  const own = Math.abs(widths[id] || measure(id)) + (folded > 1 ? ` ×${folded}`.length * CHARACTER : 0);
  const plain = view.colour === "part" && !(view.tokens.marks[position] & (TYPED | FORCED | GIVEN | REWRITTEN));
  return plain ? own : Math.max(own, Math.ceil(under(position).length * DIGIT + 4));
}

function layOut() {
  const { ids, labels, dividers } = view.tokens;
  if (measuredFor !== labels) [widths, measuredFor] = [new Float32Array(1 << 20), labels];
  const room = scroller.clientWidth - 8;
  const stops = [...dividers.keys(), Infinity].sort((a, b) => a - b);
  rows = [];
  let used = Infinity;
  for (let position = 0, stop = 0; position < ids.length;) {
    for (; stops[stop] <= position; used = Infinity) rows.push(~stops[stop++]);
    const folded = foldAt(position);
    const width = widthAt(position, folded) + GAP;
    if (used + width > room) {
      rows.push(position);
      used = 0;
    }
    used = widths[ids[position]] < 0 ? Infinity : used + width;
    position += folded;
  }
  if (dividers.has(ids.length)) rows.push(~ids.length);
  sheet.style.height = `${rows.length * ROW}px`;
}

const startOf = (row) => (row >= rows.length ? view.tokens.ids.length : rows[row] < 0 ? ~rows[row] : rows[row]);

function colourOf(position) {
  if (view.tokens.heat) return `heat-${heatAt(position, foldAt(position))}`;
  const mark = view.tokens.marks[position];
  if (view.colour === "part") return `part-${partOf(mark)}`;
  if (view.colour === "author") return `by-${authorOf(mark)}`;
  if (view.colour === "training" && mark & MISLABELLED) return mark & TRAINED ? "extra" : "missed";
  if (view.colour === "training") return mark & TRAINED ? "trained" : "untrained";
  const probability = view.tokens.sampled(position)?.probability;
  return probability == null ? "untrained" : probability >= 0.9 ? "sure" : probability >= 0.5 ? "likely" : "unsure";
}

function drawChip(position, folded) {
  const { ids, marks, labels } = view.tokens;
  const { lit, selected } = view;
  const isLit =
    lit &&
    (lit.ranges?.some(([a, b]) => a < position + folded && position < b) ?? messageOf(marks[position]) === lit.message);
  const classes = [
    isLit && "lit",
    selected !== null && selected >= position && selected < position + folded && "selected",
    marks[position] & (TYPED | FORCED | GIVEN | REWRITTEN) && "flagged",
    marks[position] & GIVEN && "given",
  ];
  const props = {
    class: classes.filter(Boolean).join(" "),
    style: `width:${widthAt(position, folded)}px`,
    "data-position": position,
    "data-id": ids[position],
  };
  return chip(labels.get(ids[position]), colourOf(position), under(position), props, folded > 1 ? ` ×${folded}` : "");
}

function drawRow(row) {
  const props = { key: row, style: `top:${row * ROW}px` };
  if (rows[row] < 0) return h("div.divider", props, view.tokens.dividers.get(~rows[row]));
  const chips = [];
  for (let position = startOf(row), folded; position < startOf(row + 1); position += folded) {
    folded = foldAt(position);
    chips.push(drawChip(position, folded));
  }
  return h("div.row", props, chips);
}

let drawn = new Map(); // By row. While only the scroll position changes, they stay as they are.

function paint(kept = new Map()) {
  if (!view) return;
  const first = Math.max(Math.floor(scroller.scrollTop / ROW) - 3, 0);
  const last = Math.min(first + Math.ceil(scroller.clientHeight / ROW) + 7, rows.length);
  drawn = new Map();
  for (let row = first; row < last; row++) drawn.set(row, kept.get(row) ?? drawRow(row));
  patch(sheet, [...drawn.values()]);
}

function rowOf(position) {
  let [low, high] = [0, rows.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (startOf(middle) <= position) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** `reveal` is a position to scroll to, if it is out of view. */
export function show(next, reveal = null) {
  const same = (names) => names.every((name) => view?.[name] === next[name]);
  if (reveal === null && same(["tokens", "colour", "unfolded", "selected", "lit"])) return;
  const moved = !same(["tokens", "colour", "unfolded"]);
  view = next;
  if (moved) layOut();
  if (reveal !== null) scrollTo(reveal);
  paint();
}

function inView(position, height = scroller.clientHeight) {
  const top = rowOf(position) * ROW - scroller.scrollTop;
  return top >= 0 && top + ROW <= height + 1;
}

function scrollTo(position) {
  revealed = position;
  if (!inView(position)) scroller.scrollTop = rowOf(position) * ROW - scroller.clientHeight / 2;
}

export const atEnd = () => scroller.scrollTop + scroller.clientHeight > scroller.scrollHeight - 2 * ROW;

/** Where a key moves the selection, or undefined if it is not a key that does. */
export function moved(key, from) {
  const last = view.tokens.ids.length - 1;
  const row = rowOf(from);
  const target = {
    ArrowRight: () => from + foldAt(from),
    ArrowLeft: () => from - 1,
    ArrowDown: () => startOf(row + 1),
    ArrowUp: () => startOf(rowOf(startOf(row) - 1)),
    Home: () => 0,
    End: () => last,
  }[key]?.();
  return target === undefined ? undefined : Math.min(Math.max(target, 0), last);
}

scroller.addEventListener("scroll", () => paint(drawn), { passive: true });
new ResizeObserver(() => {
  if (!view || !scroller.clientWidth) return;
  const stays = inView(revealed, size.height);
  if (size.width !== scroller.clientWidth) layOut();
  size = { width: scroller.clientWidth, height: scroller.clientHeight };
  if (stays) scrollTo(revealed);
  paint();
}).observe(scroller);
