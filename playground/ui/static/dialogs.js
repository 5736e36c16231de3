// @ts-check
// The one modal dialog. If `state.dialog` has an `answer`, that is called with false when the dialog goes.

import { cameraDialog } from "./capture.js";
import { $, button, h, link, patch } from "./dom.js";
import { mendedDialog } from "./file-list.js";
import { pictureDialog } from "./media.js";
import { openDialog, templateDialog } from "./open-dialog.js";
import { referenceDialog } from "./reference.js";
import { onPaint, set, state } from "./store.js";
import { toolDialog } from "./tool-dialog.js";

/** @param {{confirm: string[], agree: string, answer: (agreed: boolean) => void}} dialog */
function confirmDialog({ confirm, agree, answer }) {
  const accept = () => {
    answer(true);
    set({ dialog: null });
  };
  return {
    title: "Before this run",
    body: confirm.map((text) => h("p", null, text)),
    actions: button(agree, accept, { class: "primary" }),
  };
}

/** @type {Record<string, (dialog: any) => {title: string, body: unknown, actions?: unknown, wide?: boolean}>} */
const DIALOGS = {
  camera: cameraDialog,
  confirm: confirmDialog,
  mended: mendedDialog,
  open: openDialog,
  picture: pictureDialog,
  reference: referenceDialog,
  template: templateDialog,
  tool: toolDialog,
};
const box = /** @type {HTMLDialogElement} */ ($("dialog"));
/** @type {((agreed: boolean) => void) | undefined} */
let waiting;

box.onclose = () => {
  if (!box.open) set({ dialog: null }); // Otherwise another dialog has already taken its place.
};

onPaint(() => {
  const { dialog } = state;
  if (dialog?.answer !== waiting) waiting?.(false);
  waiting = dialog?.answer;
  if (!dialog) {
    box.close();
    return patch($("dialog-body"));
  }
  const { title, body, actions, wide } = DIALOGS[dialog.kind](dialog);
  const close = link("✕", () => set({ dialog: null }), { "aria-label": "Close" });
  box.className = wide ? "wide" : "";
  patch(
    $("dialog-body"),
    h(
      "div.stack",
      { key: dialog.kind },
      h("div.line", null, h("h2", { id: "dialog-title" }, title), h("span.gap"), close),
      dialog.error && h("p.finding.error", { role: "alert" }, dialog.error),
      h("div.stack", null, body),
      actions && h("div.line", null, h("span.gap"), actions),
    ),
  );
  if (!box.open) box.showModal();
});
