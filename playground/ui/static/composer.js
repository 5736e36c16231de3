// @ts-check
// The next message, and the Run button.

import { keepCopy } from "./autosave.js";
import { isRecording, openCamera, startRecording, stopRecording } from "./capture.js";
import { content } from "./cards.js";
import { placesOf } from "./conversation.js";
import { $, button, h, labelled, link, menu, patch, plural, select, toast } from "./dom.js";
import { stop } from "./jobs.js";
import { longField } from "./long-text.js";
import { isFinished, run } from "./run.js";
import { samplingMenu } from "./sampling.js";
import { call } from "./server.js";
import { isBlank, isToolStep, textOf, withLastText } from "./state/cards.js";
import { assign, edit, editCard, isRaw, onPaint, set, state } from "./store.js";
import { chooseFiles } from "./uploads.js";

const COMPOSER = { "data-testid": "composer" };
const speech = { source: "English", target: "French" };
let filled = ""; // The speech prompt that was last filled in

/** @param {string | null} target */
async function fillSpeechPrompt(target) {
  const { text } = await call("speech", { source: speech.source, target });
  const { draft } = state.desk;
  const old = draft.parts.findLast((part) => part.type === "text")?.text;
  const isOwnText = old?.trim() && old !== filled;
  if (isOwnText && !draft.parts.some((part) => part.type === "audio")) {
    return toast("That prompt is for a clip of speech, and would replace your text. Attach a clip first.");
  }
  filled = text;
  if (isOwnText) {
    await keepCopy();
    toast("The prompt must be exact, so it replaced your text. Undo puts that back, and Open has a copy from before.");
  }
  editCard(draft.id, () => ({ parts: withLastText(draft, () => text) }));
}

/** Google's prompts for the clip that the message holds. */
function speechPrompts() {
  const languages = Object.fromEntries(state.boot.languages.map((language) => [language, language]));
  /** @type {(label: string, name: "source" | "target") => unknown} */
  const picker = (label, name) =>
    labelled(label, select(label, speech[name], languages, (language) => assign(speech, { [name]: language })));
  return [
    h("h3", null, "Transcribe a clip"),
    picker("Spoken in", "source"),
    button("Fill in the transcription prompt", () => fillSpeechPrompt(null)),
    picker("Translate into", "target"),
    button("Fill in the translation prompt", () => fillSpeechPrompt(speech.target)),
  ];
}

function attachMenu() {
  const { lacks } = state.model;
  /** @type {(label: string, onclick: () => unknown, reason: string | null) => unknown} */
  const offer = (label, onclick, reason) => button(label, onclick, { disabled: Boolean(reason), title: reason });
  return menu(
    "Attach",
    { class: "plain" },
    offer("Image or video…", () => chooseFiles(null, "image"), lacks.image),
    offer("Camera", openCamera, lacks.image),
    offer("Audio…", () => chooseFiles(null, "audio"), lacks.audio),
    offer("Record", startRecording, isRecording() ? "It is recording already." : lacks.audio),
    !lacks.audio && speechPrompts(),
  );
}

const stopButton = () => isRecording() && link("■ Stop recording", stopRecording, { class: "link bad" });

function rawComposer() {
  const props = { ...COMPOSER, key: "raw", class: "code tall", dir: "ltr", placeholder: "<bos>…" };
  return [
    longField(`raw ${state.conversation.id}`, "Raw prompt", state.desk.raw, (raw) => edit({ raw }, "raw"), props),
    isRecording() && h("div.line", null, stopButton()),
  ];
}

function messageComposer() {
  const { desk, stream } = state;
  const message = (stream?.first ?? 0) + desk.cards.length;
  const tokens = stream?.counts?.[message] ?? 0;
  const main = {
    ...COMPOSER,
    placeholder: state.model.toy
      ? "The toy can add up to 99 + 99. Type, or drop a file"
      : "Type, or drop an image, a clip, a video or a JSON file",
    onfocus: () => state.lit && set({ lit: null }),
  };
  return [
    h("div.draft", null, content(desk.draft, "Message", placesOf(message), main)),
    h(
      "div.line",
      null,
      attachMenu(),
      stopButton(),
      h("span.gap"),
      h("span.quiet", null, /^.+\n$/.test(textOf(desk.draft)) && "Ctrl+Enter sends it."),
      h("span.quiet", null, !isBlank(desk.draft) && tokens > 0 && plural(tokens, "token")),
    ),
  ];
}

function runLabel() {
  const last = state.desk.cards.at(-1);
  if (isFinished()) return "Run again";
  return !isRaw() && isBlank(state.desk.draft) && last && isToolStep(last) ? "Continue" : "Run";
}

onPaint(() => {
  const { running } = state;
  patch($("composer"), isRaw() ? rawComposer() : messageComposer());
  patch(
    $("actions"),
    samplingMenu(),
    h("span.gap"),
    button("Stop", stop, { "data-testid": "stop", hidden: !running }),
    button([runLabel(), h("kbd", null, " Ctrl+Enter")], run, {
      class: "primary",
      "data-testid": "run",
      disabled: Boolean(running),
    }),
  );
});
