// @ts-check
// The marks in a list of homework links, as a table for a spreadsheet.

import { download } from "./transfer.js";

/** @typedef {{label: string, hash?: string, fault?: string}} HandedIn A link, or a line that has none */

/**
 * A cell of CSV. A spreadsheet would run a text that begins as a formula does, so that gets an apostrophe.
 * @param {unknown} value
 */
const cell = (value) => `"${String(value).replace(/^\s*[=+@-]/, "'$&").replaceAll('"', '""')}"`;

/** @param {HandedIn} work */
function row({ label, hash = "", fault }) {
  const { lesson = "", met = "", undone } = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  if (fault || !met) return [label, lesson, "", "", fault ?? "The link has no ticks."];
  const lost = Number(undone) || 0;
  const count = [...met].filter((each) => each === "1").length - lost;
  return [label, lesson, count, met.length, lost ? "It had been solved before." : ""];
}

/** @param {HandedIn[]} handedIn */
export function downloadMarks(handedIn) {
  const rows = [["Label", "Lesson", "Met when sent", "Goals", "Remark"], ...handedIn.map(row)];
  const text = rows.map((cells) => `${cells.map(cell).join(",")}\r\n`).join("");
  download("marks.csv", new Blob(["\ufeff", text], { type: "text/csv" })); // Excel takes UTF-8 only after that mark.
}
