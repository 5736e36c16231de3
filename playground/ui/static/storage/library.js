// @ts-check

/** @import { Card, Conversation } from "../state/types.js" */
/** @import { Database } from "./types.js" */
import { isBlank, textOf } from "../state/cards.js";
import { newId } from "../state/ids.js";
import { cardsOf } from "../state/tree.js";
import { pack, unpack } from "./format.js";

export const UNTITLED = "Empty conversation";

/** @type {(text: string, length?: number) => string} */
const startOf = (text, length = 60) => text.slice(0, 200).trim().slice(0, length);

/**
 * The first question and the last. Conversations that grew from one example begin alike, and many end in "thanks".
 * @type {(cards: Card[], draft: Card) => string}
 */
function topicOf(cards, draft) {
  const questions = cards.filter((card) => card.role === "user" && !isBlank(card));
  const ends = new Set(questions.length ? [questions[0], ...questions.slice(-1)] : [cards.find(textOf) ?? draft]);
  const texts = [...ends].map((card) => card.parts.map((part) => part.text ?? part.name).join(" "));
  return texts.map((text) => startOf(text, texts[1] ? 40 : 60)).filter(Boolean).join(" … ");
}

/**
 * Whether this is a learner's work on a lesson that came under a name, and so is not the work of whoever reads it.
 * @param {Conversation} conversation
 */
export const isHandedIn = ({ label, ticks }) => Boolean(label && ticks?.met.includes(true));

/** @param {Conversation} conversation */
function titleOf({ setup, branch, row, lesson, madeWith, fileName, label, ticks }) {
  const topic = setup.raw_on ? startOf(setup.raw) : topicOf(cardsOf(branch), setup.draft);
  const title = topic || (branch.some(({ reply }) => reply) ? "A reply without its prompt" : UNTITLED);
  const [count, goals] = [ticks?.met.filter(Boolean).length ?? 0, ticks?.met.length];
  const sent = `with ${count - (ticks?.undone ?? 0)} of ${goals} met${ticks?.undone ? ", though solved before" : ""}`;
  const met = goals && (count || label) ? ` that was sent ${sent}` : "";
  const origin = row
    ? `${row.noun ?? "row"} ${row.number}`
    : lesson
    ? `lesson ${lesson}${ticks && !ticks.isOwn ? `, from a link${met}` : ""}`
    : fileName ?? (madeWith?.fingerprint && "from a link");
  return `${label ? `${label}: ` : ""}${title}${origin ? ` (${origin})` : ""}`;
}

/** One tab's access to the saved conversations. It never writes over a revision that it has not seen. */
export class Library {
  /** @type {Map<string, {entry: import("./types.js").Entry, conversation: Conversation}>} What this tab last read or wrote, by ID */
  #seen = new Map();
  #writing = ""; // The revision of the latest write, which may not have ended

  /**
   * @param {Database} database
   * @param {Map<string, string>} media The data URL for each key that a part names
   */
  constructor(database, media) {
    this.database = database;
    this.media = media;
  }

  /** Newest first. */
  async list() {
    return (await this.database.list()).sort((one, other) => other.time - one.time);
  }

  /**
   * A conversation to look at. Unlike `load`, this gives no right to write over it.
   * @param {string} id
   */
  async peek(id) {
    const stored = await this.database.read(id);
    return stored && unpack(stored, this.media);
  }

  /** @param {string} id */
  async load(id) {
    const stored = await this.database.read(id);
    if (!stored) return undefined;
    const conversation = unpack(stored, this.media);
    this.#seen.set(id, { entry: stored.entry, conversation });
    return conversation;
  }

  /**
   * Resolves to the ID that it is saved under: that of a new copy, if another tab has changed the conversation.
   * @param {Conversation} conversation
   * @returns {Promise<string>}
   */
  async save(conversation) {
    const { id, row, lesson, branch, ticks, linkKey } = conversation;
    const seen = this.#seen.get(id);
    if (seen?.conversation === conversation) return id;
    const isChanged = seen && (seen.conversation.branch !== branch || seen.conversation.setup !== conversation.setup);
    const marks = {
      ...(ticks && !ticks.isOwn && { isFromLink: true }),
      ...(isHandedIn(conversation) && { isHandedIn: true }),
      ...((row || ticks || linkKey) && (isChanged || seen?.entry.isEdited) && { isEdited: true }),
    };
    const about = {
      title: titleOf(conversation),
      messages: cardsOf(branch).length,
      lesson,
      ...(row && { row }),
      ...(linkKey && { linkKey }),
    };
    this.#writing = newId();
    const entry = { slot: id, revision: this.#writing, time: Date.now(), ...about, ...marks };
    if (!(await this.database.write({ entry, ...pack(conversation, this.media) }, seen?.entry.revision))) {
      return this.save({ ...conversation, id: newId() });
    }
    this.#seen.set(id, { entry, conversation });
    return id;
  }

  /**
   * A conversation as a text for `recover`. A page that is closing can store a text, but cannot finish a save.
   * @param {Conversation} conversation
   */
  snapshot(conversation) {
    const { record, blobs } = pack(conversation, this.media);
    const revisions = [this.#seen.get(conversation.id)?.entry.revision, this.#writing];
    return JSON.stringify({ record, keys: [...blobs.keys()], revisions });
  }

  /**
   * Saves a snapshot, unless another tab has written since, or its media and tokens were never saved.
   * @param {string} snapshot
   */
  async recover(snapshot) {
    const { record, keys, revisions } = JSON.parse(snapshot);
    const stored = await this.database.read(record.conversation.id);
    if (!stored || !revisions.includes(stored.entry.revision)) return;
    if (!keys.every((/** @type {string} */ key) => stored.blobs.has(key))) return;
    await this.load(stored.entry.slot);
    await this.save(unpack({ ...stored, record }, this.media));
  }

  /**
   * Resolves to the deleted conversation. Saving that undoes the deletion.
   * @param {string} id
   */
  async remove(id) {
    const conversation = await this.load(id);
    await this.database.remove(id);
    this.#seen.delete(id);
    return conversation;
  }
}
