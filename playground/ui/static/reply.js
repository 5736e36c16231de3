// The reply's pane: the thought beside the answer, and how the run went.

import { $, button, h, link, patch } from "./dom.js";
import { replayed, stepper } from "./replay.js";
import { canRegenerate, fork, regenerate, roundsOf } from "./run.js";
import { edit, isRaw, onPaint, set, state } from "./store.js";
import { flip, versionsNow } from "./versions.js";

function versions() {
  const { versions, shown } = versionsNow();
  if (versions.length < 2 || shown < 0) return null;
  const arrow = (label, name, to) =>
    link(label, () => flip(to), { "aria-label": name, disabled: Boolean(state.running) || !versions[to] });
  return h(
    "span.versions",
    null,
    arrow("‹", "Previous version", shown - 1),
    `${shown + 1} / ${versions.length}`,
    arrow("›", "Next version", shown + 1),
  );
}

function head(version) {
  const { running, desk } = state;
  const reply = version?.reply;
  const tokens = !running && version?.cards === desk.cards && roundsOf(version)?.at(-1)?.tokens;
  const append = () => edit({ raw: desk.raw_is_ids ? `[${tokens.ids.join(", ")}]` : tokens.text });
  return [
    h("h2", null, "Reply"),
    h(
      "span.quiet",
      { id: "ending", role: "status" },
      running ? running.status?.text : reply && (reply.ending ?? "interrupted"),
    ),
    running?.status?.total !== undefined &&
      h(
        "progress",
        running.status.total ? { max: running.status.total, value: running.status.done } : { key: "unknown" },
      ),
    h("span.quiet", { id: "figures" }, reply?.figures),
    h("span.gap"),
    versions(),
    tokens && reply.unfinished && link("Continue", () => fork(tokens, tokens.ids.length)),
    tokens && isRaw() && link("Append to the prompt", append),
    stepper(),
    canRegenerate() && link("Regenerate", regenerate),
    !isRaw() &&
      !running &&
      !state.model.lacks.enable_thinking &&
      link("Off · Low · On", () => set({ dialog: { kind: "thinking" } }), {
        title: "Run with Think Off, Low and On, side by side",
      }),
  ];
}

function keepAtEnd(box, change) {
  const atEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 30;
  change();
  if (atEnd && state.running) box.scrollTop = box.scrollHeight;
}

let drawn = null;
onPaint(() => {
  const version = state.versions[state.shown];
  const reply = version?.reply ?? {};
  patch($("reply-head"), head(version));
  const current = version?.cards === state.desk.cards;
  const note = (severity) => (text) => text && h("p.finding", { class: severity, role: "status" }, text);
  patch(
    $("reply-notes"),
    note("error")(reply.error),
    note("warning")(current && reply.pause),
    (reply.notices ?? []).map(note("note")),
  );
  $("sides").hidden = Boolean(replayed()); // It would give the next steps away.
  if (version === drawn) return;
  drawn = version;
  keepAtEnd($("thought"), () => patch($("thought"), reply.thought));
  keepAtEnd($("answer"), () => ($("answer").innerHTML = reply.html ?? "")); // Made safe in ui/markdown.py
  $("thought").dataset.empty =
    reply.thought === "" ? "The channel was empty." : reply.figures && reply.ending ? "No thought." : "";
});
