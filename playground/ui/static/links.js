// @ts-check
// Opening the link in the address bar, or a list of links such as a class's homework.

import { flush, library } from "./autosave.js";
import { isEmbedded } from "./display.js";
import { plural } from "./dom.js";
import { marksIn } from "./lesson-progress.js";
import { downloadMarks } from "./marks.js";
import { adopt, whileTheyStay } from "./opening.js";
import { call } from "./server.js";
import { notify, set, state } from "./store.js";

/**
 * Opens each link of a list. If the list has grown since it was last opened, only the new ones are.
 * @param {{links: {hash: string, label: string, cells: string[], key: string}[], without: string[][], heading: string[],
 *   unclear_at: string | null}} list
 */
export async function followAll({ links, without, heading, unclear_at }) {
  const saved = links[1] ? await library.list().catch(() => []) : [];
  const known = new Set(saved.filter(({ isEdited }) => !isEdited).map(({ linkKey }) => linkKey));
  const fresh = links.filter(({ key }) => !known.has(key));
  /** @type {Map<string, string>} By a link's key, why it did not open */
  const faults = new Map();
  for (const { hash, label, key } of fresh) {
    await follow(hash, { label, linkKey: key }).then(flush, (error) => faults.set(key, error.message));
  }
  const handedIn = links.map((link) => ({ ...link, fault: faults.get(link.key) }));
  const failed = handedIn.flatMap(({ label, fault }) => (fault ? [(label ? `${label}: ` : "") + fault] : []));
  if (failed.length === links.length) throw new Error(failed.join(" "));
  set({ dialog: null });
  const earlier = links.length - fresh.length;
  const text = `Opened ${fresh.length - failed.length} of ${plural(links.length, "link")}` +
    `${earlier ? `, and left ${earlier} that you had opened before` : ""}. Each is listed under Open.`;
  const absent = without.map((cells) => ({
    cells,
    label: cells.filter(Boolean).join(", "),
    fault: "No link is here.",
  }));
  const items = [...failed, ...absent.map(({ label }) => `No link to work is in the line “${label}”.`)];
  const cause = unclear_at && `, since “${unclear_at}” has none below it`;
  const doubt = unclear_at === null
    ? ""
    : `It is unclear whose each link is${cause}. Put each name on its link's line.`;
  if (doubt) items.unshift(doubt);
  /** @type {import("./types.js").Notice["action"]} */
  const action = links.some(({ hash }) => hash.startsWith("#met="))
    ? ["Download the marks", () => downloadMarks(heading, [...handedIn, ...absent], doubt)]
    : undefined;
  if (!links[1] && !items[0] && !(action && links[0].label)) return;
  notify("opened", { text, items: items[0] ? items : undefined, action, holds: whileTheyStay() });
}

/** @param {string} hash */
const isLink = (hash) => /^#(c|met)=/.test(hash);

/** @type {(hash: string, listed?: {label: string, linkKey: string}) => Promise<void>} */
async function follow(hash, listed) {
  const [{ lesson, ticks }, fragment] = [marksIn(hash), new URLSearchParams(hash.slice(1)).get("c") ?? ""];
  if (hash.startsWith("#lesson=")) throw new Error(`This is the address of lesson ${lesson}, and holds no work.`);
  await adopt({ ...(await call("follow", { fragment })), ticks: ticks.version ? ticks : undefined, ...listed }, lesson);
  if (lesson) set({ tab: "lessons" });
}

/** The link stays in the address bar until it has been opened, so a reload does not lose it. */
export async function openLink() {
  const { hash } = location;
  if (!isLink(hash)) return;
  notify("link", null);
  try {
    await follow(hash);
    if (location.hash === hash && !isEmbedded) history.replaceState(null, "", location.pathname + location.search);
  } catch (error) {
    const { id } = state.conversation;
    const holds = () => state.conversation.id === id;
    notify("link", { text: /** @type {Error} */ (error).message, action: ["Retry", openLink], holds });
  }
}
