// @ts-check
// The marks in a list of homework links, as a table for a spreadsheet.

import { course, marksIn, readLessons } from "./lesson-progress.js";
import { download } from "./transfer.js";

/** @typedef {{cells: string[], label: string, column?: string, hash?: string, fault?: string}} HandedIn A link, or a line that has none */

/**
 * A cell of CSV. A spreadsheet would run a text that begins as a formula does, so that gets an apostrophe.
 * @param {unknown} value
 */
const cell = (value) => `"${String(value).replace(/^\s*[=+@-]/, "'$&").replaceAll('"', '""')}"`;

/** @type {(work: HandedIn, all: HandedIn[], doubt: string) => unknown[]} */
function marks(work, all, doubt) {
  const { hash = "", label, column, fault } = work;
  const alike = all.filter((each) => each.hash && each.label === label && each.column === column);
  const { lesson, ticks: { version, met, undone }, count } = marksIn(hash);
  const source = column ? `From the column “${column}”. ` : "";
  const noTicks = lesson ? "The link has no ticks." : "The link was copied outside a lesson.";
  if (fault || !met.length) return [lesson ?? "", "", "", source + (fault ?? noTicks)];
  const remarks = [
    doubt,
    alike.length > 1 && `Link ${alike.indexOf(work) + 1} of ${alike.length} under this label.`,
    undone > 0 && "It had been solved before.",
    !course.lessons?.some((each) => each.version === version) && "Its lesson is not as it is here now.",
  ];
  return [lesson, count, met.length, (source + remarks.filter(Boolean).join(" ")).trim()];
}

/**
 * Saves a row for each link and each line without one. A list with a heading keeps its columns, apart from blank ones.
 * `doubt` is a remark for every mark, or empty.
 * @type {(heading: string[], handedIn: HandedIn[], doubt: string) => Promise<void>}
 */
export async function downloadMarks(heading, handedIn, doubt) {
  await readLessons();
  const own = handedIn.map(({ cells, label }) => (heading.length && cells.some(Boolean) ? cells : [label]));
  const columns = [...new Set(own.flatMap((cells) => cells.flatMap((text, at) => (text ? [at] : []))))];
  columns.sort((one, other) => one - other);
  const rows = [
    [...columns.map((at) => heading[at] || "Label"), "Lesson", "Met when sent", "Goals", "Remark"],
    ...handedIn.map((work, index) => [...columns.map((at) => own[index][at] ?? ""), ...marks(work, handedIn, doubt)]),
  ];
  const text = rows.map((cells) => `${cells.map(cell).join(",")}\r\n`).join("");
  download("marks.csv", new Blob(["\ufeff", text], { type: "text/csv" })); // Excel takes UTF-8 only after that mark.
}
