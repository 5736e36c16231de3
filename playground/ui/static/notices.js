// @ts-check
// The lasting messages under the top bar. Each is shown only while its subject is there.

/** @import { Notice } from "./types.js" */
import { $, button, h, link, patch, placeToast } from "./dom.js";
import { modelNotices } from "./models.js";
import { notify, onAnyChange, state } from "./store.js";

/** @param {[cause: string, notice: Notice | null]} entry */
function noticeView([cause, notice]) {
  if (!notice || notice.holds?.() === false) return null;
  const { text, details, items, action, control, severity = "warning", dismiss = () => notify(cause, null) } = notice;
  return h(
    "div.finding",
    { key: cause, class: severity, "data-cause": cause },
    h(
      "div",
      null,
      text,
      details && h("details.more", null, h("summary", null, "Details"), details),
      items && h("ul", null, items.map((item) => h("li", null, item))),
    ),
    control,
    action && button(...action),
    dismiss && link("✕", dismiss, { "aria-label": "Dismiss" }),
  );
}

onAnyChange(() => patch($("notices"), Object.entries({ ...modelNotices(), ...state.notices }).map(noticeView)));

onAnyChange(() => queueMicrotask(placeToast)); // Once the panes and the dialog have been painted
