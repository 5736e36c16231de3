// @ts-check
// The lessons' pane. A lesson loads into the playground itself.

/** @import { Lesson } from "./lesson-progress.js" */
import { flush, library, savedConversation } from "./autosave.js";
import { chooseLarge, isEmbedded, isLarge } from "./display.js";
import { $, button, h, link, patch, plural } from "./dom.js";
import { options } from "./inspect.js";
import { course, current, isWorkOn, progressOn, readLessons, solved } from "./lesson-progress.js";
import { adopt, discard, show, startAnew, untouched } from "./opening.js";
import { close as closeScores } from "./scores.js";
import { call } from "./server.js";
import { assign, follow, notify, onPaint, set, state } from "./store.js";

const ADDRESS = "#lesson=";

/** @type {{view: "lesson" | "list" | "ending", ownsAddress: boolean, address?: string, work?: string}} */
const pane = { view: "lesson", ownsAddress: false };

// Work that comes in a link is shown with its goals, also while the list was open.
follow(
  () => Boolean(state.conversation?.ticks) && [state.conversation.id, current()?.id, Boolean(course.lessons)],
  async () => {
    const [{ id, ticks }, lesson] = [state.conversation, current()];
    if (lesson) display(lesson);
    else assign(pane, { view: "lesson" });
    const holds = () => state.conversation.id === id;
    if (course.lessons && !lesson && state.tab === "lessons") {
      const text = `This link is work on the lesson ${state.conversation.lesson}, which this playground does not have.`;
      return notify("lesson", { text, holds });
    }
    // An unsolved link under nobody's name may be the teacher's handout, opened once more.
    const mayBeHandout = !state.conversation.label && !(ticks?.met.length && ticks.met.every(Boolean));
    const earlier = lesson && mayBeHandout && await lastWorkOn(lesson).catch(() => null);
    if (!earlier || earlier.id === id || !isWorkOn(lesson, earlier)) return;
    notify("lesson", {
      text: "You have earlier work on this lesson.",
      severity: "warning",
      action: ["Show that", () => show(earlier)],
      holds,
    });
  },
);

follow(
  () => [state.tab === "playground" && Boolean(state.conversation?.lesson) && state.conversation.id],
  async () => {
    const { id, lesson } = state.conversation;
    if (!lesson || state.tab !== "playground") return;
    const own = (await library.list().catch(() => [])).find((each) => !each.lesson);
    if (!own) return;
    const goBack = async () => show(await savedConversation(own.slot) ?? state.conversation);
    // Its own name keeps it from replacing a notice of the Lessons tab, which opens a moment later.
    notify("own-conversation", {
      text: "This is a lesson's conversation.",
      severity: "note",
      action: ["Back to my own", goBack],
      holds: () => state.conversation.id === id && state.tab === "playground",
    });
  },
);

/** @type {import("./state/types.js").Conversation | null} A lesson as it was last started */
let fresh = null;

// Once Start again is undone, the lesson goes on from the work that came back, and not from its blank copy.
follow(() => [state.conversation.id], async () => {
  const left = fresh;
  fresh = state.conversation.lessonStart ? untouched() : null;
  if (left && left === state.editor.future.at(-1)) await discard(left);
});

// A link that failed to open must not seem to have the marks of the one before.
follow(() => Boolean(state.notices.link) && [state.notices.link], () => assign(pane, { view: "list" }));

/** @type {string | null} The colouring that a lesson chose, which ends with its conversation */
let lessonsColour = null;

follow(() => [Boolean(state.conversation.lesson)], () => {
  if (state.conversation.lesson) return;
  if (options.colour === lessonsColour) assign(options, { colour: "part" });
  lessonsColour = null;
});

/** @param {Lesson} lesson */
function display({ colour }) {
  lessonsColour = colour;
  Object.assign(options, { colour, view: "tokens" });
  assign(pane, { view: "lesson" });
}

/**
 * The saved conversations of a lesson, the latest first, without those that were handed in under a name.
 * @param {string | null | undefined} id
 */
async function workOn(id) {
  await flush();
  return (await library.list()).filter((each) => id && each.lesson === id && !each.isHandedIn);
}

/**
 * The conversation in which this browser last worked on a lesson. One that came in a link counts once it is edited.
 * @param {Lesson} lesson
 */
async function lastWorkOn(lesson) {
  const entries = await workOn(lesson.id);
  const entry = entries.find((each) => !each.isFromLink) ?? entries.find((each) => each.isEdited);
  return entry && await savedConversation(entry.slot);
}

/**
 * Goes on with a lesson where it was left, or starts it.
 * @param {Lesson} lesson
 */
