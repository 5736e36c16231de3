// Two tabs do thousands of random things to one store. Every word that is typed or generated is unique, so it can be
// followed: "t7." was typed, and "g8." generated.

import assert from "node:assert/strict";
import { isToolStep, textOf } from "../../playground/ui/static/state/cards.js";
import { reduce } from "../../playground/ui/static/state/reducer.js";
import { cardsOf, everyVersion, hasOthers, isEmpty } from "../../playground/ui/static/state/tree.js";
import { card, conversation, database, nextId, Tab } from "./tab.js";

const [SEEDS, STEPS] = [Number(Deno.args[0] ?? 50), 160];

/** A linear congruential generator, with the constants of Numerical Recipes. */
function generator(seed) {
  const below = (limit) => Math.floor(((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32) * limit);
  return { below, pick: (items) => items[below(items.length)] };
}

let serial = 0;
const word = (kind) => `${kind}${serial++}.`;
const wordsIn = (value) => new Set(JSON.stringify(value).match(/\b[tg]\d+\./g));

/** Only what a person can reach by flipping. The prompts of old runs do not count. */
const reachable = ({ setup, branch, rawReplies }) =>
  wordsIn([
    setup,
    everyVersion([...branch, ...rawReplies]).map(({ cards, reply }) => (cards.length ? cards : reply?.html)),
  ]);

async function savedWords(store) {
  const records = await Promise.all((await store.list()).map(({ slot }) => store.peek(slot)));
  return records.reduce((all, { record }) => all.union(reachable(record.conversation)), new Set());
}

/** What a person may do while the model is idle. A delete returns the words that it is meant to remove. */
const IDLE = {
  type(tab, random) {
    const target = random.pick([tab.desk.system, tab.desk.draft, ...tab.desk.cards]);
    tab.write(target.id, textOf(target) + word("t"));
  },
  typeRaw: (tab) => tab.do("setup", { changes: { raw: tab.desk.raw + word("t") }, group: "raw" }),
  raw: (tab, random) => tab.do("setup", { changes: { raw_on: random.below(4) === 0 } }),
  send: (tab) => tab.send(textOf(tab.desk.draft) + word("t")),
  addAnswer: (tab) => tab.do("send", { draftId: nextId(), added: card("assistant", word("t")) }),
  typeResult(tab, random) {
    const target = random.pick(tab.desk.cards.filter(isToolStep));
    if (target) {
      tab.do("editCard", { id: target.id, changes: { results: [{ text: target.results[0].text + word("t") }] } });
    }
  },
  run(tab, random) {
    const { cards, raw_on } = tab.desk;
    const count = random.below(2) ? cards.length : random.below(cards.length + 1);
    tab.start({ count });
    if (!raw_on) assert.deepEqual(tab.texts, cards.slice(0, count).map(textOf), "it runs the messages that were shown");
  },
  fork(tab, random) {
    const { id, reply } = tab.shown ?? {};
    if (reply?.rounds.length) tab.start({ version: id, round: random.below(reply.rounds.length) });
  },
  select: (tab, random) => tab.do("select", { id: random.pick(tab.conversation.branch)?.id }),
  flip(tab, random) {
    const tree = tab.desk.raw_on ? "rawReplies" : "branch";
    const before = tab.conversation[tree];
    const version = random.pick(before.filter(hasOthers));
    if (!version) return;
    const [index, step] = [before.indexOf(version), version.earlier.length ? -1 : 1];
    tab.do("flip", { id: version.id, step });
    const after = tab.conversation[tree];
    assert.deepEqual(after.slice(0, index), before.slice(0, index), "a flip leaves earlier messages alone");
    const back = reduce(tab.editor, { type: "flip", id: after[index].id, step: -step }).conversation[tree];
    if (!isEmpty(version)) assert.deepEqual(cardsOf(back), cardsOf(before), "flipping back restores the branch");
  },
  move: (tab, random) => tab.do("moveCard", { id: random.pick(tab.desk.cards)?.id, step: random.pick([-1, 1]) }),
  fix(tab, random) {
    const copies = (each) => random.pick([[each], [each], [{ ...each, id: nextId() }], [card("user", ""), each]]);
    const cards = tab.desk.cards.flatMap(copies);
    if (random.below(3) === 0) cards.reverse();
    tab.do("fix", { desk: { ...tab.desk, cards } });
    assert.deepEqual(tab.texts, cards.map(textOf));
  },
  branch(tab, random) {
    const { draft } = tab.desk;
    const cards = [...tab.desk.cards.slice(0, random.below(4)), card("user", word("t"))].slice(0, random.below(5));
    tab.do("branch", { desk: { ...tab.desk, cards, draft: card("user", "") } });
    assert.deepEqual([tab.texts, tab.desk.draft], [cards.map(textOf), draft]);
  },
  fromRaw(tab, random) {
    const cards = [...tab.desk.cards.slice(0, random.below(4)), card("user", word("t"))].slice(0, random.below(5));
    tab.do("fromRaw", { desk: { ...tab.desk, cards, draft: card("user", "") } });
    assert.deepEqual(tab.texts, cards.map(textOf));
  },
  deleteCard(tab, random) {
    const target = random.pick(tab.desk.cards);
    const others = tab.desk.cards.filter((each) => each !== target).map(textOf);
    tab.do("deleteCard", { id: target?.id });
    assert.deepEqual(tab.texts, others);
    return wordsIn([target]);
  },
  deleteGap(tab, random) {
    const gap = random.pick(tab.conversation.branch.filter((version) => !version.cards.length));
    tab.do("deleteVersion", { id: gap?.id });
    return wordsIn([gap]);
  },
  undo(tab) {
    const before = tab.editor;
    tab.do("undo");
    if (before.past.length) assert.deepEqual(reduce(tab.editor, { type: "redo" }).conversation, before.conversation);
  },
  redo(tab) {
    const before = tab.editor;
    tab.do("redo");
    if (before.future.length) assert.deepEqual(reduce(tab.editor, { type: "undo" }).conversation, before.conversation);
  },
  startAnew: (tab) => tab.do("open", { conversation: conversation() }),
  async openSaved(tab, random) {
    const slots = (await tab.library.database.list()).map(({ slot }) => slot);
    tab.do("open", { conversation: await tab.library.load(random.pick(slots)) });
  },
  async reload(tab) {
    tab.do("setup", { changes: {} }); // Without a change of its own, the tab would load what the other has saved.
    const before = tab.conversation;
    await tab.reload();
    assert.deepEqual({ ...tab.conversation, id: before.id }, before);
  },
};

const RUNNING = {
  token: (tab) => tab.say(word("g")),
  call: (tab) => tab.say(word("g"), [{ name: "tool", arguments: "{}" }]),
  finish: (tab) => tab.end(),
  stop: (tab) => tab.end("stopped by you"),
  fail: (tab) => tab.end("failed"),
  refuse: (tab) => tab.shown.reply.html ? tab.end() : tab.do("cancelRun"),
  type: IDLE.type,
  undo: (tab) => tab.do("undo"),
  reload: IDLE.reload,
};

const OFTEN = ["send", "send", "run", "run", "run", "run", "flip", "flip", "undo", "undo", "undo", "redo", "fork"];

function checkShape(tab) {
  const ids = tab.desk.cards.map(({ id }) => id);
  assert.equal(new Set(ids).size, ids.length, "no two shown cards share an ID");
  const { shown } = tab;
  if (!shown) return;
  assert.ok([...tab.conversation.branch, ...tab.conversation.rawReplies].includes(shown), "the reply is a shown one");
  if (!shown.reply || !shown.cards.length) return;
  assert.ok(wordsIn(shown.reply.html).isSubsetOf(wordsIn(shown.cards)), "the Reply pane agrees with the cards");
}

async function play(seed) {
  const [random, store] = [generator(seed * 7919), database()];
  const tabs = [new Tab(conversation(), store), new Tab(conversation(), store)];
  for (const tab of tabs) await tab.save();
  tabs[1].do("open", { conversation: await tabs[1].library.load(tabs[0].conversation.id) });
  let [saved, deleted, gone] = [new Set(), new Set(), new Set()];
  const log = [];
  for (let step = 0; step < STEPS; step++) {
    const tab = tabs[random.below(8) ? 0 : 1];
    const { running } = tab.editor;
    const name = random.pick(
      running ? [...Object.keys(RUNNING), ...Array(6).fill("token")] : [...Object.keys(IDLE), ...OFTEN],
    );
    log.push(name);
    try {
      const outcome = await (running ? RUNNING : IDLE)[name](tab, random);
      const removed = outcome instanceof Set ? outcome : new Set();
      deleted = deleted.union(removed);
      await tab.save();
      const now = await savedWords(store);
      const excused = (each) =>
        removed.has(each) || (name === "undo" && each.startsWith("t")) || (name === "redo" && deleted.has(each));
      assert.deepEqual([...saved.difference(now)].filter((each) => !excused(each)), [], "nothing vanishes");
      gone = gone.union(saved.difference(now)); // The other tab may still show some of it.
      assert.ok(reachable(tab.conversation).isSubsetOf(now.union(gone)), "all that the tab has is saved");
      saved = now;
      checkShape(tab);
    } catch (error) {
      throw new Error(`Seed ${seed}, after ${log.slice(-12).join(", ")}`, { cause: error });
    }
  }
}

Deno.test(`${SEEDS * STEPS} random actions lose no work`, async () => {
  for (let seed = 1; seed <= SEEDS; seed++) await play(seed);
});
