// @ts-check
// What the saved conversations need of a database. indexed.js and memory.js each provide it.

/**
 * A line in the list of saved conversations. Each save gives it a new `revision`.
 * @typedef {{slot: string, revision: string, title: string, time: number, messages?: number, lesson?: string | null,
 *   isFromLink?: boolean, isHandedIn?: boolean, isEdited?: boolean, linkKey?: string,
 *   row?: import("../state/types.js").Conversation["row"]}} Entry
 */

/**
 * One conversation as it is stored. Its `blobs` are large and never change, so each is written only once.
 * @typedef {{entry: Entry, record: any, blobs: Map<string, any>}} Stored
 */

/**
 * @typedef {object} Database
 * @property {() => Promise<Entry[]>} list
 * @property {(slot: string) => Promise<Stored | undefined>} read
 * @property {(stored: Stored, over: string | undefined) => Promise<boolean>} write
 *   Writes nothing, and gives false, if the slot holds another revision than `over`.
 * @property {(slot: string) => Promise<void>} remove
 * @property {() => Promise<void>} clear
 */

export {};
