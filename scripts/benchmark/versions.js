// Gives the last reply `count` versions, each a copy of it with tokens of its own.
async (count) => {
  const { dispatch, newId, state } = await import("./static/store.js");
  const { conversation } = state;
  const last = conversation.branch.at(-1);
  const copy = () => {
    const { cards, reply } = structuredClone({ cards: last.cards, reply: last.reply });
    const own = { cards: cards.map((card) => ({ ...card, id: newId() })), reply: { ...reply, id: newId() } };
    return [{ id: newId(), ...own, earlier: [], later: [] }];
  };
  const branch = conversation.branch.with(-1, { ...last, earlier: Array.from({ length: count - 1 }, copy) });
  dispatch({ type: "open", conversation: { ...conversation, branch } });
};
