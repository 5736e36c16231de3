// The top bar.

import { $, button, copy, download, h, menu, patch, toast, toggle } from "./dom.js";
import { options } from "./inspect.js";
import { modelMenu } from "./models.js";
import { showOpenDialog, startAnew } from "./opening.js";
import { call } from "./server.js";
import { canUndo, onPaint, set, state, undo } from "./store.js";

const TABS = { playground: "Playground", compare: "Compare", lessons: "Lessons" };

async function save(key) {
  const { name, type, text, remark } = await call("export", {
    desk: state.desk,
    key,
    empty_thought: options.colour === "training" && options.emptyThought,
  });
  download(name, text, type);
  if (remark) toast(remark);
}

async function copyLink() {
  const { fragment, left_out } = await call("link", { desk: state.desk });
  const warning = left_out.length ? ` Too large to go along: ${left_out.join(", ")}.` : "";
  await copy(
    `${location.origin}${location.pathname}#c=${fragment}`,
    `Copied a link that holds the conversation.${warning}`,
  );
}

function flipTheme() {
  const dark = getComputedStyle(document.documentElement).getPropertyValue("--dark") === "1";
  document.documentElement.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}

onPaint(() => {
  const { boot, running, tab } = state;
  patch(
    $("bar"),
    h(
      "nav.line",
      null,
      Object.entries(TABS).map(([name, label]) => toggle(label, tab === name, () => set({ tab: name }))),
    ),
    h("span.gap"),
    modelMenu(),
    button("Undo", undo, { disabled: !canUndo() }),
    button("New", startAnew, { disabled: Boolean(running) }),
    button("Open", showOpenDialog, { disabled: Boolean(running) }),
    menu(
      "Export",
      { class: "right" },
      Object.entries(boot.exports).map(([key, label]) => button(label, () => save(key))),
      button("Copy link", copyLink),
    ),
    button("◐", flipTheme, { "aria-label": "Switch between light and dark" }),
  );
  $("stream").hidden = $("reply").hidden = tab === "compare";
});
