// @ts-check
// The lessons that there are, and which goals the work on one has met. Python checks them after every change.

import { isStreamCurrent } from "./inspect.js";
import { call } from "./server.js";
import { isHandedIn } from "./storage/library.js";
import { browserPreferences } from "./storage/preferences.js";
import { assign, follow, set, state } from "./store.js";
import { selection } from "./token-details.js";

/**
 * @typedef {{id: string, start: string, version: string, title: string, html: string, toy: string, colour: string,
 *   task: string, goals: string[], is_unreadable: boolean}} Lesson
 */

/** @type {{lessons: Lesson[] | null}} */
export const course = { lessons: null };

/** @type {Record<string, string>} By a lesson's version, the conversation that last solved it here */
const solvedHere = {};

/** The same for this browser, if it keeps site data. */
export const solved = () => ({ ...JSON.parse(browserPreferences.get("solved") ?? "{}"), ...solvedHere });

/** @type {Map<string, {met: boolean[], wasSolved: boolean}>} Which goals are met now, and whether all once were */
const progress = new Map();

/** @type {() => Record<string, boolean[]>} The goals that were last met. After a reload, no selection is left to tell. */
const savedTicks = () => JSON.parse(browserPreferences.get("ticks") ?? "{}");

/** @param {Lesson} lesson */
const progressKey = ({ version }) => `${version} ${state.conversation.id}`;

/** @param {Lesson} lesson */
export const progressOn = (lesson) => progress.get(progressKey(lesson));

/**
 * A conversation from a link does not say how its lesson began, and is trusted.
 * @type {(lesson: Lesson, conversation: import("./state/types.js").Conversation) => boolean}
 */
export const isWorkOn = ({ id, start, is_unreadable }, { lesson, lessonStart = start }) =>
  lesson === id && (is_unreadable || lessonStart === start);

export const current = () => course.lessons?.find((lesson) => isWorkOn(lesson, state.conversation));

/** Whether this is work on a lesson that now opens something else, or cannot be read. */
export const isUnmarkable = () => Boolean(state.conversation.lesson) && (current()?.is_unreadable ?? true);

export const readLessons = async () => assign(course, { lessons: (await call("lessons")).lessons });

follow(() => state.tab === "lessons" && [state.model], readLessons);

follow(
  () =>
    state.tab === "lessons" && Boolean(current()) && isStreamCurrent() &&
    [state.stream, selection(), current()?.version],
  () => checkGoals(/** @type {Lesson} */ (current())),
);

/**
 * Has the goals checked against the work as it is now, and resolves to whether that succeeded.
 * @param {Lesson} lesson
 */
async function checkGoals(lesson) {
  const { desk, conversation: { id, ticks } } = state;
  const [{ version }, key] = [lesson, progressKey(lesson)];
  const handedIn = ticks?.version === version ? ticks.met : [];
  const wasSolvedHere = solved()[version] === id;
  const earlier = lesson.goals.map((_, at) => wasSolvedHere || Boolean(handedIn[at]));
  const known = progress.get(key);
  const asked = {
    id: lesson.id,
    version,
    met: known?.met ?? savedTicks()[key] ?? earlier,
    desk,
    selected: isHandedIn(state.conversation) ? null : selection(), // Looking at a token must not change a mark.
  };
  const answer = await call("progress", asked).catch(() => null);
  if (!answer) await readLessons(); // Its file may have changed, and then the new goals are checked.
  if (desk !== state.desk) return false;
  if (state.tab === "lessons") set({ lit: answer && { ranges: answer.lit, quietly: Boolean(known) } });
  if (!answer) return false;
  const wasSolved = known?.wasSolved ?? earlier.every(Boolean);
  const isSolved = answer.met.every(Boolean);
  progress.set(key, { met: answer.met, wasSolved: wasSolved || isSolved });
  if (answer.met.includes(true) && String(answer.met) !== String(known?.met)) {
    browserPreferences.set("ticks", JSON.stringify({ ...savedTicks(), [key]: answer.met }));
  }
  const isOthersWork = ticks && !ticks.isOwn && (!known || wasSolved);
  if (!isSolved || isOthersWork) return true;
  solvedHere[version] = id;
  browserPreferences.set("solved", JSON.stringify(solved()));
  return true;
}

/**
 * What a link needs beside the conversation, so that work on a lesson shows whether it was solved.
 * @param {boolean} isOwn Whether the same person will open it, as when leaving a frame
 */
export async function lessonInLink(isOwn) {
  if (!state.conversation.lesson) return "";
  await readLessons(); // Outside the Lessons tab, nothing has checked the latest edits.
  const lesson = current();
  if (!lesson || isUnmarkable()) {
    return `${new URLSearchParams({ met: "", version: "none", lesson: state.conversation.lesson })}&`;
  }
  const known = (await checkGoals(lesson)) ? progressOn(lesson) : undefined;
  // A mark that came in a link, such as a teacher's handout, is not passed on.
  const { id, ticks } = state.conversation;
  const wasSolvedHere = known?.wasSolved && (!ticks || ticks.isOwn || solved()[lesson.version] === id);
  const met = known?.met.map((each) => Number(each || wasSolvedHere)).join("") ?? "";
  const undone = wasSolvedHere && known.met.filter((each) => !each).length; // Goals that are no longer met
  const marks = { ...(isOwn && { own: "1" }), ...(undone && { undone: String(undone) }) };
  return `${new URLSearchParams({ met, version: lesson.version, lesson: lesson.id, ...marks })}&`;
}

/**
 * Reads what `lessonInLink` wrote. `count` is the number of goals that were met when the link was made.
 * @param {string} hash With its #
 */
export function marksIn(hash) {
  const { lesson = null, version, met = "", own, undone } = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  const ticks = {
    version,
    met: [...met].map((each) => each === "1"),
    isOwn: Boolean(own),
    undone: Number(undone) || 0,
  };
  return { lesson, ticks, count: ticks.met.filter(Boolean).length - ticks.undone };
}
