// @ts-check
// Starts the page, and takes what is dropped, pasted or pressed anywhere on it.

import { lastConversation } from "./autosave.js";
import "./autosize.js";
import "./clicks.js";
import "./compare.js";
import "./composer.js";
import "./dialogs.js";
import { toast } from "./dom.js";
import "./findings.js";
import { travel } from "./header.js";
import { openLinkedLesson } from "./lessons.js";
import { loadWanted } from "./models.js";
import "./notices.js";
import { adopt, openFile, openLink, openText, show, startAnew } from "./opening.js";
import "./reply.js";
import { run } from "./run.js";
import { call } from "./server.js";
import { browserPreferences } from "./storage/preferences.js";
import { edit, notify, set, state, until } from "./store.js";
import "./stream.js";
import { attach } from "./uploads.js";

/** @type {(event: Event, selector: string) => HTMLElement | null} */
const within = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

/** @param {Event} event */
const inField = (event) => within(event, "textarea, input:not([type=checkbox])");

/** @param {File} file */
const isText = (file) => /\.(jsonl?|ndjson|txt|log)$/i.test(file.name) || /^text\/|json/.test(file.type);

/** @type {(event: Event, files: File[]) => Promise<void>} */
async function take(event, files) {
  event.preventDefault();
  const card = within(event, "[data-card]")?.dataset.card ?? null;
  for (const file of files.filter(isText)) await openFile(file).catch(reportError);
  await attach(card, files.filter((file) => !isText(file)));
}

/**
 * A plain Error is a message for the person. Anything else is a fault, and goes to the console too.
 * @type {(event: Event, error?: Error) => void}
 */
function report(event, error) {
  const aborted = error?.name === "AbortError";
  if (aborted || error?.name === "Error") event.preventDefault();
  if (error && !aborted) toast(error.message);
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const key = event.key.toLowerCase();
  if (key === "enter") return run;
  if (inField(event)) return null; // A field has the browser's own, finer, undo.
  if (key === "z") return () => travel(event.shiftKey ? "redo" : "undo");
  return key === "y" && event.ctrlKey ? () => travel("redo") : null;
}

const openAddress = () => Promise.all([openLink(), openLinkedLesson()]);

addEventListener("unhandledrejection", (event) => report(event, event.reason));
addEventListener("error", (event) => report(event, event.error));
addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => event.dataTransfer?.files.length && take(event, [...event.dataTransfer.files]));
addEventListener("paste", (event) => {
  const data = event.clipboardData;
  // Office programs put a picture of the selection beside its text.
  if (data?.files.length && !data.types.includes("text/rtf")) return take(event, [...data.files]);
  const text = data?.getData("text/plain");
  if (text && !inField(event)) return openText(text);
});
addEventListener("keydown", (event) => {
  const action = (event.ctrlKey || event.metaKey) && state.model && !state.dialog && shortcut(event);
  if (!action) return;
  event.preventDefault(); // Otherwise the browser would also undo the last typing, in whichever field that was.
  action();
});
addEventListener("hashchange", () => state.conversation && openAddress());

/**
 * What the command line gave is opened once, and not again after every restart.
 * @type {(name: string, fingerprint: string | null) => boolean}
 */
function isNew(name, fingerprint) {
  if (!fingerprint || browserPreferences.get(name) === fingerprint) return false;
  browserPreferences.set(name, fingerprint);
  return true;
}

/** @param {import("./types.js").Boot} boot */
async function openFirst({ file, tools, tools_fingerprint, examples }) {
  const resumed = await lastConversation().catch((error) =>
    notify("resume", { text: `The last conversation could not be opened, and is still under Open. ${error.message}` })
  );
  await (resumed ? show(resumed) : loadWanted());
  await until(() => state.model); // The server opens things for a model, and the default one may be out of reach.
  if (isNew("file", file) || (file && !resumed)) await adopt(await call("example", { id: null }));
  else if (!resumed && tools.length) await startAnew();
  else if (!resumed) await adopt(await call("example", { id: examples[0].id }));
  if (isNew("tools", tools_fingerprint)) {
    edit({ tools: (await call("with_own_tools", { desk: state.desk, model: null })).tools, tools_on: true });
  }
  await openAddress();
}

set({ boot: await call("boot") });
await openFirst(state.boot);
