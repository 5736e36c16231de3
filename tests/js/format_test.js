import assert from "node:assert/strict";
import { pack, unpack } from "../../playground/ui/static/storage/format.js";
import released from "../released/autosave.json" with { type: "json" };
import { card, conversation, Tab } from "./tab.js";

/** The released sample's longer conversation, after `change` has had its record. */
function opened(change = () => {}) {
  const [desks, files] = structuredClone(released).origins[0].indexedDB[0].stores;
  const [{ key, value: record }] = desks.records;
  change(record);
  const media = new Map();
  const blobs = new Map(files.records.map((file) => [file.key[1], file.value]));
  return { record, media, tab: new Tab(unpack({ entry: { slot: key }, record, blobs }, media)) };
}

Deno.test("format 1 opens with its messages, settings, media and versions", () => {
  const { record, media, tab } = opened();
  assert.deepEqual(tab.desk, { ...record.desk, opening: { kind: "answer", text: "" }, empty_thought: false });
  assert.match(media.get(tab.desk.cards[0].parts[0].url), /^data:image\/png/);
  for (const old of record.versions.toReversed()) {
    assert.deepEqual([tab.desk.cards, tab.shown.reply], [old.cards, { ...old.reply, id: old.id, rounds: [] }]);
    tab.flip(5, -1);
  }
});

Deno.test("format 1 keeps the order of its versions when the first is shown", () => {
  const { tab } = opened((record) => (record.desk.cards = record.versions[0].cards));
  assert.deepEqual([tab.shown.earlier.length, tab.shown.later.length], [0, 1]);
});

Deno.test("format 1 keeps the question of a version as it was, and a raw prompt's reply", () => {
  const { tab } = opened(({ versions }) => {
    versions[0].cards[4].parts[0].text = "An older question";
    versions.push({ id: "raw", cards: versions[1].cards, reply: { html: "<p>Paris</p>" } });
  });
  tab.flip(4, tab.conversation.branch[4].earlier.length ? -1 : 1);
  assert.deepEqual(tab.texts.slice(4), ["An older question", "The answer is 42."]);
  assert.equal(tab.conversation.rawReplies[0].reply.html, "<p>Paris</p>");
});

Deno.test("a key press writes no blob anew, and hidden versions keep their media", () => {
  const tab = new Tab(conversation(card("user", "", { parts: [{ type: "image", url: "key" }] })));
  tab.run("One");
  tab.run("Two", { count: 0 });
  const media = new Map([["key", "data:,"]]);
  const before = pack(tab.conversation, media).blobs;
  tab.write(tab.desk.draft.id, "x");
  assert.deepEqual([...pack(tab.conversation, media).blobs.keys()], [...before.keys()]);
  assert.equal(before.get("key"), "data:,");
});

Deno.test("a newer format is refused", () => {
  assert.throws(() => unpack({ entry: {}, record: { format: 3 }, blobs: new Map() }, new Map()), /newer playground/);
});
