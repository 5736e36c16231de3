// @ts-check
// Keys that came from a file and have no control of their own. They go along in links and exports, so they are shown.

/** @import { Part } from "./state/types.js" */
import { field, h, link } from "./dom.js";
import { isVideoControl } from "./video.js";

const NONE = "{}";
const PART_KEYS = ["type", "text", "url", "name"];

/**
 * A box of JSON to edit or remove, unless there are no keys. `write` gets a group while the user types.
 * @type {(label: string, json: string | undefined, write: (json: string, group?: string) => unknown,
 *   about?: string) => unknown}
 */
export const otherKeys = (label, json, write, about) =>
  json !== undefined && json !== NONE &&
  h(
    "div.block.part-structure.other-keys",
    { key: label },
    h(
      "div.line",
      null,
      h("span.tag", null, label),
      h("span.gap"),
      link("✕", () => write(NONE), { "aria-label": `Remove: ${label}` }),
    ),
    about && h("p.quiet", null, about),
    field(label, json, (text) => write(text, label), { class: "code", dir: "ltr" }),
  );

/** @type {(part: Part, replace: (part: Part) => unknown) => unknown} */
export function otherKeysOfPart(part, replace) {
  const keys = Object.keys(part).filter((key) => !PART_KEYS.includes(key) && !isVideoControl(part, key));
  /** @param {string} key */
  function row(key) {
    const { [key]: value, ...others } = part;
    return h(
      "div.line",
      null,
      h("code.verbatim.gap", null, `${key}: ${JSON.stringify(value)}`),
      link("✕", () => replace(/** @type {Part} */ (others)), { "aria-label": `Remove ${key}` }),
    );
  }
  return keys.length > 0 &&
    h("div.block.part-structure.other-keys", null, h("span.tag", null, "Other keys of this part"), keys.map(row));
}
