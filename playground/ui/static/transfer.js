// @ts-check
// The clipboard, downloads and the file picker.

import { $ } from "./dom.js";

/**
 * Call this straight from a click, with the text still to come: Safari refuses to copy after an `await`.
 * @param {Promise<string>} text
 */
export async function copy(text) {
  if (!navigator.clipboard) {
    await text;
    throw new Error("The browser lets a page copy only over HTTPS or on localhost. Use Export.");
  }
  const blob = text.then((each) => new Blob([each], { type: "text/plain" }));
  const writing = navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]).then(() => true, () => false);
  await blob;
  if (!(await writing)) throw new Error("The browser did not let the page copy. Try again, or use Export.");
}

/** @type {(name: string, content: Blob) => void} */
export function download(name, content) {
  const anchor = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(content) });
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

/**
 * Says where the files of one of the page's file inputs go, and returns what opens its picker.
 * @type {(id: string, onpick: (files: File[]) => unknown) => () => void}
 */
export function pickFiles(id, onpick) {
  const picker = /** @type {HTMLInputElement} */ ($(id));
  picker.onchange = () => {
    const files = [...(picker.files ?? [])];
    picker.value = "";
    if (files.length) onpick(files);
  };
  return () => picker.click();
}
