// How one token looks. `marks` is the bit field that ui/tokens.py packs.

import { h } from "./dom.js";

export const PARTS = ["structure", "text", "thought", "tool", "result", "media"];
export const AUTHORS = ["template", "user", "model", "tool", "unknown"];
export const [TYPED, TRAINED, REWRITTEN, FORCED, GIVEN, MISLABELLED] = [6, 7, 8, 9, 10, 11].map((bit) => 1 << bit);

export const partOf = (marks) => PARTS[marks & 7];
export const authorOf = (marks) => AUTHORS[(marks >> 3) & 7];
export const messageOf = (marks) => (marks >> 12) - 1;

const SIGNS = { " ": "·", "\n": "↵", "\t": "→", "\r": "␍" };
const INVISIBLE = /([\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

const sign = (character) =>
  SIGNS[character] ?? `⟨${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`;

/** A label as it is drawn: what would be invisible, or would steer the direction of text, becomes a sign. */
export const visible = (text) =>
  text
    .split(INVISIBLE)
    .map((piece, index) => (index % 2 ? sign(piece) : piece))
    .join("");

const drawn = (text) => text.split(INVISIBLE).map((piece, index) => (index % 2 ? h("i", null, sign(piece)) : piece));

/** `label` is [text, kind], and kind is "text", "bytes", "control" or "soft". */
export function chip([text, kind], colour, under, props, suffix = "") {
  const classes = `${colour} ${kind === "soft" ? "control" : kind === "text" ? "" : kind} ${props?.class ?? ""}`;
  return h(
    "span.token",
    { ...props, class: classes },
    h("b", null, drawn(text), suffix),
    " ",
    h("small", null, under),
    " ",
  );
}
