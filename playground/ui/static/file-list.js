// @ts-check
// The Rows tab: a dataset or a recording that was opened, as a list beside the editor.

/** @import { FileRows, ListedRow, Mended } from "./types.js" */
import { showCompare } from "./compare.js";
import { $, button, checkbox, count, h, input, labelled, link, patch, plural, select } from "./dom.js";
import { takeQuestions } from "./experiment.js";
import { findingLine } from "./findings.js";
import { kindMenu, showOpened } from "./opening.js";
import { ifNew, listPainter, openRow, rowList } from "./row-list.js";
import { call } from "./server.js";
import { tabPreferences } from "./storage/preferences.js";
import { assign, follow, onPaint, set, state } from "./store.js";
import { download } from "./transfer.js";

/**
 * @typedef {object} Pane
 * @property {string | null} id The list that the rest is about
 * @property {ListedRow[]} rows
 * @property {FileRows | null} last The server's last answer
 * @property {FileRows["unnamed"]} unnamed Kept once they are named, so that they can be named again
 * @property {Record<string, string>} columns By role
 * @property {string | null} error
 * @property {boolean} outdated Whether the browser has found that the uploaded file has changed on disk
 * @property {boolean} mending
 * @property {boolean} tokenize Whether the mended set gets IDs and labels
 */

/** @type {Pane} */
const BLANK = {
  id: null,
  rows: [],
  last: null,
  unnamed: null,
  columns: {},
  error: null,
  outdated: false,
  mending: false,
  tokenize: false,
};
const WATCH_MILLISECONDS = 2000;

let pane = BLANK;
/** @type {Promise<unknown>} Settles once the list has the Max length that was last typed */
let lengthApplied = Promise.resolve();
const watch = { polls: 0 }; // Asking for further rows also tells whether the file has changed.
/** @type {import("./row-table.js").View} */
const view = { filter: "", page: 0 };

/** @param {Partial<Pane>} changes */
function change(changes) {
  pane = { ...pane, ...changes };
  set();
}

/**
 * A browser refuses to read a file that has changed since it was chosen.
 * @param {File} [file]
 */
const isOutdated = async (file) => Boolean(await file?.slice(0, 1).arrayBuffer().then(() => false, () => true));

follow(
  () => state.list && [state.list.id, watch.polls],
  async () => {
    if (!state.list) return;
    const { id, file, columns = {}, unnamed = null, isReopened } = state.list;
    if (id !== pane.id) {
      Object.assign(view, { filter: "", page: 0, followed: null });
      // The controls of a list that is read again stay in place, and with them the focus and a click that has begun.
      change({ ...BLANK, id, columns, unnamed, last: isReopened && pane.last ? { ...pane.last, more: true } : null });
    }
    try {
      do {
        /** @type {FileRows} */
        const last = await call("rows", { list: id, after: pane.rows.length });
        const outdated = await isOutdated(file);
        if (id !== state.list?.id) return;
        const rows = last.rows.length ? [...pane.rows, ...last.rows] : pane.rows;
        change({ rows, last: ifNew(pane.last, last), outdated, unnamed: pane.unnamed ?? last.unnamed, error: null });
      } while (pane.last?.more);
    } catch (error) {
      change({ error: /** @type {Error} */ (error).message });
    }
  },
);

setInterval(
  () => state.tab === "rows" && !document.hidden && assign(watch, { polls: watch.polls + 1 }),
  WATCH_MILLISECONDS,
);

/** Brings back the list that this tab had before a reload. Resolves to whether the server still has it. */
export async function resumeList() {
  const id = tabPreferences.get("list");
  const isKept = Boolean(id) && await call("rows", { list: id, after: Number.MAX_SAFE_INTEGER }).catch(() => false);
  if (id && isKept) set({ list: { ...JSON.parse(tabPreferences.get("columns") ?? "{}"), id } });
  return Boolean(isKept);
}

/** @param {{kind?: string, columns?: Record<string, string>, max_length?: number | null}} how */
async function reopen(how) {
  const { list } = state;
  const answer = await call("reopen", { list: list?.id, max_length: pane.last?.max_length, ...how });
  const named = how.kind ? {} : { columns: pane.columns, unnamed: pane.unnamed };
  await showOpened(answer, { source: { file: list?.file, again: list?.again, isReopened: true, ...named } });
}

function close() {
  tabPreferences.set("list", "");
  set({ list: null, tab: "playground" });
}

async function mend() {
  await lengthApplied;
  const { tokenize } = pane;
  change({ mending: true });
  try {
    set({ dialog: { kind: "mended", tokenize, ...await call("mend", { list: state.list?.id, tokenize }) } });
  } catch (error) {
    change({ tokenize: false }); // Some rows cannot be tokenised, and the dialog must still open for those.
    throw error;
  } finally {
    change({ mending: false });
  }
}

/**
 * The length at which the trainer cuts rows. A change checks the list again.
 * @param {FileRows} last
 */
function lengthField({ max_length }) {
  const shown = String(max_length ?? "");
  /** @param {Event & {target: HTMLInputElement}} event */
  const onchange = async ({ target }) => {
    const typed = target.value.trim();
    if (!/^([1-9]\d*(,\d{3})*)?$/.test(typed)) {
      target.value = shown;
      throw new Error("Type the Max length in digits only, such as 2048.");
    }
    const digits = typed.replaceAll(",", "");
    tabPreferences.set("max_length", digits); // The next file is most often the same set again, corrected.
    const reopened = reopen({ max_length: Number(digits) || null });
    lengthApplied = Promise.allSettled([reopened]);
    await reopened;
  };
  const props = { inputmode: "numeric", placeholder: "TRL's 1,024", size: 9, onchange };
  const title = "Your trainer's limit in tokens. TRL's default is 1,024.";
  return h("label.quiet", { title }, "Max length ", input("Max length", shown, () => {}, props));
}

