// @ts-check
// The Traffic tab: the base URL to give an application, and then its steps as they arrive.

/** @import { ListedRow, Traffic } from "./types.js" */
import { $, h, link, patch, plural, toast } from "./dom.js";
import { findingLine } from "./findings.js";
import { ifNew, listPainter, rowList } from "./row-list.js";
import { call } from "./server.js";
import { assign, follow, onPaint, state } from "./store.js";
import { copy } from "./transfer.js";

const POLL_MILLISECONDS = 700;

/** @type {{steps: ListedRow[], last: Traffic | null, error: string | null, polls: number}} */
const pane = { steps: [], last: null, error: null, polls: 0 };
/** @type {import("./row-table.js").View} */
const view = { filter: "", page: null };

/** Adds the steps that are new. After a restart their numbers begin again, and so does the list. */
async function poll() {
  /** @type {Traffic} */
  const last = await call("traffic", { after: pane.steps.at(-1)?.number ?? 0 });
  const restarted = pane.steps.length > 0 && last.recording !== pane.last?.recording;
  const steps = restarted ? [] : last.steps.length ? [...pane.steps, ...last.steps].slice(-last.kept) : pane.steps;
  assign(pane, { steps, last: ifNew(pane.last, last), error: null });
  if (restarted || last.more) await poll();
}

follow(
  () => state.tab === "traffic" && [pane.polls],
  () => poll().catch((error) => assign(pane, { error: error.message })),
);

setInterval(() => {
  if (state.tab === "traffic" && !document.hidden) assign(pane, { polls: pane.polls + 1 });
}, POLL_MILLISECONDS);

/** @param {Traffic} traffic */
function introduction({ passes_on, needs_key, file }) {
  return [
    passes_on
      ? "Give that base URL to your application. Its requests are passed on to your server, and each becomes a step " +
        "here. Anthropic's and Ollama's clients take it without /v1."
      : "Give that base URL to your application. The playground answers its chat completions itself, and each " +
        "becomes a step here. To watch your own server, start it with --server URL.",
    needs_key && "The application must send PLAYGROUND_ACCESS_KEY as its API key.",
    file ? `Steps are also added to ${file}.` : "Steps are kept in memory only. --record FILE keeps them on disk.",
  ].map((text) => text && h("p.quiet", null, text));
}

function draw() {
  const { steps, last, error } = pane;
  const url = new URL("v1", location.href).href;
  const copyUrl = () => copy(Promise.resolve(url)).then(() => toast("Copied the base URL."));
  const scroller = () => $("traffic").querySelector(".rows");
  const before = scroller();
  const atEnd = before && before.scrollTop + before.clientHeight >= before.scrollHeight - 30;
  /** @type {(severity: string, text: unknown) => unknown} */
  const note = (severity, text) => text && h("p.finding", { class: severity, role: "status" }, text);
  const pending = last?.pending ? `${plural(last.pending, "request")} on the way.` : !steps.length && "No request yet.";
  const first = steps[0]?.number ?? 1;
  patch(
    $("traffic"),
    h(
      "div.head",
      null,
      h("h2.gap", null, "Base URL"),
      link("Copy", copyUrl, { "aria-label": "Copy the base URL" }),
    ),
    h("code.verbatim", { id: "base-url" }, url),
    h(
      "div.stack.row-notes",
      null,
      note("error", error),
      last?.problems.map((text) => note("warning", text)),
      note("warning", first > 1 && `Steps before ${first} have made room for newer ones.`),
      note("note", last && last.model !== state.model.name && `Steps are checked against ${last.model}.`),
    ),
    last &&
      h("p.quiet", { id: "step-totals", role: "status" }, steps.length > 0 && last.totals.join(" "), " ", pending),
    last &&
      rowList(
        { list: last.recording, rows: steps, view, noun: "step", fetch: (number) => call("step", { number }) },
        [!steps.length && introduction(last), last.general.map(findingLine)],
      ),
  );
  const after = scroller();
  if (after && (after === before ? atEnd : view.page === null)) after.scrollTop = after.scrollHeight;
}

onPaint(
  listPainter(
    $("traffic"),
    "traffic",
    () => [pane.steps, pane.last, pane.error, view.filter, view.page, state.model],
    draw,
  ),
);
