// @ts-check
// The switches above the conversation, and the way into and out of Raw.

import { $, focusSoon, h, link, patch, toggle } from "./dom.js";
import { reportConversions } from "./opening.js";
import { call, reviveDesk } from "./server.js";
import { blankCard, isBlank } from "./state/cards.js";
import { dispatch, edit, isRaw, newId, onPaint, set, state } from "./store.js";

const HELP = {
  system: "An instruction that stands before the conversation",
  think: "The model writes a hidden thought before it answers",
  low: "Think, with an instruction to keep the thought short",
  tools: "Functions that the model may call",
  raw: "Edit the prompt as one text, with its control tokens",
};

/** The raw prompt starts as the conversation's, unless that would overwrite something typed. */
function flipRaw() {
  const { setup, rawFilled } = state.conversation;
  const isOwn = setup.raw && setup.raw !== rawFilled;
  return setup.raw_on || isOwn ? edit({ raw_on: !setup.raw_on }) : fillRaw();
}

async function fillRaw() {
  const { desk, model } = state;
  const { raw, raw_is_ids } = (await call("to_raw", { desk })).desk;
  if (desk === state.desk) dispatch({ type: "toRaw", raw, isIds: raw_is_ids, model: model.name });
}

async function fromRaw() {
  const { desk } = state;
  // The composer's text is part of the raw prompt, and comes back as a message.
  const cards = isBlank(desk.draft) ? desk.cards : [...desk.cards, desk.draft];
  const sent = { ...desk, cards, draft: blankCard(newId(), "user") };
  const answer = await call("from_raw", { desk: sent });
  if (desk !== state.desk) return;
  dispatch({ type: "fromRaw", desk: reviveDesk(answer.desk, sent) });
  reportConversions(answer.conversions);
}

export function rawCard() {
  const { desk, model } = state;
  const hasMessages = ![desk.system, ...desk.cards, desk.draft].every(isBlank);
  const about = model.has_template
    ? "No template is applied. What you write below is the whole prompt, control tokens and all. " +
      "Once you edit it, it no longer follows your messages."
    : `${model.name} is a base model. It has no template, and continues whatever you write below.`;
  return h(
    "article.card",
    { key: "raw" },
    h("h3", null, desk.raw_is_ids ? "Raw IDs" : "Raw prompt"),
    h("p.quiet", null, about),
    model.has_template &&
      h(
        "div.line",
        null,
        hasMessages && link("Fill from the conversation", fillRaw),
        link("Turn into a conversation", fromRaw),
      ),
  );
}

export const areToolsShown = () => state.desk.tools_on && (state.desk.tools.length > 0 || state.toolsOpen);

/**
 * After a click, typing goes into the system text. Otherwise each space would flip the switch again.
 * @param {MouseEvent} event
 */
function flipSystem({ detail: clicks }) {
  edit({ system_on: !state.desk.system_on });
  if (clicks) focusSoon('#cards [aria-label="System text"]');
}

function flipTools() {
  const on = !areToolsShown();
  set({ toolsOpen: on });
  edit({ tools_on: on });
}

onPaint(() => {
  const { desk, model } = state;
  const inRaw = isRaw() && (model.has_template ? "A raw prompt is sent as it is written." : model.lacks.tools);
  const noThinking = inRaw || model.lacks.enable_thinking;
  const tools = desk.tools.length;
  patch(
    $("switches"),
    h("h2", null, "Conversation"),
    h("span.gap"),
    toggle("System", desk.system_on, flipSystem, inRaw, HELP.system),
    h(
      "span.joined",
      null,
      toggle(
        "Think",
        desk.think !== "off",
        () => edit({ think: desk.think === "off" ? "on" : "off" }),
        noThinking,
        HELP.think,
      ),
      toggle(
        "Low",
        desk.think === "low",
        () => edit({ think: desk.think === "low" ? "on" : "low" }),
        noThinking,
        HELP.low,
      ),
    ),
    toggle(
      tools ? `Tools · ${tools}` : "Tools",
      areToolsShown(),
      flipTools,
      inRaw || (!tools && model.lacks.tools),
      HELP.tools,
    ),
    model.has_template && toggle("Raw", desk.raw_on, flipRaw, null, HELP.raw),
  );
  $("switches").toggleAttribute("disabled", Boolean(state.running));
});
