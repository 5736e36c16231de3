// @ts-check
// The rows of a model's message that concern tools: its calls, their results, and what was malformed.

/** @import { Call, Card, Malformed, Result } from "./state/types.js" */
/** @import { CardReview } from "./types.js" */
import { button, field, h, input, link } from "./dom.js";
import { otherKeys } from "./other-keys.js";
import { call } from "./server.js";
import { withLastText } from "./state/cards.js";
import { editCard, state } from "./store.js";

/** @type {(card: Card, list: "calls" | "results", index: number) => (changes: object, group?: string) => void} */
const setter = (card, list, index) => (changes, group) =>
  editCard(
    card.id,
    (now) => ({ [list]: now[list].map((item, at) => (at === index ? { ...item, ...changes } : item)) }),
    group && `${list} ${index} ${group}`,
  );

/** @type {(card: Card, list: "calls" | "results" | "malformed", index: number, name: string) => unknown} */
const remover = (card, list, index, name) =>
  link("✕", () => editCard(card.id, (now) => ({ [list]: now[list].toSpliced(index, 1) })), {
    "aria-label": `Remove this ${name}`,
  });

/** @type {(card: Card, form: Call, index: number, faults?: string[]) => unknown} */
export function callRow(card, form, index, faults) {
  const change = setter(card, "calls", index);
  return h(
    "div.block.part-tool",
    { key: `call ${index}` },
    h(
      "div.line",
      null,
      h("span.tag", null, "call"),
      input("Tool name", form.name, (name) => change({ name }, "name"), { class: "code" }),
      form.id != null && input("Call ID", form.id, (id) => change({ id: id || null }, "id"), { class: "code check" }),
      remover(card, "calls", index, "call"),
    ),
    field("Arguments", form.arguments, (text) => change({ arguments: text }, "arguments"), { class: "code" }),
    faults &&
      h(
        "p.check",
        { class: faults.length > 0 && "bad" },
        faults.length ? `✗ ${faults.join("; ")}` : "✓ fits the schema",
      ),
    otherKeys("Other keys of this call", form.rest, (rest, group) => change({ rest }, group)),
  );
}

/** @type {(card: Card, form: Result, index: number, review?: CardReview) => unknown} */
export function resultRow(card, form, index, review) {
  const change = setter(card, "results", index);
  const answered = review?.answers[index] ?? -1;
  async function answer() {
    const { result } = await call("answer", { desk: state.desk, call: card.calls[answered] });
    // A slow function must not overwrite what was typed or moved meanwhile.
    editCard(card.id, (now) => ({ results: now.results.map((each) => (each === form ? result : each)) }));
  }
  const source = !form.text.trim() && review?.sources[answered];
  return h(
    "div.block.part-result",
    { key: `result ${index}` },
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
    otherKeys("Other keys of this result", form.rest, (rest, group) => change({ rest }, group)),
  );
}

/** @type {(card: Card, problem: Malformed, index: number) => unknown} */
export function malformedRow(card, { raw, position, message, repair }, index) {
  const characters = [...raw];
  /** @param {Call | string} accepted */
  const accept = (accepted) =>
    editCard(card.id, (now) => ({
      malformed: now.malformed.toSpliced(index, 1),
      ...(typeof accepted === "string" ? { parts: withLastText(now, (text) => text + accepted) } : {
        calls: [...now.calls, accepted],
        results: now.results.length > now.calls.length
          ? now.results
          : [...now.results, { name: accepted.name, text: "" }],
      }),
    }));
  return h(
    "div.block.finding.error",
    { key: `malformed ${index}` },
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
      h("pre", null, typeof repair === "string" ? repair : `${repair.name} ${repair.arguments}`),
      button("Accept this repair", () => accept(repair)),
    ],
  );
}
