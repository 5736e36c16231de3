// @ts-check
// The Open dialog with the saved conversations, and the dialog for a chat template that was opened.

/** @import { Conversation } from "./state/types.js" */
/** @import { Entry } from "./storage/types.js" */
/** @import { Finding } from "./types.js" */
import { clearComputer, flush, library, savedConversation } from "./autosave.js";
import { showCompare } from "./compare.js";
import { button, field, h, link, plural, select } from "./dom.js";
import { findingLine } from "./findings.js";
import { adopt, KINDS, openFile, openText, show } from "./opening.js";
import { call } from "./server.js";
import { isBlank } from "./state/cards.js";
import { UNTITLED } from "./storage/library.js";
import { set, state } from "./store.js";
import { pickFiles } from "./transfer.js";

const PASTE =
  "Paste a conversation, a request, a response, a log, a dataset, tools, a template, a raw prompt, its IDs or links";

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

/**
 * Whether a saved conversation was left just as New had made it, and so holds no work.
 * @param {Entry} entry
 */
async function isUnused({ slot, title }) {
  const saved = title === UNTITLED && slot !== state.conversation.id && await library.peek(slot).catch(() => undefined);
  if (!saved) return false;
  const { system, draft, ...options } = saved.setup;
  const blank = new Map(Object.entries({ ...state.boot.blank, tools: state.boot.tools }));
  const isDefault = Object.entries(options).every(([key, it]) => JSON.stringify(it) === JSON.stringify(blank.get(key)));
  return isDefault && !saved.branch.length && !saved.rawReplies.length && isBlank(system) && isBlank(draft);
}

async function listSaved() {
  await flush();
  const used = [];
  for (const entry of await library.list()) if (!(await isUnused(entry))) used.push(entry);
  return [...used, ...[...deleted.values()].map(({ entry }) => entry)]
    .filter((entry, index, all) => all.findIndex(({ slot }) => slot === entry.slot) === index)
    .sort((one, other) => other.time - one.time);
}

export async function showOpenDialog() {
  set({ dialog: { kind: "open", saved: await listSaved().catch(() => []) } });
}

/** @param {Entry} entry */
function savedRow(entry) {
  const { slot, title, time, messages } = entry;
  const open = handler(async () => {
    const conversation = await savedConversation(slot);
    if (!conversation) throw new Error("Another tab has deleted that conversation.");
    await show(conversation);
    // Work that was handed in is read beside its goals.
    set({ dialog: null, ...(entry.isFromLink && conversation.lesson && { tab: "lessons" }) });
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
    entry.isEdited && h("span.quiet", null, "edited ·"),
    Boolean(messages) && h("span.quiet", null, `${plural(messages ?? 0, "message")} ·`),
    h("span.quiet", null, gone ? "deleted" : isOpen ? "open now" : new Date(time).toLocaleString()),
    gone
      ? link("Undo", restore(gone.conversation), { "aria-label": `Bring back ${title}` })
      : link("✕", remove, { "aria-label": `Delete ${title}`, disabled: isOpen }),
  );
}

/** @param {{saved: Entry[], as?: string}} dialog */
export function openDialog({ saved, as = "" }) {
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
    await openText(pasted, as);
    pasted = "";
  });
  const choose = pickFiles("open-file", ([file]) => handler(() => openFile(file, as))());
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
        select(
          "Take it for",
          as,
          { "": "Take it for what it looks like", ...KINDS },
          (as) => change({ as, error: null }),
          { class: "kinds" },
        ),
      ),
      h("h3", null, "Examples"),
      h("div.line", null, state.boot.examples.map(exampleButton)),
      h("div.line", null, h("h3", null, "Saved in this browser"), h("span.gap"), link("Clear this computer", clear)),
      h("ul.saved", null, saved.map(savedRow)),
    ],
  };
}

/** @param {{template: string, findings: Finding[], control: unknown}} dialog */
export function templateDialog({ template, findings, control }) {
  const compare = () => showCompare({ side: "template", template });
  return {
    title: "A chat template",
    body: [
      h("div.line", null, h("span.quiet", null, "It was tried on a set of probing conversations."), control),
      findings.map(findingLine),
    ],
    actions: button("Compare it on my conversation", compare, { class: "primary" }),
  };
}
