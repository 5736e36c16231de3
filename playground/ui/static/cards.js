// One message of the conversation, as a card.

import { button, field, h, input, link, menu, plural, select } from "./dom.js";
import { chooseFiles, mediaPart } from "./media.js";
import { carryOver } from "./run.js";
import { call } from "./server.js";
import { edit, editCard, set, state } from "./store.js";

const ROLES = { user: "User", assistant: "Model", system: "System", tool: "Tool result" };

/** Changes one item of one of a card's lists. */
const setter = (card, list, index) => (changes, group) =>
  editCard(
    card.id,
    (now) => ({ [list]: now[list].with(index, { ...now[list][index], ...changes }) }),
    group && `${card.id} ${list} ${index} ${group}`,
  );

const remover = (card, list, index, name) =>
  link("✕", () => editCard(card.id, (now) => ({ [list]: now[list].toSpliced(index, 1) })), {
    "aria-label": `Remove this ${name}`,
  });

/** The texts and media of a card. `main` gives the props of its last text. */
export function parts(card, label, places, main) {
  const last = card.parts.findLastIndex((part) => part.type === "text");
  const media = card.parts.filter((part) => part.type !== "text");
  const placeOf = (part) => places.find(({ medium }) => medium === media.indexOf(part));
  return card.parts.map((part, index) => {
    if (part.type !== "text") return mediaPart(card, index, placeOf(part));
    const props = index === last ? { key: "main", ...main } : { placeholder: "Text" };
    return field(label, part.text, (text) => setter(card, "parts", index)({ text }, "text"), props);
  });
}

function thought(card, fate) {
  const write = (text) => editCard(card.id, () => ({ thought: text, thinks: true }), `${card.id} thought`);
  return [
    field("Thought", card.thought, write, { class: "part-thought code", placeholder: "Thought" }),
    h(
      "p.quiet",
      null,
      fate?.reason,
      " ",
      card.thought &&
        link("Carry over", () => carryOver(card), { title: "Have the model summarise this thought for the next turn" }),
    ),
  ];
}

function callRow(card, form, index, checked) {
  const change = setter(card, "calls", index);
  return h(
    "div.block.part-tool",
    null,
    h(
      "div.line",
      null,
      h("span.tag", null, "call"),
      input("Tool name", form.name, (name) => change({ name }, "name"), { class: "code" }),
      h("span.check", null, form.id?.slice(-12)),
      remover(card, "calls", index, "call"),
    ),
    field("Arguments", form.arguments, (text) => change({ arguments: text }, "arguments"), { class: "code" }),
    checked &&
      h(
        "p.check",
        { class: checked.length > 0 && "bad" },
        checked.length ? `✗ ${checked.join("; ")}` : "✓ fits the schema",
      ),
  );
}

function resultRow(card, form, index, review) {
  const change = setter(card, "results", index);
  const answer = async () => change((await call("answer", { desk: state.desk, call: card.calls[index] })).result);
  const source = !form.text.trim() && review?.sources[index];
  return h(
    "div.block.part-result",
    null,
    h(
      "div.line",
      null,
      h("span.tag", null, "result"),
      input("Result name", form.name ?? "", (name) => change({ name }, "name"), { class: "code" }),
      source && link(source, answer),
      remover(card, "results", index, "result"),
    ),
    field("Result", form.text, (text) => change({ text }, "text"), {
      class: "code",
      placeholder: "Type the result: JSON, or text",
    }),
    h("p.check", null, review?.results[index]),
  );
}