/** @param {Mended & {tokenize: boolean}} dialog */
export function mendedDialog({ report, mended, unmended, tokenize }) {
  /** @type {(file: Mended["mended"], label: string, props?: object) => unknown} */
  const offer = (file, label, props) =>
    file &&
    button(`${label} (${plural(file.rows, "row")})`, () => download(file.name, new Blob([file.text])), props);
  /** @param {[string, string[]]} entry */
  const part = ([heading, lines]) => h("div", null, h("h3", null, heading), lines.map((line) => h("p", null, line)));
  return {
    title: "The mended set",
    body: [
      h(
        "p",
        null,
        "Edits that you made in the page are not in it: they are to copies of the rows. To correct a row for good, ",
        "edit it in your file or in the download of what is left, and open that file again.",
      ),
      h(
        "div.report.stack",
        { tabindex: 0, role: "group", "aria-label": "The report" },
        Object.entries(report).map(part),
      ),
      h(
        "label",
        null,
        checkbox(pane.tokenize, (tokenize) => change({ tokenize })),
        " Write IDs and labels, as fix --tokenize does",
      ),
    ],
    actions: tokenize === pane.tokenize
      ? [offer(unmended, "Download what is left"), offer(mended, "Download the mended set", { class: "primary" })]
      : button("Mend again", mend, { class: "primary", disabled: pane.mending }),
  };
}

/** @param {NonNullable<FileRows["unnamed"]>} unnamed */
function columnsForm({ cause, columns, roles }) {
  const options = { "": "not used", ...Object.fromEntries(roles.map((role) => [role, role])) };
  /** @param {string} column */
  const picker = (column) => {
    const others = Object.entries(pane.columns).filter(([, name]) => name !== column);
    const role = Object.keys(pane.columns).find((each) => pane.columns[each] === column) ?? "";
    /** @param {string} chosen */
    const choose = (chosen) => change({ columns: Object.fromEntries(chosen ? [...others, [chosen, column]] : others) });
    return labelled(h("code.name", null, column), select(`Role of ${column}`, role, options, choose));
  };
  const disabled = !Object.keys(pane.columns).length;
  return h(
    "details.column-roles",
    { key: "columns", open: Boolean(pane.last?.unnamed) },
    h("summary", null, "Name the columns"),
    h(
      "div.stack",
      null,
      h("p", null, cause),
      columns.map(picker),
      button("Read it with these", () => reopen({ columns: pane.columns }), { class: "primary", disabled }),
    ),
  );
}

/** What a person must know before trusting the list. */
function warnings() {
  const { last, error, outdated } = pane;
  const again = state.list?.again;
  /** @type {(text: string, action?: unknown, severity?: string) => unknown} */
  const warning = (text, action, severity = "warning") =>
    h("div.finding.block", { class: severity, role: "status" }, h("p", null, text), action);
  if (error) return warning(error, again && button("Open it again", () => again()), "error");
  if (!last) return null;
  const readAgain = (/** @type {string} */ label) => button(label, () => reopen({}));
  return [
    last.changed &&
    warning("The file has changed on disk. This list is of its earlier state.", readAgain("Read it again")),
    outdated && warning("The file has changed on disk. This list is of its earlier state, until you open it again."),
    last.model !== state.model.name &&
    warning(`These rows were checked against ${last.model}.`, readAgain("Check them against this model")),
    last.problems.map((text) => warning(text)),
  ];
}

function draw() {
  const { id, rows, last, unnamed, mending } = pane;
  const list = id ?? "";
  const file = state.list?.file;
  const noun = last?.kind === "recording" ? "step" : "row";
  /** @param {number} number */
  const fetch = (number) => call("row", { list, number });
  /** @param {KeyboardEvent & {target: HTMLInputElement}} event */
  const goTo = ({ key, target }) =>
    key === "Enter" && target.value && openRow({ list, number: Number(target.value), noun }, fetch);
  patch(
    $("rows"),
    h(
      "div.head",
      null,
      h("h2.name.gap", { title: last?.name }, last?.name ?? "Reading…"),
      link("✕", close, { "aria-label": "Close the list" }),
    ),
    last &&
      h(
        "div.line",
        null,
        h("span.quiet", null, `Taken for a ${last.kind}.`),
        kindMenu((kind) => reopen({ kind })),
        h("span.gap"),
        noun === "row" && lengthField(last),
      ),
    warnings(),
    h(
      "p.quiet",
      { id: "row-totals", role: "status" },
      last?.more ? `Checking: ${count(rows.length)} so far…` : rows.length > 0 && last?.totals.join(" "),
      rows.length > 0 && state.model.toy && last?.model === state.model.name &&
        " These are the toy's tokens, not Gemma's.",
    ),
    rowList({ list, rows, view, noun, fetch }, [
      unnamed && columnsForm(unnamed),
      last?.general.map(findingLine),
      noun === "row" && rows.length > 0 &&
      h("p.quiet", null, "A row opens as a copy. Edits to it change neither the file nor what Mend writes."),
    ]),
    (rows.length > 0 || last?.more) &&
      h(
        "div.line",
        null,
        input(`Go to ${noun}`, undefined, () => {}, { type: "number", min: 1, placeholder: "Go to…", onkeydown: goTo }),
        h("span.gap"),
        file && !unnamed &&
          link("Use as questions", () => takeQuestions(file).then(() => showCompare({ side: "experiment" }))),
        noun === "row" && button(mending ? "Mending…" : "Mend…", mend, { disabled: mending }),
      ),
  );
}

onPaint(listPainter($("rows"), "rows", () => [...Object.values(pane), view.filter, view.page, state.model], draw));
