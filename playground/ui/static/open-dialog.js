// @ts-check
// The Open dialog with the saved conversations, and the list of a dataset's rows.

/** @import { Conversation } from "./state/types.js" */
/** @import { Entry } from "./storage/types.js" */
import { clearComputer, flush, library, savedConversation } from "./autosave.js";
import { button, field, h, input, link, plural } from "./dom.js";
import { adopt, openFile, openText, show } from "./opening.js";
import { call } from "./server.js";
import { set, state } from "./store.js";
import { pickFiles } from "./transfer.js";

const PASTE = "Paste a conversation, a request body, a dataset, a raw prompt from a log, or a list of IDs";

/** @type {Map<string, {entry: Entry, conversation: Conversation}>} They can be brought back until the page is closed. */
const deleted = new Map();
let pasted = "";
let busy = false;

/** @param {object} changes */
const change = (changes) => state.dialog && set({ dialog: { ...state.dialog, ...changes } });

/**
 * A handler that shows its failure in the dialog, and does nothing while another is at work.
 * @param {() => Promise<unknown>} work
 */
const handler = (work) => async () => {
  if (busy) return;
  busy = true;
  await work().catch((error) => {
    if (!state.dialog) throw error;
    change({ error: error.message });
  }).finally(() => (busy = false));
};

async function listSaved() {
  await flush();
  return [...(await library.list()), ...[...deleted.values()].map(({ entry }) => entry)]
    .filter((entry, index, all) => all.findIndex(({ slot }) => slot === entry.slot) === index)
    .sort((one, other) => other.time - one.time);
}

export async function showOpenDialog() {
  set({ dialog: { kind: "open", saved: await listSaved().catch(() => []) } });
}

/** @param {Entry} entry */
function savedRow(entry) {
  const { slot, title, time } = entry;
  const open = handler(async () => {
    const conversation = await savedConversation(slot);
    if (!conversation) throw new Error("Another tab has deleted that conversation.");
    await show(conversation);
    set({ dialog: null });
  });
  const remove = handler(async () => {
    const conversation = await library.remove(slot);
    if (conversation) deleted.set(slot, { entry, conversation });
    flush(); // There may be room now for what could not be saved.
    set();
  });
  /** @param {Conversation} conversation */
  const restore = (conversation) =>
    handler(async () => {
      await library.save(conversation);
      deleted.delete(slot);
      set();
    });
  const isOpen = slot === state.conversation.id;
  if (isOpen) deleted.delete(slot); // Undo has brought it back.
  const gone = deleted.get(slot);
  return h(
    "li.line",
    { key: slot },
    gone ? h("s.quiet", null, title) : link(title, open, { class: "link name" }),
    h("span.gap"),
    h("span.quiet", null, gone ? "deleted" : isOpen ? "open now" : new Date(time).toLocaleString()),
    gone
      ? link("Undo", restore(gone.conversation), { "aria-label": `Bring back ${title}` })
      : link("✕", remove, { "aria-label": `Delete ${title}`, disabled: isOpen }),
  );
}

/** @param {{saved: Entry[]}} dialog */
export function openDialog({ saved }) {
  /** @param {{id: string, title: string}} example */
  const exampleButton = ({ id, title }) =>
    button(
      title,
      handler(async () => {
        await adopt(await call("example", { id }));
        set({ dialog: null });
      }),
    );
  /** @param {string} text */
  const write = (text) => {
    pasted = text;
    change({ error: null });
  };
  const openPasted = handler(async () => {
    await openText(pasted);
    pasted = "";
  });
  const choose = pickFiles("open-file", ([file]) => handler(() => openFile(file))());
  const clear = () =>
    confirm("Delete every conversation that this browser has saved? This cannot be undone.") && clearComputer();
  return {
    title: "Open",
    body: [
      field("Text to open", pasted, write, { class: "code tall", placeholder: PASTE, autofocus: true }),
      h(
        "div.line",
        null,
        button("Open the text", openPasted, { class: "primary", disabled: !pasted.trim() }),
        button("Choose a file…", choose),
      ),
      h("h3", null, "Examples"),
      h("div.line", null, state.boot.examples.map(exampleButton)),
      h("div.line", null, h("h3", null, "Saved in this browser"), h("span.gap"), link("Clear this computer", clear)),
      h("ul.saved", null, saved.map(savedRow)),
    ],
  };
}

/**
 * @param {{file: File, rows: number, checked: number, summary: string, wanted?: string,
 *   previews: [row: number, text: string, codes: string[]][]}} dialog
 */
export function rowsDialog({ file, rows, checked, summary, previews, wanted = "" }) {
  /** @param {number} row */
  const open = (row) => handler(() => openFile(file, row));
  const items = previews.map(([row, text, codes]) =>
    h(
      "li.line",
      null,
      link(`${row} · ${text}`, open(row), { class: "link name" }),
      h("span.gap"),
      h("span.quiet.bad", null, codes.join(", ")),
    )
  );
  const unchecked = "Only the first rows are checked here. The command gemma-playground check reads them all.";
  return {
    title: `${file.name}: ${plural(rows, "row")}`,
    wide: true,
    body: [
      checked < rows && h("p.finding.warning", null, unchecked),
      h("pre", null, summary),
      h(
        "div.line",
        null,
        input("Row number", wanted, (text) => change({ wanted: text }), {
          type: "number",
          min: 1,
          placeholder: "Row number",
        }),
        button("Open this row", open(Number(wanted)), { disabled: !(Number(wanted) >= 1) }),
      ),
      h("ul.saved", null, items),
    ],
  };
}
