// The one modal dialog, and the lasting notices.

import { cameraDialog } from "./capture.js";
import { $, button, h, link, patch } from "./dom.js";
import { pictureDialog } from "./media.js";
import { openDialog, rowsDialog } from "./opening.js";
import { referenceDialog } from "./reference.js";
import { notify, onAnyChange, onPaint, set, state } from "./store.js";
import { thinkingDialog } from "./thinking.js";
import { toolDialog } from "./tools.js";

const confirmDialog = ({ confirm, agree, answer }) => ({
  title: "Before this run",
  body: confirm.map((text) => h("p", null, text)),
  actions: button(
    agree,
    () => {
      answer(true);
      set({ dialog: null });
    },
    { class: "primary" },
  ),
});

const DIALOGS = {
  camera: cameraDialog,
  confirm: confirmDialog,
  open: openDialog,
  picture: pictureDialog,
  reference: referenceDialog,
  rows: rowsDialog,
  thinking: thinkingDialog,
  tool: toolDialog,
};
const box = $("dialog");

box.onclose = () => {
  if (box.open) return; // Another dialog has already taken its place.
  state.dialog?.answer?.(false);
  set({ dialog: null });
};

onPaint(() => {
  const { dialog } = state;
  if (!dialog) {
    box.close();
    return patch(box);
  }
  const { title, body, actions, wide } = DIALOGS[dialog.kind](dialog);
  box.className = wide ? "wide" : "";
  patch(
    box,
    h(
      "div.stack",
      { key: dialog.kind },
      h(
        "div.line",
        null,
        h("h2", { id: "dialog-title" }, title),
        h("span.gap"),
        link("✕", () => box.close(), { "aria-label": "Close" }),
      ),
      dialog.error && h("p.finding.error", { role: "alert" }, dialog.error),
      h("div.stack", null, body),
      actions && h("div.line", null, h("span.gap"), actions),
    ),
  );
  if (!box.open) box.showModal();
});

function notice([cause, { text, items, action, lasting }]) {
  return h(
    "div.finding.warning",
    { key: cause, "data-cause": cause },
    h(
      "div",
      null,
      text,
      items &&
        h(
          "ul",
          null,
          items.map((item) => h("li", null, item)),
        ),
    ),
    action && button(...action),
    !lasting && link("✕", () => notify(cause, null), { "aria-label": "Dismiss" }),
  );
}

onAnyChange(() =>
  patch(
    $("notices"),
    Object.entries(state.notices)
      .filter(([, each]) => each)
      .map(notice),
  ),
);
