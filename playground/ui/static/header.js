// @ts-check
// The top bar.

import { isEmbedded } from "./display.js";
import { $, button, h, link, menu, patch, plural, REPEATS, toast, toggle } from "./dom.js";
import { isUnmarkable, lessonInLink, marksIn } from "./lesson-progress.js";
import { modelMenu } from "./models.js";
import { showOpenDialog } from "./open-dialog.js";
import { startAnew } from "./opening.js";
import { call } from "./server.js";
import { isBlank } from "./state/cards.js";
import { hasOthers } from "./state/tree.js";
import { browserPreferences, tabPreferences } from "./storage/preferences.js";
import { dispatch, isRaw, onPaint, set, state } from "./store.js";
import { copy, download } from "./transfer.js";

const TABS = { playground: "Playground", compare: "Compare", lessons: "Lessons", traffic: "Traffic", rows: "Rows" };

/** @param {string} tab */
const isOffered = (tab) => (tab === "traffic" ? state.boot.trusted : tab !== "rows" || state.list);

/** Only what is shown is ever shared, which matters to someone who takes a file for a backup. */
function leftBehind() {
  const { desk, conversation } = state;
  const hidden = [
    desk.raw_on && ![...desk.cards, desk.draft].every(isBlank) && "your messages (Raw is on)",
    desk.raw_on && conversation.rawReplies.length > 0 && "the raw prompt's replies",
    !desk.raw_on && conversation.branch.some(hasOthers) && "the other versions",
    !desk.system_on && !isBlank(desk.system) && "the system text (System is off)",
    !desk.tools_on && desk.tools.length > 0 && "the tools (Tools is off)",
  ].filter(Boolean);
  return hidden.length ? ` Only what is shown goes along. Left in this browser: ${hidden.join(", ")}.` : "";
}

/** @param {string} key */
async function exportAs(key) {
  const { name, type, text, remark } = await call("export", { desk: state.desk, key });
  download(name, new Blob([text], { type }));
  const remarks = `${remark ?? ""}${leftBehind()}`.trim();
  if (remarks) toast(remarks);
}

/**
 * All of a link but its origin. The conversation comes last, since its checksum shows when a link was cut short.
 * @param {string} fragment
 */
async function linkEnd(fragment, isOwn = false) {
  return `${location.pathname}#${await lessonInLink(isOwn)}c=${fragment}`;
}

async function copyLink() {
  const answer = call("link", { desk: state.desk });
  const address = answer.then(async ({ fragment }) => location.origin + await linkEnd(fragment));
  await copy(address);
  const { left_out } = await answer;
  const warning = left_out.length ? ` Too large to go along: ${left_out.join(", ")}.` : "";
  const local = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname)
    ? " To open it, others paste it under Open in a playground of their own."
    : "";
  const marks = isUnmarkable() ? " The lesson has changed, so the link names it but has no ticks." : "";
  const held = isRaw() ? "raw prompt" : "conversation";
  const { ticks: { met }, count } = marksIn(new URL(await address).hash);
  const goals = met.length ? `, with ${count} of ${plural(met.length, "goal")} met` : "";
  toast(`Copied a link that holds the ${held}${goals}.${marks}${warning}${leftBehind()}${local}`);
}

/** A frame keeps nothing, so this is how its reader takes the conversation along. */
async function openInFull() {
  const { fragment } = await call("link", { desk: state.desk });
  open(await linkEnd(fragment, true), "_blank", "noopener");
}

function flipTheme() {
  const theme = getComputedStyle(document.documentElement).getPropertyValue("--dark") === "1" ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  browserPreferences.set("theme", theme);
}

document.documentElement.dataset.theme = browserPreferences.get("theme") ?? "";

/** @param {"undo" | "redo"} type */
export const travel = (type) => state.running || dispatch({ type });

onPaint(() => {
  const { boot, editor, tab } = state;
  const running = Boolean(state.running);
  tabPreferences.set("tab", tab);
  if (isEmbedded) return patch($("bar"), h("span.gap"), link("Open in the playground ↗", openInFull));
  const tabs = Object.entries(TABS).filter(([name]) => isOffered(name)).map(([name, label]) =>
    toggle(label, tab === name, () => set({ tab: name }))
  );
  patch(
    $("bar"),
    h("nav.line", null, tabs),
    h("span.gap"),
    h(
      "span.joined",
      { hidden: !editor.past.length && !editor.future.length },
      button("Undo", () => travel("undo"), { ...REPEATS, disabled: running || !editor.past.length }),
      button("Redo", () => travel("redo"), { ...REPEATS, disabled: running || !editor.future.length }),
    ),
    modelMenu(),
    button("New", startAnew, { disabled: running }),
    button("Open", showOpenDialog, { disabled: running }),
    menu(
      "Export",
      { class: "right" },
      Object.entries(boot.exports).map(([key, label]) => button(label, () => exportAs(key))),
      button("Copy link", copyLink),
    ),
    button("◐", flipTheme, { ...REPEATS, "aria-label": "Switch between light and dark" }),
  );
  $("stream").hidden = $("reply").hidden = $("reply-height-divider").hidden = tab === "compare";
});
