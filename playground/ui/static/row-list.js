// @ts-check
// What the lists of a file's rows and of live traffic share: how a checked row looks, and opening one beside the list.

/** @import { ListedRow } from "./types.js" */
/** @import { View } from "./row-table.js" */
import { count, h, plural } from "./dom.js";
import { findingLine } from "./findings.js";
import { showOpened } from "./opening.js";
import { rowTable } from "./row-table.js";
import { set, state } from "./store.js";

/** @type {{list: string, number: number} | null} The row that is on its way to the editor */
let wanted = null;
/** @type {{row: {list: string, number: number}, shown: unknown} | null} One that did not open, and what stayed in the editor */
let refused = null;

/** The list's place stays on a row that cannot be opened, so that Next goes on from there. */
const refusedRow = () => (refused && refused.shown === state.conversation.id ? refused.row : null);

/**
 * Of several quick clicks, only the last opens its row.
 * @type {(row: {list: string, number: number, noun: string}, fetch: (number: number) => Promise<any>) => Promise<void>}
 */
export async function openRow(row, fetch) {
  wanted = row;
  refused = null;
  set();
  try {
    const answer = await fetch(row.number);
    if (row === wanted) await showOpened(answer, { row });
  } catch (error) {
    if (row === wanted) refused = { row, shown: state.conversation.id };
    throw error;
  } finally {
    if (row === wanted) wanted = null;
    set();
  }
}

/** @param {string} list */
function currentIn(list) {
  const row = wanted ?? refusedRow() ?? state.conversation.row;
  return row?.list === list ? row.number : null;
}

/**
 * `answer`, or the very same object as before if nothing in it is new, so that asking again draws nothing.
 * @type {<Answer>(before: Answer | null, answer: Answer) => Answer}
 */
export const ifNew = (
  before,
  answer,
) => (before && JSON.stringify(before) === JSON.stringify(answer) ? before : answer);

/** @param {ListedRow} row */
function facts({ tokens, trained, reply_tokens, time, first_byte_seconds: first, seconds }) {
  return [
    time && new Date(time).toLocaleTimeString(),
    tokens !== null && plural(tokens, "token"),
    trained !== null && `${count(trained)} trained`,
    reply_tokens !== null && `${count(reply_tokens)} out`,
    first !== null && `first byte ${first.toFixed(2)} s`,
    seconds !== null && `${seconds.toFixed(2)} s in all`,
  ].filter(Boolean).join(" · ");
}

/**
 * A step also shows its reply, and when it is open, what fills its context and all that was found.
 * @type {(row: ListedRow, isOpen: boolean) => unknown}
 */
function body(row, isOpen) {
  const { thought, calls, answer, context, findings } = row;
  /** @type {(part: string, label: string, text: string | null) => unknown} */
  const said = (part, label, text) =>
    text && h("p.said", { class: `part-${part}` }, h("span.tag", null, label), " ", h("bdi", null, text));
  const spent = context.map(([name, tokens]) => `${name} ${count(tokens)}`).join(", ");
  return [
    h("p.quiet", null, facts(row)),
    said("thought", "thought", thought),
    calls.map((call) => said("tool", "call", call)),
    said("text", "answer", answer),
    isOpen && spent && h("p.quiet", null, `Tokens by content: ${spent}.`),
    isOpen && spent && findings.map(findingLine),
  ];
}

/**
 * The filter, Previous and Next, and the rows.
 * @param {{list: string, rows: ListedRow[], view: View, noun: string, fetch: (number: number) => Promise<any>}} table
 * @param {unknown} above What scrolls away with the rows
 */
export function rowList({ list, rows, view, noun, fetch }, above) {
  const current = currentIn(list);
  const { controls, items, page } = rowTable({
    rows,
    view,
    noun,
    current,
    body: (row) => body(row, row.number === current),
    open: (number) => openRow({ list, number, noun }, fetch),
  });
  return [
    rows.length > 0 && controls,
    rows.length > 0 && current === null &&
    h("p.finding.note", { key: "hint" }, `Click a ${noun} to open it. The editor shows something else until then.`),
    refusedRow()?.list === list &&
    h("p.finding.warning", { key: "refused" }, `This ${noun} cannot be opened. The editor shows something else.`),
    h(
      "div.scrolls.rows",
      { key: `${list} ${view.filter} ${page}`, tabindex: 0, role: "group", "aria-label": `The ${noun}s` },
      above,
      items,
    ),
  ];
}

/**
 * Makes a painter for a list's pane. It draws only when `inputs` or the open row change, since key presses paint too.
 * @type {(pane: HTMLElement, tab: string, inputs: () => unknown[], draw: () => void) => () => void}
 */
export function listPainter(pane, tab, inputs, draw) {
  /** @type {unknown[]} */
  let drawn = [];
  return () => {
    pane.hidden = state.tab !== tab;
    const now = () => [wanted ?? refusedRow() ?? state.conversation.row, refused, ...inputs()];
    if (pane.hidden) return void (drawn = []);
    if (drawn.length && now().every((value, index) => value === drawn[index])) return;
    const opened = () => pane.querySelector(".entry[aria-current=true]");
    const before = opened();
    draw();
    if (opened() !== before || now()[0] !== drawn[0]) opened()?.scrollIntoView({ block: "nearest" });
    drawn = now();
  };
}
