import assert from "node:assert/strict";
import { card, conversation, database, Tab } from "./tab.js";

const CALL = [{ name: "tool", arguments: "{}" }];

/** "Q", answered first by "One" and then by "Two". */
function twoVersions() {
  const tab = new Tab();
  tab.send("Q");
  tab.run("One");
  tab.run("Two", { count: 1 });
  return tab;
}

/** What each version of the place at `index` shows from there on. */
function versionsAt(tab, index) {
  while (tab.conversation.branch[index].earlier.length) tab.flip(index, -1);
  const all = [tab.texts.slice(index).join(" ")];
  while (tab.conversation.branch[index].later.length) {
    tab.flip(index, 1);
    all.push(tab.texts.slice(index).join(" "));
  }
  return all;
}

Deno.test("a run that is stopped before its first token erases no version, and is not one", () => {
  const tab = twoVersions();
  tab.start({ count: 1 });
  tab.end("stopped by you");
  tab.run("Three");
  assert.deepEqual(versionsAt(tab, 1), ["One", "Two", "Three"]);
});

Deno.test("deleting the shown reply deletes only that one", () => {
  const tab = twoVersions();
  tab.do("deleteCard", { id: tab.desk.cards[1].id });
  assert.deepEqual([tab.texts, tab.shown], [["Q"], undefined]);
  tab.run("Three");
  assert.deepEqual(versionsAt(tab, 1), ["One", "Three"]);
});

Deno.test("each version keeps its own later turns, and all share the edits to earlier messages", () => {
  const tab = twoVersions();
  tab.send("More");
  tab.run("Yes");
  tab.write(tab.desk.cards[0].id, "Edited");
  assert.deepEqual(versionsAt(tab, 1), ["One", "Two More Yes"]);
  tab.flip(1, -1);
  assert.deepEqual([tab.texts, tab.shown.reply.html], [["Edited", "One"], "One"]);
});

Deno.test("editing a reply makes one new version, however much is typed", () => {
  const tab = twoVersions();
  for (const text of ["Two!", "Two!!"]) tab.write(tab.desk.cards[1].id, text);
  assert.equal(tab.shown.reply, null);
  assert.deepEqual(versionsAt(tab, 1), ["One", "Two", "Two!!"]);
});

Deno.test("typing a result and running on stay in the version that made the call", () => {
  const tab = new Tab(conversation(card("user", "Q")));
  tab.start();
  tab.say("Hm", CALL);
  tab.end();
  tab.do("editCard", { id: tab.desk.cards[1].id, changes: { results: [{ text: "3" }] } });
  tab.run("Cold");
  assert.deepEqual([tab.texts, tab.shown.reply.rounds.length, tab.shown.earlier], [["Q", "", "Cold"], 2, []]);
  tab.run("Warm", { version: tab.shown.id, round: 1 });
  assert.equal(tab.desk.cards[1].results[0].text, "3");
  assert.deepEqual(versionsAt(tab, 1), [" Cold", " Warm"]);
});

Deno.test("Undo hides a reply and does not remove it, even after a further edit", () => {
  const tab = twoVersions();
  tab.do("undo");
  assert.deepEqual(tab.texts, ["Q", "One"]);
  tab.write(tab.desk.draft.id, "Next");
  assert.deepEqual([tab.editor.future, versionsAt(tab, 1)], [[], ["One", "Two"]]);
});

Deno.test("Undo goes back past New, and no further", () => {
  const tab = twoVersions();
  const first = tab.conversation;
  tab.do("open", { conversation: conversation() });
  tab.do("undo");
  tab.do("undo");
  assert.equal(tab.conversation, first);
});

Deno.test("a refused run leaves no version and no step to undo", () => {
  const tab = twoVersions();
  const { conversation: { branch }, past } = tab.editor;
  tab.start({ count: 1 });
  tab.do("cancelRun");
  assert.deepEqual([tab.conversation.branch, tab.editor.past], [branch, past]);
});

Deno.test("a fix keeps the versions of the messages that it replaces", () => {
  const tab = twoVersions();
  tab.do("fix", { desk: { ...tab.desk, cards: [card("user", "Q?"), card("assistant", "Two.")] } });
  assert.deepEqual([tab.texts[0], versionsAt(tab, 1)], ["Q?", ["One", "Two", "Two."]]);
});

Deno.test("a tab that has fallen behind saves a copy", async () => {
  const store = database();
  const [one, other] = [new Tab(conversation(card("user", "Q")), store), new Tab(undefined, store)];
  await one.save();
  other.do("open", { conversation: await other.library.load(one.conversation.id) });
  other.run("Theirs");
  one.run("Mine");
  await other.reload();
  await one.reload();
  assert.deepEqual([one.texts, other.texts, (await store.list()).length], [["Q", "Mine"], ["Q", "Theirs"], 2]);
});

Deno.test("an answer is stale once the result before it is edited, until it is edited itself", () => {
  const tab = new Tab(conversation(card("user", "Q")));
  tab.start();
  tab.say("Hm", CALL);
  tab.end();
  const giveResult = (text) => tab.do("editCard", { id: tab.desk.cards[1].id, changes: { results: [{ text }] } });
  const stale = () => tab.conversation.branch.map((version) => Boolean(version.isStale));
  giveResult("3");
  tab.run("Cold");
  assert.deepEqual(stale(), [false, false]);
  giveResult("30");
  assert.deepEqual(stale(), [false, false, true]);
  tab.write(tab.desk.cards[2].id, "Warm");
  assert.deepEqual(stale(), [false, false, false]);
});
