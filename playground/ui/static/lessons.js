// The lessons' pane. A lesson loads into the playground itself, and Python checks its task after every change.

import { $, button, h, link, patch } from "./dom.js";
import { options } from "./inspect.js";
import { adopt } from "./opening.js";
import { call } from "./server.js";
import { follow, onPaint, set, state } from "./store.js";
import { selection } from "./stream.js";

let lessons = null;
let progress = null; // {met, lit} for the lesson on the desk
let listing = false;

const current = () => lessons?.find(({ id }) => id === state.lesson);

follow(
  () => state.tab === "lessons" && [state.model],
  async () => {
    ({ lessons } = await call("lessons"));
    set();
  },
);

follow(
  () => state.tab === "lessons" && state.lesson && state.stream?.desk === state.desk && [state.stream, selection()],
  async () => {
    const { desk, lesson } = state;
    const answer = await call("progress", { id: lesson, desk, selected: selection() }).catch(() => null);
    if (desk !== state.desk) return;
    set({ lit: answer && { ranges: answer.lit, quietly: Boolean(progress) } });
    if (!progress?.met.every(Boolean)) progress = answer; // What is solved stays solved while the learner plays on.
  },
);

async function open({ id, colour }) {
  adopt(await call("lesson", { id }));
  [options.colour, options.view, progress, listing] = [colour, "tokens", null, false];
  set({ lesson: id });
}

const reference = () => link("Control tokens", () => set({ dialog: { kind: "reference" } }));

function list() {
  const entry = (lesson) =>
    h(
      "li",
      null,
      link(lesson.title, () => open(lesson), { "aria-current": lesson === current() }),
    );
  return [
    h("div.head", null, h("h2", null, "Lessons"), h("span.gap"), reference()),
    h("p.quiet", null, "Each opens a conversation of its own. Yours stays under Open."),
    h("ol.scrolls", { key: "list" }, lessons.map(entry)),
  ];
}

function page(lesson) {
  const index = lessons.indexOf(lesson);
  const next = lessons[index + 1];
  const solved = Boolean(progress?.met.every(Boolean));
  const goal = (text, at) => h("li", { class: progress?.met[at] && "met" }, progress?.met[at] ? "✓ " : "○ ", text);
  const showList = () => {
    listing = true;
    set();
  };
  return [
    h("div.head", null, link("‹ All lessons", showList), h("span.gap"), reference()),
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
      h("ul", null, lesson.goals.map(goal)),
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
  $("lesson").hidden = state.tab !== "lessons";
  if (lessons && !$("lesson").hidden) patch($("lesson"), current() && !listing ? page(current()) : list());
});
