// @ts-check
// The reply's pane: the selected version's thought beside its answer, and how its run went.

/** @import { Reply, Version } from "./state/types.js" */
import { $, h, link, patch } from "./dom.js";
import { findingLine } from "./findings.js";
import { replayed, stepper } from "./replay.js";
import { canRegenerate, fork, regenerate } from "./run.js";
import { textOf } from "./state/cards.js";
import { isReworded } from "./state/replies.js";
import { edit, isRaw, onPaint, shownVersion, state } from "./store.js";
import { versionPicker } from "./versions.js";
import { whyLinks } from "./why.js";

/**
 * The raw prompt with a reply after it, or null if it already ends in that reply.
 * @param {Reply} reply
 */
function appended({ rounds, model }) {
  const { raw, raw_is_ids } = state.desk;
  const tokens = rounds.at(-1)?.output.tokens ?? [];
  if (!tokens.length || (raw_is_ids && model !== state.model.name)) return null;
  const start = raw_is_ids ? raw.trimEnd().replace(/]$/, "") : raw;
  const added = tokens.map((token) => (raw_is_ids ? `, ${token.id}` : token.text)).join("");
  if (start.endsWith(added) && raw !== rounds[0].prompt.desk.raw) return null;
  return start + added + (raw_is_ids ? "]" : "");
}

/**
 * The ways to go on from a reply.
 * @param {Reply} reply
 */
function continuations(reply) {
  const count = reply.rounds.at(-1)?.output.tokens.length;
  const raw = isRaw() ? appended(reply) : undefined;
  if (!count || raw === null) return [null, null];
  return [
    reply.unfinished && link("Continue", () => fork(reply.rounds.length - 1, count)),
    raw && link("Append to the prompt", () => edit({ raw })),
  ];
}

/**
 * Its messages, model and settings, where they are not what a run would use now.
 * @param {Reply} reply
 */
function madeWith(reply) {
  const { model, settings = {} } = reply;
  const changed = Object.entries(settings).filter(([name, value]) => value !== state.desk.settings[name]);
  const facts = changed.map(([name, value]) => `${name} ${value ?? "unset"}`);
  const think = reply.rounds[0]?.prompt.desk.think;
  if (!isRaw() && think && think !== state.desk.think) facts.unshift(`thinking ${think}`);
  if (model && model !== state.model.name) facts.unshift(model);
  if (!isRaw() && isReworded(reply, state.desk.cards)) facts.unshift("an earlier wording of the messages");
  return facts.length > 0 && `made with ${facts.join(", ")}`;
}

/**
 * Whether another message of the model's follows it, and so it is shown only because it was selected.
 * @param {Version | undefined} version
 */
function isEarlier(version) {
  const last = state.desk.cards.findLast((card) => card.role === "assistant");
  const end = state.conversation.branch.at(-1); // A reply that failed has no card.
  if (!version?.cards.length) return false;
  return !version.cards.some((card) => card.id === last?.id) || (version !== end && Boolean(end?.reply));
}

/** @param {Version | undefined} version */
function head(version) {
  const { running } = state;
  const reply = version?.reply;
  const status = running?.status;
  const ending = reply ? (reply.ending ?? "interrupted") : version && "the model's message from the conversation";
  return [
    h("h2", null, "Reply"),
    // A raw prompt's reply has no card, and the first card of a reply with tool rounds is often out of view.
    version && (isRaw() || version.cards.some(({ calls }) => calls.length)) && !running && versionPicker(version),
    h(
      "div.line.quiet",
      { id: "reply-facts" },
      h("span", { id: "ending", role: "status" }, running ? status?.text : ending),
      status?.total !== undefined &&
        h("progress", status.total ? { max: status.total, value: status.done } : { key: "unknown" }),
      h("span", { id: "figures" }, reply?.figures),
      h("span", { id: "made-with" }, reply && madeWith(reply)),
    ),
    reply && !running ? continuations(reply) : [null, null],
    stepper(),
    canRegenerate() && link(isEarlier(version) ? "Regenerate this earlier one" : "Regenerate", regenerate),
    whyLinks(version),
  ];
}

/**
 * Whether the cause of the version's pause is still there: a result to give, or malformed text.
 * @param {Version} version
 */
function isWaiting(version) {
  const card = version.cards.at(-1);
  const open = card?.malformed.length || card?.results.some((result) => !result.text.trim());
  return Boolean(open) && version === state.conversation.branch.at(-1);
}

/** @param {Version | undefined} version */
function notes(version) {
  if (!version?.reply) return null;
  const { error, pause, notices = [], findings = [] } = version.reply;
  /** @type {(severity: string, text: unknown) => unknown} */
  const note = (severity, text) => text && h("p.finding", { class: severity, role: "status" }, text);
  return [
    note("error", error),
    note("warning", isWaiting(version) && pause),
    findings.map(findingLine),
    notices.map((text) => note("note", text)),
  ];
}

/** @type {(box: HTMLElement, ...children: unknown[]) => void} */
function patchKeepingEnd(box, ...children) {
  const atEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 30;
  patch(box, ...children);
  if (atEnd && state.running) box.scrollTop = box.scrollHeight;
}

/** In one column the reply is below the fold, so a run scrolls to it. Stop stays in view above it. */
function revealReply() {
  if (document.documentElement.scrollHeight > innerHeight) $("actions").scrollIntoView();
}

/** @type {Version | undefined} */
let drawn;
let wasRunning = false;
onPaint(() => {
  if (state.editor.running && !wasRunning) requestAnimationFrame(revealReply);
  wasRunning = Boolean(state.editor.running);
  const version = shownVersion();
  patch($("reply-head"), head(version));
  patch($("reply-notes"), notes(version));
  const isIdle = $("reply").classList.toggle("idle", !version?.reply && !state.running);
  $("reply").classList.toggle("empty", isIdle && !version?.cards.some(textOf));
  $("sides").hidden = Boolean(replayed()); // It would give the next steps away.
  if (version === drawn) return;
  if (version?.id !== drawn?.id) $("thought").scrollTop = $("answer").scrollTop = 0;
  drawn = version;
  const { reply, cards: [card] = [] } = version ?? {};
  const thought = reply ? reply.thought : card?.thought || null;
  const answer = reply
    ? reply.html && h("div.prose", { key: "generated", innerHTML: reply.html }) // Made safe in ui/markdown.py
    : card && textOf(card) && h("div.verbatim", { key: "written" }, textOf(card));
  patchKeepingEnd($("thought"), thought);
  patchKeepingEnd($("answer"), answer);
  const called = version?.cards.at(-1)?.calls.map(({ name }) => name) ?? reply?.called ?? [];
  $("answer").dataset.empty = called.length ? `It calls ${called.join(", ")}.` : "";
  $("thought").dataset.empty = thought === "" && !reply?.error
    ? "The channel was empty."
    : version && (!reply || reply.ending)
    ? "No thought."
    : "";
});
