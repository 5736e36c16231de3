// @ts-check
// The card of declared tools.

/** @import { Tool } from "./state/types.js" */
import { button, field, h, link, menu, plural, select } from "./dom.js";
import { edit, state } from "./store.js";
import { showToolDialog } from "./tool-dialog.js";

/**
 * What the server says of a tool's declaration, if it has seen this one.
 * @param {Tool} tool
 */
const reviewOf = (tool) => state.review?.tools[state.review.desk.tools.findIndex(({ text }) => text === tool.text)];

/** @type {(tool: Tool, index: number) => unknown} */
function toolRow(tool, index) {
  const about = reviewOf(tool);
  /** @type {(changes: Partial<Tool>, group?: string) => void} */
  const change = (changes, group) => edit({ tools: state.desk.tools.with(index, { ...tool, ...changes }) }, group);
  // A sample answers only its own declaration. Once that is edited, the run asks the user, and this says so.
  const source = about ? about.function : tool.answer === "function" && "A function";
  const answers = { ask: "Ask me", saved: "Saved result", ...(source && { function: source }) };
  const answer = tool.answer in answers ? tool.answer : "ask";
  return h(
    "div.block.part-tool",
    null,
    h(
      "div.line",
      null,
      link(about?.signature ?? "…", () => showToolDialog(index), {
        class: "link code signature",
        title: "Edit its JSON",
      }),
      h("span.gap"),
      h("span.check", null, about?.tokens != null && plural(about.tokens, "token")),
      select("Who answers its calls", answer, answers, (chosen) => change({ answer: chosen })),
      link("✕", () => edit({ tools: state.desk.tools.toSpliced(index, 1) }), { "aria-label": "Remove this tool" }),
    ),
    answer === "saved" &&
      field("Saved result", tool.saved, (saved) => change({ saved }, `saved ${index}`), {
        class: "code",
        placeholder: "The result of every call: JSON, or text",
      }),
  );
}

export function toolsCard() {
  const { tools } = state.desk;
  const offered = state.boot.functions.map(({ name, label, tool }) =>
    button(label, () => edit({ tools: [...tools, tool], tools_on: true }), {
      disabled: tools.some((each) => each.text === tool.text || reviewOf(each)?.name === name),
    })
  );
  const add = menu(
    "+ add",
    { class: "plain right" },
    offered,
    button("Write or paste one…", () => showToolDialog(null)),
  );
  return h(
    "article.card",
    { key: "tools" },
    h("div.line", null, h("h3", null, "Tools"), h("span.gap"), add),
    tools.length ? tools.map(toolRow) : h("p.quiet", null, "The model has no tool until you add one."),
  );
}
