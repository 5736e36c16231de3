// Drawing. Text reaches the page only as text nodes and attribute values, never as markup.

export const $ = (id) => document.getElementById(id);

/** Describes an element: h("button.primary", {onclick}, "Run"). Children that are false or null are left out. */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const className = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: className ? { ...props, class: className } : (props ?? {}), children };
}

const isProperty = (name) => name.startsWith("on") || ["value", "checked", "innerHTML"].includes(name);

/** Makes the children of `parent` match, keeping the elements that it can, and with them focus and scroll. */
export function patch(parent, ...children) {
  const wanted = children.flat(Infinity);
  const existing = new Map([...parent.childNodes].map((node) => [node.slotKey, node]));
  const nodes = [];
  wanted.forEach((child, index) => {
    if (child === false || child == null || child === "") return;
    const key = `${child.tag}:${child.props?.key ?? index}`;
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

function update(node, child) {
  const before = node.described?.props ?? {};
  node.described = child;
  if (!child.tag) return void (node.data = child);
  if (!("innerHTML" in child.props)) patch(node, child.children);
  for (const name of Object.keys({ ...before, ...child.props })) {
    const value = child.props[name];
    if (name === "key" || (value === before[name] && child.tag !== "select")) continue;
    if (isProperty(name)) {
      if (node[name] !== value) node[name] = value ?? null;
    } else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
    else node.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
}

export const button = (label, onclick, props) => h("button", { type: "button", onclick, ...props }, label);

export const link = (label, onclick, props) => button(label, onclick, { class: "link", ...props });

/** A button that stays down. `reason` says why it cannot be used. */
export const toggle = (label, on, onclick, reason) =>
  button(label, reason ? () => toast(reason) : onclick, {
    "aria-pressed": on && !reason,
    "aria-disabled": Boolean(reason),
    title: reason,
  });

export const menu = (label, props, ...items) =>
  h("details.menu", props, h("summary", null, label), h("div.menu-body", null, items));

export function select(label, value, options, onchange, props) {
  const items = Object.entries(options).map(([key, text]) => h("option", { key, value: key }, text));
  return h(
    "select",
    { "aria-label": label, value, onchange: (event) => onchange(event.target.value), ...props },
    items,
  );
}

/** A text area that grows with its text. */
export const field = (label, value, oninput, props) =>
  h("textarea", {
    "aria-label": label,
    rows: 1,
    dir: "auto",
    spellcheck: "false",
    value,
    oninput: (event) => oninput(event.target.value.toWellFormed()),
    ...props,
  });

export const input = (label, value, oninput, props) =>
  h("input", { "aria-label": label, value, oninput: (event) => oninput(event.target.value), ...props });

export const labelled = (text, control) => h("label", null, h("span", null, text), control);

export const count = (number) => number.toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const percent = (p) => (p >= 0.9995 && p < 1 ? ">99.9%" : p < 0.001 ? "<0.1%" : `${(p * 100).toFixed(1)}%`);

let toastTimer;
export function toast(text) {
  const box = $("toast");
  box.textContent = text;
  box.hidePopover(); // Showing it anew lifts it above an open dialog.
  box.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.hidePopover(), 3000 + text.length * 50);
}

export async function copy(text, said) {
  if (!navigator.clipboard)
    throw new Error("The browser lets a page copy only over HTTPS or on localhost. Use Export.");
  await navigator.clipboard.writeText(text);
  toast(said);
}

export function download(name, text, type) {
  const anchor = Object.assign(document.createElement("a"), { download: name });
  anchor.href = URL.createObjectURL(new Blob([text], { type }));
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

export function pickFiles(id, onpick) {
  const picker = $(id);
  picker.onchange = () => {
    const files = [...picker.files];
    picker.value = "";
    return onpick(files);
  };
  return () => picker.click();
}

export function closeMenus(except) {
  for (const open of document.querySelectorAll("details.menu[open]")) if (open !== except) open.open = false;
}

document.addEventListener(
  "click",
  (event) => {
    const chosen = event.target.closest(".menu-body > button");
    if (event.target.isConnected) closeMenus(chosen ? null : event.target.closest("details.menu"));
  },
  true,
);
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  document.activeElement?.closest("details.menu")?.firstChild.focus();
  closeMenus();
});
