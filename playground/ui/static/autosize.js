// @ts-check
// Makes text areas grow with their text in browsers that lack CSS's `field-sizing`.

import { onAnyChange } from "./store.js";

/** @type {WeakMap<HTMLTextAreaElement, {text: string, width: number}>} */
const fitted = new WeakMap();

function fitAll() {
  const boxes = [...document.querySelectorAll("textarea")].filter((box) => {
    const last = fitted.get(box);
    return !box.matches(".template") && (last?.text !== box.value || last.width !== box.offsetWidth);
  });
  // In three passes, so that the browser lays the page out once and not once for each box.
  for (const box of boxes) box.style.height = "auto";
  const sizes = boxes.map((box) => [box.offsetWidth, box.scrollHeight + box.offsetHeight - box.clientHeight]);
  boxes.forEach((box, index) => {
    fitted.set(box, { text: box.value, width: sizes[index][0] });
    box.style.height = `${sizes[index][1]}px`;
  });
}

if (!CSS.supports("field-sizing", "content")) {
  onAnyChange(() => queueMicrotask(fitAll));
  addEventListener("resize", fitAll);
  addEventListener("toggle", fitAll, { capture: true });
}
