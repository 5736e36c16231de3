// Talking to Python. A card or a media file travels once; afterwards its key stands for it.

import { editOf } from "./state/card-edit.js";
import { mediaOf } from "./state/cards.js";
import { newId, notify, set, state } from "./store.js";

export const media = new Map(); // A part's `url` is a key of this map, which holds the data URL.

const tab = newId() + newId();
const keys = new WeakMap();
let sent = new Set();
let serial = 0;
let lastDesk = null; // The last that the server has answered to

const cardsOf = (desk) => [desk.system, desk.draft, ...desk.cards];

function keyOf(card) {
  if (!keys.has(card)) keys.set(card, (serial++).toString(36));
  return keys.get(card);
}

function pack(body, sending) {
  const files = {};
  const send = (url) => {
    if (!url || sent.has(url)) return;
    files[url] = media.get(url);
    sending.push(url);
  };
  let edit;
  const card = (each) => {
    const key = keyOf(each);
    if (sent.has(key)) return key;
    sending.push(key);
    mediaOf([each]).forEach(send);
    const base = !edit && lastDesk && cardsOf(lastDesk).find(({ id }) => id === each.id);
    const change = base && sent.has(keyOf(base)) && editOf(base, { ...each, key });
    if (!change) return { ...each, key };
    edit = { ...change, base: keyOf(base) };
    return key;
  };
  const desk = (each) =>
    each && { ...each, system: card(each.system), draft: card(each.draft), cards: each.cards.map(card) };
  send(body.part?.url);
  const packed = { model: state.model?.name, ...body, desk: desk(body.desk), other: desk(body.other) };
  return JSON.stringify({ ...packed, tab, edit, media: files });
}

/** The cards in an answer from the server, where a key stands for one of `desk`'s own. */
export function revive(cards, desk) {
  const known = new Map(desk ? cardsOf(desk).map((card) => [keyOf(card), card]) : []);
  return cards.map((card) => (typeof card === "string" ? known.get(card) : { ...card, id: newId() }));
}

export function reviveDesk(desk, from) {
  const [system, draft, ...cards] = revive(cardsOf(desk), from);
  return { ...desk, system, draft, cards };
}

/** The request did not arrive. `reconnected` resolves when the server answers again. */
export class ServerAway extends Error {
  reconnected = reconnect();
}

async function post(path, options) {
  let response;
  try {
    response = await fetch(path, { method: "POST", ...options });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new ServerAway("The server does not answer.");
  }
  if (response.status === 409) return null;
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `The server answered ${response.status}.`);
  for (const [key, url] of Object.entries(answer.media ?? {})) {
    media.set(key, url);
    sent.add(key);
  }
  return answer;
}

const asJson = (body) => ({ headers: { "content-type": "application/json" }, body });

// After a reload, every pane would send a video at once. So they wait for the first, and then only name it.
const LARGE_CALL = 5_000_000;
let largeCall = null;

export async function call(name, body = {}) {
  for (let attempt = 0; attempt < 2; attempt++) {
    while (largeCall) await largeCall;
    const sending = [];
    const packed = pack(body, sending);
    const posted = post(`page/${name}`, asJson(packed)).then((answer) => {
      for (const key of sending) sent.add(key);
      lastDesk = body.desk ?? lastDesk;
      return answer;
    });
    if (packed.length > LARGE_CALL) largeCall = posted.catch(() => {}).then(() => (largeCall = null));
    const answer = await posted;
    if (answer) return answer;
    sent = new Set(); // The server has restarted, or has forgotten something.
  }
  throw new Error("The server has no room for this conversation's media. Remove some, or try again.");
}

export function upload(name, file, query = {}) {
  const slow = setTimeout(() => notify("upload", { text: `Reading ${file.name}…` }), 500);
  return post(`page/${name}?${new URLSearchParams({ tab, name: file.name, ...query })}`, { body: file }).finally(() => {
    clearTimeout(slow);
    notify("upload", null);
  });
}

let retrying = null;
const reconnect = () => (retrying ??= retry());

async function retry() {
  notify("server", { text: "The server does not answer. Your work is kept, and the page will reconnect." });
  while (
    !(await fetch(".", { method: "HEAD" }).then(
      (response) => response.ok,
      () => false,
    ))
  ) {
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
  retrying = null;
  notify("server", null);
  if (state.model) set({ model: { ...state.model } }); // A new object makes every pane ask again.
}

/** Runs a job when its turn comes. Yields {rank} while it waits, and then the job's own updates. */
export async function* queued(job, signal) {
  const { headers, body } = asJson(JSON.stringify({ job }));
  const options = { method: "POST", headers: { ...headers, ...(await quotaHeaders()) }, body, signal };
  const response = await fetch("page/updates", options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n\n");
    rest = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data: "))) {
      const update = JSON.parse(line.slice("data: ".length));
      if (update.failure) throw new Error(update.failure);
      if (update.finished) return;
      yield update;
    }
  }
  throw new Error("The connection to the server was lost.");
}

// On a Space, the surrounding Hub page hands out the headers that charge ZeroGPU time to the visitor's own quota.
const HUB = "https://huggingface.co";
let hubHelps = false;
if (location.hostname.endsWith(".hf.space") && parent !== window) {
  addEventListener(
    "message",
    (event) => (hubHelps ||= event.origin === HUB && event.data === "supports-zerogpu-headers"),
  );
  parent.postMessage("supports-zerogpu-headers", HUB);
}

function quotaHeaders() {
  if (!hubHelps) return {};
  const channel = new MessageChannel();
  parent.postMessage("zerogpu-headers", HUB, [channel.port2]);
  return new Promise((resolve) => (channel.port1.onmessage = (event) => resolve(event.data)));
}
