// The declared tools, and the dialog that writes one.

import { button, field, h, input, labelled, link, menu, plural, select, toggle } from "./dom.js";
import { call } from "./server.js";
import { edit, set, state } from "./store.js";

const TYPES = Object.fromEntries(["string", "integer", "number", "boolean"].map((type) => [type, type]));
const newParameter = () => ({ name: "", type: "string", description: "", values: "", required: true });

const addTools = (tools) => edit({ tools: [...state.desk.tools, ...tools], tools_on: true });

const openDialog = (fields) =>
  set({
    dialog: {
      kind: "tool",
      index: null,
      text: "",
      form: { name: "", description: "", parameters: [newParameter()] },
      ...fields,
    },
  });

function toolRow(tool, index) {
  const about = state.review?.desk.tools.length === state.desk.tools.length ? state.review.tools[index] : null;
  const change = (changes, group) =>
    edit({ tools: state.desk.tools.with(index, { ...state.desk.tools[index], ...changes }) }, group);
  const source = about?.function ?? (tool.answer === "function" && "Run its function");
  const answers = { ask: "Ask me", saved: "Saved result", ...(source && { function: source }) };
  return h(
    "div.block.part-tool",
    null,
    h(
      "div.line",
      null,
      link(about?.signature ?? "…", () => openDialog({ index, text: tool.text, json: true }), {
        class: "link code signature",
        title: "Edit its JSON",
      }),
      h("span.gap"),
      h("span.check", null, about?.tokens != null && plural(about.tokens, "token")),
      select("Who answers its calls", tool.answer, answers, (answer) => change({ answer })),
      link("✕", () => edit({ tools: state.desk.tools.toSpliced(index, 1) }), { "aria-label": "Remove this tool" }),
    ),
    tool.answer === "saved" &&
      field("Saved result", tool.saved, (saved) => change({ saved }, `saved ${index}`), {
        class: "code",
        placeholder: "The result of every call: JSON, or text",
      }),
  );
}

export function toolsCard() {
  const declared = new Set(state.review?.tools.map((tool) => tool.name));
  const offered = state.boot.functions.map(({ name, label, tool }) =>
    button(label, () => addTools([tool]), { disabled: declared.has(name) }),
  );
  return h(
    "article.card",
    { key: "tools" },
    h(
      "div.line",
      null,
      h("h3", null, "Tools"),
      h("span.gap"),
      menu(
        "+ add",
        { class: "plain right" },
        offered,
        button("Write or paste one…", () => openDialog()),
      ),
    ),
    state.desk.tools.map(toolRow),
  );
}

export function toolDialog(dialog) {
  const change = (changes) => set({ dialog: { ...state.dialog, ...changes } });
  const { form, json } = dialog;
  const read = () => call("tools", state.dialog.json ? { text: state.dialog.text } : { form: state.dialog.form });
  const write = async (text) => {
    change({ text });
    const error = await read().then(
      () => null,
      (error) => error.message,
    );
    if (state.dialog?.text === text) change({ error: text.trim() && error });
  };
  const save = async () => {
    const { tools } = await read().catch((error) => {
      change({ error: error.message });
      return {};
    });
    if (!tools) return;
    const old = state.desk.tools;
    if (dialog.index === null) addTools(tools);
    else
      edit({ tools: old.toSpliced(dialog.index, 1, { ...old[dialog.index], text: tools[0].text }, ...tools.slice(1)) });
    set({ dialog: null });
  };
  const edited = (changes) => change({ form: { ...state.dialog.form, ...changes }, error: null });
  const parameter = (each, index) => {
    const put = (name) => (value) => edited({ parameters: form.parameters.with(index, { ...each, [name]: value }) });
    return h(
      "div.line",
      null,
      input("Parameter name", each.name, put("name"), { placeholder: "name" }),
      select("Parameter type", each.type, TYPES, put("type")),
      input("Parameter description", each.description, put("description"), { placeholder: "description" }),
      input("Allowed values", each.values, put("values"), {
        placeholder: "allowed, values",
        disabled: each.type !== "string",
      }),
      h(
        "label",
        null,
        h("input", {
          type: "checkbox",
          checked: each.required,
          onchange: (event) => put("required")(event.target.checked),
        }),
        " required",
      ),
      link("✕", () => edited({ parameters: form.parameters.toSpliced(index, 1) }), {
        "aria-label": "Remove this parameter",
      }),
    );
  };
  const toJson = async () =>
    change({ json: true, text: dialog.text || ((await read().catch(() => null))?.tools[0].text ?? "") });
  return {
    title: "Declare a tool",
    body: [
      dialog.index === null &&
        h(
          "div.line",
          null,
          toggle("Form", !json, () => change({ json: false, error: null })),
          toggle("JSON", Boolean(json), toJson),
        ),
      json
        ? field("Tool JSON", dialog.text, write, {
            class: "code tall",
            placeholder: "One definition or a list, from OpenAI, Anthropic, Gemini or MCP",
          })
        : h(
            "div.stack",
            null,
            labelled(
              "Name",
              input("Name", form.name, (name) => edited({ name })),
            ),
            labelled(
              "Description",
              input("Description", form.description, (description) => edited({ description })),
            ),
            form.parameters.map(parameter),
            link("+ parameter", () => edited({ parameters: [...form.parameters, newParameter()] })),
          ),
    ],
    actions: button("Save", save, { class: "primary" }),
  };
}
