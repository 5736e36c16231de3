// @ts-check
// Opening a file, a paste or a new conversation. Each gets an ID of its own, so earlier work stays as it is.

/** @import { Conversation, Desk } from "./state/types.js" */
/** @import { OpenList } from "./types.js" */
import { flush, library, savedConversation } from "./autosave.js";
import { $, select } from "./dom.js";
import { options } from "./inspect.js";
import { followAll } from "./links.js";
import { promptOf, run } from "./run.js";
import { call, reviveDesk, upload } from "./server.js";
import { newConversation } from "./state/conversation.js";
import { withOpenedReply } from "./state/replies.js";
import { tabPreferences } from "./storage/preferences.js";
import { assign, dispatch, newId, notify, set, state, until } from "./store.js";

export const KINDS = {
  conversation: "a conversation",
  request: "a request",
  prompt: "a raw prompt",
  reply: "a reply",
  exchange: "a prompt with its reply",
  tools: "a list of tools",
  template: "a chat template",
  dataset: "a dataset",
  recording: "a recording",
};

export const PASTED = "the pasted text";

/** The file cannot be opened because it is not text. */
export class NotText extends Error {
  /** @param {{not_text: string, may_be_media: boolean}} answer */
  constructor({ not_text, may_be_media }) {
    super(not_text);
    this.mayBeMedia = may_be_media;
  }
}

/** @type {Conversation | null} The conversation that was last started, as it was then */
let started = null;

/** The conversation that is shown, if it is still as it was started. */
export const untouched = () => (state.conversation === started ? started : null);

/**
 * Deletes an `untouched` conversation, now that another has taken its place.
 * @param {Conversation | null} spare
 */
export async function discard(spare) {
  await flush();
  if (spare && spare.id !== state.conversation.id) await library.remove(spare.id);
}

/**
 * If the model is running, this waits for it to finish.
 * @param {Conversation} conversation
 */
export async function show(conversation) {
  if (state.running) {
    notify("waiting", { text: "What you opened will be shown when this run ends." });
    await until(() => !state.running);
    notify("waiting", null);
  }
  dispatch({ type: "open", conversation });
  set({ review: null, toolsOpen: false });
  $("toast").hidden = true; // It was about the conversation before.
}

/** Returns what tells whether the messages that are there now still are. */
export function whileTheyStay() {
  const { conversation: { id }, desk: { cards } } = state;
  return () => state.conversation.id === id && cards.every((card, at) => card.id === state.desk.cards[at]?.id);
}

/**
 * Lists what opening changed, for as long as the messages that were opened are there.
 * @param {string[]} conversions
 */
export function reportConversions(conversions) {
  const holds = whileTheyStay();
  notify("opened", conversions.length ? { text: "Converted while opening:", items: conversions, holds } : null);
}

/**
 * Starts a conversation from what the server has read. It keeps the model that is in use.
 * @param {{desk: Desk, conversions?: string[], made_with?: Conversation["madeWith"], reply?: any,
 *   row?: Conversation["row"], fileName?: string, label?: string, linkKey?: string,
 *   ticks?: Conversation["ticks"]}} opened
 * @param {string | null} lesson
 * @param {string} [lessonStart]
 */
export async function adopt(opened, lesson = null, lessonStart) {
  const { desk, conversions = [], made_with, reply, row, fileName, label, linkKey, ticks } = opened;
  const model = state.conversation?.model ?? null;
  const madeWith = made_with ?? (desk.raw_is_ids ? { name: null } : null);
  const revived = reviveDesk(desk);
  const origin = { madeWith, lesson, lessonStart, ticks, row, fileName, label, linkKey };
  const conversation = { ...newConversation(newId(), revived), model, ...origin };
  started = reply ? withReply(conversation, revived, reply) : conversation;
  await show(started);
  if (reply) dispatch({ type: "showRun", on: true });
  reportConversions(conversions);
}

/**
 * The conversation with a reply that was opened, as if it had been run here.
 * @type {(conversation: Conversation, desk: Desk, reply: any) => Conversation}
 */
function withReply(conversation, desk, { round, tokens, labels, cards, ...facts }) {
  const asked = { ...desk, cards: desk.cards.slice(0, desk.cards.length - cards) };
  const rounds = [{
    cards: [],
    prompt: promptOf(round, asked, state.model.name),
    output: { tokens, labels },
    reused: 0,
  }];
  const tree = desk.raw_on || !state.model.has_template ? "rawReplies" : "branch";
  const reply = { ...facts, id: newId(), rounds };
  return { ...conversation, [tree]: withOpenedReply(conversation[tree], tree === "branch" ? cards : 0, reply) };
}

export function startAnew() {
  const { blank, tools } = state.boot;
  return adopt({ desk: { ...blank, tools, raw: state.model?.has_template === false ? state.model.raw_start : "" } });
}

/**
 * A menu for saying what an input really is.
 * @param {(kind: string) => unknown} choose
 */
export const kindMenu = (choose) =>
  select("Open it as", "", { "": "Open it as…", ...KINDS }, (kind) => {
    set(); // The menu goes back to its title.
    return kind && choose(kind);
  }, { class: "kinds" });

