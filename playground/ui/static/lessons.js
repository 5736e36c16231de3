// @ts-check
// The lessons' pane. A lesson loads into the playground itself, and Python checks its task after every change.

import { $, button, h, link, patch } from "./dom.js";
import { isStreamCurrent, options } from "./inspect.js";
import { adopt } from "./opening.js";
import { call } from "./server.js";
import { assign, follow, onPaint, set, state } from "./store.js";
import { selection } from "./token-details.js";

/** @typedef {{id: string, title: string, html: string, toy: string, colour: string, task: string, goals: string[]}} Lesson */

/** @type {{lessons: Lesson[] | null, listing: boolean}} */
const pane = { lessons: null, listing: false };

/** @type {Map<string, boolean[]>} Which goals are met, by the conversation that meets them */
const progress = new Map();

const current = () => pane.lessons?.find(({ id }) => id === state.conversation.lesson);

follow(
  () => state.tab === "lessons" && [state.model],
  async () => assign(pane, { lessons: (await call("lessons")).lessons }),
);

follow(
  () =>
    state.tab === "lessons" && state.conversation.lesson !== null && isStreamCurrent() && [state.stream, selection()],
  async () => {
    const { desk, conversation: { id, lesson } } = state;
    const answer = await call("progress", { id: lesson, desk, selected: selection() }).catch(() => null);
    if (desk !== state.desk) return;
    set({ lit: answer && { ranges: answer.lit, quietly: progress.has(id) } });
    // What is solved stays solved while the learner plays on.
    if (answer && !progress.get(id)?.every(Boolean)) progress.set(id, answer.met);
  },
);

/** @param {Lesson} lesson */
async function open({ id, colour }) {
  await adopt(await call("lesson", { id }), id);
  Object.assign(options, { colour, view: "tokens" });
  assign(pane, { listing: false });
}

const reference = () => link("Control tokens", () => set({ dialog: { kind: "reference" } }));

/** @param {Lesson[]} lessons */
function list(lessons) {
  const entries = lessons.map((lesson) =>
    h("li", null, link(lesson.title, () => open(lesson), { "aria-current": lesson === current() }))
  );
  return [
    h("div.head", null, h("h2", null, "Lessons"), h("span.gap"), reference()),
    h("p.quiet", null, "Each opens a conversation of its own. Yours stays under Open."),
    h("ol.scrolls", { key: "list" }, entries),
  ];
}

/** @type {(lesson: Lesson, lessons: Lesson[]) => unknown[]} */
function page(lesson, lessons) {
  const index = lessons.indexOf(lesson);
  const next = lessons[index + 1];
  const met = progress.get(state.conversation.id);
  const solved = Boolean(met?.every(Boolean));
  const goals = lesson.goals.map((text, at) => h("li", { class: met?.[at] && "met" }, met?.[at] ? "✓ " : "○ ", text));
  return [
    h("div.head", null, link("‹ All lessons", () => assign(pane, { listing: true })), h("span.gap"), reference()),
    h("h2", null, `${index + 1}. ${lesson.title}`),
    h(
      "div.scrolls.stack",
      { key: lesson.id, tabindex: 0, role: "group", "aria-label": "The lesson's text" },
      h("div.prose", { innerHTML: lesson.html }), // Made safe in ui/markdown.py
      state.model.toy && lesson.toy && h("p.finding.warning", null, lesson.toy),
    ),
    h(
      "div.block.stack",
      { id: "task", class: solved ? "part-result" : "part-structure", "data-solved": solved, role: "status" },
      h("strong", null, solved && "Solved. ", lesson.task),
      h("ul", null, goals),
    ),
    h(
      "div.line",
      null,
      link("Start again", () => open(lesson)),
      h("span.gap"),
      next && button("Next lesson", () => open(next), { class: solved && "primary" }),
    ),
  ];
}

onPaint(() => {
  const { lessons, listing } = pane;
  const lesson = current();
  $("lesson").hidden = state.tab !== "lessons";
  if (lessons && !$("lesson").hidden) patch($("lesson"), lesson && !listing ? page(lesson, lessons) : list(lessons));
});
