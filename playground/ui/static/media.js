// @ts-check
// The media in a message, and what the model gets of them.

/** @import { Attachment, Card, Part } from "./state/types.js" */
import { button, h, input, labelled, link, menu, plural, select } from "./dom.js";
import { picture } from "./picture.js";
import { call, ServerAway } from "./server.js";
import { editableParts } from "./state/cards.js";
import { edit, editCard, set, state } from "./store.js";
import { videoView } from "./video.js";

/**
 * What the checkpoint makes of a media part.
 * @typedef {object} About
 * @property {string} [preview]
 * @property {string} [obstacle]
 * @property {() => void} [retry] Only where asking failed
 * @property {number} tokens
 * @property {number[]} size
 * @property {number[]} resized
 * @property {number} columns
 * @property {number} rows
 * @property {number} budget
 * @property {{budget: number, tokens: number}[]} budgets
 * @property {number} seconds
 * @property {number} [start] Where a clip begins in the recording that it was cut from
 * @property {number[]} peaks
 */

const MOST_DESCRIPTIONS = 200;
/** @type {Map<string, About | undefined>} */
const descriptions = new Map();

/**
 * Undefined until the server has said.
 * @param {Part} part
 */
export function described(part) {
  const { max_soft_tokens } = state.desk;
  const key = `${JSON.stringify(part)} ${state.model.name} ${max_soft_tokens}`;
  if (part.url && !descriptions.has(key)) {
    descriptions.set(key, undefined);
    if (descriptions.size > MOST_DESCRIPTIONS) descriptions.delete([...descriptions.keys()][0]);
    const retry = () => {
      descriptions.delete(key);
      set();
    };
    /** @param {Error} error */
    const failed = (error) => {
      if (error instanceof ServerAway) error.reconnected.then(retry);
      return { obstacle: error.message, retry };
    };
    call("describe", { part, max_soft_tokens }).catch(failed).then((about) => {
      descriptions.set(key, about);
      set();
    });
  }
  return descriptions.get(key);
}

/** @param {About} about */
function facts(about) {
  const budgets = about.budgets.map(({ budget, tokens }) => [budget, `budget ${budget}: ${plural(tokens, "token")}`]);
  /** @param {string} budget */
  const choose = (budget) => edit({ max_soft_tokens: Number(budget) });
  return [
    h("span", null, about.size.join(" × "), about.resized && ` → ${about.resized.join(" × ")}`),
    about.columns && h("span", null, `${about.columns} × ${about.rows} = ${plural(about.tokens, "token")}`),
    budgets.length > 0 && select("Image budget", `${about.budget}`, Object.fromEntries(budgets), choose),
  ];
}

/** @param {{part: Part}} dialog */
export function pictureDialog({ part }) {
  const about = described(part);
  return {
    title: "As the model sees it, pixel for pixel",
    wide: true,
    body: about?.preview
      ? [
        h("div.line", null, facts(about)),
        h("div.whole", { tabindex: 0 }, h("img", { src: about.preview, alt: part.name ?? "The picture" })),
      ]
      : (about?.obstacle ?? "Resizing…"),
  };
}

/**
 * Its times are those of the whole recording, as in the clip's name.
 * @type {(card: Card, part: Part, about: About) => unknown}
 */
function trimMenu(card, part, about) {
  const [start, end] = [about.start ?? 0, (about.start ?? 0) + about.seconds];
  /** @param {number} seconds */
  const rounded = (seconds) => Math.round(seconds * 100) / 100;
  /** @param {any} event */
  async function trim(event) {
    const [from, to] = [...event.target.closest("details").querySelectorAll("input")].map((box) => Number(box.value));
    const range = { start: from === rounded(start) ? start : from, end: to === rounded(end) ? end : to };
    const { parts: [trimmed] } = await call("trim", { part, ...range });
    if (trimmed.url === part.url) {
      throw new Error(`That keeps the whole clip, which runs from ${rounded(start)} to ${rounded(end)} seconds.`);
    }
    editCard(card.id, (now) => ({ parts: now.parts.map((each) => (each === part ? trimmed : each)) }));
  }
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => event.key === "Enter" && trim(event);
  const props = { type: "number", min: rounded(start), max: rounded(end), step: 0.01, onkeydown };
  /** @type {(label: string, seconds: number) => unknown} */
  const bound = (label, seconds) =>
    labelled(`${label} (seconds)`, input(`${label} (seconds)`, rounded(seconds), () => {}, props));
  return menu("Trim", { class: "plain" }, bound("From", start), bound("To", end), button("Keep this part", trim));
}

/** @type {(card: Card, part: Part, about: About, place?: Attachment) => unknown} */
function shown(card, part, about, place) {
  const pointed = place && state.pointed?.start === place.start ? state.pointed.index : undefined;
  if (part.type === "image") {
    const enlarge = link("See it at full size", () => set({ dialog: { kind: "picture", part } }));
    return [
      picture(about, place, pointed, "The picture as the model sees it"),
      h("div.facts", null, facts(about), enlarge),
    ];
  }
  const span = place ? `, positions ${place.start} to ${place.start + place.count - 1}` : "";
  return h(
    "div.clip",
    null,
    h(
      "div.wave",
      { role: "img", "aria-label": "Waveform" },
      about.peaks.map((peak) => h("i", { style: `height:${Math.max(Math.min(peak, 1) * 100, 3)}%` })),
      pointed !== undefined && h("span.cell", { style: `left:${(pointed * 100) / about.tokens}%` }),
    ),
    h("audio", { controls: true, src: about.preview, "aria-label": part.name }),
    h(
      "div.line.quiet",
      null,
      `${about.seconds.toFixed(2)} s at 16 kHz mono`,
      about.tokens != null && ` = ${plural(about.tokens, "token")}${span}`,
      trimMenu(card, part, about),
    ),
  );
}

/**
 * `places` are where its runs of soft tokens are in the stream. Only a video has more than one.
 * @type {(card: Card, index: number, places: Attachment[]) => unknown}
 */
export function mediaPart(card, index, places) {
  const parts = editableParts(card);
  const part = parts[index];
  const about = described(part);
  /** @param {() => Part[]} changed */
  const change = (changed) => () => editCard(card.id, () => ({ parts: changed() }));
  /** @param {number} to */
  const swap = (to) => change(() => parts.with(index, parts[to]).with(to, part));
  const beside = parts[index + 1]?.type === "text" ? index : index + 1;
  const addText = change(() => parts.toSpliced(beside, 0, { type: "text", text: "" }));
  const name = part.name ?? part.type;
  const missing = about?.obstacle ??
    (part.url ? "Reading…" : "Its file did not come along, as from a raw prompt or when it is too large for a link.");
  const view = part.type === "video"
    ? videoView(card, part, about, places)
    : about?.preview && h("div.shown", null, shown(card, part, about, places[0]));
  return h(
    "div.attachment",
    { key: `${index} ${part.url}` },
    h(
      "div.line",
      null,
      h("span.name", { title: name }, name),
      h("span.gap"),
      link("↑", swap(index - 1), { "aria-label": `Move ${name} up`, disabled: index === 0 }),
      link("↓", swap(index + 1), { "aria-label": `Move ${name} down`, disabled: index === parts.length - 1 }),
      link("+ text", addText, { "aria-label": `Add text beside ${name}` }),
      link("✕", change(() => parts.toSpliced(index, 1)), { "aria-label": `Remove ${name}` }),
    ),
    view || h("p.quiet", null, missing),
    about?.retry && link("Try again", about.retry),
  );
}
