// The token stream's pane: its views, the selected token, and copying.

import { AUTHORS, PARTS, messageOf, visible } from "./chips.js";
import { $, button, copy, count, h, link, patch, percent, plural, select, toggle } from "./dom.js";
import { asked, options } from "./inspect.js";
import { replayed } from "./replay.js";
import { fork, roundsOf } from "./run.js";
import { call } from "./server.js";
import { follow, onPaint, set, state } from "./store.js";
import { atEnd, moved, show } from "./tokens.js";

const VIEWS = { tokens: "Tokens + IDs", text: "Text", ids: "IDs" };
const COLOURS = {
  part: "Colour: part",
  author: "Colour: author",
  probability: "Colour: probability",
  training: "Colour: training",
};
const LEGENDS = {
  part: PARTS.map((part) => [`part-${part}`, part]),
  author: AUTHORS.slice(0, 4).map((author) => [`by-${author}`, author]),
  probability: [
    ["sure", "90% or more"],
    ["likely", "50% or more"],
    ["unsure", "under 50%"],
    ["untrained", "not sampled"],
  ],
  training: [
    ["trained", "✓ learnt from"],
    ["untrained", "label −100"],
  ],
};

let selected = null;
let about = null; // What the server says of the selected token
let unfolded = new Set();
let drawn = { tokens: null, lit: null };

const lastRound = () => roundsOf(state.versions[state.shown])?.at(-1)?.tokens;

const shownTokens = () => replayed() || (state.showRun && lastRound()) || state.stream;

const choose = (changes) => {
  Object.assign(options, changes);
  set(changes.colour === "training" && !state.running ? { showRun: false } : {});
};

export const selection = () => selected;

function pick(position) {
  [selected, about] = [position, null];
  set();
}

follow(
  () => selected !== null && [selected, shownTokens()?.version],
  async () => {
    const [position, tokens] = [selected, shownTokens()];
    if (!tokens?.ids || tokens.error || position >= tokens.length) return;
    const query = { desk: tokens.desk, model: tokens.model.name, position, ...(tokens === state.stream && asked()) };
    const answer = await call("token", query).catch(() => null);
    if (position === selected) about = answer?.about;
    set();
  },
);

const attachmentAt = (tokens, position) =>
  tokens.attachments.find(({ start, count }) => position >= start && position < start + count);

function details(tokens) {
  if (selected === null || selected >= tokens.ids.length)
    return "Select a token to learn what it is and why it is there.";
  const id = tokens.ids[selected];
  const [label, kind] = tokens.labels.get(id);
  const sampled = tokens.sampled(selected);
  let start = selected;
  while (tokens.ids[start - 1] === id) start--;
  const refold = () => {
    unfolded = unfolded.symmetricDifference(new Set([start]));
    set();
  };
  const alternative = ([other, probability]) =>
    button(
      [h("code", null, visible(tokens.labels.get(other)[0])), ` ${percent(probability)}`],
      () => fork(tokens, selected, other),
      {
        "aria-pressed": other === id,
        disabled: Boolean(state.running),
        title: "Continue from here with this token",
      },
    );
  return [
    h("code", null, visible(label)),
    ` · ID ${id} · position ${selected} · ${sampled ? sampled.about : (about ?? "")} `,
    sampled && tokens.model.controls.find((control) => control.id === id)?.meaning,
    kind === "soft" && link(unfolded.has(start) ? "Fold" : "Unfold", refold),
    sampled?.alternatives.length > 0 && h("div.alternatives", null, sampled.alternatives.map(alternative)),
  ];
}

function contents(tokens, view) {
  if (view === "ids") return `[${tokens.ids.join(", ")}]`;
  if (view === "text") return tokens.text;
  const rows = Array.from(
    tokens.ids,
    (id, position) => `${position}\t${id}\t${JSON.stringify(tokens.labels.get(id)[0])}`,
  );
  return [...(tokens.model.toy ? [`# ${tokens.model.toy}`] : []), "position\tid\ttoken", ...rows].join("\n");
}

/** Long text is cut into blocks, which the browser lays out only when they come into view. */
const blocks = (text, view) =>
  (text.match(view === "ids" ? /[^]{1,8000}(?: |$)/g : /(?:[^\n]*(?:\n|$)){1,60}/g) ?? []).map(
    (block) => block && h("div", null, block),
  );

function copyView(tokens) {
  const what = { tokens: "the tokens", text: "the text", ids: plural(tokens.ids.length, "ID") }[options.view];
  return copy(contents(tokens, options.view), `Copied ${what}. ${tokens.model.toy ?? ""}`);
}

