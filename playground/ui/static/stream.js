// @ts-check
// The token stream's pane: its views, its colours, and copying.

/** @import { Tokens } from "./types.js" */
import { AUTHORS, messageOf, MISLABELLED, PARTS } from "./chips.js";
import { $, checkbox, count, h, link, patch, plural, select, toast, toggle } from "./dom.js";
import { currentStream, isStreamCurrent, options } from "./inspect.js";
import { openSearch, searchBar, searchLit } from "./search.js";
import { assign, dispatch, edit, onPaint, set, state } from "./store.js";
import { templateMenu } from "./template-menu.js";
import { details, lastRound, pick, selection, shownTokens, unfolded } from "./token-details.js";
import { atEnd, moved, show } from "./tokens.js";
import { copy } from "./transfer.js";

const VIEWS = { tokens: "Tokens + IDs", text: "Text", ids: "IDs" };
const COLOURS = {
  part: "Colour: part",
  author: "Colour: author",
  probability: "Colour: probability",
  training: "Colour: training",
};
/** @type {Record<string, string[][]>} */
const LEGENDS = {
  part: PARTS.map((part) => [`part-${part}`, part]),
  author: AUTHORS.slice(0, 4).map((author) => [`by-${author}`, author]),
  probability: [["sure", "90% or more"], ["likely", "50% or more"], ["unsure", "under 50%"], [
    "untrained",
    "not generated in the run that is shown",
  ]],
  heat: [["heat-1", "• influence, as a rough estimate"], ["heat-2", "•• more"], [
    "heat-3",
    "••• most",
  ]],
  training: [["trained", "✓ learnt from"], ["untrained", "label −100"]],
};
const MISLABELS = [["extra", "✓ extra: should not be learnt"], ["missed", "missed: should be learnt"]];

/** @type {{tokens?: Tokens, selected?: number | null, lit?: unknown, view?: string}} */
let drawn = {};

/** @param {string} colour */
function chooseColour(colour) {
  assign(options, { colour });
  if (colour === "training" && !state.running) dispatch({ type: "showRun", on: false });
}

/** @param {Tokens} tokens */
const toyNotice = (tokens) =>
  tokens.modelName === state.model.name ? state.model.toy : `These are the tokens of ${tokens.modelName}.`;

/** @type {(tokens: Tokens, view: string) => string} */
function contents(tokens, view) {
  if (view === "ids") return `[${tokens.ids.join(", ")}]`;
  if (view === "text") return tokens.text ?? "";
  const rows = Array.from(tokens.ids, (id, at) => `${at}\t${id}\t${JSON.stringify(tokens.labels.get(id)?.[0])}`);
  const notice = toyNotice(tokens);
  return [...(notice ? [`# ${notice}`] : []), "position\tid\ttoken", ...rows].join("\n");
}

/**
 * Long text is cut into blocks, which the browser lays out only when they come into view.
 * @type {(text: string, view: string) => unknown[]}
 */
const blocks = (text, view) =>
  (text.match(view === "ids" ? /[^]{1,8000}(?: |$)/g : /(?:[^\n]*(?:\n|$)){1,60}/g) ?? []).map(
    (block) => block && h("div", null, block),
  );

/** What is shown, but never a prompt that the last edit has outdated. */
async function tokensToCopy() {
  const shown = shownTokens();
  const tokens = shown && shown !== state.stream ? shown : await currentStream();
  if (tokens.error) throw new Error(tokens.error);
  return tokens;
}

async function copyView() {
  const { view } = options;
  const ready = tokensToCopy();
  await copy(ready.then((tokens) => contents(tokens, view)));
  const tokens = await ready;
  toast(`Copied ${view === "ids" ? plural(tokens.ids.length, "ID") : `the ${view}`}. ${toyNotice(tokens) ?? ""}`);
}

function runSwitch() {
  const { editor: { showRun }, conversation: { branch, rawReplies } } = state;
  const isLast = [branch, rawReplies].some((versions) => versions.at(-1)?.reply?.rounds.at(-1) === lastRound());
  const label = showRun ? "Show the next prompt" : isLast ? "Show the last run" : "Show this reply's run";
  return link(label, () => dispatch({ type: "showRun", on: !showRun }));
}

/** @param {Tokens | null} tokens */
function head(tokens) {
  const context = tokens?.modelName === state.model.name && state.model.context;
  const size = tokens?.error ? undefined : tokens?.ids?.length;
  const total = size !== undefined &&
    (context ? `${count(size)} of ${plural(context, "token")}` : plural(size, "token"));
  const views = Object.entries(VIEWS).map(([view, label]) =>
    toggle(label, options.view === view, () => assign(options, { view }))
  );
  return [
    h("h2", null, "Token stream"),
    h("span.quiet", { id: "total", class: context && (size ?? 0) > context && "bad" }, total),
    lastRound() && !state.running && !tokens?.fork && runSwitch(),
    h("span.gap"),
    h(
      "div.line",
      null,
      h("span.joined", null, views),
      select("Colour by", options.colour, COLOURS, chooseColour, { disabled: Boolean(tokens?.heat) }),
      link("Find", openSearch, { title: "Find tokens by their text or IDs (Ctrl+F)" }),
      link("Copy", copyView, { disabled: !total }),
    ),
  ];
}

