// The page's state. The desk is what a person has set up; it is replaced, never changed in place.

export const state = {
  boot: null, // What the server offers
  model: null,
  slot: null, // Where the desk is autosaved
  lesson: null, // The ID of the lesson that the desk came from
  desk: null,
  versions: [], // The replies to the latest question
  shown: 0,
  running: null,
  showRun: false, // Whether the stream shows the last run, and not the next prompt
  stream: null,
  review: null,
  notices: {}, // Lasting messages, by cause
  tab: "playground",
  dialog: null,
  lit: null, // {message} or {ranges} of tokens
  pointed: null, // The soft token under the pointer
  toolsOpen: false,
};

const painters = [];
const past = [];
let scheduled = false;
let lastGroup = null;

export const onAnyChange = (painter) => painters.push(painter);

/** Most panes have nothing to draw until there is a desk and a model. */
export const onPaint = (painter) => onAnyChange(() => state.desk && state.model && painter());

export function set(changes = {}) {
  Object.assign(state, changes);
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(() => {
    scheduled = false;
    for (const paint of painters) paint();
  });
}

/** For what a pane keeps to itself. */
export function assign(own, changes) {
  Object.assign(own, changes);
  set();
}

/** Lets what happens next be undone. Consecutive steps of one `group`, such as typing in a field, undo together. */
export function remember(group = null) {
  if (group && group === lastGroup) return;
  lastGroup = group;
  const { slot, lesson, desk, versions, shown } = state;
  past.push({ slot, lesson, desk, versions, shown });
  if (past.length > 200) past.shift();
}

export function edit(changes, group) {
  remember(group);
  set({
    desk: { ...state.desk, ...changes },
    lit: state.lit?.ranges ? null : state.lit,
    showRun: state.showRun && Boolean(state.running),
  });
}

/** Puts another conversation on the desk. The present one stays saved in its own slot. */
export function begin(desk) {
  if (state.running) throw new Error("Stop the run first.");
  if (state.desk) remember();
  set({ slot: newId(), lesson: null, desk, versions: [], shown: 0, showRun: false, lit: null });
}

export const canUndo = () => past.length > 0 && !state.running;

export function undo() {
  if (!canUndo()) return;
  lastGroup = null;
  set({ ...past.pop(), showRun: false });
}

/** `notice` is {text, action?: [label, handler]}, or null to take it down. */
export function notify(cause, notice) {
  if (notice || state.notices[cause]) set({ notices: { ...state.notices, [cause]: notice } });
}

export const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

export const newCard = (role, fields) => ({ ...state.boot.blank.draft, id: newId(), role, ...fields });

export const isRaw = () => state.desk.raw_on || !state.model.has_template;

export const isBlank = (card) => card.parts.every((part) => part.type === "text" && !part.text.trim());

/** Changes the card that has this id, wherever it is on the desk. */
export function editCard(id, change, group) {
  const apply = (card) => (card.id === id ? { ...card, ...change(card) } : card);
  const { system, draft, cards } = state.desk;
  const inList = id !== system.id && id !== draft.id;
  edit({ system: apply(system), draft: apply(draft), cards: inList ? cards.map(apply) : cards }, group);
}

/** Calls `work` whenever `inputs()` changes, one call at a time and never for a state that is already past. */
export function follow(inputs, work) {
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
