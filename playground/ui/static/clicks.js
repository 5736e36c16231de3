// @ts-check
// What holds for clicks anywhere on the page: a double click acts once.

/** @type {Element | null} */
let clickedBefore = null;

/**
 * The first click often moves another button under the pointer, such as the next message's ✕.
 * So the second counts only on the same button, and only if that one is meant to be pressed repeatedly.
 * @type {(event: MouseEvent, target: Element) => boolean}
 */
function isStray(event, target) {
  const control = target.closest("button, summary");
  if (event.detail <= 1) clickedBefore = control;
  return event.detail > 1 && control !== null && !(control === clickedBefore && control.hasAttribute("data-repeats"));
}

document.addEventListener("click", (event) => {
  if (!isStray(event, /** @type {Element} */ (event.target))) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
