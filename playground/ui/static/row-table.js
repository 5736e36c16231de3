// @ts-check
// The one table for rows with findings: those of a dataset, a recording, live traffic or an experiment.

import { button, count, h, link, REPEATS, select } from "./dom.js";
import { assign } from "./store.js";

/**
 * @typedef {object} Row
 * @property {number} number
 * @property {string} preview
 * @property {string} [group] Rows that share it are listed together, under it.
 * @property {{code: string, severity: string}[]} findings
 */

/**
 * What a person has chosen. `filter` is a finding's code, `FAILED`, or empty. A `page` of null is the last.
 * `followed` is the open row to whose page the table last turned.
 * @typedef {{filter: string, page: number | null, followed?: number | null}} View
 */

/**
 * @template {Row} Item
 * @typedef {object} Table
 * @property {Item[]} rows Replaced when they change, never changed in place
 * @property {View} view
 * @property {string} noun What a row is called
 * @property {(row: Item) => unknown} body What is shown of a row below its first line
 * @property {(number: number) => unknown} [open]
 * @property {number | null} [current] The number of the row that is open
 * @property {number} [pageSize]
 */

const FAILED = " failed";
const SIGNS = /** @type {Record<string, string>} */ ({ error: "✗", warning: "!" });

/** @type {WeakMap<Row[], {filter: string, counts: Map<string, number>, shown: any[]}>} */
const arranged = new WeakMap();

/**
 * The filters that a row passes.
 * @param {Row} row
 */
const filtersOf = ({ findings }) =>
  new Set(findings.flatMap(({ code, severity }) => (severity === "note" ? [code] : [FAILED, code])));

/**
 * How many rows pass each filter, and in their groups those that pass the chosen one. It is kept between paintings.
 * @type {<Item extends Row>(rows: Item[], filter: string) => {counts: Map<string, number>, shown: Item[]}}
 */
function arrange(rows, filter) {
  const known = arranged.get(rows);
  if (known?.filter === filter) return known;
  const counts = new Map([[FAILED, 0]]);
  const passing = rows.filter((row) => {
    const own = filtersOf(row);
    for (const each of own) counts.set(each, (counts.get(each) ?? 0) + 1);
    return !filter || own.has(filter);
  });
  const result = { filter, counts, shown: [...Map.groupBy(passing, (row) => row.group).values()].flat() };
  arranged.set(rows, result);
  return result;
}

/**
 * A row's findings in brief. Notes are left to the filter, since many rows share them.
 * @param {Row} row
 */
const badges = ({ findings }) =>
  [...new Map(findings.map(({ code, severity }) => [code, severity]))].map(([code, severity]) =>
    severity !== "note" && h("span.badge", { class: severity, title: severity }, `${SIGNS[severity]} ${code}`)
  );

/**
 * The controls that go above the rows, and the rows of one page.
 * @type {<Item extends Row>(table: Table<Item>) => {controls: unknown, items: unknown, page: number}}
 */
export function rowTable({ rows, view, noun, body, open, current = null, pageSize = 100 }) {
  const { counts, shown } = arrange(rows, view.filter);
  const at = shown.findIndex((row) => row.number === current);
  if (at >= 0 && view.followed !== current) Object.assign(view, { followed: current, page: Math.floor(at / pageSize) });
  const lastPage = Math.max(Math.ceil(shown.length / pageSize) - 1, 0);
  const page = Math.min(view.page ?? lastPage, lastPage);
  const start = page * pageSize;
  const visible = shown.slice(start, start + pageSize);

  /** @type {Record<string, string>} */
  const filters = { "": `All ${noun}s (${count(rows.length)})` };
  for (const [code, rows] of new Map([[view.filter || FAILED, 0], ...counts])) {
    filters[code] = `${code === FAILED ? "With a warning or an error" : code} (${count(rows)})`;
  }

  /** @type {(label: string, index: number) => unknown} */
  const stepTo = (label, index) =>
    button(label, () => shown[index] && open?.(shown[index].number), {
      ...REPEATS,
      "aria-label": `${label} ${noun}`,
      "aria-disabled": !shown[index],
    });
  // The open row may be one that the filter hides. Its neighbours are then found by their numbers.
  const following = at >= 0
    ? at + 1
    : current === null
    ? start
    : shown.findLastIndex((row) => row.number < current) + 1;

  /** @type {(label: string, sign: string, to: number) => unknown} */
  const turnTo = (label, sign, to) =>
    link(sign, () => assign(view, { page: to === lastPage && to ? null : to }), {
      ...REPEATS,
      "aria-label": label,
      disabled: to < 0 || to > lastPage,
    });
  const controls = h(
    "div.line.row-controls",
    null,
    select("Filter by finding", view.filter, filters, (filter) => assign(view, { filter, page: 0 })),
    open && h("span.joined", null, stepTo("Previous", following - (at >= 0 ? 2 : 1)), stepTo("Next", following)),
    lastPage > 0 &&
      h(
        "span.versions",
        null,
        turnTo("Previous page", "‹", page - 1),
        `${count(start + 1)}–${count(start + visible.length)} of ${count(shown.length)}`,
        turnTo("Next page", "›", page + 1),
      ),
  );

  const items = visible.map((row, index) => {
    const title = [h("b", null, count(row.number)), " ", h("span", { dir: "auto" }, row.preview)];
    const beginsGroup = (row.group ?? "") !== (visible[index - 1]?.group ?? "");
    return [
      beginsGroup && h("h3", { key: `above ${row.number}` }, row.group || "In no conversation"),
      h(
        "article.entry",
        { key: row.number, "data-row": row.number, "aria-current": row.number === current },
        open ? button(title, () => open(row.number), { class: "preview" }) : h("p.preview", null, title),
        h("div.line.badges", null, badges(row)),
        body(row),
      ),
    ];
  });
  return {
    controls,
    page,
    items: [items, rows.length > 0 && !shown.length && h("p.quiet", null, `No ${noun} has that.`)],
  };
}
