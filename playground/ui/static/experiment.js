// @ts-check
// Setting an experiment up, running it and keeping it. experiment-results.js draws what came of it.

/** @import { Card, Desk } from "./state/types.js" */
/** @import { Entry } from "./storage/types.js" */
import { button, checkbox, field, h, input, link, plural, select, toast, toggle } from "./dom.js";
import { resultsView } from "./experiment-results.js";
import { exclusively, listen, stop, submit } from "./jobs.js";
import { blankCard, textOf } from "./state/cards.js";
import { givenBefore } from "./state/replies.js";
import { experiments, keep } from "./storage/experiments.js";
import { assign, isRaw, newId, notify, state } from "./store.js";

/** @typedef {{name: string, desk: Desk, model: string, template?: string}} Variant */

/**
 * @typedef {object} Form
 * @property {Variant[]} variants Without any, the present state is the only one.
 * @property {string} source
 * @property {string} lines
 * @property {string | null} file The name of the file of questions
 * @property {string} expect
 * @property {string} samples
 */

/**
 * One run, as ui/experiments.py sends it.
 * @typedef {{
 *   row: number, question: string, variant: string, seed: number, passed: boolean | null, failures: string[],
 *   error: string | null, thought: string, content: string, calls: string[], tokens: number, thought_tokens: number,
 *   malformed?: string, seconds: number, ending: string, cards: Card[]
 * }} Cell
 */

/**
 * @typedef {object} Results
 * @property {string} id
 * @property {string} title
 * @property {Variant[]} variants
 * @property {string} expect
 * @property {Cell[]} cells
 * @property {Record<string, Desk>} starts What the samples of a row and a variant share
 * @property {Record<string, string>} media
 * @property {{data: any, sentences: Record<string, string[]>, conclusions: string[], remarks: string[], planned: number}} [totals]
 * @property {string} [error]
 */

const FORM = "form";
const SAVE_EVERY = 2000;
const LEVELS = { off: "Off", low: "Low", on: "On" };
const SOURCES = { conversation: "This conversation", lines: "Typed lines", file: "A file" };

/** @type {{form: Form, file: {key: string, text: string}, functions: boolean, results: Results | null, kept: Entry[]}} */
const pane = {
  form: { variants: [], source: "conversation", lines: "", file: null, expect: "", samples: "5" },
  file: { key: "", text: "" },
  functions: false, // It is never kept: repeating real functions is chosen anew on each visit.
  results: null,
  kept: [],
};

/** @param {Promise<unknown>} write */
const reported = (write) =>
  write.catch((error) =>
    notify("experiment", { text: `The experiment could not be saved (${error.name}). Export it.` })
  );

/** @param {Partial<Form>} changes */
function editForm(changes) {
  assign(pane, { form: { ...pane.form, ...changes } });
  reported(keep(FORM, "", pane.form, new Map([[pane.file.key, pane.file.text]])));
}

async function listKept() {
  const kept = (await experiments.list()).filter(({ slot }) => slot !== FORM);
  assign(pane, { kept: kept.sort((one, other) => other.time - one.time) });
}

/** @param {string | undefined} id */
const showKept = async (id) => assign(pane, { results: (id && (await experiments.read(id))?.record) || null });

/** @param {Results} results */
const save = (results) => reported(keep(results.id, results.title, results, new Map()).then(listKept));

async function restore() {
  const stored = await experiments.read(FORM);
  const [[key, text] = ["", ""]] = stored?.blobs ?? [];
  if (stored) assign(pane, { form: stored.record, file: { key, text } });
  await listKept();
  await showKept(pane.kept[0]?.slot);
}

restore();

/** @param {Results} results */
async function remove(results) {
  await experiments.remove(results.id);
  await listKept();
  await showKept(pane.kept[0]?.slot);
  const undo = () => {
    notify("deleted-experiment", null);
    assign(pane, { results });
    return save(results);
  };
  notify("deleted-experiment", { text: `Deleted “${results.title}”.`, action: ["Undo", undo] });
}

