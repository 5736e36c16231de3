// A tab of the page without its drawing: the real reducer and autosave format, with a stand-in for the model.

import { blankCard, textOf } from "../../playground/ui/static/state/cards.js";
import { deskOf, newConversation } from "../../playground/ui/static/state/conversation.js";
import { newEditor, reduce } from "../../playground/ui/static/state/reducer.js";
import { selectedVersion } from "../../playground/ui/static/state/replies.js";
import { Library } from "../../playground/ui/static/storage/library.js";
import { memoryDatabase } from "../../playground/ui/static/storage/memory.js";

let serial = 0;
export const nextId = () => `id${serial++}`;

export const card = (role, text, fields) => ({
  ...blankCard(nextId(), role),
  parts: [{ type: "text", text }],
  ...fields,
});

export const conversation = (...cards) =>
  newConversation(nextId(), {
    system: card("system", ""),
    draft: card("user", ""),
    think: "off",
    raw: "",
    raw_on: false,
    tools: [],
    settings: {},
    warnings: [],
    cards,
  });

/** Like IndexedDB, it keeps copies, so nothing that is read back is the object that was written. */
export function database() {
  const memory = memoryDatabase();
  return { ...memory, peek: memory.read, read: async (slot) => structuredClone(await memory.read(slot)) };
}

export class Tab {
  constructor(start = conversation(), saved = database()) {
    this.editor = newEditor(start);
    this.library = new Library(saved, new Map());
  }

  get conversation() {
    return this.editor.conversation;
  }

  get desk() {
    return deskOf(this.conversation);
  }

  get texts() {
    return this.desk.cards.map(textOf);
  }

  get shown() {
    return selectedVersion(this.editor, this.desk.raw_on);
  }

  do(type, fields) {
    this.editor = reduce(this.editor, { type, ...fields });
  }

  write(id, text) {
    this.do("editCard", { id, changes: { parts: [{ type: "text", text }] }, group: id });
  }

  send(text) {
    this.write(this.desk.draft.id, text);
    this.do("send", { draftId: nextId() });
  }

  start(start = { count: this.desk.cards.length }) {
    const raw = this.desk.raw_on;
    this.do("startRun", { id: nextId(), start: raw && "count" in start ? { count: 0 } : start, raw, model: "model" });
    this.round = null;
  }

  /** One more token, as the server would report it. With `calls`, it ends its round in a call. */
  say(text, calls = []) {
    const { desk } = this;
    const update = { cards: desk.raw_on ? [] : desk.cards, tokens: [], labels: {}, reused: 0, reply: {} };
    if (!this.round) this.do("progress", { progress: { ...update, prompt: { ids: Int32Array.of(2), desk } } });
    const before = this.round?.before ?? desk.cards;
    const said = { ...(this.round?.said ?? card("assistant", "")), calls, results: calls.map(() => ({ text: "" })) };
    said.parts = [{ type: "text", text: calls.length ? "" : textOf(said) + text }];
    if (calls.length) said.thought = textOf(this.round?.said ?? said) + text;
    const reply = { html: this.shown.reply.html + text };
    const cards = desk.raw_on ? [] : [...before, said];
    this.do("progress", { progress: { ...update, cards, tokens: [{ id: 9, text }], reply } });
    this.round = calls.length ? null : { before, said };
  }

  end(ending = "finished") {
    this.do("endRun", { changes: { ending } });
  }

  run(text, start) {
    this.start(start);
    this.say(text);
    this.end();
  }

  flip(index, step) {
    this.do("flip", { id: this.conversation.branch[index].id, step });
  }

  async save() {
    const from = this.conversation.id;
    const to = await this.library.save(this.conversation);
    if (to !== from) this.do("rename", { from, to });
  }

  async reload() {
    await this.save();
    this.library = new Library(this.library.database, new Map());
    this.editor = newEditor(await this.library.load(this.conversation.id));
  }
}
