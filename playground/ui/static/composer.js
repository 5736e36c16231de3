// @ts-check
// The next message, and the Run button.

import { isRecording, openCamera, recordButton } from "./capture.js";
import { content } from "./cards.js";
import { placesOf } from "./conversation.js";
import { $, button, field, h, labelled, link, menu, patch, plural, select, toast } from "./dom.js";
import { stop } from "./jobs.js";
import { isFinished, run } from "./run.js";
import { samplingMenu } from "./sampling.js";
import { call } from "./server.js";
import { isBlank, isToolStep, withLastText } from "./state/cards.js";
import { assign, edit, editCard, isRaw, onPaint, set, state } from "./store.js";
import { chooseFiles } from "./uploads.js";

const COMPOSER = { "data-testid": "composer" };
const speech = { source: "English", target: "French" };

/** @param {string | null} target */
async function fillSpeechPrompt(target) {
  const { text } = await call("speech", { source: speech.source, target });
  const { draft } = state.desk;
  const old = draft.parts.findLast((part) => part.type === "text")?.text;
  if (old?.trim()) toast("The prompt must be sent to the letter, so it replaced your text. Undo brings that back.");
  editCard(draft.id, () => ({ parts: withLastText(draft, () => text) }));
}

function speechMenu() {
  const languages = Object.fromEntries(state.boot.languages.map((language) => [language, language]));
  /** @type {(label: string, name: "source" | "target") => unknown} */
  const picker = (label, name) =>
    labelled(label, select(label, speech[name], languages, (language) => assign(speech, { [name]: language })));
  return menu(
    "Transcribe",
    { class: "plain up" },
    picker("Spoken in", "source"),
    button("Fill in the transcription prompt", () => fillSpeechPrompt(null)),
    picker("Translate into", "target"),
    button("Fill in the translation prompt", () => fillSpeechPrompt(speech.target)),
  );
}

function rawComposer() {
  const props = { ...COMPOSER, key: "raw", class: "code tall", dir: "ltr", placeholder: "<bos>…" };
  return [
    field("Raw prompt", state.desk.raw, (raw) => edit({ raw }, "raw"), props),
    isRecording() && h("div.line", null, recordButton()),
  ];
}

function messageComposer() {
  const { desk, model, stream } = state;
  const message = (stream?.first ?? 0) + desk.cards.length;
  /** @type {(kind: string, hint?: string) => object} */
  const offer = (kind, hint) => ({ disabled: Boolean(model.lacks[kind]), title: model.lacks[kind] ?? hint });
  const tokens = stream?.counts?.[message] ?? 0;
  const main = {
    ...COMPOSER,
    placeholder: "Type, or drop an image, a clip, a video or a JSON file",
    onfocus: () => state.lit && set({ lit: null }),
  };
  return [
    h("div.draft", null, content(desk.draft, "Message", placesOf(message), main)),
    h(
      "div.line",
      null,
      link("Image", () => chooseFiles(null, "image"), offer("image", "A picture or a video")),
      link("Camera", openCamera, offer("image")),
      link("Audio", () => chooseFiles(null, "audio"), offer("audio")),
      recordButton(offer("audio")),
      !model.lacks.audio && speechMenu(),
      h("span.gap"),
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
