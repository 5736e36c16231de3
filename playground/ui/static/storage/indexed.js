// @ts-check
// Saved conversations in the browser's IndexedDB.

/** @import { Database } from "./types.js" */

const STORES = ["titles", "desks", "media"];
const LONGEST_STRING = 16_000_000; // Chromium drops a value of over about 128 MB without an error, but keeps a Blob.

/** @param {unknown} value */
const toStored = (value) => (typeof value === "string" && value.length > LONGEST_STRING ? new Blob([value]) : value);

/** @param {unknown} value */
const fromStored = (value) => (value instanceof Blob ? value.text() : value);

/** @type {(request: IDBRequest | IDBTransaction) => Promise<any>} */
const done = (request) =>
  new Promise((resolve, reject) => {
    const fail = () => reject(request.error ?? new DOMException("The browser refused.", "AbortError"));
    if (request instanceof IDBRequest) {
      Object.assign(request, { onsuccess: () => resolve(request.result), onerror: fail });
    } else Object.assign(request, { oncomplete: resolve, onabort: fail });
  });

/** @param {string} slot */
const blobsOf = (slot) => IDBKeyRange.bound([slot], [slot, []]);

/**
 * Rejects where the browser blocks site data.
 * @returns {Promise<Database>}
 */
export async function indexedDatabase(name = "gemma-playground") {
  const opening = indexedDB.open(name, 1);
  opening.onupgradeneeded = () => STORES.forEach((name) => opening.result.createObjectStore(name));
  /** @type {IDBDatabase} */
  const database = await done(opening);

  /** @param {IDBTransactionMode} mode */
  function begin(mode) {
    const transaction = database.transaction(STORES, mode);
    const [entries, records, blobs] = STORES.map((name) => transaction.objectStore(name));
    return { transaction, entries, records, blobs };
  }

  return {
    list: () => done(begin("readonly").entries.getAll()),

    async read(slot) {
      const { entries, records, blobs } = begin("readonly");
      const requests = [
        entries.get(slot),
        records.get(slot),
        blobs.getAllKeys(blobsOf(slot)),
        blobs.getAll(blobsOf(slot)),
      ];
      const [entry, record, keys, stored] = await Promise.all(requests.map(done));
      const values = await Promise.all(stored.map(fromStored));
      /** @type {(key: string[], index: number) => [string, unknown]} */
      const named = ([, key], index) => [key, values[index]];
      return record && { entry, record, blobs: new Map(keys.map(named)) };
    },

    async write(stored, over) {
      const { slot } = stored.entry;
      const { transaction, entries, records, blobs } = begin("readwrite");
      const [entry, keys] = await Promise.all([entries.get(slot), blobs.getAllKeys(blobsOf(slot))].map(done));
      if (entry && entry.revision !== over) return false;
      const missing = new Map(stored.blobs);
      try {
        for (const [, key] of keys) if (!missing.delete(key)) blobs.delete([slot, key]);
        for (const [key, value] of missing) blobs.put(toStored(value), [slot, key]);
        records.put(stored.record, slot);
        entries.put(stored.entry, slot);
      } catch (error) {
        transaction.abort(); // Otherwise the deletions alone would be committed.
        throw error;
      }
      transaction.commit();
      await done(transaction);
      return true;
    },

    remove(slot) {
      const { transaction, entries, records, blobs } = begin("readwrite");
      entries.delete(slot);
      records.delete(slot);
      blobs.delete(blobsOf(slot));
      return done(transaction);
    },

    clear() {
      const { transaction, entries, records, blobs } = begin("readwrite");
      for (const store of [entries, records, blobs]) store.clear();
      return done(transaction);
    },
  };
}
