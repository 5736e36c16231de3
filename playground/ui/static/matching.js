// @ts-check
// Where a text or a list of IDs occurs among tokens.

/** @import { Label } from "./state/types.js" */

/** @typedef {{ids: ArrayLike<number>, labels: Map<number, Label>}} Searchable */
/** @typedef {[start: number, end: number]} Range */

/** @type {WeakMap<Searchable, {text: string, ends: Int32Array}>} */
const spellings = new WeakMap();

/**
 * The tokens' text, and for each token where it ends in that. The first bytes of a character add nothing to it.
 * @param {Searchable} tokens
 */
function spelt({ ids, labels }) {
  const [ends, decoder] = [new Int32Array(ids.length), new TextDecoder("utf-8", { ignoreBOM: true })];
  let text = "";
  for (let position = 0; position < ids.length; position++) {
    const [label, kind] = labels.get(ids[position]) ?? ["", ""];
    const bytes = kind === "bytes" && Uint8Array.from(label.match(/0x../g) ?? [], Number);
    text += bytes ? decoder.decode(bytes, { stream: true }) : label;
    ends[position] = text.length;
  }
  return { text, ends };
}

/** @type {(tokens: Searchable, query: string) => Range[]} */
function textMatches(tokens, query) {
  const { text, ends } = spellings.get(tokens) ?? spelt(tokens);
  spellings.set(tokens, { text, ends });
  const pattern = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("·", "[· ]").replaceAll("↵", "[↵\\n]");
  let last = 0; // The token that holds the match's first character, or that character's last byte
  return Array.from(text.matchAll(new RegExp(pattern, "giu")), ({ index, 0: found }) => {
    while (ends[last] <= index) last++;
    let [start, end] = [last, last];
    while (start > 0 && ends[start - 1] === (ends[start - 2] ?? 0)) start--;
    while (ends[end] < index + found.length) end++;
    return [start, end + 1];
  });
}

/** @type {(tokens: Searchable, query: string) => Range[]} */
function idMatches({ ids }, query) {
  const wanted = /^[\d\s,[\]]+$/.test(query) ? (query.match(/\d+/g) ?? []).map(Number) : [];
  /** @type {Range[]} */
  const found = [];
  for (let start = 0; start < ids.length && wanted.length; start++) {
    if (wanted.every((id, at) => ids[start + at] === id)) found.push([start, start + wanted.length]);
  }
  return found;
}

/**
 * The ranges of tokens that match, in order, one for each token that a match starts in.
 * Case is ignored, `·` and `↵` stand for a space and a newline, and numbers match both as IDs and as text.
 * @type {(tokens: Searchable, query: string) => Range[]}
 */
export function matches(tokens, query) {
  const all = query ? [...idMatches(tokens, query), ...textMatches(tokens, query)] : [];
  return all.sort((one, other) => one[0] - other[0]).filter(([start], at) => start !== all[at - 1]?.[0]);
}
