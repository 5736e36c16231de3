// @ts-check
// The dialog that declares a tool, by a form or as JSON.

/** @import { Tool } from "./state/types.js" */
import { button, checkbox, field, h, input, labelled, link, select, toggle } from "./dom.js";
import { call } from "./server.js";
import { edit, set, state } from "./store.js";

/** @typedef {{name: string, type: string, description: string, values: string, required: boolean}} Parameter */
/** @typedef {{name: string, description: string, parameters: Parameter[]}} Form */

/**
 * @typedef {object} Draft
 * @property {number | null} index The tool that is being edited
 * @property {boolean} json Whether the JSON is shown. What is shown is what Save stores.
 * @property {string} text
 * @property {Form} form
 * @property {Form} textFrom The form as it was when `text` was last made from it
 * @property {boolean} [saving]
 */

const TYPES = Object.fromEntries(["string", "integer", "number", "boolean"].map((type) => [type, type]));
const BLANK_PARAMETER = { name: "", type: "string", description: "", values: "", required: true };
const BLANK_FORM = { name: "", description: "", parameters: [BLANK_PARAMETER] };

/** @param {number | null} index */
export function showToolDialog(index) {
  const text = index === null ? "" : state.desk.tools[index].text;
  set({ dialog: { kind: "tool", index, json: index !== null, text, form: BLANK_FORM, textFrom: BLANK_FORM } });
}

/** @param {Partial<Draft> & {error?: string | null}} changes */
const change = (changes) => state.dialog?.kind === "tool" && set({ dialog: { ...state.dialog, ...changes } });

/** @type {(source: {text: string} | {form: Form}) => Promise<{tools?: Tool[], error: string | null}>} */
const read = (source) =>
  call("tools", source).then(({ tools }) => ({ tools, error: null }), (error) => ({ error: error.message }));

/** @param {string} text */
async function writeJson(text) {
  change({ text });
  const { error } = await read({ text });
  if (state.dialog?.text === text) change({ error: text.trim() && error });
}

/** @param {Draft} draft */
async function showJson({ form, textFrom }) {
  if (form === textFrom) return change({ json: true, error: null });
  const { tools, error } = await read({ form });
  change(tools ? { json: true, text: tools[0].text, textFrom: form, error } : { json: true, text: "", error });
}

/** @param {Draft} draft */
async function save({ index, json, text, form }) {
  change({ saving: true });
  const { tools, error } = await read(json ? { text } : { form });
  if (!tools) return change({ saving: false, error });
  const old = state.desk.tools;
  const [first, ...more] = tools;
  const all = index === null
    ? [...old, ...tools]
    : old.toSpliced(index, 1, { ...old[index], text: first.text }, ...more);
  edit({ tools: all, tools_on: true });
  set({ dialog: null });
}

/** @param {Form} form */
function formView(form) {
  /** @param {Partial<Form>} changes */
  const write = (changes) => change({ form: { ...form, ...changes }, error: null });
  const rows = form.parameters.map((parameter, index) => {
    /** @type {(name: keyof Parameter) => (value: unknown) => unknown} */
    const put = (name) => (value) =>
      write({ parameters: form.parameters.with(index, { ...parameter, [name]: value }) });
    const remove = () => write({ parameters: form.parameters.toSpliced(index, 1) });
    return h(
      "div.line.parameter",
      null,
      input("Parameter name", parameter.name, put("name"), { placeholder: "name" }),
      select("Parameter type", parameter.type, TYPES, put("type")),
      input("Parameter description", parameter.description, put("description"), { placeholder: "description" }),
      input("Allowed values", parameter.values, put("values"), {
        placeholder: "allowed, values",
        disabled: parameter.type !== "string",
      }),
      h("label", null, checkbox(parameter.required, put("required")), " required"),
      link("✕", remove, { "aria-label": "Remove this parameter" }),
    );
  });
  return h(
    "div.stack",
    null,
    labelled("Name", input("Name", form.name, (name) => write({ name }))),
    labelled("Description", input("Description", form.description, (description) => write({ description }))),
    rows,
    link("+ parameter", () => write({ parameters: [...form.parameters, BLANK_PARAMETER] })),
  );
}

/** @param {Draft} draft */
export function toolDialog(draft) {
  const { index, json, text, form, saving } = draft;
  const placeholder = "One definition or a list, from OpenAI, Anthropic, Gemini or MCP";
  const showForm = () => change({ json: false, error: null });
  return {
    title: "Declare a tool",
    body: [
      index === null &&
      h("div.line", null, toggle("Form", !json, showForm), toggle("JSON", json, () => json || showJson(draft))),
      json ? field("Tool JSON", text, writeJson, { class: "code tall", placeholder }) : formView(form),
    ],
    actions: button("Save", () => save(draft), { class: "primary", disabled: saving }),
  };
}
