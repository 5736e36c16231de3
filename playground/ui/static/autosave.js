// @ts-check
// Saves the conversation after every change, and says so when it cannot.

/** @import { Conversation } from "./state/types.js" */
import { isEmbedded } from "./display.js";
import { media } from "./server.js";
import { experiments } from "./storage/experiments.js";
import { indexedDatabase } from "./storage/indexed.js";
import { Library } from "./storage/library.js";
import { memoryDatabase } from "./storage/memory.js";
import { browserPreferences, tabPreferences } from "./storage/preferences.js";
import { dispatch, newId, notify, onAnyChange, state } from "./store.js";

// A frame in another site starts from its own address each time, and neither shows nor adds to the reader's own work.
const persistent = isEmbedded ? null : await indexedDatabase().catch(() => null);
export const library = new Library(persistent ?? memoryDatabase(), media);

if (!persistent && !isEmbedded) {
  const text = "This browser blocks site data, so nothing is saved. Export what you want to keep before you leave.";
  notify("blocked", { text });
}

/** @type {Map<string, Conversation>} By ID. A conversation that was left stays here until it has been written. */
const unsaved = new Map();
/** @type {Conversation | undefined} */
let latest;
/** @type {Promise<void> | null} */
let saving = null;
let cleared = false;

/** Painting goes first where a save would hold it up: in a run, and in a very long conversation. */
const pause = () => (state.editor.running ? 150 : (state.stream?.length ?? 0) > 20_000 ? 100 : 0);

async function saveAll() {
  while (unsaved.size) {
    if (pause()) await new Promise((resolve) => setTimeout(resolve, pause()));
    const [conversation] = unsaved.values();
    if (cleared) return;
    const id = await library.save(conversation);
    if (unsaved.get(conversation.id) === conversation) unsaved.delete(conversation.id);
    if (id !== conversation.id) moveToCopy(conversation.id, id);
  }
}

/** @type {(from: string, to: string) => void} */
function moveToCopy(from, to) {
  const newer = unsaved.get(from);
  if (newer) unsaved.set(to, { ...newer, id: to });
  unsaved.delete(from);
  dispatch({ type: "rename", from, to });
  const text = "Another tab changed this conversation, so this tab now works on a copy. Both are under Open.";
  notify("tabs", { text, holds: () => state.conversation.id === to });
}

/** Resolves when all changes so far have been written, or have failed to be. */
export function flush() {
  if (!unsaved.size) return saving;
  saving ??= saveAll()
    .then(() => notify("storage", null), (error) => {
      const text = `Autosave failed (${error.name}). Export the conversation, or delete old ones under Open.`;
      notify("storage", { text, dismiss: null });
    })
    .finally(() => (saving = null));
  return saving;
}

onAnyChange(() => {
  if (state.conversation === latest || cleared) return;
  latest = state.conversation;
  unsaved.set(latest.id, latest);
  if (!isEmbedded) {
    tabPreferences.set("slot", latest.id);
    tabPreferences.set("model", JSON.stringify(latest.model));
  }
  flush();
});

addEventListener("beforeunload", (event) => {
  const isBeingSaved = unsaved.size > 0 && !state.running;
  const atRisk = persistent ? state.notices.storage || isBeingSaved : state.editor?.past.length;
  if (atRisk && !cleared && !isEmbedded) event.preventDefault();
});

addEventListener("pagehide", () => {
  const left = latest && unsaved.get(latest.id);
  if (left && !cleared && !isEmbedded) tabPreferences.set("unsaved", library.snapshot(left));
});

/** Saves the conversation as it is now under Open, before a change that only Undo could take back. */
export const keepCopy = () => library.save({ ...state.conversation, id: newId() });

/** What this tab last had, or else the newest conversation. */
export async function lastConversation() {
  const [own, snapshot] = [tabPreferences.get("slot"), tabPreferences.get("unsaved")];
  tabPreferences.set("unsaved", "");
  if (snapshot) await library.recover(snapshot);
  const resumed = own && (await library.load(own));
  // Another tab may have the same conversation open on another model.
  const model = tabPreferences.get("model");
  if (resumed) {
    return model && model !== JSON.stringify(resumed.model) ? { ...resumed, model: JSON.parse(model) } : resumed;
  }
  const [newest] = await library.list();
  return newest && library.load(newest.slot);
}

/**
 * A saved conversation, or this tab's own where that is newer because it could not be written.
 * @param {string} id
 */
export async function savedConversation(id) {
  await flush();
  return unsaved.get(id) ?? library.load(id);
}

// Every other tab holds a conversation too, and would save it again.
const otherTabs = persistent && new BroadcastChannel("gemma-playground-clear");
otherTabs?.addEventListener("message", clearThisTab);

async function clearThisTab() {
  cleared = true;
  await saving;
  await library.database.clear();
  await experiments.clear();
  browserPreferences.clear();
  tabPreferences.clear();
  location.reload();
}

/** Deletes everything that the browser has saved, for good. */
export function clearComputer() {
  otherTabs?.postMessage(null);
  return clearThisTab();
}
