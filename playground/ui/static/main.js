// Starts the page, and takes what is dropped, pasted or pressed anywhere on it.

import { resume } from "./autosave.js";
import "./compare.js";
import "./composer.js";
import "./dialogs.js";
import { toast } from "./dom.js";
import "./findings.js";
import "./header.js";
import "./lessons.js";
import { attach } from "./media.js";
import { firstModel } from "./models.js";
import { adopt, openFile, openLink, openText, startAnew } from "./opening.js";
import "./reply.js";
import { run } from "./run.js";
import { call } from "./server.js";
import { edit, notify, set, state, undo } from "./store.js";
import "./stream.js";

const inField = (event) => event.target.closest("textarea, input");
const isText = (file) => /\.(jsonl?|ndjson|txt|log)$/i.test(file.name) || /^text\/|json/.test(file.type);

async function take(event, files) {
  event.preventDefault();
  const card = (!state.running && event.target.closest("[data-card]")?.dataset.card) || "draft";
  for (const file of files) await (isText(file) ? openFile(file) : attach(card, [file]));
}

/** A plain Error is a message for the person. Anything else is a fault, and goes to the console too. */
function report(event, error) {
  const aborted = error?.name === "AbortError";
  if (aborted || error?.name === "Error") event.preventDefault();
  if (error && !aborted) toast(error.message);
}

addEventListener("unhandledrejection", (event) => report(event, event.reason));
addEventListener("error", (event) => report(event, event.error));
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => event.dataTransfer.files.length && take(event, [...event.dataTransfer.files]));
addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain");
  // Office programs put a picture of the selection beside its text.
  if (event.clipboardData.files.length && !event.clipboardData.types.includes("text/rtf"))
    return take(event, [...event.clipboardData.files]);
  if (text && !inField(event)) return openText(text);
});
addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || state.dialog) return;
  if (event.key === "z" && !inField(event)) undo();
  if (event.key !== "Enter") return;
  event.preventDefault();
  return run();
});
addEventListener("hashchange", openLink);

/** What the command line gave is put on the desk once, and not again after every restart. */
function isNew(name, fingerprint) {
  const changed = fingerprint && localStorage[name] !== fingerprint;
  if (changed) localStorage[name] = fingerprint;
  return changed;
}

async function firstDesk({ file, tools, tools_fingerprint, examples }) {
  const resumed = await resume().catch(() => false);
  if (isNew("file", file) || (file && !resumed)) adopt(await call("example", { id: null }));
  else if (!resumed && tools.length) startAnew();
  else if (!resumed) adopt(await call("example", { id: examples[0].id }));
  if (isNew("tools", tools_fingerprint))
    edit({ tools: (await call("with_own_tools", { desk: state.desk, model: null })).tools, tools_on: true });
  await openLink().catch((error) => notify("link", { text: error.message }));
}

document.documentElement.dataset.theme = localStorage.theme ?? "";
set({ boot: await call("boot") });
await firstDesk(state.boot);
await firstModel();
