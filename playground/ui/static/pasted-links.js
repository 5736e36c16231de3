// @ts-check
// Finding the playground's own links in a text.

const LINK = /https?:\/\/[^\s#]{1,2000}(#(?:c|met)=[\w.%&=+*-]*[\w=-])/g;
const SEPARATORS = /(?:[\s,;"<>|]|:(?![\d/]))+/g;
const LABEL_LENGTH = 80;
const LEAST_SHARE = 0.1; // Links are long, so in a list they outweigh even many lines without one.

/**
 * Each link's fragment, and as its `label` the rest of its line, or else its number among several. `isList` says that
 * the text is there for its links. `without` has the lines that have none, apart from a heading.
 * @type {(text: string) => {links: {hash: string, label?: string}[], without: string[], isList: boolean}}
 */
export function linksIn(text) {
  if (!/#(c|met)=/.test(text)) return { links: [], without: [], isList: false };
  const lines = unwrapped(text.trim().split(/\r?\n/)).map((line) => ({ line, found: [...line.matchAll(LINK)] }));
  const links = lines
    .flatMap(({ line, found }) => found.map((match) => ({ hash: match[1], label: found[1] ? "" : labelOf(line) })))
    .map(({ hash, label }, at, all) => ({ hash, label: label || (all[1] && `Link ${at + 1}`) }));
  const without = lines.filter(({ found }, at) => !found.length && at > 0).map(({ line }) => labelOf(line));
  const size = links.reduce((sum, { hash }) => sum + hash.length, 0);
  const isList = !text.includes("{") && size > LEAST_SHARE * text.length;
  return { links, without: without.filter(Boolean), isList };
}

/**
 * One line, if these are a single link that an email has wrapped.
 * @param {string[]} lines
 */
function unwrapped(lines) {
  const joined = lines.join("");
  return lines[0].length === lines[1]?.length && joined.match(LINK)?.[0] === joined ? [joined] : lines;
}

/** @param {string} line */
const labelOf = (line) => line.replace(LINK, " ").replace(SEPARATORS, " ").trim().slice(0, LABEL_LENGTH);
