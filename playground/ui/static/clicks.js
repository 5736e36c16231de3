// @ts-check
// What holds for clicks anywhere on the page: a double click acts once, and a menu closes when it is left.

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

/** @param {Element | null} [except] */
function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) if (menu !== except) menu.removeAttribute("open");
}

document.addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target);
  if (isStray(event, target)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (target.isConnected) {
    closeMenus(target.closest(".menu-body > button") ? null : target.closest("details.menu"));
  }
}, { capture: true });

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  document.activeElement?.closest("details.menu")?.querySelector("summary")?.focus();
  closeMenus();
});
