// @ts-check
// Finding the playground's own links in a text.

const LINK = /https?:\/\/[^\s#]{1,300}(#(?:c|met)=[\w.%&=+*-]*[\w=-])/g;
// A spreadsheet quotes a cell that holds a line break or a delimiter.
const QUOTED_CELL = /(?<=^|[,;\t])"((?:[^"]|""){0,10000})"(?=[,;\t]|$)/gm;
const CELL_LENGTH = 50;
const MOST_CELLS = 20;
const LEAST_SHARE = 0.1; // Links are long, so in a list they outweigh even many rows without one.

/**
 * Each link's fragment, and as its `label` the rest of its row, or else its number among several. `isList` says that
 * the text is there for its links. `without` has the rows that have none, apart from a heading.
 * @type {(text: string) => {links: {hash: string, label?: string}[], without: string[], isList: boolean}}
 */
export function linksIn(text) {
  if (!/#(c|met)=/.test(text)) return { links: [], without: [], isList: false };
  const rows = rowsOf(text.trim()).map((row) => ({ label: labelOf(row), found: [...row.matchAll(LINK)] }));
  const links = rows
    .flatMap(({ label, found }) => found.map((match) => ({ hash: match[1], label })))
    .map(({ hash, label }, at, all) => ({ hash, label: label || (all[1] && `Link ${at + 1}`) }));
  const without = rows.filter(({ label, found }, at) => label && !found.length && at > 0).map(({ label }) => label);
  const size = links.reduce((sum, { hash }) => sum + hash.length, 0);
  return { links, without, isList: !/[{[]\s*["']/.test(text) && size > LEAST_SHARE * text.length };
}

/**
 * The lines of a text or the rows of a table. A single link that an email has wrapped is one row.
 * @param {string} text
 */
function rowsOf(text) {
  const lines = text.replace(QUOTED_CELL, (_, cell) => cell.replace(/[\s,;]+/g, " ")).split(/\r\n?|\n/);
  const joined = lines.join("");
  return lines[0].length === lines[1]?.length && joined.match(LINK)?.[0] === joined ? [joined] : lines;
}

/**
 * The start of each cell, without links and the marks that surround them.
 * @param {string} row
 */
const labelOf = (row) =>
  row
    .replace(LINK, "\t")
    .split(/[,;\t|]/, MOST_CELLS)
    .map((cell) => cell.slice(0, CELL_LENGTH).replace(/^[\s"<>.:]+|[\s"<>.:]+$/g, ""))
    .filter(Boolean)
    .join(" ");
