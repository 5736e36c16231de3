// @ts-check
// Experiments that the browser keeps. They have a database of their own, since they belong to no one conversation.

import { newId } from "../state/ids.js";
import { indexedDatabase } from "./indexed.js";
import { memoryDatabase } from "./memory.js";

export const experiments = await indexedDatabase("gemma-playground-experiments").catch(memoryDatabase);

/** @type {Promise<unknown>} */
let writing = Promise.resolve();

/**
 * Writes over whatever the slot holds, after any earlier write. A blob that is already there is not written again.
 * @type {(slot: string, title: string, record: unknown, blobs: Map<string, unknown>) => Promise<unknown>}
 */
export function keep(slot, title, record, blobs) {
  return (writing = writing.catch(() => null).then(async () => {
    const old = (await experiments.list()).find((entry) => entry.slot === slot);
    const entry = { slot, title, revision: newId(), time: old?.time ?? Date.now() };
    return experiments.write({ entry, record, blobs }, old?.revision);
  }));
}
