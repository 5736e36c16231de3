// @ts-check
// Flipping between the versions of one place in the conversation.

/** @import { Version } from "./state/types.js" */
import { h, link, REPEATS } from "./dom.js";
import { hasOthers, isEmpty } from "./state/tree.js";
import { dispatch, state } from "./store.js";

/**
 * ‹ 2 / 3 ›, where there is more than one.
 * @param {Version} version
 */
export function versionPicker(version) {
  if (!hasOthers(version)) return null;
  const { id, earlier, later } = version;
  /** @type {(label: string, name: string, step: number, others: unknown[]) => unknown} */
  const arrow = (label, name, step, others) =>
    link(label, (event) => flip(event, id, step), { ...REPEATS, "aria-label": name, disabled: !others.length });
  return h(
    "span.versions",
    null,
    arrow("‹", "Previous version", -1, earlier),
    `${earlier.length + 1} / ${earlier.length + later.length + 1}`,
    arrow("›", "Next version", 1, later),
  );
}

/** @type {(event: Event, id: string, step: number) => void} */
function flip(event, id, step) {
  event.stopPropagation(); // A click on the card would select the version that has just been hidden.
  dispatch({ type: "flip", id, step });
}

/**
 * The row that stands for a version without a message: an empty reply, or the gap where something was deleted.
 * @type {(version: Version, key: string) => unknown}
 */
export function emptyVersion(version, key) {
  const { id, reply } = version;
  const running = state.editor.running?.id === id;
  if (!hasOthers(version) && (running || isEmpty(version))) return null;
  const select = () => dispatch({ type: "select", id });
  return h(
    "article.card.empty",
    { key, onclick: select },
    h(
      "div.line",
      null,
      versionPicker(version),
      h(
        "span.quiet",
        null,
        running
          ? "Waiting for the model"
          : reply
          ? (isEmpty(version)
            ? "An empty reply"
            : reply.rounds[0]?.prompt.ids.length
            ? "A reply that left no message"
            : "A reply without its prompt. See the Reply pane.")
          : "Nothing here. The arrows show the other versions.",
      ),
      // Not at the right, where the pointer still is after deleting a message.
      link(reply ? "Delete it" : "Delete the others", () => dispatch({ type: "deleteVersion", id })),
    ),
  );
}
