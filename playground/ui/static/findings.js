// What is wrong with the prompt, under the stream.

import { $, button, h, link, patch } from "./dom.js";
import { call, reviveDesk } from "./server.js";
import { edit, onPaint, set, state } from "./store.js";

async function fix(index, code) {
  const { desk } = state;
  const answer = await call("fix", { desk, index, code });
  if (desk === state.desk) edit(reviveDesk(answer.desk, desk));
}

function finding({ code, severity, lead, rest, tokens, message, fix: label }, index) {
  const lit = tokens ? { ranges: [tokens] } : message !== null && { message };
  const fresh = state.review.desk === state.desk && !state.running;
  return h(
    "li.finding",
    { class: severity, "data-code": code },
    h(
      "p",
      null,
      h("span.severity", null, severity),
      " ",
      h("strong", null, lead),
      " ",
      rest,
      " ",
      lit && link("Show", () => set({ lit, showRun: false })),
    ),
    label && button(label, () => fix(index, code), { disabled: !fresh }),
  );
}

onPaint(() => {
  const findings = state.review?.findings ?? [];
  const all = $("findings").classList.contains("all");
  const flip = () => {
    $("findings").classList.toggle("all");
    set();
  };
  const tally =
    findings.length > 2 &&
    h("li.tally", null, link(`${findings.length} findings · ${all ? "less" : "more"} room`, flip));
  patch($("findings"), tally, findings.map(finding));
  $("findings").hidden = !findings.length;
});
