// @ts-check
// What holds for every menu: it opens where the window has room, outside any pane, and closes when it is left.

const MARGIN = 6;
const OPEN = "details.menu[open]";

/** @type {(value: number, most: number) => number} */
const inside = (value, most) => Math.max(MARGIN, Math.min(value, most - MARGIN));

/** @param {Element} menu */
function place(menu) {
  const body = /** @type {HTMLElement} */ (menu.lastElementChild);
  const anchor = menu.children[0].getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const zoom = body.currentCSSZoom ?? 1; // Large type scales the pane, and with it these lengths.
  /** @param {number} length */
  const pixels = (length) => `${length / zoom}px`;
  const [above, below] = [anchor.top - 2 * MARGIN, clientHeight - anchor.bottom - 2 * MARGIN];
  const up = body.scrollHeight * zoom > below && above > below;
  const { width } = body.getBoundingClientRect();
  Object.assign(body.style, {
    left: pixels(inside(menu.classList.contains("right") ? anchor.right - width : anchor.left, clientWidth - width)),
    top: up ? "auto" : pixels(anchor.bottom),
    bottom: up ? pixels(clientHeight - anchor.top) : "auto",
    maxHeight: pixels(up ? above : below),
  });
}

const placeAll = () => document.querySelectorAll(OPEN).forEach(place);

/** @param {Element | null} [except] */
function closeAll(except) {
  for (const menu of document.querySelectorAll(OPEN)) if (menu !== except) menu.removeAttribute("open");
}

// Unlike the `toggle` event, this comes before the menu is first painted.
new MutationObserver(placeAll).observe(document.body, { subtree: true, attributeFilter: ["open"] });
addEventListener("resize", placeAll);
addEventListener("scroll", placeAll, { capture: true, passive: true });

document.addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target);
  if (event.defaultPrevented || !target.isConnected) return;
  closeAll(target.closest(".menu-body > button") ? null : target.closest("details.menu"));
}, { capture: true });

document.addEventListener("keyup", (event) => {
  if (event.key === "Tab") closeAll(document.activeElement?.closest("details.menu"));
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  document.activeElement?.closest("details.menu")?.querySelector("summary")?.focus();
  closeAll();
});
