// @ts-check
// The page's state, and painting after each change. The user's work changes only through `dispatch`.

/** @import { Card, Conversation, Desk, Editor, Setup } from "./state/types.js" */
/** @import { Boot, Job, Model, Notice, OpenList, Review, Stream } from "./types.js" */
import { deskOf } from "./state/conversation.js";
import { newEditor, reduce } from "./state/reducer.js";
import { selectedVersion } from "./state/replies.js";

export { newId } from "./state/ids.js";

/**
 * @typedef {object} State
 * @property {Boot} boot What the server offers
 * @property {Model} model The conversation's model, once it has loaded
 * @property {Editor} editor
 * @property {Conversation} conversation The editor's
 * @property {Desk} desk The conversation's. It stays the same object for as long as it stays equal.
 * @property {Job | null} running
 * @property {Stream | null} stream The next prompt
 * @property {Review | null} review
 * @property {Record<string, Notice | null>} notices By cause
 * @property {string} tab
 * @property {OpenList | null} list The file whose rows are listed
 * @property {any} dialog Its `kind`, and whatever that kind keeps
 * @property {{message?: number, ranges?: number[][], quietly?: boolean} | null} lit The tokens to light
 * @property {{start: number, index: number} | null} pointed The soft token under the pointer
 * @property {boolean} toolsOpen
 */

/** The first five keys are set as the page starts. `onPaint` waits for them. */
export const state = /** @type {State} */ ({
  running: null,
  stream: null,
  review: null,
  notices: {},
  tab: "playground",
  list: null,
  dialog: null,
  lit: null,
  pointed: null,
  toolsOpen: false,
});

/** @type {Set<() => unknown>} */
const painters = new Set();
let scheduled = false;

/** @param {() => unknown} painter */
export const onAnyChange = (painter) => painters.add(painter);

/** @param {() => unknown} painter */
export const onPaint = (painter) => onAnyChange(() => state.desk && state.model && painter());

/** @param {Partial<State>} changes */
export function set(changes = {}) {
  Object.assign(state, changes);
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(() => {
    scheduled = false;
    for (const paint of painters) paint();
  });
}

/**
 * Changes what a pane keeps to itself, and paints.
 * @type {<Own extends object>(own: Own, changes: Partial<Own>) => void}
 */
export function assign(own, changes) {
  Object.assign(own, changes);
  set();
}

/** @param {import("./state/reducer.js").Action} action */
export function dispatch(action) {
  const editor = !state.editor && action.type === "open"
    ? newEditor(action.conversation)
    : reduce(state.editor, action);
  const { conversation } = editor;
  const before = state.conversation;
  const same = conversation.setup === before?.setup && conversation.branch === before.branch;
  const stale = conversation.id !== before?.id || (!same && state.lit?.ranges);
  set({ editor, conversation, desk: same ? state.desk : deskOf(conversation), lit: stale ? null : state.lit });
}

/**
 * Consecutive edits of one `group`, such as typing in a field, are undone together.
 * @type {(changes: Partial<Setup>, group?: string) => void}
 */
export const edit = (changes, group) => dispatch({ type: "setup", changes, group });

/**
 * Changes a card, wherever it is. `change` gets the card as it is now, which may be newer than the one that was drawn.
 * @type {(id: string, change: (card: Card) => Partial<Card>, group?: string) => void}
 */
export function editCard(id, change, group) {
  const { system, draft, cards } = state.desk;
  const card = [system, draft, ...cards].find((each) => each.id === id);
  if (card) dispatch({ type: "editCard", id, changes: change(card), group: group && `${id} ${group}` });
}

/** @type {(cause: string, notice: Notice | null) => void} */
export function notify(cause, notice) {
  if (notice || state.notices[cause]) set({ notices: { ...state.notices, [cause]: notice } });
}

export const isRaw = () => state.desk.raw_on || !state.model.has_template;

export const shownVersion = () => selectedVersion(state.editor, isRaw());

/**
 * Resolves as soon as `condition` holds.
 * @type {(condition: () => unknown) => Promise<void>}
 */
export const until = (condition) =>
  new Promise((resolve) => {
    const check = () => {
      if (!condition()) return;
      painters.delete(check);
      resolve();
    };
    painters.add(check);
    check();
  });

/**
 * Calls `work` whenever `inputs()` changes, one call at a time and never for a state that is already past.
 * @type {(inputs: () => unknown[] | false | null, work: () => unknown) => void}
 */
export function follow(inputs, work) {
  /** @type {unknown[]} */
  let done = [];
  let busy = false;
  const check = async () => {
    const now = inputs();
    if (busy || !now || now.every((value, index) => value === done[index])) return;
    [done, busy] = [now, true];
    try {
      await work();
    } finally {
      busy = false;
      check();
    }
  };
  onPaint(check);
}