async function open(lesson, anew = false) {
  const spare = state.conversation.lessonStart ? untouched() : null; // A lesson that was only read is nobody's work.
  if (anew) closeScores();
  if (anew && spare && !progressOn(lesson)?.wasSolved) return; // A second copy would take the place of Undo.
  const earlier = !anew && await lastWorkOn(lesson).catch(() => null);
  if (earlier && isWorkOn(lesson, earlier)) await show({ ...earlier, model: state.conversation.model });
  else {
    await adopt(await call("lesson", { id: lesson.id }), lesson.id, lesson.start);
    const { id } = state.conversation;
    const text = "This lesson has changed, so it starts again. Your earlier work is under Open.";
    if (earlier && earlier.id !== spare?.id) {
      notify("lesson", {
        text,
        severity: "note",
        holds: () => state.conversation.id === id,
      });
    }
  }
  display(lesson);
  scrollTo(0, 0); // In one column, the title is above the fold.
  // Where the pane is small, the last message is what a task is most often about.
  requestAnimationFrame(() => $("cards").parentElement?.scrollTo({ top: $("cards").scrollHeight }));
  // A blank copy that Start again made has to stay, or its lesson would go on from the work before.
  const isRestart = spare?.lesson !== lesson.id && (await workOn(spare?.lesson).catch(() => [])).length > 1;
  if (!isRestart) await discard(spare);
}

/**
 * The browser's Back button then returns to the lesson before, and does not leave the playground.
 * @param {Lesson} lesson
 */
function goOnTo(lesson) {
  if (!isEmbedded) history.pushState(null, "");
  return open(lesson);
}

/** Shows the lesson that the address names, by its ID or its number. Work on that same lesson goes on. */
export async function openLinkedLesson() {
  const { hash } = location;
  if (hash.startsWith(ADDRESS)) {
    const name = new URLSearchParams(hash.slice(1)).get("lesson");
    assign(pane, { ownsAddress: false });
    await readLessons();
    const lessons = course.lessons ?? [];
    const lesson = lessons.find(({ id }) => id === name) ?? lessons[Number(name) - 1];
    const work = history.state?.work; // Going back to work that came in a link shows that, and not one's own.
    const handedIn = work && work !== state.conversation.id && await savedConversation(work).catch(() => null);
    if (handedIn) await show(handedIn);
    const { id, ticks } = state.conversation;
    const holds = () => state.conversation.id === id && state.tab === "lessons";
    if (!lesson) notify("lesson", { text: `There is no lesson ${name}. Choose one from the list.`, holds });
    else if (isWorkOn(lesson, state.conversation) && (!ticks || id === work)) display(lesson);
    else await open(lesson);
    assign(pane, { view: lesson ? "lesson" : "list" });
    set({ tab: "lessons" });
  } else if (!hash && pane.address) {
    assign(pane, { view: "list" }); // The browser has gone back from the first lesson.
  }
  assign(pane, { ownsAddress: true, address: undefined });
}

/**
 * Keeps the address on the lesson that is shown, so that it can be copied or reloaded.
 * @param {Lesson | false | undefined} lesson
 */
function showAddress(lesson) {
  const hash = lesson ? ADDRESS + encodeURIComponent(lesson.id) : "";
  const work = lesson && state.conversation.ticks ? state.conversation.id : undefined;
  // Written once only, or it could replace an address that was just typed and has not been read yet.
  const isWritten = hash === pane.address && work === pane.work;
  if (!pane.ownsAddress || isWritten || (location.hash && !location.hash.startsWith(ADDRESS))) return;
  Object.assign(pane, { address: hash, work });
  history.replaceState({ work }, "", location.pathname + location.search + hash);
}

function flipLarge() {
  chooseLarge(!isLarge());
  set();
}

/** @param {unknown} first */
const head = (first) =>
  h(
    "div.head",
    null,
    first,
    h("span.gap"),
    !isEmbedded && link(isLarge() ? "Normal type" : "Large type", flipLarge),
    link("Control tokens", () => set({ dialog: { kind: "reference" } })),
  );

const backToList = () => link("‹ All lessons", () => assign(pane, { view: "list" }));

/** @type {(lesson: Lesson, index: number, isSolved: boolean) => unknown} */
const entry = (lesson, index, isSolved) =>
  h(
    "li",
    { value: index + 1 },
    link(lesson.title, () => goOnTo(lesson), { "aria-current": lesson === current() }),
    isSolved && h("span.tick", { role: "img", "aria-label": "solved" }, "✓"),
  );

