// The card table, and the list of moves. Both draw what they are given, and know no rules.

import { back, card, SUITS, sign, sorted, withCards } from "./cards.js";
import { el, fill } from "./dom.js";

/**
 * @typedef {object} Scene
 * @property {Position} position
 * @property {string[]} names
 * @property {number} near the seat at the bottom
 * @property {Node} [prompt]
 * @property {(name: string) => unknown} [pick] makes the near hand playable
 * @property {string} [marked] a card to point out
 * @property {boolean} [thinking]
 */

/** Draw the scene, and let cards glide to their new places. @param {HTMLElement} felt @param {Scene} scene @param {number} duration */
export function drawTable(felt, scene, duration) {
  const { position, names, near } = scene;
  const before = places(felt);
  const from = felt.querySelector(".seat.moving")?.getBoundingClientRect();
  const others = names.map((_, step) => (near + step) % names.length).slice(1);
  fill(
    felt,
    el(
      "div",
      { class: `rivals ${others.length > 3 ? "many" : ""}` },
      others.map((seat) => farSeat(scene, seat)),
    ),
    el(
      "div",
      { class: "middle" },
      position.turned && stock(position, position.turned),
      pile(position),
    ),
    scene.prompt,
    nearSeat(scene),
  );
  if (!duration || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  const deck = felt.querySelector(".stock")?.getBoundingClientRect();
  for (const [name, { element, box }] of places(felt)) {
    const old = before.get(name)?.box ?? (element.closest(".pile") ? from : deck);
    if (!old || !before.size || (old.x === box.x && old.y === box.y)) continue;
    const transform = [`translate(${old.x - box.x}px, ${old.y - box.y}px)`, "none"];
    element.animate(
      { transform, zIndex: [5, 5] },
      { duration, easing: "cubic-bezier(.2, .7, .2, 1)" },
    );
  }
}

/** @param {HTMLElement} felt */
function places(felt) {
  const cards = [...felt.querySelectorAll("[data-card]")];
  return new Map(
    cards.map((element) => [
      element.getAttribute("data-card"),
      { element, box: element.getBoundingClientRect() },
    ]),
  );
}

/** @param {Scene} scene @param {number} seat @param {string} classes @param {Node} hand */
function seatBox({ position, names, thinking }, seat, classes, hand) {
  const [size, trump, moving] = [
    position.hand_sizes[seat],
    position.trumps[seat],
    seat === position.mover,
  ];
  const ended = position.outcome === "loss" ? "loses" : position.outcome;
  const state = position.blamed.includes(seat)
    ? ended
    : moving && (thinking ? "thinking…" : `to ${position.phase}`);
  return el(
    "section",
    {
      class: `seat ${classes} ${moving ? "moving" : ""} ${size ? "" : "out"}`,
      "aria-label": names[seat],
    },
    el(
      "div",
      { class: "plate" },
      el("b", { class: "name", title: names[seat] }, names[seat]),
      el(
        "span",
        { class: `chip suit-${trump}`, role: "img", "aria-label": `trump: ${SUITS[trump][1]}` },
        el("small", {}, "trump "),
        sign(trump),
      ),
      el("span", { class: "count" }, size ? `${size} card${size > 1 ? "s" : ""}` : "out"),
      state && el("span", { class: `state ${moving ? "" : "blamed"}` }, state),
    ),
    hand,
  );
}

/** @param {Scene} scene @param {number} seat @param {string} classes @param {(name: string) => Node} draw */
function handOf({ position }, seat, classes, draw) {
  const known = sorted(position.hands[seat], position.trumps[seat]);
  const backs = Array.from({ length: position.hand_sizes[seat] - known.length }, () =>
    back(classes),
  );
  return [...known.map(draw), ...backs];
}

/** @param {Scene} scene @param {number} seat */
function farSeat(scene, seat) {
  const cards = handOf(scene, seat, "small", (name) =>
    card(name, `small ${name === scene.marked ? "marked" : ""}`),
  );
  return seatBox(scene, seat, "far", el("div", { class: "cards" }, cards));
}

/** @param {Scene} scene */
function nearSeat(scene) {
  const { position, near, pick } = scene;
  const cards = handOf(scene, near, "", (name) => {
    const legal = position.mover === near && position.legal.includes(name);
    const barred = position.mover === near && !legal;
    const classes = `${legal && pick ? "legal" : ""} ${barred ? "barred" : ""} ${name === scene.marked ? "marked" : ""}`;
    return card(
      name,
      classes,
      pick && { click: () => pick(name), "aria-disabled": String(!legal) },
    );
  });
  return seatBox(
    scene,
    near,
    "near",
    el("div", { class: `cards hand ${cards.length > 12 ? "long" : ""}` }, cards),
  );
}

/** @param {Position} position @param {string} turned */
function stock({ stock_size: size }, turned) {
  return el(
    "section",
    { class: "stock", "aria-label": "stock" },
    el(
      "div",
      { class: "cards" },
      size > 0 ? card(turned) : el("span", { class: "card gap" }),
      size > 1 && back(),
    ),
    el("p", {}, size ? `Stock: ${size}` : "No stock"),
  );
}

/** @param {Position} position */
function pile({ pile: cards, take_size: taken, removed }) {
  const deep = cards.slice(0, Math.max(cards.length - Math.max(Math.min(taken, 6), 4), 0));
  /** @param {string} name */
  const draw = (name) =>
    card(
      name,
      `${deep.includes(name) ? "small" : ""} ${cards.indexOf(name) >= cards.length - taken ? "taken" : ""}`,
    );
  return el(
    "section",
    { class: "pile", "aria-label": "pile, top card last" },
    deep.length > 0 && el("div", { class: "cards" }, deep.map(draw)),
    el(
      "div",
      { class: "cards top" },
      cards.length ? cards.slice(deep.length).map(draw) : el("span", { class: "card gap" }),
    ),
    el(
      "p",
      {},
      cards.length ? `Pile: ${cards.length}, top card on the right` : "The pile is empty",
      taken > 0 && el("span", { class: "would" }, `A take picks up ${taken}`),
    ),
    removed.length > 0 && el("p", {}, withCards(`Out of the game: ${removed.join(" ")}`)),
  );
}

/** @param {Table} table @param {Move} move */
export const moveLine = ({ names }, { seat, text }) => {
  const verb = names[seat] === "you" ? text.replace(/^(\w+)s/, "$1") : text;
  return [el("b", { class: "name" }, names[seat]), " ", ...withCards(verb)];
};

/** How a game ended, in a few words. @param {Position} position @param {string[]} names */
export function result({ outcome, blamed }, names) {
  const who = blamed.map((seat) => names[seat]);
  if (outcome === "loss") return who[0] === "you" ? "You lose." : `${who[0]} loses.`;
  return outcome === "draw" ? `A draw between ${who.join(" and ")}.` : "Unfinished.";
}
