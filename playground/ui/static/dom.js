// @ts-check
// Drawing. Text reaches the page only as text nodes and attribute values, never as markup.

/** @typedef {Record<string, any>} Props */
/** @typedef {{tag: string, props: Props, children: unknown[]}} Description */
/** @typedef {(event: any) => unknown} Handler */

/** @param {string} id */
export const $ = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Describes an element: h("button.primary", {onclick}, "Run"). Children that are false or null are left out.
 * @type {(selector: string, props?: Props | null, ...children: unknown[]) => Description}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const className = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: className ? { ...props, class: className } : (props ?? {}), children };
}

/**
 * Makes the children of `parent` match, keeping the elements that it can, and with them focus and scroll.
 * @type {(parent: Element, ...children: any[]) => void}
 */
export function patch(parent, ...children) {
  const existing = new Map([...parent.childNodes].map((/** @type {any} */ node) => [node.slotKey, node]));
  /** @type {Node[]} */
  const nodes = [];
  children.flat(Infinity).forEach((child, index) => {
    if (child === false || child == null || child === "") return;
    const key = child.props?.key == null ? `${child.tag} at ${index}` : `${child.tag}:${child.props.key}`;
    const node = existing.get(key) ?? (child.tag ? document.createElement(child.tag) : new Text());
    existing.delete(key);
    node.slotKey = key;
    if (node.described !== child) update(node, child);
    nodes.push(node);
  });
  for (const node of existing.values()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Listens for every element. Unlike an `onclick` property, it cannot cancel the event by what a handler returns.
 * @param {any} event
 */
function handle(event) {
  event.currentTarget.described.props[`on${event.type}`]?.(event);
}

/** @type {(node: any, child: Description) => void} */
function update(node, child) {
  const before = node.described?.props ?? {};
  node.described = child;
  if (!child.tag) return void (node.data = child);
  if (!("innerHTML" in child.props)) patch(node, child.children);
  for (const name of Object.keys({ ...before, ...child.props })) {
    const value = child.props[name];
    if (name === "key" || (value === before[name] && child.tag !== "select")) continue;
    if (name.startsWith("on")) {
      if (!before[name]) node.addEventListener(name.slice(2), handle);
    } else if (["value", "checked", "innerHTML", "srcObject"].includes(name)) {
      if (node[name] !== value) node[name] = value ?? null;
    } else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
    else node.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
}

/** Props for a button that takes each of several quick clicks, such as Undo. See clicks.js. */
export const REPEATS = { "data-repeats": true };

/** @type {(label: unknown, onclick: Handler, props?: Props) => Description} */
export const button = (label, onclick, props) => h("button", { type: "button", onclick, ...props }, label);

/** @type {typeof button} */
export const link = (label, onclick, props) => button(label, onclick, { class: "link", ...props });

/**
 * A button that stays down. `reason` says why it cannot be used, and `help` what it does.
 * @type {(label: string, on: boolean, onclick: Handler, reason?: string | false | null, help?: string) => Description}
 */
export const toggle = (label, on, onclick, reason, help) =>
  button(label, reason ? () => toast(reason) : onclick, {
    ...REPEATS,
    "aria-pressed": on && !reason,
    "aria-disabled": Boolean(reason),
    title: reason || help,
  });

/** @type {(label: string, props: Props, ...items: unknown[]) => Description} */
export const menu = (label, props, ...items) =>
  h("details.menu", props, h("summary", null, label), h("div.menu-body", null, items));

/** @type {(label: string, value: string, options: object, onchange: (value: string) => unknown, props?: Props) => Description} */
export function select(label, value, options, onchange, props) {
  const items = Object.entries(options).map(([key, text]) => h("option", { key, value: key }, text));
  /** @type {Handler} */
  const change = (event) => onchange(event.target.value);
  return h("select", { "aria-label": label, value, onchange: change, ...props }, items);
}

/** @type {(label: string, value: unknown, write: (text: string) => unknown, props?: Props) => Description} */
export function input(label, value, write, props) {
  /** @type {Handler} */
  const oninput = (event) => write(event.target.value.toWellFormed());
  return h("input", { "aria-label": label, value, oninput, ...props });
}

/**
 * A text area that grows with its text. Without autocomplete, the browser does not copy the text at each key press.
 * @type {typeof input}
 */
export const field = (label, value, write, props) => ({
  ...input(label, value, write, { rows: 1, dir: "auto", spellcheck: "false", autocomplete: "off", ...props }),
  tag: "textarea",
});

/** @type {(checked: unknown, write: (checked: boolean) => unknown, props?: Props) => Description} */
export function checkbox(checked, write, props) {
  /** @type {Handler} */
  const onchange = (event) => write(event.target.checked);
  return h("input", { type: "checkbox", checked: Boolean(checked), onchange, ...props });
}

/** @type {(text: unknown, control: Description) => Description} */
export const labelled = (text, control) => h("label", null, h("span", null, text), control);

/** @param {number} number */
export const count = (number) => number.toLocaleString("en");

/** @type {(number: number, noun: string) => string} */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} p */
export const percent = (p) => (p >= 0.9995 ? ">99.9%" : p < 0.001 ? "<0.1%" : `${(p * 100).toFixed(1)}%`);

/** @type {ReturnType<typeof setTimeout> | undefined} */
let toastTimer;

/** A toast takes its room from the last place for one that is in view: the open dialog, or else a pane. */
export function placeToast() {
  const box = $("toast");
  if (box.hidden) return;
  const place = [...document.querySelectorAll(".for-toast")].findLast((each) => each.parentElement?.checkVisibility());
  if (place && place !== box.parentElement) place.append(box);
}

/** @param {string} text */
export function toast(text) {
  const box = $("toast");
  box.hidden = false;
  placeToast();
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), 3000 + text.length * 50);
}

/**
 * Focuses an element after the next painting, which may be what makes it.
 * @param {string} selector
 */
export const focusSoon = (selector) =>
  queueMicrotask(() => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus());
