// @ts-check
// What each action does to a conversation. reducer.js adds the history.

/** @import { Card, Conversation, Desk, Setup } from "./types.js" */
import { blankCard, isBlank } from "./cards.js";
import { append, branchTo, deleteCard, editCard, moveCard, rewrite } from "./messages.js";
import { cardsOf, flip, remove, written } from "./tree.js";

/**
 * @typedef {{type: "setup", changes: Partial<Setup>}
 *   | {type: "model", model: Conversation["model"]}
 *   | {type: "acceptModel"}
 *   | {type: "editCard", id: string, changes: Partial<Card>}
 *   | {type: "send", draftId: string, added?: Card}
 *   | {type: "deleteCard", id: string}
 *   | {type: "moveCard", id: string, step: number}
 *   | {type: "flip", id: string, step: number}
 *   | {type: "deleteVersion", id: string}
 *   | {type: "fix", desk: Desk}
 *   | {type: "branch", desk: Desk}
 *   | {type: "toRaw", raw: string, isIds: boolean, model: string}
 *   | {type: "fromRaw", desk: Desk}} Edit
 */

/** @type {(id: string, desk: Desk) => Conversation} */
export function newConversation(id, { cards, ...setup }) {
  return {
    id,
    setup: {
      ...setup,
      opening: setup.opening ?? { kind: "answer", text: "" },
      empty_thought: setup.empty_thought ?? false,
    },
    branch: cards.map(written),
    rawReplies: [],
    rawFilled: null,
    model: null,
    madeWith: null,
    lesson: null,
  };
}

/** @type {(conversation: Conversation) => Desk} */
export const deskOf = ({ setup, branch }) => ({ ...setup, cards: cardsOf(branch) });

/** @type {(conversation: Conversation, changes: Partial<Setup>) => Conversation} */
export const withSetup = (conversation, changes) => ({ ...conversation, setup: { ...conversation.setup, ...changes } });

/** @type {(conversation: Conversation, edit: Edit) => Conversation} */
export function edited(conversation, edit) {
  const { setup, branch } = conversation;
  switch (edit.type) {
    case "setup":
      return withSetup(conversation, edit.changes);
    case "model":
      return { ...conversation, model: edit.model };
    case "acceptModel":
      return { ...conversation, madeWith: null };
    case "editCard":
      if (edit.id === setup.draft.id) return withSetup(conversation, { draft: { ...setup.draft, ...edit.changes } });
      if (edit.id === setup.system.id) return withSetup(conversation, { system: { ...setup.system, ...edit.changes } });
      return { ...conversation, branch: editCard(branch, edit.id, edit.changes) };
    case "send": {
      const sent = isBlank(setup.draft) ? [] : [setup.draft];
      const cards = edit.added ? [...sent, edit.added] : sent;
      if (!cards.length) return conversation;
      const draft = sent.length ? blankCard(edit.draftId, "user") : setup.draft;
      return { ...withSetup(conversation, { draft, add_generation_prompt: null }), branch: append(branch, cards) };
    }
    case "deleteCard":
      return { ...conversation, branch: deleteCard(branch, edit.id) };
    case "moveCard":
      return { ...conversation, branch: moveCard(branch, edit.id, edit.step) };
    case "flip":
    case "deleteVersion": {
      const tree = conversation.rawReplies[0]?.id === edit.id ? "rawReplies" : "branch";
      const versions = conversation[tree];
      const index = versions.findIndex((version) => version.id === edit.id);
      if (index < 0) return conversation;
      if (edit.type === "flip") return { ...conversation, [tree]: flip(versions, index, edit.step) };
      // A gap has nothing of its own, so deleting it deletes the versions that it holds.
      return {
        ...conversation,
        [tree]: versions[index].reply ? remove(versions, index) : versions.toSpliced(index, 1),
      };
    }
    case "fix": {
      const { cards, ...changes } = edit.desk;
      return { ...withSetup(conversation, changes), branch: rewrite(branch, cards) };
    }
    case "branch": {
      const { cards, ...changes } = edit.desk;
      return { ...withSetup(conversation, { ...changes, draft: setup.draft }), branch: branchTo(branch, cards) };
    }
    case "toRaw":
      return {
        ...withSetup(conversation, { raw_on: true, raw: edit.raw, raw_is_ids: edit.isIds }),
        rawFilled: edit.raw,
        madeWith: edit.isIds ? { name: edit.model } : conversation.madeWith,
      };
    case "fromRaw": {
      const { cards, ...changes } = edit.desk;
      const before = append(branch, isBlank(setup.draft) ? [] : [setup.draft]);
      return { ...withSetup(conversation, changes), branch: branchTo(before, cards), rawFilled: setup.raw };
    }
  }
}
