// @ts-check
// Conversations kept only for as long as the page is open, for browsers that block site data.

/** @import { Database, Stored } from "./types.js" */

/** @returns {Database} */
export function memoryDatabase() {
  /** @type {Map<string, Stored>} */
  const slots = new Map();
  return {
    list: () => Promise.resolve([...slots.values()].map((stored) => stored.entry)),
    read: (slot) => Promise.resolve(slots.get(slot)),
    write(stored, over) {
      const old = slots.get(stored.entry.slot);
      if (old && old.entry.revision !== over) return Promise.resolve(false);
      slots.set(stored.entry.slot, stored);
      return Promise.resolve(true);
    },
    remove: (slot) => Promise.resolve(void slots.delete(slot)),
    clear: () => Promise.resolve(slots.clear()),
  };
}
