// @ts-check
// An experiment's results: each variant's totals, a plot, and the replies side by side.

/** @import { Cell, Results } from "./experiment.js" */
import { button, count, h, link, plural, toast } from "./dom.js";
import { adopt } from "./opening.js";
import { rowTable } from "./row-table.js";
import { media } from "./server.js";
import { set, state } from "./store.js";
import { download } from "./transfer.js";

/** @type {import("./row-table.js").View} */
const view = { filter: "", page: 0 };

/** @type {(results: Results, cell: Cell) => Promise<void>} */
async function open({ starts, variants, media: files }, { row, variant, seed, cards }) {
  const start = starts[`${row} ${variant}`];
  const { model, template } = variants.find(({ name }) => name === variant) ?? {};
  for (const [key, url] of Object.entries(files)) media.set(key, url);
  const { lesson } = state.conversation;
  const desk = { ...start, cards: [...start.cards, ...cards], settings: { ...start.settings, seed } };
  await adopt({ desk, made_with: model && model !== state.model.name ? { name: model } : null }, lesson);
  set({ tab: lesson ? "lessons" : "playground" });
  if (template !== undefined) toast("That run had another template. The editor shows the model's own.");
}

/** @param {Results} results */
function exportAll({ cells, totals, variants, expect }) {
  const runs = cells.map(({ cards: _, ...run }) => run);
  const text = JSON.stringify({ runs, summary: totals?.data, expect, variants }, null, 2);
  download("experiment.json", new Blob([text], { type: "application/json" }));
}

/**
 * Each variant's pass rate, with its interval, against its mean tokens. The same figures stand in words beside it.
 * @param {any[]} variants
 */
function plot(variants) {
  const judged = variants.filter((each) => each.interval).sort((one, other) => one.mean_tokens - other.mean_tokens);
  if (judged.length < 2) return null;
  const most = Math.ceil(Math.max(...judged.map((each) => each.mean_tokens)) * 1.25);
  const marks = judged.map(({ variant, pass_rate, interval: [low, high], mean_tokens }, at) => {
    const left = `left:${(100 * mean_tokens) / most}%`;
    return [
      h("i", { style: `${left};bottom:${100 * low}%;top:${100 * (1 - high)}%` }),
      h("b", { style: `${left};bottom:${100 * pass_rate}%`, class: at === 0 && "left" }, h("span", null, variant)),
    ];
  });
  return h(
    "div.plot",
    { role: "img", "aria-label": "Pass rate against mean tokens" },
    h("span.top", null, "100%"),
    h("span.bottom", null, "0%"),
    h("div", null, marks),
    h("span.across", null, `passes against mean tokens, from 0 to ${count(most)}`),
  );
}

/**
 * Samples that are alike are shown once.
 * @type {(results: Results, alike: Cell[]) => unknown}
 */
function replyView(results, alike) {
  const [cell] = alike;
  const verdict = cell.error ? "! error" : { true: "✓ passed", false: "✗ failed" }[String(cell.passed)];
  const facts = [
    `${plural(cell.tokens, "token")} (${count(cell.thought_tokens)} thought)`,
    `${cell.seconds.toFixed(2)} s`,
    cell.ending,
  ];
  const canOpen = !state.running && `${cell.row} ${cell.variant}` in results.starts;
  return h(
    "div.run",
    { "data-passed": String(cell.passed) },
    h(
      "div.line",
      null,
      verdict && h("strong", { class: !cell.passed && "bad" }, verdict),
      h("span.quiet.gap", null, alike.length > 1 ? `${alike.length} times` : `seed ${cell.seed}`),
      canOpen && link("Open", () => open(results, cell), { "aria-label": "Open this run", title: "In the editor" }),
    ),
    cell.thought && h("p.block.part-thought", { dir: "auto" }, cell.thought),
    cell.calls.map((call) => h("p.block.part-tool.code", null, call)),
    cell.content && h("p.block.part-text", { dir: "auto" }, cell.content),
    cell.malformed &&
      h("p.finding.warning", { dir: "auto" }, `Malformed, and no part of the answer: ${cell.malformed}`),
    [...cell.failures, cell.error, cell.tokens > 0 && facts.filter(Boolean).join(" · ")].map((text) =>
      text && h("p.quiet", null, text)
    ),
  );
}

/** @type {(results: Results, columns: unknown[]) => unknown} */
const sideBySide = ({ variants }, columns) =>
  h("div.runs", { style: `grid-template-columns:repeat(${variants.length},minmax(13em,1fr))` }, columns);

/** @type {(results: Results, cells: Cell[]) => unknown} */
function repliesView(results, cells) {
  const columns = results.variants.map(({ name }) => {
    const own = cells.filter((cell) => cell.variant === name);
    const alike = Map.groupBy(
      own,
      (each) => JSON.stringify([each.thought, each.content, each.malformed, each.calls, each.error]),
    );
    const commonest = [...alike.values()].sort((one, other) => other.length - one.length);
    return h("div.stack", null, commonest.map((each) => replyView(results, each)));
  });
  return sideBySide(results, columns);
}

/**
 * A row for each question. A variant that failed on it, or ended in an error, is one of its findings.
 * @param {Cell[]} runs
 */
const questionsOf = (runs) =>
  [...Map.groupBy(runs, (cell) => cell.row)].map(([number, cells]) => ({
    number,
    cells,
    preview: cells[0].question,
    findings: cells.flatMap(({ variant, passed, error }) => [
      ...(error ? [{ code: `has an error in ${variant}`, severity: "error" }] : []),
      ...(passed === false ? [{ code: `has a failure in ${variant}`, severity: "warning" }] : []),
    ]),
  }));

/** @type {(results: Results, controls: unknown) => unknown} */
export function resultsView(results, controls) {
  const { cells, totals, variants, error } = results;
  const rows = questionsOf(cells);
  const table = rowTable({
    rows,
    view,
    noun: "question",
    body: (row) => repliesView(results, row.cells),
    pageSize: 20,
  });
  const stopped = totals && !state.running && cells.length < totals.planned;
  const heads = variants.map(({ name }) =>
    h("div.totals", null, h("strong", null, name), totals?.sentences[name]?.map((text) => h("p", null, text)))
  );
  return [
    h(
      "div.line",
      null,
      h("h2", null, "Results"),
      controls,
      h("span.gap"),
      (rows.length > 1 || view.filter) && table.controls,
      button("Export the results", () => exportAll(results), { disabled: !cells.length }),
    ),
    h(
      "div.scrolls.stack",
      { id: "results", tabindex: 0, role: "group", "aria-label": "Results" },
      error && h("p.finding.error", { role: "alert" }, error),
      stopped &&
        h("p.finding.warning", null, `Stopped after ${count(cells.length)} of ${plural(totals.planned, "run")}.`),
      totals?.remarks.map((text) => h("p.finding.warning", null, text)),
      h(
        "div.line",
        { id: "conclusions" },
        plot(totals?.data.variants ?? []),
        h("div.gap", null, totals?.conclusions.map((text) => h("p", null, text))),
      ),
      h("div.entry.heads", null, sideBySide(results, heads)),
      table.items,
    ),
  ];
}
