// The next message, the run's settings, and the Run button.

import { openCamera, recordButton } from "./capture.js";
import { parts } from "./cards.js";
import { placesOf } from "./conversation.js";
import { $, button, field, h, input, labelled, link, menu, patch, plural, select, toast } from "./dom.js";
import { chooseFiles } from "./media.js";
import { isFinished, opening, run, stop } from "./run.js";
import { call } from "./server.js";
import { assign, edit, editCard, isBlank, isRaw, onPaint, set, state } from "./store.js";

const NUMBERS = {
  temperature: ["Temperature (0 is greedy)", { min: 0, step: 0.1 }],
  top_k: ["Top-k (0 is off)", { min: 0 }],
  top_p: ["Top-p", { min: 0, max: 1, step: 0.05 }],
  seed: ["Seed", { min: 0, placeholder: "random" }],
  max_tokens: ["Length in tokens", { min: 1 }],
  thought_budget: ["Thought budget", { min: 0, placeholder: "none" }],
  max_rounds: ["Tool rounds", { min: 1 }],
};
const speech = { source: "English", target: "French" };

function settings() {
  const { desk, model } = state;
  const number = ([name, [label, props]]) => {
    const write = (text) =>
      edit({ settings: { ...state.desk.settings, [name]: text === "" ? null : Number(text) } }, name);
    const box = document.activeElement?.name === name ? document.activeElement.value : null; // "0." is still being typed.
    const lacks = name === "thought_budget" && !model.has_channel && "This model has no thought channel.";
    return labelled(
      label,
      input(label, box ?? desk.settings[name] ?? "", write, {
        type: "number",
        name,
        placeholder: model.defaults[name],
        disabled: Boolean(lacks),
        title: lacks,
        ...props,
      }),
    );
  };
  const flag = (label, name, lacks) => {
    const onchange = (event) => edit({ [name]: event.target.checked || null });
    return h(
      "label",
      { title: lacks },
      h("span", null, label, lacks && h("small.quiet", null, lacks)),
      h("input", { type: "checkbox", checked: Boolean(desk[name]), disabled: Boolean(lacks), onchange }),
    );
  };
  const choices = { null: "unless an answer is last", true: "always", false: "never" };
  const steer = (changes) => assign(opening, changes);
  return menu(
    opening.text ? "Sampling · reply begun" : "Sampling",
    { class: "up" },
    Object.entries(NUMBERS).map(number),
    flag("Keep earlier thoughts on calls (preserve_thinking)", "preserve_thinking", model.lacks.preserve_thinking),
    flag("Keep typed control tokens as plain text", "sanitize_control_tokens"),
    labelled(
      "Open a model turn",
      select("Open a model turn", `${desk.add_generation_prompt}`, choices, (value) =>
        edit({ add_generation_prompt: JSON.parse(value) }),
      ),
    ),
    labelled(
      "Begin the reply's",
      select(
        "Part to begin",
        opening.kind,
        { answer: "answer", ...(model.has_channel && { thought: "thought" }) },
        (kind) => steer({ kind }),
      ),
    ),
    field("Start of the reply", opening.text, (text) => steer({ text }), {
      class: "boxed",
      placeholder: "Words for the model to continue",
    }),
  );
}

function speechMenu() {
  const languages = Object.fromEntries(state.boot.languages.map((language) => [language, language]));
  const picker = (label, name) =>
    labelled(
      label,
      select(label, speech[name], languages, (language) => assign(speech, { [name]: language })),
    );
  const fill = (target) => async () => {
    const { text } = await call("speech", { source: speech.source, target: target ? speech.target : null });
    const { id, parts } = state.desk.draft;
    const last = parts.findLastIndex((part) => part.type === "text");
    if (parts[last].text.trim())
      toast("The prompt must be sent to the letter, so it replaced your text. Undo brings that back.");
    editCard(id, () => ({ parts: parts.with(last, { type: "text", text }) }));
  };
  const items = [
    picker("Spoken in", "source"),
    button("Fill in the transcription prompt", fill(false)),
    picker("Translate into", "target"),
    button("Fill in the translation prompt", fill(true)),
  ];
  return menu("Transcribe", { class: "plain up" }, items);
}

function composer() {
  const { desk, model, stream } = state;
  const main = { "data-testid": "composer" };
  if (isRaw())
    return field("Raw prompt", desk.raw, (raw) => edit({ raw }, "raw"), {
      ...main,
      key: "raw",
      class: "code tall",
      dir: "ltr",
      placeholder: "<bos>…",
    });
  const message = (stream?.first ?? 0) + desk.cards.length;
  const offer = (kind) => ({ disabled: Boolean(model.lacks[kind]), title: model.lacks[kind] });
  const tokens = stream?.counts?.[message];
  const placeholder = "Type a message, or drop an image, a clip or a JSON file";
  return [
    h(
      "div.draft",
      null,
      parts(desk.draft, "Message", placesOf(message), {
        ...main,
        placeholder,
        onfocus: () => state.lit && set({ lit: null }),
      }),
    ),
    h(
      "div.line",
      null,
      link("Image", chooseFiles("draft", "image"), offer("image")),
      link("Camera", openCamera, offer("image")),
      link("Audio", chooseFiles("draft", "audio"), offer("audio")),
      recordButton(offer("audio")),
      !model.lacks.audio && speechMenu(),
      h("span.gap"),
      h("span.quiet", null, !isBlank(desk.draft) && tokens > 0 && plural(tokens, "token")),
    ),
  ];
}

onPaint(() => {
  const { running, desk } = state;
  const continues = !isRaw() && isBlank(desk.draft) && desk.cards.at(-1)?.calls.length > 0;
  patch($("composer"), composer());
  patch(
    $("actions"),
    settings(),
    h("span.gap"),
    button("Stop", stop, { "data-testid": "stop", hidden: !running }),
    button([isFinished() ? "Run again" : continues ? "Continue" : "Run", h("kbd", null, " Ctrl+Enter")], run, {
      class: "primary",
      "data-testid": "run",
      disabled: Boolean(running),
    }),
  );
});
