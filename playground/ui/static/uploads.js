// @ts-check
// Adding files to a message. They are sent one at a time, in order, and wait while the server is away.

/** @import { Part } from "./state/types.js" */
import { toast } from "./dom.js";
import { call, media, ServerAway, upload } from "./server.js";
import { editableParts } from "./state/cards.js";
import { editCard, notify, set, state } from "./store.js";
import { download, pickFiles } from "./transfer.js";

let pending = 0;
let queue = Promise.resolve();

export const isUploading = () => pending > 0;

addEventListener("beforeunload", (event) => isUploading() && event.preventDefault());

/** @type {(blob: Blob) => Promise<string>} */
const dataUrl = (blob) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(/** @type {string} */ (reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });

/**
 * A video as the server has stored it, with its tags overwritten.
 * @type {(file: File, video: {type: string, blanks: [start: number, end: number, head: number[]][]}) => Promise<Blob>}
 */
async function withoutTags(file, { type, blanks }) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  for (const [start, end, head] of blanks) bytes.fill(0, start, end).set(head, start);
  return new Blob([bytes], { type });
}

/**
 * The parts that a file becomes. With `prefer` at "audio", only the sound of a video is taken.
 * @type {(file: File, prefer: string) => Promise<Part[]>}
 */
async function partsOf(file, prefer) {
  const { parts, video } = await upload("attach", file, { prefer });
  if (video) media.set(parts[0].url, await dataUrl(await withoutTags(file, video)));
  return parts;
}

/** @type {typeof partsOf} */
async function send(file, prefer) {
  try {
    return await partsOf(file, prefer);
  } catch (error) {
    if (!(error instanceof ServerAway)) throw error;
    const text = `${file.name} will be added when the server is back.`;
    notify("unsent", { text, action: ["Save it as a file", () => download(file.name, file)], dismiss: null });
    await error.reconnected;
    notify("unsent", null);
    // Only once more: a server that hangs up on this very file would otherwise be asked for ever.
    return partsOf(file, prefer);
  }
}

/**
 * Pictures and videos go before the last text and clips after it, the order that Gemma does best with.
 * @type {(id: string | null, added: Part[]) => void}
 */
function insert(id, added) {
  const { system, draft, cards } = state.desk;
  // If its card has gone, or is locked by a run, the composer takes it.
  const card = (!state.editor.running && [system, ...cards].find((each) => each.id === id)) || draft;
  const parts = editableParts(card);
  const at = added[0].type === "audio" ? parts.length : parts.findLastIndex((part) => part.type === "text");
  editCard(card.id, () => ({ parts: parts.toSpliced(at, 0, ...added) }));
}

/**
 * Adds files to the card with this ID, or without one to the composer. One that fails does not stop the others.
 * @type {(id: string | null, files: File[], prefer?: string) => Promise<void>}
 */
export function attach(id, files, prefer = "image") {
  pending++;
  queue = queue.then(async () => {
    const remarks = [];
    for (const file of files) {
      try {
        const parts = await send(file, prefer);
        if (parts.length > 1) {
          remarks.push(`${file.name} is longer than 30 seconds, so it became ${parts.length} consecutive clips.`);
        }
        insert(id, parts);
      } catch (error) {
        remarks.push(/** @type {Error} */ (error).message);
      }
    }
    if (remarks.length) toast(remarks.join(" "));
    pending--;
    set();
  });
  return queue;
}

/** Lets the server load its audio libraries while the user is still choosing or speaking. */
export const expectAudio = () => call("expect_audio").catch(() => {});

/** @type {(id: string | null, kind: string) => void} */
export function chooseFiles(id, kind) {
  pickFiles(`${kind}-file`, (files) => attach(id, files, kind))();
  if (kind === "audio") expectAudio();
}