/** @param {Lesson[]} lessons */
function list(lessons) {
  const done = solved();
  const count = lessons.filter(({ version }) => version in done).length;
  return [
    head(h("h2", null, "Lessons")),
    h(
      "p.quiet",
      null,
      count > 0 && `${count} of ${lessons.length} solved. `,
      "Each opens a conversation of its own. Yours stays under Open.",
    ),
    h("ol.scrolls", { key: "list" }, lessons.map((lesson, index) => entry(lesson, index, lesson.version in done))),
  ];
}

/** @param {Lesson[]} lessons */
function ending(lessons) {
  const done = solved();
  const left = lessons.flatMap((lesson, index) => (lesson.version in done ? [] : [entry(lesson, index, false)]));
  async function leave() {
    await startAnew();
    set({ tab: "playground" });
  }
  return [
    head(backToList()),
    h("h2", null, left.length ? "The end of the course" : `You have solved all ${lessons.length} lessons`),
    h(
      "div.scrolls.stack",
      { key: "ending" },
      left.length > 0 && [h("p", null, "These are still unsolved:"), h("ol", null, left)],
      h(
        "p",
        null,
        "Next, look at a prompt of your own. Paste a chat from a chatbot, a request or a log anywhere on the page, ",
        "and read its tokens and findings as you did here.",
      ),
      h("div.line", null, button("Start a conversation", leave, { class: "primary" })),
    ),
  ];
}

/**
 * What a link says of the work in it.
 * @type {(lesson: Lesson, ticks: {version: string, met: boolean[], undone?: number}) => string}
 */
function origin(lesson, { version, met, undone }) {
  const start = "This work came in a link";
  const mark = `${met.filter(Boolean).length - (undone ?? 0)} of ${
    plural(met.length || lesson.goals.length, "goal")
  } met when it was sent`;
  if (version !== lesson.version) {
    return `${start} from before the lesson changed${met.length ? `, with ${mark}` : ""}. ` +
      "It was checked anew, without its clicks. Start again opens the lesson as it is now.";
  }
  if (undone) return `${start}. It had solved the lesson at some time, but no longer did when it was sent.`;
  return `${start}, with ${mark}.`;
}

/** @type {(lesson: Lesson, lessons: Lesson[]) => unknown[]} */
function page(lesson, lessons) {
  const index = lessons.indexOf(lesson);
  const next = lessons[index + 1];
  const { met, wasSolved } = progressOn(lesson) ?? {};
  const isSolved = Boolean(met?.every(Boolean));
  const { ticks, label } = state.conversation;
  const isWorkedHandout = !ticks?.met.includes(true) && ticks?.version === lesson.version && met?.includes(true);
  const tellsOrigin = ticks && !lesson.is_unreadable && !ticks.isOwn && !isEmbedded && (label || !isWorkedHandout);
  const cameUnsolved = tellsOrigin && ticks.version === lesson.version && ticks.met.includes(false);
  const solvedWhen = cameUnsolved ? "Solved here, but not when it was sent." : "Solved.";
  const goals = lesson.goals.map((text, at) => h("li", { class: met?.[at] && "met" }, met?.[at] ? "✓ " : "○ ", text));
  return [
    head(backToList()),
    h(
      "div.line",
      null,
      h("h2", null, `${index + 1}. ${lesson.title}`),
      !isSolved && link("To the task ↓", () => $("task").scrollIntoView({ block: "end" }), { id: "to-task" }),
    ),
    tellsOrigin && h("p.quiet", null, label && `${label}: `, origin(lesson, ticks)),
    h(
      "div.scrolls.stack",
      { key: lesson.id, tabindex: 0, role: "group", "aria-label": "The lesson's text" },
      h("div.prose", { innerHTML: lesson.html }), // Made safe in ui/markdown.py
      state.model.toy && lesson.toy && h("p.finding.warning", null, lesson.toy),
    ),
    h(
      "div.block.stack",
      { id: "task", class: isSolved ? "part-result" : "part-structure", "data-solved": isSolved, role: "status" },
      h("strong", null, isSolved ? solvedWhen : [wasSolved && "Solved earlier, but not as it stands. ", lesson.task]),
      h("ul", null, goals),
    ),
    h(
      "div.line",
      null,
      link("Start again", () => open(lesson, true)),
      h("span.gap"),
      button(next ? "Next lesson" : "Finish", () => (next ? goOnTo(next) : assign(pane, { view: "ending" })), {
        class: wasSolved && "primary",
      }),
    ),
  ];
}

onPaint(() => {
  const [{ lessons }, { view }] = [course, pane];
  const isShown = state.tab === "lessons";
  const lesson = isShown && view === "lesson" && current();
  $("lesson").hidden = !isShown;
  showAddress(lesson);
  if (!lessons || !isShown) return;
  patch($("lesson"), lesson ? page(lesson, lessons) : view === "ending" ? ending(lessons) : list(lessons));
});
