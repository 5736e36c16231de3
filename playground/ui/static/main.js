// @ts-check
// Starts the page, and takes the keys that are pressed anywhere on it.

import { lastConversation } from "./autosave.js";
import "./autosize.js";
import "./clicks.js";
import "./compare.js";
import "./composer.js";
import "./dialogs.js";
import "./dividers.js";
import { toast } from "./dom.js";
import { inField } from "./drops.js";
import { resumeList } from "./file-list.js";
import "./findings.js";
import "./focus.js";
import { travel } from "./header.js";
import { openLinkedLesson } from "./lessons.js";
import { openLink } from "./links.js";
import { loadWanted } from "./models.js";
import "./menus.js";
import "./notices.js";
import { adopt, openServed, show, startAnew } from "./opening.js";
import "./reply.js";
import { run } from "./run.js";
import { call } from "./server.js";
import { browserPreferences, tabPreferences } from "./storage/preferences.js";
import { edit, notify, set, state, until } from "./store.js";
import "./stream.js";
import "./traffic.js";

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
addEventListener("keydown", (event) => {
  const action = (event.ctrlKey || event.metaKey) && state.model && !state.dialog && shortcut(event);
  if (!action) return;
  event.preventDefault(); // Otherwise the browser would also undo the last typing, in whichever field that was.
  action();
});
addEventListener("popstate", () => state.conversation && openAddress());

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
async function openFirst({ file, file_has_rows, tools, tools_fingerprint, examples, trusted }) {
  const tab = tabPreferences.get("tab");
  const resumed = await lastConversation().catch((error) =>
    notify("resume", { text: `The last conversation could not be opened, and is still under Open. ${error.message}` })
  );
  await (resumed ? show(resumed) : loadWanted());
  await until(() => state.model); // The server opens things for a model, and the default one may be out of reach.
  if (!resumed) await (file || tools.length ? startAnew() : adopt(await call("example", { id: examples[0].id })));
  const hasList = await resumeList();
  if ((tab === "rows" && hasList) || (tab === "traffic" && trusted)) set({ tab });
  if (isNew("file", file) || (file && !resumed) || (file_has_rows && !hasList)) {
    await openServed(!resumed).catch(reportError);
  }
  if (isNew("tools", tools_fingerprint)) {
    edit({ tools: (await call("with_own_tools", { desk: state.desk, model: null })).tools, tools_on: true });
  }
  await openAddress();
}

set({ boot: await call("boot") });
await openFirst(state.boot);
