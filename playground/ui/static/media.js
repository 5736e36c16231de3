// Pictures and clips in a message: what the model gets of them, and ways to add them.

import { button, h, input, labelled, link, menu, pickFiles, plural, select, toast } from "./dom.js";
import { call, upload } from "./server.js";
import { edit, editCard, set, state } from "./store.js";

const descriptions = new Map();

/** What the checkpoint makes of a part, or undefined until the server has said. */
export function described(part) {
  const { max_soft_tokens } = state.desk;
  const key = `${part.url} ${state.model.name} ${max_soft_tokens}`;
  if (part.url && !descriptions.has(key)) {
    descriptions.set(key, undefined);
    if (descriptions.size > 200) descriptions.delete(descriptions.keys().next().value);
    const learn = (description) => {
      descriptions.set(key, description);
      set();
    };
    call("describe", { part, max_soft_tokens }).then(learn, (error) => learn({ obstacle: error.message }));
  }
  return descriptions.get(key);
}

/** Adds files to a card: pictures before its last text and clips after it, the order that Gemma does best with. */
export async function attach(id, files) {
  for (const file of files) {
    const { parts } = await upload("attach", file);
    if (parts.length > 1)
      toast(`${file.name} is longer than 30 seconds, so it became ${parts.length} consecutive clips.`);
    editCard(id === "draft" ? state.desk.draft.id : id, (card) => {
      const lastText = card.parts.findLastIndex((part) => part.type === "text");
      const at = parts[0].type === "image" && lastText >= 0 ? lastText : card.parts.length;
      return { parts: card.parts.toSpliced(at, 0, ...parts) };
    });
  }
}

export const chooseFiles = (id, kind) => () => {
  pickFiles(`${kind}-file`, (files) => attach(id, files))();
  if (kind === "audio") call("expect_audio");
};

function picture(about, place, pointed) {
  const { columns, rows } = about;
  const light = (event) => {
    if (!place || !columns) return;
    const box = event.currentTarget.getBoundingClientRect();
    const cell = (offset, size, cells) => Math.min(Math.max(Math.floor((offset / size) * cells), 0), cells - 1);
    const index =
      cell(event.clientY - box.top, box.height, rows) * columns + cell(event.clientX - box.left, box.width, columns);
    if (index !== state.pointed?.index)
      set({
        pointed: { ...place, index },
        lit: { ranges: [[place.start + index, place.start + index + 1]], quietly: true },
      });
  };
  const cell =
    pointed !== undefined &&
    `left:${((pointed % columns) * 100) / columns}%;top:${(Math.floor(pointed / columns) * 100) / rows}%`;
  return h(
    "div.picture",
    {
      style: columns && `--columns:${columns};--rows:${rows}`,
      onpointermove: light,
      onpointerleave: () => set({ pointed: null, lit: null }),
    },
    h("img", { src: about.preview, alt: "The picture as the model sees it" }),
    columns && h("span.grid"),
    cell && h("span.cell", { style: cell }),
  );
}

function facts(about) {
  const size = ([width, height]) => `${width} × ${height}`;
  const budgets = about.budgets.map(({ budget, tokens }) => [budget, `budget ${budget}: ${tokens} tokens`]);
  const choose = (budget) => edit({ max_soft_tokens: Number(budget) });
  return [
    h("span", null, size(about.size), about.resized && ` → ${size(about.resized)}`),
    about.columns && h("span", null, `${about.columns} × ${about.rows} = ${about.tokens} tokens`),
    budgets.length > 0 && select("Image budget", `${about.budget}`, Object.fromEntries(budgets), choose),
  ];
}

function image(part, about, place, pointed) {
  const enlarge = link("See it at full size", () => set({ dialog: { kind: "picture", part } }));
  return [picture(about, place, pointed), h("div.facts", null, facts(about), enlarge)];
}

export function pictureDialog({ part }) {
  const about = described(part);
  return {
    title: "As the model sees it, pixel for pixel",
    wide: true,
    body: about?.preview
      ? [
          h("div.line", null, facts(about)),
          h("div.whole", { tabindex: 0 }, h("img", { src: about.preview, alt: part.name ?? "The picture" })),
        ]
      : "Resizing…",
  };
}

function audio(part, about, place, pointed, replace) {
  const range = { start: 0, end: Math.floor(about.seconds * 100) / 100 };
  const bound = (label, name) => {
    const props = {
      type: "number",
      min: 0,
      max: about.seconds,
      step: 0.01,
      name,
      onkeydown: (event) => event.key === "Enter" && trim(event),
    };
    return labelled(
      label,
      input(`${label} (seconds)`, range[name], () => {}, props),
    );
  };
  const trim = async (event) => {
    const seconds = (name) => Number(event.target.closest("details").querySelector(`[name=${name}]`).value);
    const end = seconds("end") >= range.end ? about.seconds : seconds("end");
    replace((await call("trim", { part, start: seconds("start"), end })).parts[0]);
  };
  const span = place ? `, positions ${place.start} to ${place.start + place.count - 1}` : "";
  return h(
    "div.clip",
    null,
    h(
      "div.wave",
      { role: "img", "aria-label": "Waveform" },
      about.peaks.map((peak) => h("i", { style: `height:${Math.max(Math.min(peak, 1) * 100, 3)}%` })),
      pointed !== undefined && h("span.cell", { style: `left:${(pointed * 100) / about.tokens}%` }),
    ),
    h("audio", { controls: true, src: about.preview, "aria-label": part.name }),
    h(
      "div.line.quiet",
      null,
      `${about.seconds.toFixed(2)} s at 16 kHz mono`,
      about.tokens != null && ` = ${plural(about.tokens, "token")}${span}`,
      menu("Trim", { class: "plain" }, bound("From", "start"), bound("To", "end"), button("Keep this part", trim)),
    ),
  );
}

/** `place` is where its soft tokens are in the stream. */
export function mediaPart(card, index, place) {
  const part = card.parts[index];
  const about = described(part);
  const change = (parts) => editCard(card.id, (now) => ({ parts: parts(now.parts) }));
  const swap = (to) => () => change((parts) => parts.with(index, parts[to]).with(to, parts[index]));
  const pointed = place && state.pointed?.start === place.start ? state.pointed.index : undefined;
  const view = part.type === "image" ? image : audio;
  const name = part.name ?? part.type;
  return h(
    "div.attachment",
    { key: `${index} ${part.url}` },
    h(
      "div.line",
      null,
      h("span.name", null, name),
      h("span.gap"),
      link("↑", swap(index - 1), { "aria-label": `Move ${name} up`, disabled: index === 0 }),
      link("↓", swap(index + 1), { "aria-label": `Move ${name} down`, disabled: index === card.parts.length - 1 }),
      link(
        "+ text",
        () =>
          change((parts) =>
            parts.toSpliced(index + (parts[index + 1]?.type !== "text"), 0, { type: "text", text: "" }),
          ),
        { "aria-label": `Add text beside ${name}` },
      ),
      link("✕", () => change((parts) => parts.toSpliced(index, 1)), { "aria-label": `Remove ${name}` }),
    ),
    about?.preview
      ? h(
          "div.shown",
          null,
          view(part, about, place, pointed, (trimmed) => change((parts) => parts.with(index, trimmed))),
        )
      : h("p.quiet", null, about?.obstacle ?? (part.url ? "Reading…" : "The file held no data for this part.")),
  );
}
