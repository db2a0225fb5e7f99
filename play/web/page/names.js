// Players' names. One that does not fit loses what it shares with the others first.

import { el } from "./dom.js";

const SEAT = / \(\d+\)$/;
const LONGEST = 22; // characters, where a name is plain text

/** @param {string} name */
export const plainName = (name) => name.replace(/^level:(?=\d)/, "level ");

/** @param {string} name */
export const withoutSeat = (name) => name.replace(SEAT, "");

/** The words that a name begins with as another does, the rest, and its seat. @param {string} name @param {string[]} names */
function parts(name, names) {
  const own = plainName(withoutSeat(name));
  const others = names.map((other) => plainName(withoutSeat(other)));
  const starts = [...own.matchAll(/(?<=[/\\:, ])./gu)].map(({ index }) => index);
  const shared = (/** @type {number} */ length) =>
    others.some((other) => other !== own && other.startsWith(own.slice(0, length)));
  let cut = starts.findLast(shared) ?? 0;
  // A long word, such as the number of a checkpoint, may differ only at its end.
  let same = cut;
  while (same < own.length && shared(same + 1)) same++;
  if (same - cut > 6) cut = same - 3;
  return [own.slice(0, cut), own.slice(cut), name.match(SEAT)?.[0] ?? ""];
}

/** @param {string} name @param {string[]} names all that it must be told from */
export function nameTag(name, names) {
  const [head, rest, seat] = parts(name, names);
  return el(
    "b",
    { class: "name", title: name },
    head && el("span", { class: "shared" }, head),
    el("span", { class: "own" }, rest),
    seat && el("span", { class: "number" }, seat),
  );
}

/** For a menu or a sentence, which cannot shorten it themselves. @param {string} name @param {string[]} names */
export function shortName(name, names) {
  const [head, rest, seat] = parts(name, names);
  if (head.length + rest.length <= LONGEST) return head + rest + seat;
  const kept = rest.length > LONGEST ? `${rest.slice(0, LONGEST - 1)}…` : rest;
  return (
    (head ? `…${head.slice(head.length - Math.max(LONGEST - kept.length, 0))}` : "") + kept + seat
  );
}