function malformed(card, { raw, position, message, repair }, index) {
  const characters = [...raw];
  const accept = () =>
    editCard(card.id, (now) => ({
      malformed: now.malformed.toSpliced(index, 1),
      ...(typeof repair === "string"
        ? { parts: now.parts.with(-1, { type: "text", text: (now.parts.at(-1).text ?? "") + repair }) }
        : { calls: [...now.calls, repair], results: [...now.results, { name: repair.name, text: "" }] }),
    }));
  return h(
    "div.block.finding.error",
    null,
    h(
      "div.line",
      null,
      h("strong", null, "Malformed, and not run."),
      h("span.gap"),
      remover(card, "malformed", index, "malformed text"),
    ),
    h("p", null, `${message} (At character ${position + 1}.) It is not part of the next prompt.`),
    h(
      "pre",
      null,
      characters.slice(0, position).join(""),
      h("mark", null, characters[position] ?? "∎"),
      characters.slice(position + 1).join(""),
    ),
    repair && [
      h("pre", null, repair.name ? `${repair.name} ${repair.arguments}` : repair),
      button("Accept this repair", accept),
    ],
  );
}

function additions(card) {
  const add = (label, change, lacks) =>
    button(label, () => editCard(card.id, change), { disabled: Boolean(lacks), title: lacks });
  const { lacks } = state.model;
  const name = state.review?.tools[0]?.name ?? "";
  const unanswered = (now) => now.calls[now.results.length]?.name ?? name;
  return menu(
    "+",
    { class: "plain right", title: "Add to this message" },
    card.role === "assistant" && [
      add("Thought", () => ({ thinks: true }), lacks.enable_thinking),
      add("Call", (now) => ({ calls: [...now.calls, { name, arguments: "{}" }] }), lacks.tools),
      add("Result", (now) => ({ results: [...now.results, { name: unanswered(now), text: "" }] }), lacks.tools),
    ],
    ["image", "audio"].map((kind) =>
      button(kind === "image" ? "Image…" : "Audio…", chooseFiles(card.id, kind), {
        disabled: Boolean(lacks[kind]),
        title: lacks[kind],
      }),
    ),
  );
}

function controls(card, position, last) {
  const change = (cards) => () => edit({ cards: cards(state.desk.cards) });
  const swap = (to) => change((cards) => cards.with(position, cards[to]).with(to, cards[position]));
  return [
    additions(card),
    link("↑", swap(position - 1), { "aria-label": "Move up", disabled: position === 0 }),
    link("↓", swap(position + 1), { "aria-label": "Move down", disabled: last }),
    link(
      "✕",
      change((cards) => cards.toSpliced(position, 1)),
      { "aria-label": "Delete message" },
    ),
  ];
}

function answered(card) {
  const { name, tool_call_id } = JSON.parse(card.rest);
  return [name, tool_call_id?.slice?.(-12)]
    .filter(Boolean)
    .map((text) => ` · ${text}`)
    .join("");
}

/** `message` is its index in the prompt's conversation, and `position` in the list, where the system card has none. */
export function cardView({ card, message, position, last, tokens, lit, review, places }) {
  const role = ROLES[card.role] ?? card.role;
  const light = () => state.lit?.message !== message && set({ lit: { message } });
  const roles = { [card.role]: role, user: "User", assistant: "Model", tool: ROLES.tool };
  const hasCalls = card.calls.length > 0 || card.results.length > 0;
  return h(
    "article.card",
    {
      key: card.id,
      class: lit && "lit",
      "data-role": card.role,
      "data-card": card.id,
      onfocusin: light,
      onclick: light,
    },
    h(
      "div.line",
      null,
      position === null
        ? h("h3", null, role)
        : select("Role", card.role, roles, (to) => editCard(card.id, () => ({ role: to })), { class: "role" }),
      h("span.quiet", null, tokens !== undefined && plural(tokens, "token")),
      card.role === "tool" && h("span.quiet", null, answered(card)),
      h("span.gap"),
      position !== null && controls(card, position, last),
    ),
    (card.thought || card.thinks) && thought(card, review?.thought),
    card.calls.map((form, index) => callRow(card, form, index, review?.calls[index])),
    card.results.map((form, index) => resultRow(card, form, index, review)),
    parts(card, `${role} text`, places, { placeholder: hasCalls ? "Answer, after the results" : "Text" }),
    card.malformed.map((problem, index) => malformed(card, problem, index)),
  );
}
