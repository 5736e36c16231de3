// @ts-check
// A conversation's tree. The shown branch is a plain array, and at any place in it other branches may hang.

/** @import { Branch, Card, Version } from "./types.js" */

/** @type {(id: string, cards?: Card[]) => Version} */
export const newVersion = (id, cards = []) => ({ id, cards, reply: null, earlier: [], later: [] });

/** @param {Card} card */
export const written = (card) => newVersion(card.id, [card]);

/** @param {Branch} branch */
export const cardsOf = (branch) => branch.flatMap((version) => version.cards);

/** @param {Version} version */
export const hasOthers = (version) => version.earlier.length + version.later.length > 0;

/**
 * True of a gap, and of a run that ended before its first token.
 * @param {Version} version
 */
export const isEmpty = ({ cards, reply }) =>
  !cards.length && !reply?.html && !reply?.thought && !reply?.rounds.some((round) => round.output.tokens.length);

/**
 * Every version in the tree, shown or hidden.
 * @type {(branch: Branch) => Version[]}
 */
export const everyVersion = (branch) =>
  branch.flatMap((version) =>
    hasOthers(version) ? [version, ...[...version.earlier, ...version.later].flatMap(everyVersion)] : version
  );

/**
 * The branches that start at `index`, the shown one among them.
 * @type {(branch: Branch, index: number) => Branch[]}
 */
export function branchesAt(branch, index) {
  const [first, ...rest] = branch.slice(index);
  return first ? [...first.earlier, [{ ...first, earlier: [], later: [] }, ...rest], ...first.later] : [];
}

/**
 * Puts `branches` in place of all from `index` on, and shows the `chosen` one. Those that hold nothing are dropped.
 * @type {(branch: Branch, index: number, branches: Branch[], chosen: number) => Branch}
 */
function withBranches(branch, index, branches, chosen) {
  /** @param {Branch} other */
  const holdsWork = (other) => other.some((version) => !isEmpty(version) || hasOthers(version));
  const [first, ...rest] = branches[chosen];
  const earlier = branches.slice(0, chosen).filter(holdsWork);
  const later = branches.slice(chosen + 1).filter(holdsWork);
  return withDistinctIds([...branch.slice(0, index), { ...first, earlier, later }, ...rest]);
}

/**
 * Branches share messages that were copied, and after a move two copies can meet in one branch.
 * @param {Branch} branch
 */
export function withDistinctIds(branch) {
  const [versionIds, cardIds] = [new Set(), new Set()];
  /** @type {<Item extends {id: string}>(item: Item, taken: Set<string>) => Item} */
  const distinct = (item, taken) => {
    let { id } = item;
    while (taken.has(id)) id += "+";
    taken.add(id);
    return id === item.id ? item : { ...item, id };
  };
  return branch.map((version) => {
    const cards = version.cards.map((card) => distinct(card, cardIds));
    return distinct(
      cards.every((card, at) => card === version.cards[at]) ? version : { ...version, cards },
      versionIds,
    );
  });
}

/**
 * Shows the version `step` places after the one at `index`, with all that followed it.
 * @type {(branch: Branch, index: number, step: number) => Branch}
 */
export function flip(branch, index, step) {
  const branches = branchesAt(branch, index);
  const chosen = branch[index].earlier.length + step;
  return branches[chosen] ? withBranches(branch, index, branches, chosen) : branch;
}

/**
 * Shows `tail` from `index` on. What stood there becomes an earlier version.
 * @type {(branch: Branch, index: number, tail: Branch) => Branch}
 */
export function branchOff(branch, index, tail) {
  const branches = [...branchesAt(branch, index), tail];
  return withBranches(branch, index, branches, branches.length - 1);
}

/**
 * Takes one version out of the shown branch. What follows it stays, and so do its other versions.
 * @type {(branch: Branch, index: number) => Branch}
 */
export function remove(branch, index) {
  const version = branch[index];
  if (!hasOthers(version)) return branch.toSpliced(index, 1);
  return branch.with(index, { ...version, id: `${version.id} deleted`, cards: [], reply: null });
}

/**
 * `branch`, and hidden in it the replies that only `other` has, each after the messages that led to it.
 * @type {(branch: Branch, other: Branch) => Branch}
 */
export function withRepliesOf(branch, other) {
  const known = new Set(everyVersion(branch).map((version) => version.reply?.id));
  /** @param {Version} version */
  const isMissing = (version) => version.reply !== null && !known.has(version.reply.id) && !isEmpty(version);
  if (!everyVersion(other).some(isMissing)) return branch;
  return paths(other).reduce((tree, path) => {
    const kept = path.slice(0, path.findLastIndex(isMissing) + 1).filter((version) => !isEmpty(version));
    kept.forEach((version) => known.add(version.reply?.id));
    return graft(tree, kept);
  }, branch);
}

/**
 * Every way through the tree, without the versions that hang beside it.
 * @type {(branch: Branch) => Branch[]}
 */
function paths(branch) {
  const bare = branch.map((version) => ({ ...version, earlier: [], later: [] }));
  const hidden = branch.flatMap((version, index) =>
    [...version.earlier, ...version.later].flatMap(paths).map((tail) => [...bare.slice(0, index), ...tail])
  );
  return [...hidden, bare];
}

/**
 * Hangs `path` in the tree, hidden, at the place where the two part.
 * @type {(branch: Branch, path: Branch) => Branch}
 */
function graft(branch, path) {
  /** @type {(one: Version | undefined, other: Version) => boolean} */
  const same = (one, other) => one?.id === other.id && one.reply?.id === other.reply?.id;
  const index = path.findIndex((version, at) => !same(branch[at], version));
  if (index < 0) return branch;
  const tail = path.slice(index);
  const shown = branch[index] ?? newVersion(`${tail[0].id} undone`);
  const others = [...shown.earlier, ...shown.later];
  const match = others.findIndex((other) => same(other[0], tail[0]));
  const all = match < 0 ? [...others, tail] : others.with(match, graft(others[match], tail));
  const before = isEmpty(shown) ? all.length : shown.earlier.length;
  return branch.toSpliced(index, 1, { ...shown, earlier: all.slice(0, before), later: all.slice(before) });
}
