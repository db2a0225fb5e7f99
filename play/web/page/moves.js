// The list of moves. It follows the game, but never scrolls away from what is being read.

import { withCards } from "./cards.js";
import { el } from "./dom.js";
import { nameTag } from "./names.js";

/** @param {Move} move @param {string[]} names */
export function moveLine({ name, text }, names) {
  const verb = name === "you" ? text.replace(/^(\w+)s/, "$1") : text;
  return [nameTag(name, names), " ", withCards(verb)];
}

/**
 * Describes the rows of a list. Preact skips a row that it is given again, so a row is described
 * anew only when its `stamp` changes, and a long game costs little more than a short one.
 */
export function rowCache() {
  /** @type {{stamp: string, row: Child}[]} */
  const rows = [];
  /** @param {number} index @param {string} stamp @param {() => Child} describe */
  return (index, stamp, describe) => {
    if (rows[index]?.stamp !== stamp) rows[index] = { stamp, row: describe() };
    return rows[index].row;
  };
}

/** @param {Child} rows */
export const moveList = (rows) =>
  el("ol", { class: "moves", tabindex: 0, "aria-label": "moves" }, rows);

/** Draw, and stay at the end of the list if that is where it was. @param {() => unknown} draw */
export function followingMoves(draw) {
  const old = document.querySelector(".moves");
  const atEnd = !old || old.scrollHeight - old.scrollTop - old.clientHeight < 4;
  draw();
  const list = document.querySelector(".moves");
  if (list && atEnd) list.scrollTop = list.scrollHeight;
}

/** Bring a move into view, unless it is there. @param {number} index */
export function revealMove(index) {
  const list = document.querySelector(".moves");
  const row = list?.children[index];
  if (!list || !row) return;
  const [outer, inner] = [list.getBoundingClientRect(), row.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom)
    list.scrollTop += inner.top - outer.top - outer.height / 2;
}