/**
 * The editor as it is now, without its messages.
 * @type {(name: string, changes?: Partial<Desk>, template?: string) => Variant}
 */
function pinned(name, changes, template) {
  const { desk, model } = state;
  const system = { ...desk.system, parts: [{ type: "text", text: textOf(desk.system) }] };
  const bare = { ...desk, system, cards: [], draft: blankCard(newId(), "user"), warnings: [], ...changes };
  return { name, desk: bare, model: model.name, template };
}

/** @param {Variant} variant */
function describe({ desk, model, template }) {
  const settings = Object.entries(desk.settings).filter(([, value]) => value !== null);
  return [
    model.replace("google/", ""),
    template !== undefined && "edited template",
    `Think ${desk.think}`,
    desk.tools_on && desk.tools.length > 0 && plural(desk.tools.length, "tool"),
    ...settings.map(([name, value]) => `${name} ${value}`),
    desk.system_on ? `system “${textOf(desk.system)}”` : "no system text",
  ].filter(Boolean).join(" · ");
}

/** @param {string} [template] */
function pin(template) {
  const { variants } = pane.form;
  const name = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"].find((letter) => variants.every((each) => each.name !== letter));
  editForm({ variants: [...variants, pinned(name ?? newId(), {}, template)] });
}

/**
 * Runs the form, with other variants or samples for a preset.
 * @type {(title: string | null, preset?: Partial<Form>) => Promise<void>}
 */
const run = (title, preset) =>
  exclusively(async (job) => {
    const form = { ...pane.form, ...preset };
    const { source, expect } = form;
    const variants = form.variants.length ? form.variants : [pinned("Present state")];
    if (source === "file" && !form.file) return toast("Choose a file of questions first.");
    const text = { lines: form.lines, file: pane.file.text }[source];
    const samples = Number(form.samples);
    const task = { desk: state.desk, variants, source, text, expect: [expect], samples, functions: pane.functions };
    if (!(await submit(job, { ...task, given: givenBefore(state.conversation.branch) }, "experiment"))) return;
    const time = new Date().toLocaleString("en", { dateStyle: "medium", timeStyle: "medium" });
    const name = `${title ?? variants.map((each) => each.name).join(", ")} · ${time}`;
    /** @type {Results} */
    let results = { id: newId(), title: name, variants, expect, cells: [], starts: {}, media: {} };
    let savedAt = 0;
    assign(pane, { results });
    try {
      await listen(job, (update) => {
        assign(pane, { results: results = withUpdate(results, update) });
        if (!update.cell || Date.now() - savedAt < SAVE_EVERY) return;
        savedAt = Date.now();
        save(results);
      });
    } finally {
      if (results.cells.length) await save(results);
    }
  });

/** @type {(results: Results, update: any) => Results} */
function withUpdate(results, { cell, start, media: files, totals, error }) {
  if (error) return { ...results, error };
  if (!cell && !totals) return results;
  return {
    ...results,
    cells: cell ? [...results.cells, cell] : results.cells,
    starts: start ? { ...results.starts, [`${cell.row} ${cell.variant}`]: start } : results.starts,
    media: { ...results.media, ...files },
    totals: totals ?? results.totals,
  };
}

function compareThinking() {
  const variants = Object.entries(LEVELS).map(([think, name]) => pinned(name, { think }));
  return run("Compare thinking", { variants });
}

/**
 * Makes the rows of a dataset, or the steps of a recording, the questions.
 * @param {File} file
 */
export async function takeQuestions(file) {
  pane.file = { key: newId(), text: await file.text() };
  editForm({ source: "file", file: file.name });
}

