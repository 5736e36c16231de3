// The replies to the latest question. Each holds the conversation as that reply left it.

import { edit, newId, set, state } from "./store.js";

export const askedIn = (cards) => cards.slice(0, cards.findLastIndex((card) => card.role === "user") + 1);

/** The versions that answer the present question. A reply that was opened or edited is one of them. */
export function versionsNow() {
  const { versions, shown, desk } = state;
  if (versions[shown]?.cards === desk.cards) return { versions, shown };
  const asked = askedIn(desk.cards);
  const same = versions.filter(({ cards }) => askedIn(cards).at(-1)?.id === asked.at(-1)?.id);
  if (asked.length === desk.cards.length) return { versions: same, shown: -1 };
  const own = { id: newId(), cards: desk.cards, reply: { ending: "this version is in the conversation only" } };
  return { versions: [...same, own], shown: same.length };
}

export function flip(shown) {
  const { versions } = versionsNow();
  edit({ cards: versions[shown].cards });
  set({ versions, shown, showRun: true });
}