function head(tokens) {
  const { context } = state.model;
  const usable = tokens?.ids && !tokens.error;
  const total = usable && `${count(tokens.ids.length)}${context ? ` of ${count(context)}` : ""} tokens`;
  return [
    h("h2", null, "Token stream"),
    h("span.quiet", { id: "total", class: usable && context && tokens.ids.length > context && "bad" }, total),
    lastRound() &&
      !state.running &&
      link(state.showRun ? "Show the next prompt" : "Show the last run", () => set({ showRun: !state.showRun })),
    h("span.gap"),
    Object.entries(VIEWS).map(([view, label]) => toggle(label, options.view === view, () => choose({ view }))),
    select("Colour by", options.colour, COLOURS, (colour) => choose({ colour })),
    button("Copy", () => copyView(tokens), { disabled: !usable }),
  ];
}

function legend(tokens) {
  const emptyThought = h("input", {
    type: "checkbox",
    checked: options.emptyThought,
    onchange: (event) => choose({ emptyThought: event.target.checked }),
  });
  return [
    LEGENDS[options.colour].map(([colour, name]) => h("span.key", { class: colour }, name)),
    link("solid = control token", () => set({ dialog: { kind: "reference" } }), { title: "List the control tokens" }),
    options.colour === "training" &&
      state.model.has_channel &&
      h("label.quiet", null, emptyThought, " add the empty thought channel (large models)"),
    tokens?.traced === false &&
      h("span.quiet", null, "This template rewrites text, so messages and authors are unknown."),
    h("span.quiet", { id: "revision" }, state.model.template),
    state.model.toy && h("span.toy", { title: state.model.toy }, "toy vocabulary, not Gemma's IDs"),
  ];
}

/** Ranges are positions in the next prompt, and mean nothing in a run's tokens. */
const litIn = (tokens) => (state.lit?.ranges && tokens !== state.stream ? null : state.lit);

function reveal(tokens) {
  const lit = litIn(tokens);
  if (lit && lit !== drawn.lit) {
    const first = lit.ranges ? lit.ranges[0]?.[0] : tokens.marks.findIndex((marks) => messageOf(marks) === lit.message);
    if (first >= 0 && !lit.quietly) return first;
  }
  if (tokens === drawn.tokens) return selected !== drawn.selected ? selected : null;
  if (tokens !== state.stream) return atEnd() || tokens.version !== drawn.tokens?.version ? tokens.ids.length : null;
  return tokens.base && tokens.changed !== null ? tokens.changed : null;
}

onPaint(() => {
  const tokens = shownTokens();
  patch($("stream-head"), head(tokens));
  patch($("legend"), legend(tokens));
  patch($("stream-error"), tokens?.error && h("p.finding.error", { role: "alert" }, tokens.error));
  const pending = tokens === state.stream && (tokens?.desk !== state.desk || tokens.model !== state.model);
  $("stream").className = tokens?.error ? "failed" : pending ? "pending" : "";
  $("tokens").hidden = options.view !== "tokens";
  $("flat").hidden = options.view === "tokens";
  if (!tokens?.ids) return;
  if (tokens.model.name !== drawn.tokens?.model.name || state.slot !== drawn.slot)
    [selected, unfolded] = [null, new Set()];
  if (options.view === "tokens")
    show({ tokens, colour: options.colour, selected, lit: litIn(tokens), unfolded }, reveal(tokens));
  if (tokens !== drawn.tokens || options.view !== drawn.view) {
    patch($("flat"), options.view !== "tokens" && blocks(contents(tokens, options.view) ?? "", options.view));
  }
  patch($("details"), details(tokens));
  drawn = { tokens, selected, lit: state.lit, view: options.view, slot: state.slot };
});

const positionOf = (event) => Number(event.target.closest("[data-position]")?.dataset.position ?? NaN);

/** Lights the cell of a picture, or the moment of a clip, that a soft token stands for. */
function point(position) {
  const attachment = attachmentAt(shownTokens(), position);
  const pointed = attachment ? { ...attachment, index: position - attachment.start } : null;
  if (pointed || state.pointed) set({ pointed });
}

$("tokens").onclick = (event) => Number.isNaN(positionOf(event)) || pick(positionOf(event));
$("tokens").onpointerover = (event) => Number.isNaN(positionOf(event)) || point(positionOf(event));
$("tokens").onpointerleave = () => state.pointed && set({ pointed: null });
$("tokens").onkeydown = (event) => {
  const target = shownTokens()?.ids?.length ? moved(event.key, selected ?? 0) : undefined;
  if (target === undefined) return;
  event.preventDefault();
  pick(selected === null && event.key !== "End" ? 0 : target);
  point(selected);
};
