// @ts-check
// How the page is shown: as it is, compact in another site's frame (`?embed`), or in large type (`?large`).

import { browserPreferences } from "./storage/preferences.js";

const query = new URLSearchParams(location.search);
const root = document.documentElement.classList;

export const isEmbedded = query.has("embed");
export const isLarge = () => root.contains("large");

/** @param {boolean} on */
function showLarge(on) {
  root.toggle("large", on);
  root.toggle("compact", on || isEmbedded);
}

/** @param {boolean} on */
export function chooseLarge(on) {
  showLarge(on);
  browserPreferences.set("large", on ? "on" : "");
  const address = new URL(location.href);
  address.searchParams.delete("large"); // It would overrule the choice after a reload.
  history.replaceState(null, "", address);
}

root.toggle("embed", isEmbedded);
if (query.has("large") && !isEmbedded) browserPreferences.set("large", "on");
showLarge(query.has("large") || (!isEmbedded && Boolean(browserPreferences.get("large"))));
