// Cards. A suit is told by its sign and its spoken name, and colour only helps.

import { el } from "./dom.js";

/** @type {Record<string, string[]>} */
export const SUITS = {
  s: ["♠", "spades"],
  h: ["♥", "hearts"],
  d: ["♦", "diamonds"],
  c: ["♣", "clubs"],
};
/** @type {Record<string, string>} */
const RANK_WORDS = { T: "10", J: "jack", Q: "queen", K: "king", A: "ace" };
const CARD = /\b([6-9TJQKA][cdhs])\b/;

/** The selector keeps a phone from drawing an emoji. @param {string} suit */
export const sign = (suit) => `${SUITS[suit][0]}\uFE0E`;

/** @param {string} name */
const rank = (name) => name[0].replace("T", "10");

/** @param {string} name */
export const spoken = (name) => `${RANK_WORDS[name[0]] ?? name[0]} of ${SUITS[name[1]][1]}`;

/** @param {string} text */
export const spokenText = (text) => text.replace(new RegExp(CARD, "g"), spoken);

/** @param {string} name @param {string} classes @param {import("./dom.js").Props} [control] makes it a button */
export function card(name, classes = "", control) {
  const props = {
    key: name,
    class: `card suit-${name[1]} ${classes}`,
    "data-card": name,
    "aria-label": spoken(name),
  };
  const face = [el("b", {}, rank(name)), el("i", {}, sign(name[1])), el("em", {}, sign(name[1]))];
  if (control) return el("button", { ...props, type: "button", ...control }, face);
  return el("span", { ...props, role: "img" }, face);
}

/** @param {string} classes */
export const back = (classes = "") =>
  el("span", { class: `card back ${classes}`, "aria-hidden": "true" });

/** The server's words, with the names of cards drawn. It is not for players' names. @param {string} text */
export function withCards(text) {
  return text.split(CARD).map((part, index) => {
    const props = { class: `chip suit-${part[1]}`, role: "img" };
    return index % 2
      ? el("span", { ...props, "aria-label": spoken(part) }, rank(part), sign(part[1]))
      : part;
  });
}

/** By suit, low to high, with trumps last. @param {string[]} hand in the engine's order @param {string} trump */
export const sorted = (hand, trump) =>
  hand.toSorted((a, b) => Number(a[1] === trump) - Number(b[1] === trump));
