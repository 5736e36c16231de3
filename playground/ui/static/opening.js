// @ts-check
// Opening a file, a paste, a link or a new conversation. Each gets an ID of its own, so earlier work stays as it is.

/** @import { Conversation, Desk } from "./state/types.js" */
import { isEmbedded } from "./display.js";
import { plural } from "./dom.js";
import { call, reviveDesk, upload } from "./server.js";
import { newConversation } from "./state/conversation.js";
import { dispatch, newId, notify, set, state, until } from "./store.js";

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
}

/**
 * Lists what opening changed, for as long as the messages that were opened are there.
 * @param {string[]} conversions
 */
export function reportConversions(conversions) {
  const { conversation: { id }, desk: { cards } } = state;
  const holds = () => state.conversation.id === id && cards.every((card, at) => card.id === state.desk.cards[at]?.id);
  notify("opened", conversions.length ? { text: "Converted while opening:", items: conversions, holds } : null);
}

/**
 * Starts a conversation from what the server has read. It keeps the model that is in use.
 * @param {{desk: Desk, conversions?: string[], made_with?: Conversation["madeWith"]}} opened
 * @param {string | null} lesson
 */
export async function adopt({ desk, conversions = [], made_with }, lesson = null) {
  const model = state.conversation?.model ?? null;
  const madeWith = made_with ?? (desk.raw_is_ids ? { name: null } : null);
  await show({ ...newConversation(newId(), reviveDesk(desk)), model, madeWith, lesson });
  reportConversions(conversions);
}

export function startAnew() {
  const { blank, tools } = state.boot;
  return adopt({ desk: { ...blank, tools, raw: state.model?.has_template === false ? state.model.raw_start : "" } });
}

/** @type {(file: File, row?: number) => Promise<void>} */
export async function openFile(file, row) {
  const answer = await upload("open", file, { model: state.model.name, ...(row && { row }) });
  if (!answer.desk) return set({ dialog: { kind: "rows", file, ...answer } });
  await adopt(answer);
  const { id } = state.conversation;
  const text = `Row ${answer.row} of ${file.name}, which has ${plural(answer.rows, "row")}.`;
  const holds = () => answer.rows > 1 && state.conversation.id === id;
  notify("rows", { text, action: ["Pick another row", () => openFile(file)], holds });
  set({ dialog: null });
}

/** @param {string} text */
export const openText = (text) => openFile(new File([text], "the pasted text"));

/** The link stays in the address bar until it has been opened, so a reload does not lose it. */
export async function openLink() {
  const { hash } = location;
  if (!hash.startsWith("#c=")) return;
  notify("link", null);
  try {
    await adopt(await call("follow", { fragment: hash.slice("#c=".length) }));
    if (location.hash === hash && !isEmbedded) history.replaceState(null, "", location.pathname + location.search);
  } catch (error) {
    const { id } = state.conversation;
    const holds = () => state.conversation.id === id;
    notify("link", { text: /** @type {Error} */ (error).message, action: ["Retry", openLink], holds });
  }
}
