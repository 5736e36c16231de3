// Two streams aligned token by token: the conversation on the left, and something else on the right.
// The same tab holds experiments, which compare replies.

import { chip, partOf } from "./chips.js";
import { $, button, count, field, h, input, link, patch, plural, toggle } from "./dom.js";
import { experimentView } from "./experiment.js";
import { call } from "./server.js";
import { follow, onPaint, set, state } from "./store.js";

const SIDES = {
  text: "Pasted prompt",
  pinned: "Pinned state",
  model: "Another model",
  template: "Another template",
  server: "The server",
};

let other = { side: "text", text: "", name: "", template: null, pinned: null };
let ownTemplate = null;
let result = null;

function change(changes) {
  other = { ...other, ...changes };
  set();
}

/** Goes to this tab, with one side chosen and perhaps with its `template`. */
export function showCompare(choice) {
  change(choice);
  set({ tab: "compare", dialog: null });
}

function query() {
  const { side, text, name, template, pinned } = other;
  if (side === "experiment") return null;
  if (side === "text") return text.trim() && { text };
  if (side === "pinned") return pinned && { other: pinned.desk, other_model: pinned.model };
  if (side === "model") return name && { other_model: name };
  return side === "template" ? template !== null && { template } : { server: true };
}

follow(
  () => state.tab === "compare" && [state.desk, state.model, other],
  async () => {
    const wanted = query();
    if (wanted && other.side === "model" && result?.name !== other.name) {
      result = { explanation: `Loading ${other.name}…` };
      set();
    }
    const answer =
      wanted && (await call("compare", { desk: state.desk, ...wanted }).catch((error) => ({ error: error.message })));
    result = answer ? { ...answer, name: wanted.other_model } : null;
    set();
  },
);

// The box starts from the model's own template, and follows the model until it is edited.
follow(
  () => state.tab === "compare" && (other.side === "template" || other.template !== null) && [state.model],
  async () => {
    const { source } = await call("template");
    const isEdited = other.template !== null && other.template !== ownTemplate;
    ownTemplate = source;
    change({ template: isEdited ? other.template : source });
  },
);

const choose = (side) => change({ side });

function source() {
  const { boot, desk, model } = state;
  if (other.side === "experiment") return experimentView(other.template);
  if (other.side === "text")
    return field("Prompt to compare", other.text, (text) => change({ text }), {
      class: "code boxed",
      placeholder: "Paste a raw prompt, a list of IDs or a request",
    });
  if (other.side === "pinned") {
    const pin = () => change({ pinned: { desk, model: model.name } });
    return h(
      "div.line",
      null,
      button("Pin the present state", pin),
      h("span.quiet", null, "Then edit the conversation, and see what changes and what a cache could reuse."),
    );
  }
  if (other.side === "model") {
    const typed = input("Hub ID to compare", "", () => {}, {
      placeholder: "any Hub ID, then Enter",
      onchange: (event) => change({ name: event.target.value.trim() }),
    });
    return h(
      "div.line",
      null,
      boot.models.map((name) => toggle(name.replace("google/", ""), name === other.name, () => change({ name }))),
      boot.trusted && typed,
    );
  }
  if (other.side === "server")
    return h("p.quiet", null, "The server renders the conversation itself, as it would for a chat request.");
  const goToLine = () => {
    const box = document.querySelector("[aria-label=Template]");
    const start =
      box.value
        .split("\n")
        .slice(0, result.line - 1)
        .join("\n").length +
      (result.line > 1);
    box.setSelectionRange(start, (box.value + "\n").indexOf("\n", start));
    box.focus();
  };
  return [
    field("Template", other.template ?? "", (template) => change({ template }), {
      class: "code boxed template",
      dir: "ltr",
      wrap: "off",
    }),
    result?.line && link(`Go to line ${result.line}`, goToLine),
    other.template !== ownTemplate && link("Go back to this model's template", () => change({ template: ownTemplate })),
  ];
}

function hunk({ same, explanation, left, right }) {
  const token = (each) =>
    typeof each === "number"
      ? h("span.quiet", null, `… ${plural(each, "token")} …`)
      : chip(each.label, `part-${partOf(each.marks)}`, each.id);
  const side = ({ start, tokens }) => h("div.chips", null, h("span.quiet", null, count(start)), tokens.map(token));
  return h(
    "div.hunk",
    { class: !same && "differs" },
    !same && h("p", null, h("strong", null, "≠ "), explanation),
    side(left),
    side(right),
  );
}

onPaint(() => {
  $("compare").hidden = state.tab !== "compare";
  if (state.tab !== "compare") return;
  const { boot } = state;
  const barred = {
    template: !boot.trusted && "Visitors cannot submit templates.",
    server: !boot.has_server && "Start the playground with --server URL.",
  };
  patch(
    $("compare"),
    h(
      "div.head",
      null,
      h("h2", null, "Compare with"),
      Object.entries(SIDES).map(([side, label]) =>
        toggle(label, side === other.side, () => choose(side), barred[side]),
      ),
      h("span.gap"),
      toggle("Experiment", other.side === "experiment", () => choose("experiment")),
    ),
    source(),
    result &&
      h(
        "p.finding",
        { id: "verdict", role: "status", class: result.error ? "error" : result.same ? "note" : "warning" },
        result.error ?? result.explanation,
      ),
    result?.hunks && [
      h(
        "div.hunk.quiet",
        null,
        result.titles.map((title) => h("strong", null, title)),
      ),
      h(
        "div.hunks",
        { tabindex: 0, role: "group", "aria-label": "Aligned streams" },
        result.hunks.map(hunk),
        result.more > 0 && h("p.quiet", null, `The list is cut short: ${count(result.more)} more.`),
      ),
    ],
  );
});
