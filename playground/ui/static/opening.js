// Opening files, pastes, links and saved conversations.

import { forget, forgetAll, restore, saved } from "./autosave.js";
import { button, field, h, input, link, pickFiles, plural } from "./dom.js";
import { chooseModel } from "./models.js";
import { call, reviveDesk, upload } from "./server.js";
import { begin, newCard, notify, set, state } from "./store.js";

export const reportOpened = (conversions) =>
  notify("opened", conversions.length ? { text: "Converted while opening:", items: conversions } : null);

/** Opens a desk from the server in a new slot, so that the visitor's own work stays as it is. */
export function adopt({ desk, conversions = [], model }) {
  begin(reviveDesk(desk));
  reportOpened(conversions);
  const other = model && model !== state.model?.name;
  notify(
    "suggested",
    other ? { text: `This was made with ${model}.`, action: [`Switch to ${model}`, () => chooseModel(model)] } : null,
  );
}

export async function openFile(file, row) {
  const answer = await upload("open", file, { model: state.model.name, ...(row && { row }) });
  if (answer.desk) adopt(answer);
  const picking = answer.rows > 1;
  set({ dialog: picking && !row ? { kind: "rows", file, ...answer } : null });
  const text = `Row ${answer.row} of ${file.name}, which has ${plural(answer.rows, "row")}.`;
  notify("rows", picking && answer.desk ? { text, action: ["Pick another row", () => openFile(file)] } : null);
}

export const openText = (text) => openFile(new File([text], "the pasted text"));

export function startAnew() {
  const { blank, tools } = state.boot;
  begin({
    ...blank,
    tools,
    system: newCard("system"),
    draft: newCard("user"),
    raw: state.model?.has_template === false ? state.model.raw_start : "",
  });
  ["opened", "rows", "suggested", "tabs"].forEach((cause) => notify(cause, null));
}

export async function openLink() {
  const [, fragment] = location.hash.match(/^#c=(.*)/) ?? [];
  if (fragment === undefined) return false;
  history.replaceState(null, "", location.pathname + location.search);
  adopt(await call("follow", { fragment }));
  return true;
}

export const showOpenDialog = async () =>
  set({ dialog: { kind: "open", text: "", saved: await saved().catch(() => []) } });

const explained = (work) => () => work().catch((error) => set({ dialog: { ...state.dialog, error: error.message } }));

async function clearComputer() {
  if (!confirm("Delete every conversation that this browser has saved?")) return;
  await forgetAll();
  location.reload();
}

export function openDialog(dialog) {
  const example = ({ id, title }) =>
    button(
      title,
      explained(async () => {
        adopt(await call("example", { id }));
        set({ dialog: null });
      }),
    );
  const entry = ({ slot, title, time }) =>
    h(
      "li.line",
      { key: slot },
      link(title, () => restore(slot).then(() => set({ dialog: null })), { class: "link name" }),
      h("span.gap"),
      h("span.quiet", null, slot === state.slot ? "open now" : new Date(time).toLocaleString()),
      link("✕", () => forget(slot).then(showOpenDialog), {
        "aria-label": `Delete ${title}`,
        disabled: slot === state.slot,
      }),
    );
  const placeholder = "Paste a conversation, a request body, a dataset, a raw prompt from a log, or a list of IDs";
  const choose = pickFiles("open-file", ([file]) => explained(() => openFile(file))());
  return {
    title: "Open",
    body: [
      field("Text to open", dialog.text, (text) => set({ dialog: { ...dialog, text, error: null } }), {
        class: "code tall",
        placeholder,
        autofocus: true,
      }),
      h(
        "div.line",
        null,
        button(
          "Open the text",
          explained(() => openText(dialog.text)),
          { class: "primary", disabled: !dialog.text.trim() },
        ),
        button("Choose a file…", choose),
      ),
      h("h3", null, "Examples"),
      h("div.line", null, state.boot.examples.map(example)),
      h(
        "div.line",
        null,
        h("h3", null, "Saved in this browser"),
        h("span.gap"),
        link("Clear this computer", clearComputer),
      ),
      h("ul.saved", null, dialog.saved.map(entry)),
    ],
  };
}

export function rowsDialog(dialog) {
  const open = (row) => explained(() => openFile(dialog.file, row));
  const preview = ([row, text, codes]) =>
    h(
      "li.line",
      null,
      link(`${row} · ${text}`, open(row), { class: "link name" }),
      h("span.gap"),
      h("span.quiet.bad", null, codes.join(", ")),
    );
  return {
    title: `${dialog.file.name}: ${plural(dialog.rows, "row")}`,
    wide: true,
    body: [
      dialog.checked < dialog.rows &&
        h(
          "p.finding.warning",
          null,
          "Only the first rows are checked here. The command gemma-playground check reads them all.",
        ),
      h("pre", null, dialog.summary),
      h(
        "div.line",
        null,
        input("Row number", dialog.wanted ?? "", (wanted) => set({ dialog: { ...dialog, wanted } }), {
          type: "number",
          min: 1,
          placeholder: "Row number",
        }),
        button("Open this row", open(dialog.wanted), { disabled: !dialog.wanted }),
      ),
      h("ul.saved", null, dialog.previews.map(preview)),
    ],
  };
}
