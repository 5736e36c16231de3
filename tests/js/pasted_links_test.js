import assert from "node:assert/strict";
import { linksIn } from "../../playground/ui/static/pasted-links.js";

const LINK = `http://127.0.0.1:7860/#met=1&c=${"a".repeat(200)}`;

Deno.test("a link is labelled by its own row", () => {
  const cases = [
    [LINK, [undefined]],
    [`One: <${LINK}>\n${LINK}`, ["One", "Link 2"]],
    [`Name,Remark,Link\r\nA,Easy,${LINK}\r\nB,"Help, from\r\n""A""",${LINK}`, ["A Easy", 'B Help from ""A']],
    [`Name;First;Second\nA;${LINK};"${LINK}"`, ["A", "A"]],
    [`9:30\t${"x".repeat(90)}\tB\t${LINK}`, [`9:30 ${"x".repeat(50)} B`]],
    [`A: a 5" nail ${LINK}\nB: a 6" nail ${LINK}`, ['A: a 5" nail', 'B: a 6" nail']],
  ];
  for (const [text, labels] of cases) {
    const { links, without, isList } = linksIn(text);
    assert.deepEqual([links.map(({ label }) => label), without, isList], [labels, [], true]);
  }
});

Deno.test("rows without a link are named, and a request that quotes a link is no list", () => {
  assert.deepEqual(linksIn(`Name,Link\nA,${LINK}\n\nB,forgot`).without, ["B forgot"]);
  assert.equal(linksIn(JSON.stringify([{ role: "user", content: LINK }])).isList, false);
});