/**
 * Shows what the server made of an input: a list, a template's findings, or a conversation.
 * @param {any} answer
 * @param {{source?: Omit<OpenList, "id">, row?: Conversation["row"], replaces?: boolean}} from
 *   With `replaces`, the conversation that was last started is not worth keeping unless it has been changed.
 */
export async function showOpened(answer, { source = {}, row, replaces = Boolean(row && state.conversation.row) }) {
  if (answer.not_text) throw new NotText(answer);
  const control = source.again && kindMenu(source.again);
  if (answer.list) {
    tabPreferences.set("list", answer.list);
    tabPreferences.set("columns", JSON.stringify({ columns: source.columns, unnamed: source.unnamed }));
    notify("opened", null); // It would seem to be about this file.
    return set({ list: { ...source, id: answer.list }, tab: "rows", dialog: null });
  }
  if (answer.template !== undefined) return set({ dialog: { ...answer, kind: "template", control } });
  const spare = replaces ? untouched() : null;
  const fileName = source.file?.name === PASTED ? undefined : source.file?.name;
  await adopt({ ...answer, row, fileName, conversions: row ? [] : answer.conversions });
  set({
    dialog: null,
    toolsOpen: answer.kind === "tools",
    tab: (state.tab === "compare" && answer.reply) || (state.tab === "rows" && !row) ? "playground" : state.tab,
  });
  if (/"(labels|completion_start)"/.test(answer.desk.training)) assign(options, { colour: "training" });
  if (!row) reportKind(answer, control);
  reportReplay(answer, Boolean(row));
  await discard(spare);
  if (row) await reportEarlierCopy(row);
}

/**
 * A row always opens as its list has it, so this points to the copy that was worked on before.
 * @param {NonNullable<Conversation["row"]>} row
 */
async function reportEarlierCopy({ list, number, noun }) {
  const { id } = state.conversation;
  const saved = await library.list().catch(() => []);
  const copy = saved.find(({ slot, row, isEdited }) =>
    isEdited && slot !== id && row?.list === list && row.number === number
  );
  if (!copy) return;
  const goBack = async () => {
    const conversation = await savedConversation(copy.slot);
    if (!conversation) throw new Error("That copy has been deleted.");
    const spare = untouched();
    await show(conversation);
    await discard(spare);
  };
  notify("copy", {
    text: `You opened ${noun} ${number} afresh from the list. Your edited copy is under Open.`,
    severity: "note",
    action: ["Show my copy", goBack],
    holds: () => state.conversation.id === id,
  });
}

/**
 * Says what the input was taken for, until the first edit or, with conversions, for as long as they matter.
 * @type {(answer: {format: string, conversions: string[]}, control: unknown) => void}
 */
function reportKind({ format, conversions }, control) {
  const { conversation } = state;
  const converted = conversions.length > 0;
  notify("opened", {
    text: `Taken for ${format}.${converted ? " Converted while opening:" : ""}`,
    items: converted ? conversions : undefined,
    severity: "note",
    control,
    holds: converted ? whileTheyStay() : () => state.conversation === conversation,
  });
}

/**
 * Says how the server renders the request, and offers to run that prompt. In a list, agreement goes without saying.
 * @type {(answer: {replay: {same: boolean | null, explanation: string, desk: Desk | null} | null}, isRow: boolean) => void}
 */
function reportReplay({ replay }, isRow) {
  if (!replay || (isRow && replay.same)) return notify("replay", null);
  const { same, explanation, desk } = replay;
  const { row } = state.conversation;
  /** @type {import("./types.js").Notice["action"]} */
  const action = desk ? ["Run it as the server would", () => adopt({ desk, row }).then(run)] : undefined;
  notify("replay", {
    text: explanation,
    severity: same === false ? "warning" : "note",
    action,
    holds: whileTheyStay(),
  });
}

/**
 * Opens what `ask` gets from the server, which the user can then have read as another kind.
 * Ordinary text goes to `takeProse` instead, if that is given.
 * @type {(ask: (how: {kind?: string}) => Promise<any>,
 *   how: {kind?: string, file?: File, replaces?: boolean, takeProse?: (text: string) => void}) => Promise<void>}
 */
async function openWith(ask, { kind, file, replaces, takeProse }) {
  const answer = await ask(kind ? { kind } : {});
  if (answer.links) return followAll(answer);
  if (answer.is_prose && takeProse) return takeProse(answer.desk.raw);
  /** @param {string} [other] */
  const again = (other) => openWith(ask, { kind: other ?? kind, file, replaces: Boolean(answer.desk) });
  await showOpened(answer, { source: { file, again }, replaces });
}

/** @type {(file: File, kind?: string, takeProse?: (text: string) => void) => Promise<void>} */
export function openFile(file, kind, takeProse) {
  /** @param {{kind?: string}} how */
  const ask = (how) => {
    const max_length = tabPreferences.get("max_length");
    return upload("open", file, { model: state.model.name, ...(max_length && { max_length }), ...how });
  };
  return openWith(ask, { kind, file, takeProse });
}

/** @type {(text: string, kind?: string, takeProse?: (text: string) => void) => Promise<void>} */
export const openText = (text, kind, takeProse) => openFile(new File([text], PASTED), kind, takeProse);

/**
 * Opens the file from the command line.
 * @param {boolean} replaces Whether the conversation that is there was started only so that the page has one
 */
export const openServed = (replaces) => openWith((how) => call("served", how), { replaces });
