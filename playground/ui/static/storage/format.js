// @ts-check
// Autosave format 2: the conversation as it is, with its media and its rounds' tokens set aside as blobs.
// So a key press writes little, however long the runs were.

/** @import { Branch, Conversation, Prompt, Round } from "../state/types.js" */
import { mediaOf } from "../state/cards.js";
import { newId } from "../state/ids.js";
import { cardsOf, everyVersion } from "../state/tree.js";
import { fromFormat1 } from "./format1.js";

const FORMAT = 2;

/** @type {WeakMap<object, string>} */
const blobKeys = new WeakMap();
/** @type {WeakMap<Prompt, string[]>} */
const promptMedia = new WeakMap();

/** @type {(conversation: Conversation, change: (round: any) => any) => Conversation} */
function mapRounds(conversation, change) {
  /** @type {(branch: Branch) => Branch} */
  const mapped = (branch) =>
    branch.map(({ reply, earlier, later, ...version }) => ({
      ...version,
      reply: reply && { ...reply, rounds: reply.rounds.map(change) },
      earlier: earlier.map(mapped),
      later: later.map(mapped),
    }));
  return { ...conversation, branch: mapped(conversation.branch), rawReplies: mapped(conversation.rawReplies) };
}

/** @param {Prompt} prompt */
function mediaOfPrompt(prompt) {
  const keys = promptMedia.get(prompt) ?? mediaOf([prompt.desk.system, ...prompt.desk.cards]);
  promptMedia.set(prompt, keys);
  return keys;
}

/**
 * @param {Conversation} conversation
 * @param {Map<string, string>} media The data URL for each key that a part names
 */
export function pack(conversation, media) {
  /** @type {Map<string, unknown>} */
  const blobs = new Map();
  /** @param {string[]} keys */
  const keepMedia = (keys) => keys.forEach((key) => blobs.set(key, media.get(key)));
  /** @param {object} blob */
  const setAside = (blob) => {
    const key = blobKeys.get(blob) ?? newId();
    blobKeys.set(blob, key);
    blobs.set(key, blob);
    return key;
  };
  const { setup, branch } = conversation;
  keepMedia(mediaOf([setup.system, setup.draft, ...cardsOf(everyVersion(branch))]));
  const packed = mapRounds(conversation, (/** @type {Round} */ round) => {
    keepMedia(mediaOfPrompt(round.prompt));
    return { ...round, prompt: setAside(round.prompt), output: setAside(round.output) };
  });
  return { record: { format: FORMAT, conversation: packed }, blobs };
}

/**
 * Reads any format up to the present one, and adds the conversation's media to `media`.
 * @type {(stored: import("./types.js").Stored, media: Map<string, string>) => Conversation}
 */
export function unpack({ entry, record, blobs }, media) {
  if (record.format > FORMAT) throw new Error("A newer playground saved this conversation. Upgrade this one.");
  for (const [key, blob] of blobs) {
    if (typeof blob === "string") media.set(key, blob);
    else if (blob) blobKeys.set(blob, key);
  }
  if (!record.format) return fromFormat1(entry.slot, record);
  return mapRounds(record.conversation, (round) => ({
    ...round,
    prompt: blobs.get(round.prompt),
    output: blobs.get(round.output),
  }));
}
