// @ts-check
// The one function through which every change to the user's work goes: `reduce(editor, action)`. It is pure.

/** @import { Branch, Conversation, Editor, Reply } from "./types.js" */
/** @import { Edit } from "./conversation.js" */
/** @import { Progress, Start } from "./replies.js" */
import { edited, withSetup } from "./conversation.js";
import { holderOf } from "./messages.js";
import { growReply, isFromModel, startReply, withReply } from "./replies.js";
import { withRepliesOf } from "./tree.js";

/**
 * @typedef {(Edit & {group?: string})
 *   | {type: "open", conversation: Conversation}
 *   | {type: "undo"}
 *   | {type: "redo"}
 *   | {type: "rename", from: string, to: string}
 *   | {type: "select", id: string}
 *   | {type: "showRun", on: boolean}
 *   | {type: "startRun", id: string, start: Start, raw: boolean, model: string}
 *   | {type: "progress", progress: Progress}
 *   | {type: "endRun", changes: Partial<Reply>}
 *   | {type: "cancelRun"}} Action
 */

/** The `group` of an edit that is undone together with the run that follows it. */
export const WITH_THE_RUN = "run";

const UNDO_STEPS = 200;
const NOTHING_PICKED = { group: null, selected: null, showRun: false };

/** @type {(conversation: Conversation) => Editor} */
export const newEditor = (conversation) => ({ conversation, past: [], future: [], running: null, ...NOTHING_PICKED });

/** @type {(editor: Editor, action: Action) => Editor} */
export function reduce(editor, action) {
  const { conversation, past, future, running } = editor;
  if (running && !isAllowedInRun(action, conversation)) return editor;
  switch (action.type) {
    case "open":
      // Undo goes back to the conversation that was left, and no further: its history may be out of date by then.
      return {
        ...newEditor(action.conversation),
        past: action.conversation.id === conversation.id ? [] : [conversation],
      };
    case "undo": {
      const before = past.at(-1);
      if (!before) return editor;
      const restored = before.id === conversation.id ? keepingReplies(before, conversation) : before;
      return { ...newEditor(restored), past: past.slice(0, -1), future: [...future, conversation] };
    }
    case "redo": {
      const after = future.at(-1);
      return after ? { ...newEditor(after), past: [...past, conversation], future: future.slice(0, -1) } : editor;
    }
    case "rename":
      return everywhere(editor, (each) => (each.id === action.from ? { ...each, id: action.to } : each));
    case "select":
      return { ...editor, selected: action.id };
    case "showRun":
      return { ...editor, showRun: action.on };
    case "startRun":
      return startRun(editor, action);
    case "progress":
      return { ...withRunning(editor, (branch) => growReply(branch, action.progress)), showRun: true };
    case "endRun":
      return { ...withRunning(editor, (branch) => withReply(branch, action.changes)), running: null };
    case "cancelRun":
      return running ? cancelRun(editor, running.before[running.tree]) : editor;
    default:
      return applyEdit(editor, action);
  }
}

/**
 * While a run writes to the tree, only the rest of the conversation can be edited.
 * @type {(action: Action, conversation: Conversation) => boolean}
 */
const isAllowedInRun = (action, { setup }) =>
  action.type === "editCard"
    ? action.id === setup.draft.id
    : ["setup", "model", "acceptModel", "rename", "showRun", "progress", "endRun", "cancelRun"].includes(action.type);

/** @type {(editor: Editor, conversation: Conversation, group?: string | null) => Editor} */
function withStep(editor, conversation, group = null) {
  const continues = group !== null && group === editor.group;
  const past = continues ? editor.past : [...editor.past.slice(1 - UNDO_STEPS), editor.conversation];
  return { ...editor, conversation, past, future: [], group };
}

/** @type {(editor: Editor, edit: Edit & {group?: string}) => Editor} */
function applyEdit(editor, edit) {
  const before = editor.conversation;
  const after = edited(before, edit);
  if (after === before) return editor;
  const stepped = withStep(editor, after, edit.group);
  if (edit.type === "flip") {
    const index = before.branch.findIndex((version) => version.id === edit.id);
    return { ...stepped, selected: after.branch[index]?.id ?? null, showRun: true };
  }
  const version = edit.type === "editCard" ? after.branch[holderOf(after.branch, edit.id)] : undefined;
  const selected = version && isFromModel(version) ? version.id : null;
  return { ...stepped, selected, showRun: editor.showRun && editor.running !== null };
}

/**
 * Undo never loses what a model generated: a reply that it takes back stays as a hidden version.
 * @type {(before: Conversation, after: Conversation) => Conversation}
 */
function keepingReplies(before, after) {
  const branch = withRepliesOf(before.branch, after.branch);
  const rawReplies = withRepliesOf(before.rawReplies, after.rawReplies);
  return branch === before.branch && rawReplies === before.rawReplies ? before : { ...before, branch, rawReplies };
}

/** @type {(editor: Editor, change: (conversation: Conversation) => Conversation) => Editor} */
const everywhere = (editor, change) => ({
  ...editor,
  conversation: change(editor.conversation),
  past: editor.past.map(change),
  future: editor.future.map(change),
});

/** @type {(editor: Editor, action: Action & {type: "startRun"}) => Editor} */
function startRun(editor, { id, start, raw, model }) {
  const before = editor.conversation;
  const tree = raw ? "rawReplies" : "branch";
  const branch = startReply(before[tree], start, { id, model, settings: before.setup.settings });
  const goesBack = !raw && branch[branch.length - 1].earlier.length > 0;
  // The empty thought is for training data, and no run is given it.
  const setup = { empty_thought: false, ...(goesBack && { add_generation_prompt: null }) };
  const stepped = withStep(editor, { ...withSetup(before, setup), [tree]: branch }, WITH_THE_RUN);
  return { ...stepped, ...NOTHING_PICKED, running: { id, tree, before } };
}

/**
 * Changes the branch that the run ends, also in the steps that were taken meanwhile, so that Undo finds it whole.
 * @type {(editor: Editor, change: (branch: Branch) => Branch) => Editor}
 */
function withRunning(editor, change) {
  if (!editor.running) return editor;
  const { tree } = editor.running;
  const branch = editor.conversation[tree];
  const changed = change(branch);
  return everywhere(editor, (each) => (each[tree] === branch ? { ...each, [tree]: changed } : each));
}

/**
 * Takes back a run that was refused or declined, as if it had not been asked for.
 * @type {(editor: Editor, branch: Branch) => Editor}
 */
function cancelRun(editor, branch) {
  const tree = editor.running?.tree ?? "branch";
  const restored = withRunning(editor, () => branch);
  const start = editor.past.findLastIndex((each) => each[tree] === branch);
  return { ...restored, past: restored.past.filter((_, index) => index !== start), running: null };
}
