// @ts-check
// What is dropped or pasted anywhere on the page. Its content decides whether it is opened or added to a message.

import { toast } from "./dom.js";
import { NotText, openFile, openText, PASTED } from "./opening.js";
import { upload } from "./server.js";
import { textOf, withLastText } from "./state/cards.js";
import { edit, editCard, isRaw, notify, set, state } from "./store.js";
import { attach } from "./uploads.js";

/** @type {(event: Event, selector: string) => HTMLElement | null} */
const within = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

/** @param {Event} event */
export const inField = (event) => within(event, "textarea, input:not([type=checkbox])");

/**
 * Such a file need not be sent twice to learn that it is not text. Browsers also call TypeScript a video.
 * @param {File} file
 */
const isLabelledMedia = ({ type, name }) => /^(image|audio|video)\//.test(type) && !/\.m?ts$/i.test(name);

/** @param {string} text */
function addToMessage(text) {
  /** @param {string} written */
  const joined = (written) => (written ? `${written}\n\n${text}` : text);
  editCard(state.desk.draft.id, (draft) => ({ parts: withLastText(draft, joined) }));
}

/** @param {string} text */
function pasteAsMessage(text) {
  addToMessage(text);
  set({ tab: state.tab === "lessons" ? "lessons" : "playground" });
  toast("That text is in no known format, so it went into the message box.");
}

/** @type {(event: Event, files: File[]) => Promise<void>} */
async function take(event, files) {
  event.preventDefault();
  const card = within(event, "[data-card]")?.dataset.card ?? null;
  const takeProse = within(event, "#composer") && !isRaw() ? addToMessage : undefined;
  /** @type {File[]} */
  const media = [];
  for (const file of files) {
    if (isLabelledMedia(file)) media.push(file);
    else {await openFile(file, undefined, takeProse).catch((error) =>
        error instanceof NotText && error.mayBeMedia ? media.push(file) : reportError(error)
      );}
  }
  if (files.length - media.length > 1 && !takeProse) {
    toast("Each file was opened by itself. To check a response against its request, paste both as one text.");
  }
  await attach(card, media);
}

/**
 * A request or a log in the composer would be sent to the model as a question, which is seldom what was meant.
 * @param {string} text
 */
async function offerToOpen(text) {
  const { id } = state.conversation;
  const { taken_for: found } = await upload("recognise", new File([text], PASTED)).catch(() => ({}));
  if (!found || (isRaw() && found.kind === "prompt")) return;
  const pasted = text.replace(/\r\n?/g, "\n");
  const open = async () => {
    /** @param {string} written */
    const without = (written) => written.replace(pasted, "");
    if (isRaw()) edit({ raw: without(state.desk.raw) });
    else editCard(state.desk.draft.id, (draft) => ({ parts: withLastText(draft, without) }));
    await openText(text);
  };
  notify("pasted", {
    text: `What you pasted looks like ${found.format}.`,
    severity: "note",
    action: ["Open it", open],
    holds: () => state.conversation.id === id && (isRaw() ? state.desk.raw : textOf(state.desk.draft)).includes(pasted),
  });
}

addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => event.dataTransfer?.files.length && take(event, [...event.dataTransfer.files]));
addEventListener("paste", (event) => {
  const data = event.clipboardData;
  // Office programs put a picture of the selection beside its text.
  if (data?.files.length && !data.types.includes("text/rtf")) return take(event, [...data.files]);
  const text = data?.getData("text/plain");
  if (text && !inField(event)) return openText(text, undefined, isRaw() ? undefined : pasteAsMessage);
  if (text && within(event, "[data-testid=composer]")) return offerToOpen(text);
});
