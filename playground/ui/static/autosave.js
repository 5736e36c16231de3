// Every conversation is kept in IndexedDB, in a slot of its own, with its media beside it.

import { cardsOf, media, mediaOf } from "./server.js";
import { follow, newId, notify, remember, set, state } from "./store.js";

const revisions = new Map(); // By slot: the revision that this tab last read or wrote
let untouched = null; // What was last read from storage, which need not be written back

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error ?? new Error("the browser refused"));
  });

const opening = indexedDB.open("gemma-playground", 1);
opening.onupgradeneeded = () => ["titles", "desks", "media"].forEach((name) => opening.result.createObjectStore(name));
const database = done(opening);

async function stores(mode) {
  const transaction = (await database).transaction(["titles", "desks", "media"], mode);
  const [titles, desks, files] = ["titles", "desks", "media"].map((name) => transaction.objectStore(name));
  return { transaction, titles, desks, files };
}

const filesOf = (slot) => IDBKeyRange.bound([slot], [slot, []]);

function titleOf(desk) {
  const first = [...desk.cards, desk.draft].find((card) => card.role === "user");
  const text = desk.raw_on ? desk.raw : first.parts.map((part) => part.text ?? part.name).join(" ");
  return text.slice(0, 200).trim().slice(0, 60) || "Empty conversation";
}

async function save() {
  // Writing a long conversation takes a while, so its tokens are painted first.
  if (state.stream?.length > 20_000) await new Promise((resolve) => setTimeout(resolve, 100));
  const { slot, lesson, desk, versions, shown } = state;
  if (untouched?.desk === desk && untouched.versions === versions) return;
  untouched = null;
  const { transaction, titles, desks, files } = await stores("readwrite");
  const [entry, kept] = await Promise.all([done(titles.get(slot)), done(files.getAllKeys(filesOf(slot)))]);
  if (entry && entry.revision !== revisions.get(slot)) {
    notify("tabs", {
      text: "Another tab changed this conversation, so this tab now works on a copy. Both are under Open.",
    });
    if (state.slot === slot) set({ slot: newId() });
    return;
  }
  const revision = newId();
  const used = new Set(mediaOf([...cardsOf(desk), ...versions.flatMap((version) => version.cards)]));
  for (const [, key] of kept) if (!used.delete(key)) files.delete([slot, key]);
  for (const key of used) files.put(media.get(key), [slot, key]);
  desks.put({ lesson, desk, versions, shown }, slot);
  titles.put({ slot, revision, title: titleOf(desk), time: Date.now() }, slot);
  transaction.commit();
  await done(transaction);
  revisions.set(slot, revision);
  sessionStorage.slot = slot;
}

follow(
  () => [state.slot, state.desk, state.versions, state.shown],
  () =>
    save().then(
      () => notify("storage", null),
      (error) =>
        notify("storage", {
          text: `Autosave failed (${error.name}). Export the conversation, or delete old ones under Open.`,
        }),
    ),
);

/** The saved conversations, newest first. */
export async function saved() {
  const { titles } = await stores("readonly");
  return (await done(titles.getAll())).sort((a, b) => b.time - a.time);
}

export async function restore(slot) {
  const { titles, desks, files } = await stores("readonly");
  const requests = [titles.get(slot), desks.get(slot), files.getAllKeys(filesOf(slot)), files.getAll(filesOf(slot))];
  const [entry, record, keys, urls] = await Promise.all(requests.map(done));
  if (!record) return false;
  keys.forEach(([, key], index) => media.set(key, urls[index]));
  revisions.set(slot, entry.revision);
  sessionStorage.slot = slot;
  untouched = record;
  if (state.desk) remember();
  set({ slot, ...record, showRun: false, lit: null });
  return true;
}

/** Reopens what this tab last had, or else the newest conversation. */
export async function resume() {
  const [newest] = await saved();
  return (sessionStorage.slot && (await restore(sessionStorage.slot))) || (newest && restore(newest.slot));
}

export async function forget(slot) {
  const { transaction, titles, desks, files } = await stores("readwrite");
  titles.delete(slot);
  desks.delete(slot);
  files.delete(filesOf(slot));
  await done(transaction);
}

export async function forgetAll() {
  const { transaction, titles, desks, files } = await stores("readwrite");
  for (const store of [titles, desks, files]) store.clear();
  await done(transaction);
  localStorage.clear();
  sessionStorage.clear();
}
