import assert from "node:assert/strict";
import { matches } from "../../playground/ui/static/matching.js";

const LABELS = ["The", " tide", "s", "\n", "<0xF0>", "<0x9F><0x8C>", "<0x8A>", "1", "a.b", "aaa"];
const labels = new Map(LABELS.map((text, id) => [id, [text, text.startsWith("<0x") ? "bytes" : "text"]]));
const tokens = { ids: [0, 1, 2, 3, 4, 5, 6, 1, 7, 8, 9], labels };

Deno.test("text is found across tokens, in any case, and by the signs that the stream shows", () => {
  assert.deepEqual(matches(tokens, "E TIDES"), [[0, 3]]);
  assert.deepEqual(matches(tokens, "·tide"), [[1, 2], [7, 8]]);
  assert.deepEqual(matches(tokens, "s↵"), [[2, 4]]);
  assert.deepEqual(matches(tokens, "🌊"), [[4, 7]]);
  assert.deepEqual(matches(tokens, "."), [[9, 10]]);
  assert.deepEqual(matches(tokens, "a"), [[9, 10], [10, 11]]);
  assert.deepEqual([matches(tokens, ""), matches(tokens, "("), matches(tokens, "[")], [[], [], []]);
});

Deno.test("numbers are found as IDs and as text", () => {
  assert.deepEqual(matches(tokens, "1"), [[1, 2], [7, 8], [8, 9]]);
  assert.deepEqual(matches(tokens, "[1, 2 3]"), [[1, 4]]);
});