/** @param {Tokens | null} tokens */
function legend(tokens) {
  const { desk, model } = state;
  const emptyThought = checkbox(desk.empty_thought, (empty_thought) => edit({ empty_thought }));
  const other = tokens && tokens !== state.stream && tokens.modelName !== model.name;
  return [
    LEGENDS[tokens?.heat ? "heat" : options.colour].map(([colour, name]) => h("span.key", { class: colour }, name)),
    options.colour === "training" && tokens?.marks?.some((marks) => marks & MISLABELLED) &&
    MISLABELS.map(([colour, name]) => h("span.key", { class: colour }, name)),
    link("solid = control token", () => set({ dialog: { kind: "reference" } }), { title: "List the control tokens" }),
    (desk.empty_thought || (options.colour === "training" && model.has_channel)) &&
    h("label.quiet", null, emptyThought, " add the empty thought channel (large models)"),
    tokens?.traced === false &&
    h("span.quiet", null, "This template rewrites text, so messages and authors are unknown."),
    other ? h("span.quiet", { id: "revision" }, `run on ${tokens.modelName}`) : templateMenu(),
    !other && model.toy && h("span.toy", { title: model.toy }, "toy vocabulary, not Gemma's IDs"),
  ];
}

/**
 * Ranges are positions in the next prompt. In a run's tokens they hold only as far as the two are the same.
 * @param {Tokens} tokens
 * @returns {typeof state.lit}
 */
function litIn(tokens) {
  if (tokens.lit || !state.lit?.ranges || tokens === state.stream) return tokens.lit ?? state.lit;
  if (tokens.heat) return null; // It would pass for influence.
  const differs = tokens.ids.findIndex((id, position) => id !== state.stream?.ids?.[position]);
  const shared = differs < 0 ? tokens.ids.length : differs;
  return { ranges: state.lit.ranges.filter(([, end]) => end <= shared), quietly: true };
}

/**
 * The position to bring into view, if any: what was just lit, selected, generated or changed.
 * @param {Tokens} tokens
 */
function toReveal(tokens) {
  const lit = litIn(tokens);
  if (lit && lit !== drawn.lit) {
    const first = lit.ranges ? lit.ranges[0]?.[0] : tokens.marks.findIndex((marks) => messageOf(marks) === lit.message);
    if (first >= 0 && !lit.quietly) return first;
  }
  if (tokens === drawn.tokens) return selection() !== drawn.selected ? selection() : null;
  if (tokens !== state.stream) return atEnd() || tokens.version !== drawn.tokens?.version ? tokens.ids.length : null;
  return state.stream.base ? (state.stream.changed ?? null) : null;
}

onPaint(() => {
  const tokens = shownTokens();
  const { view, colour } = options;
  patch($("stream-head"), head(tokens));
  patch($("legend"), legend(tokens));
  patch($("search"), searchBar());
  patch($("stream-error"), tokens?.error && h("p.finding.error", { role: "alert" }, tokens.error));
  $("stream").className = tokens?.error ? "failed" : tokens === state.stream && !isStreamCurrent() ? "pending" : "";
  $("tokens").hidden = view !== "tokens";
  $("flat").hidden = view === "tokens";
  if (!tokens?.ids) return;
  const [selected, lit] = [selection(), searchLit() ?? litIn(tokens)];
  // @ts-expect-error: tokens.js has no types, so its default of null is taken for the type of `reveal`.
  if (view === "tokens") show({ tokens, colour, selected, lit, unfolded: unfolded() }, toReveal(tokens));
  if (tokens !== drawn.tokens || view !== drawn.view) {
    patch($("flat"), view !== "tokens" && blocks(contents(tokens, view), view));
  }
  $("details").classList.toggle("idle", selected === null);
  patch($("details"), details(tokens));
  drawn = { tokens, selected, lit: state.lit, view };
});

/**
 * Lights the cell of a picture, or the moment of a clip, that a soft token stands for.
 * @param {number} position
 */
function point(position) {
  const attachment = shownTokens()?.attachments.find(({ start, count }) =>
    position >= start && position < start + count
  );
  const pointed = attachment ? { ...attachment, index: position - attachment.start } : null;
  if (pointed || state.pointed) set({ pointed });
}

/** @type {(handler: (position: number) => unknown) => (event: any) => void} */
const onToken = (handler) => (event) => {
  const position = event.target.closest("[data-position]")?.dataset.position;
  if (position) handler(Number(position));
};

$("tokens").addEventListener("click", onToken(pick));
$("tokens").addEventListener("pointerover", onToken(point));
$("tokens").addEventListener("pointerleave", () => state.pointed && set({ pointed: null }));
$("tokens").addEventListener("keydown", (event) => {
  const target = shownTokens()?.ids?.length ? moved(event.key, selection() ?? 0) : undefined;
  if (target === undefined) return;
  event.preventDefault();
  const position = selection() === null && event.key !== "End" ? 0 : target;
  pick(position);
  point(position);
});