/** @param {Variant} variant */
function variantLine(variant) {
  const { variants } = pane.form;
  const index = variants.indexOf(variant);
  const about = describe(variant);
  return h(
    "li.line",
    null,
    input("Variant's name", variant.name, (name) => editForm({ variants: variants.with(index, { ...variant, name }) })),
    h("span.quiet.name", { title: about }, about),
    link("✕", () => editForm({ variants: variants.toSpliced(index, 1) }), { "aria-label": "Remove this variant" }),
  );
}

function questions() {
  const { source, lines, file } = pane.form;
  /** @param {any} event */
  const onchange = (event) => event.target.files[0] && takeQuestions(event.target.files[0]);
  return [
    h(
      "div.line",
      null,
      Object.entries(SOURCES).map(([key, label]) => toggle(label, key === source, () => editForm({ source: key }))),
      source === "file" && [
        h("input", { type: "file", "aria-label": "File of questions", onchange }),
        h("span.quiet", null, file ? `Using ${file}` : "A dataset or a recording, as text"),
      ],
    ),
    source === "lines" && field("Questions", lines, (text) => editForm({ lines: text }), {
      class: "boxed",
      placeholder: "One question a line. To give one its own expectation: What is 17 + 25? => 42",
    }),
    source === "lines" && lines.includes("=>") &&
    h("p.quiet", null, "What follows a line's last => is expected, and not asked. To ask all of it, end it with =>."),
  ];
}

/** @param {string | null} template The one under "Another template", if that was opened */
function formView(template) {
  const { variants, expect, samples } = pane.form;
  const desks = variants.length ? variants.map((each) => each.desk) : [state.desk];
  const hasFunctions = desks.some((desk) => desk.tools_on && desk.tools.some((tool) => tool.answer === "function"));
  const cannotThink = isRaw() ? "A raw prompt is used as it is." : state.model.lacks.enable_thinking;
  const placeholder = "Text in the answer, or matches:PATTERN, calls:TOOL or fits-schema";
  return h(
    "div",
    { id: "experiment-form" },
    h("h3", null, "Variants"),
    h(
      "div",
      null,
      h("ul", null, variants.map(variantLine)),
      h(
        "div.line",
        null,
        button("Pin the present state", () => pin()),
        template !== null && button("Pin it with the other template", () => pin(template)),
        h("span.quiet", null, "Change the system text, tools, thinking or model, and pin again."),
      ),
    ),
    h("h3", null, "Questions"),
    h("div.stack", null, questions()),
    h("h3", null, "Expect"),
    h(
      "div.line",
      null,
      input("Expectation", expect, (text) => editForm({ expect: text }), { placeholder, class: "gap" }),
      h("h3", null, "Samples"),
      input("Samples", samples, (text) => editForm({ samples: text }), { type: "number", min: 1 }),
    ),
    h("span"),
    h(
      "div.line",
      null,
      state.running ? [button("Stop", stop), null, null] : [
        button("Run the experiment", () => run(null), { class: "primary" }),
        button("Compare thinking", cannotThink ? () => toast(cannotThink) : compareThinking, {
          "aria-disabled": Boolean(cannotThink),
          title: cannotThink ?? "Run the present state with Think Off, Low and On",
        }),
        button("Run 20 times", () => run("20 times", { variants: [], samples: "20" })),
      ],
      h("span.quiet", { role: "status" }, state.running?.status?.text),
      hasFunctions &&
        h(
          "label.quiet",
          null,
          checkbox(pane.functions, (functions) => assign(pane, { functions })),
          " run the tools' functions in every sample, and do not stop at the call",
        ),
    ),
  );
}

/** @param {string | null} template */
export function experimentView(template) {
  const { results, kept } = pane;
  if (!results) return formView(template);
  const titles = { ...Object.fromEntries(kept.map(({ slot, title }) => [slot, title])), [results.id]: results.title };
  const disabled = Boolean(state.running);
  const controls = [
    select("Kept experiments", results.id, titles, showKept, { disabled }),
    link("Delete", () => remove(results), { disabled }),
  ];
  return [formView(template), resultsView(results, controls)];
}
