// @ts-check
// What is wrong with the prompt, under the stream.

/** @import { Finding } from "./types.js" */
import { $, button, h, link, patch } from "./dom.js";
import { call, reviveDesk } from "./server.js";
import { assign, dispatch, edit, onPaint, set, state } from "./store.js";

const pane = { tall: false };

/** @type {(index: number, code: string) => Promise<void>} */
async function applyFix(index, code) {
  const { desk } = state;
  const answer = await call("fix", { desk, index, code });
  if (desk === state.desk) dispatch({ type: "fix", desk: reviveDesk(answer.desk, desk) });
}

/** @type {(finding: Finding, ...more: unknown[]) => unknown} */
const findingText = ({ severity, lead, rest }, ...more) =>
  h("p", null, h("span.severity", null, severity), " ", h("strong", null, lead), " ", rest, " ", more);

/**
 * A finding that is not about the next prompt, and so has nothing to show or to fix.
 * @param {Finding} finding
 */
export const findingLine = (finding) =>
  h("div.finding", { class: finding.severity, "data-code": finding.code }, findingText(finding));

/** @type {(finding: Finding, index: number) => unknown} */
function findingView(finding, index) {
  const { code, severity, tokens, message, fix, dismisses } = finding;
  const lit = tokens ? { ranges: [tokens] } : message !== null && { message };
  const fresh = state.review?.desk === state.desk && !state.running;
  const show = () => {
    dispatch({ type: "showRun", on: false });
    set({ lit: lit || null });
  };
  return h(
    "li.finding",
    { class: severity, "data-code": code },
    findingText(finding, lit && link("Show", show)),
    fix && button(fix, () => applyFix(index, code), { disabled: !fresh }),
    typeof dismisses === "number" &&
      link("✕", () => edit({ warnings: state.desk.warnings.toSpliced(dismisses, 1) }), {
        "aria-label": "Dismiss this warning",
        disabled: !fresh,
      }),
  );
}

onPaint(() => {
  const findings = state.review?.findings ?? [];
  const label = `${findings.length} findings · ${pane.tall ? "less" : "more"} room`;
  const tally = findings.length > 2 && h("li.tally", null, link(label, () => assign(pane, { tall: !pane.tall })));
  patch($("findings"), tally, findings.map(findingView));
  $("findings").className = pane.tall ? "all" : "";
  $("findings").hidden = !findings.length;
});
