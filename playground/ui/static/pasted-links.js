// @ts-check
// Finding the playground's own links in a pasted text.

const LINK = /https?:\/\/[^\s#]{1,2000}(#(?:c|met)=[\w.%&=+*-]*[\w=-])/g;
const SEPARATORS = /(?:[\s,;"<>|]|:(?!\d))+/g;
const LABEL_LENGTH = 80;

/**
 * Each link's fragment. Among several, its `label` is the rest of its line, or else its number. `isList` says that the
 * text is nothing else: one link, which an email may have wrapped, or a link in each line under an optional heading.
 * @type {(text: string) => {links: {hash: string, label?: string}[], isList: boolean}}
 */
export function linksIn(text) {
  const lines = text.trim().split(/\r?\n/);
  const unwrapped = lines[0].length === lines[1]?.length ? lines.join("") : text.trim();
  const [first] = unwrapped.matchAll(LINK);
  if (first?.[0] === unwrapped) return { links: [{ hash: first[1] }], isList: true };
  const found = lines.filter((line) => line.trim()).map((line) => ({
    hashes: [...line.matchAll(LINK)].map((match) => match[1]),
    line,
  }));
  const links = found
    .flatMap(({ hashes, line }) => hashes.map((hash) => ({ hash, label: hashes[1] ? "" : labelOf(line) })))
    .map(({ hash, label }, at, all) => (all[1] ? { hash, label: label || `Link ${at + 1}` } : { hash }));
  const isJson = text.includes("{");
  return { links, isList: !isJson && found.length > 1 && found.slice(1).every(({ hashes }) => hashes.length) };
}

/** @param {string} line */
const labelOf = (line) => line.replace(LINK, " ").replace(SEPARATORS, " ").trim().slice(0, LABEL_LENGTH);
