// @ts-check
// A video in a message: the frames that the model gets, and the controls that choose them.

/** @import { About } from "./media.js" */
/** @import { Attachment, Card, Part } from "./state/types.js" */
import { $, h, input, labelled, link, plural, select } from "./dom.js";
import { picture } from "./picture.js";
import { call } from "./server.js";
import { editableParts } from "./state/cards.js";
import { editCard, set, state } from "./store.js";

/** @typedef {{timestamp: string, second: number, preview: string}} Frame */
/** @typedef {About & {frames: Frame[], total_frames: number, most_frames: number, has_sound: boolean}} AboutVideo */

const OPTIONS = ["start", "end", "num_frames", "max_soft_tokens"];

/** @type {Map<unknown, AboutVideo>} By file. It keeps the controls in place while new options are tried, or are wrong. */
const lastGood = new Map();

/**
 * Whether a control shows this key of a part. A video that could never be read has no controls.
 * @type {(part: Part, key: string) => boolean}
 */
export const isVideoControl = (part, key) => OPTIONS.includes(key) && lastGood.has(part.url);

/**
 * Sets options of a part. One that is undefined is removed, so that the checkpoint's own applies.
 * @type {(card: Card, part: Part, options: Record<string, number | undefined>) => void}
 */
function choose(card, part, options) {
  const changed = Object.entries({ ...part, ...options }).filter(([, value]) => value !== undefined);
  const chosen = /** @type {Part} */ (Object.fromEntries(changed));
  editCard(card.id, (now) => ({ parts: now.parts.map((each) => (each === part ? chosen : each)) }));
}

/** @param {number} seconds */
const clock = (seconds) => [seconds / 60, seconds % 60].map((each) => `${Math.floor(each)}`.padStart(2, "0")).join(":");

/** @param {Frame} frame */
const isMistimed = ({ timestamp, second }) => ![second - 0.5, second + 0.5].map(clock).includes(timestamp);

/** @type {(about: AboutVideo, frame: Frame, place?: Attachment) => unknown} */
function frameView(about, frame, place) {
  const pointed = place && state.pointed?.start === place.start ? state.pointed.index : undefined;
  const reveal = () => place && set({ lit: { ranges: [[place.start, place.start + place.count]] } });
  return h(
    "li",
    { class: pointed !== undefined && "pointed" },
    picture({ ...about, preview: frame.preview }, place, pointed, `The frame at ${frame.timestamp}`),
    link(frame.timestamp, reveal, { title: "Show its tokens" }),
    isMistimed(frame) && h("small", null, `really ${clock(frame.second)}`),
  );
}

/** @type {(card: Card, part: Part, about: AboutVideo) => unknown} */
function controls(card, part, about) {
  /** @type {(label: string, option: string, unset: number, props: object) => unknown} */
  function number(label, option, unset, props) {
    /** @param {{target: HTMLInputElement}} event */
    const onchange = ({ target }) =>
      target.reportValidity() && choose(card, part, { [option]: target.value ? Number(target.value) : undefined });
    const all = { type: "number", placeholder: unset, onchange, ...props };
    return labelled(label, input(label, part[option] ?? "", () => {}, all));
  }
  const time = { min: 0, step: "any" };
  const budgets = about.budgets.map(({ budget, tokens }) => [budget, `budget ${budget}: ${tokens} tokens a frame`]);
  /** @param {string} budget */
  const chooseBudget = (budget) => choose(card, part, { max_soft_tokens: Number(budget) });
  return h(
    "div.line.quiet",
    null,
    number("From (s)", "start", 0, time),
    number("To (s)", "end", Math.round(about.seconds * 100) / 100, time),
    number("Frames", "num_frames", about.frames.length, { min: 1, max: about.most_frames }),
    budgets.length > 0 && select("Video budget", `${about.budget}`, Object.fromEntries(budgets), chooseBudget),
  );
}

/** @type {(card: Card, part: Part) => unknown} */
function soundNotice(card, part) {
  const prefix = `${part.name ?? "The video"} (sound`; // As conversation/media/audio.py names the clips
  /** @param {Card} each */
  const hasClips = (each) => each.parts.some(({ type, name }) => type === "audio" && name?.startsWith(prefix));
  if (hasClips(card)) return null;
  async function add() {
    const { parts } = await call("sound", { part });
    editCard(card.id, (now) => ({ parts: hasClips(now) ? now.parts : [...editableParts(now), ...parts] }));
  }
  const reason = state.model.lacks.audio;
  const offer = link("Add the sound as clips", add, { disabled: Boolean(reason), title: reason });
  return h("p.quiet", null, "The sound is left out. ", offer);
}

/**
 * Undefined until the server has read the video. `places` are where the soft tokens of its frames are in the stream.
 * @type {(card: Card, part: Part, described: About | undefined, places: Attachment[]) => unknown}
 */
export function videoView(card, part, described, places) {
  const isCurrent = Boolean(described?.preview);
  if (isCurrent) lastGood.set(part.url, /** @type {AboutVideo} */ (described));
  const about = lastGood.get(part.url);
  if (!about) return undefined;
  const { frames, size, resized, tokens } = about;
  const facts = `${frames.length} of ${plural(about.total_frames, "frame")}, ${size.join(" × ")}` +
    (resized ? ` → ${resized.join(" × ")}: ${plural(tokens, "soft token")}` : "");
  return h(
    "div.video",
    null,
    h(
      "ol.strip",
      { "aria-label": `Frames of ${part.name ?? "the video"}`, "aria-busy": !isCurrent, tabindex: 0 },
      frames.map((frame, index) => frameView(about, frame, isCurrent ? places[index] : undefined)),
    ),
    h("p.quiet", { role: "status" }, isCurrent ? facts : (described?.obstacle ?? "Reading…")),
    controls(card, part, about),
    frames.some(isMistimed) &&
      h("p.quiet", null, "Its frame rate varies. transformers assumes a steady one, so the model is told other times."),
    about.has_sound && soundNotice(card, part),
  );
}

// Pointing at a token in the stream scrolls the strip to its frame, once that has been painted.
$("tokens").addEventListener("pointerover", () =>
  requestAnimationFrame(() => {
    const frame = document.querySelector(".strip > .pointed");
    if (frame instanceof HTMLElement) frame.parentElement?.scrollTo({ left: frame.offsetLeft - frame.offsetWidth });
  }));
