// @ts-check
// Finding tokens by their text or IDs. The browser's own search sees only the rows that are drawn.

/** @import { Tokens } from "./types.js" */
import { $, count, h, input, link, REPEATS } from "./dom.js";
import { options } from "./inspect.js";
import { matches } from "./matching.js";
import { assign, state } from "./store.js";
import { pick, selection, shownTokens } from "./token-details.js";

const search = { open: false, query: "" };
/** @type {{tokens?: Tokens | null, query?: string, ranges: number[][], quietly: true}} */
let found = { ranges: [], quietly: true };

const isShown = () => search.open && options.view === "tokens";

/** The matches among the shown tokens. It stays the same object for as long as they do. */
function current() {
  const [tokens, { query }] = [shownTokens(), search];
  if (tokens !== found.tokens || query !== found.query) {
    found = { tokens, query, ranges: tokens?.ids ? matches(tokens, query) : [], quietly: true };
  }
  return found;
}

/** The tokens to light while there is a query. */
export const searchLit = () => (isShown() && search.query ? current() : null);

/**
 * Selects the first match from a position on, or with `back` the last one before it. Both wrap around.
 * @type {(position: number, back?: boolean) => void}
 */
function selectFrom(position, back) {
  const starts = current().ranges.map(([start]) => start);
  const next = back
    ? starts.findLast((start) => start < position) ?? starts.at(-1)
    : starts.find((start) => start >= position) ?? starts.at(0);
  if (next !== undefined) pick(next);
}

const next = () => selectFrom((selection() ?? -1) + 1);
const previous = () => selectFrom(selection() ?? 0, true);

/** @param {string} query */
function write(query) {
  assign(search, { query });
  selectFrom(0);
}

export function openSearch() {
  assign(options, { view: "tokens" });
  assign(search, { open: true });
  queueMicrotask(() => {
    const box = /** @type {HTMLInputElement} */ ($("query"));
    box.focus();
    box.select();
  });
}

function close() {
  assign(search, { open: false });
  $("tokens").focus();
}

/** @param {KeyboardEvent} event */
function onkeydown(event) {
  if (event.isComposing || event.ctrlKey || event.metaKey) return;
  if (event.key === "Enter") (event.shiftKey ? previous : next)();
  if (event.key === "Escape") close();
}

export function searchBar() {
  if (!isShown()) return null;
  const { ranges } = current();
  const at = ranges.findIndex(([start]) => start === selection());
  const total = ranges.length === 1 ? "1 match" : `${count(ranges.length)} matches`;
  const tally = !ranges.length ? "No match" : at < 0 ? total : `${count(at + 1)} of ${count(ranges.length)}`;
  const step = { ...REPEATS, disabled: !ranges.length };
  return [
    input("Text or IDs to find", search.query, write, { id: "query", placeholder: "Text, or IDs", onkeydown }),
    h("span.quiet", { id: "matches", role: "status" }, search.query && tally),
    link("↑", previous, { ...step, "aria-label": "Previous match" }),
    link("↓", next, { ...step, "aria-label": "Next match" }),
    link("✕", close, { "aria-label": "Close the search" }),
  ];
}

// A second Ctrl+F is left to the browser, and so is one in the Text and IDs views, which it can search.
addEventListener("keydown", (event) => {
  const isFind = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key.toLowerCase() === "f";
  if (!isFind || !state.model || state.dialog || !$("tokens").checkVisibility() || event.target === $("query")) return;
  event.preventDefault();
  openSearch();
});
