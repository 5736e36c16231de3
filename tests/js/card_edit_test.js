import assert from "node:assert/strict";
import { editOf } from "../../playground/ui/static/state/card-edit.js";
import { card } from "./tab.js";

Deno.test("an edit of a long text gives that text back, and never halves a character", () => {
  const bits = ["", "a", "😀", "😁", "🈀", "😀😀", "\n"]; // They share their first or their second half.
  for (const before of [0, 63, 4095, 12_000].map((size) => "a".repeat(size))) {
    for (const after of [before.length > 10_000 ? "" : "😀".repeat(5001), "a".repeat(10_001)]) {
      for (const [was, is] of bits.flatMap((one) => bits.map((other) => [one, other]))) {
        const [old, text] = [before + was + after, before + is + after];
        const edit = editOf(card("user", old), card("user", text));
        const pieces = [old.slice(0, edit.kept_start), edit.card.parts[0].text, old.slice(old.length - edit.kept_end)];
        assert.equal(pieces.join(""), text);
        assert(pieces.every((piece) => piece.isWellFormed()) && pieces[1].length <= is.length);
        assert(edit.kept_start + edit.kept_end <= old.length);
      }
    }
  }
});
