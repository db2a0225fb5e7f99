// The card table. It draws what it is given, and knows no rules.

import { back, card, SUITS, sign, sorted, withCards } from "./cards.js";
import { button, byId, el, headline, showScreen } from "./dom.js";
import { nameTag, shortName } from "./names.js";

/**
 * @typedef {object} Scene
 * @property {Position} position
 * @property {string[]} names
 * @property {number} near the seat at the bottom
 * @property {Prompt} prompt
 * @property {Pick} [pick] makes the near hand playable
 * @property {string} [marked] a card to point out
 * @property {boolean} [thinking]
 *
 * @typedef {object} Prompt
 * @property {Child} headline
 * @property {Child} text
 * @property {string} [remark] the answer to a press, which takes the place of the text
 * @property {boolean} [lasting] the text stays beside a remark
 * @property {Child} actions
 * @property {boolean} yours
 *
 * @typedef {(move: string, event?: MouseEvent) => unknown} Pick
 */

/** Show a screen with a table, and let cards glide to their new places. @param {Child} screen @param {number} duration */
export function showTable(screen, duration) {
  if (!duration || matchMedia("(prefers-reduced-motion: reduce)").matches)
    return showScreen(screen);
  const box = (/** @type {string} */ selector) =>
    byId("screen").querySelector(selector)?.getBoundingClientRect();
  const [before, mover] = [places(), box(".seat.moving")];
  for (const animation of document.getAnimations()) animation.cancel();
  showScreen(screen);
  const stock = box(".stock");
  for (const [name, { element, box }] of places()) {
    // A card that stays in the hand does not glide: the next press may be aimed at it.
    if (element === before.get(name)?.element && element.closest(".hand")) continue;
    const old = before.get(name)?.box ?? (element.closest(".pile") ? mover : stock);
    if (!old || !before.size || (old.x === box.x && old.y === box.y)) continue;
    const transform = [`translate(${old.x - box.x}px, ${old.y - box.y}px)`, "none"];
    element.animate(
      { transform, zIndex: [5, 5] },
      { duration, easing: "cubic-bezier(.2, .7, .2, 1)" },
    );
  }
}

function places() {
  return new Map(
    [...byId("screen").querySelectorAll("[data-card]")].map((element) => [
      element.getAttribute("data-card"),
      { element, box: element.getBoundingClientRect() },
    ]),
  );
}

/** @param {Scene} scene */
export function board(scene) {
  const { position, names, near } = scene;
  const others = names.map((_, step) => (near + step) % names.length).slice(1);
  /** The columns and rows of a grid for the rivals. @param {string} name @param {number} most in a row */
  const grid = (name, most) => {
    const rows = Math.ceil(others.length / most);
    return { [`--${name}-rows`]: rows, [`--${name}-columns`]: Math.ceil(others.length / rows) };
  };
  const crowd = others.length > 3 ? "many" : others.length > 1 ? "few" : "";
  return el(
    "div",
    { class: "felt board" },
    el(
      "div",
      { class: "far-side" },
      el(
        "div",
        { class: `rivals ${crowd}`, style: { ...grid("wide", 5), ...grid("narrow", 4) } },
        others.map((seat) => farSeat(scene, seat)),
      ),
      el(
        "div",
        { class: "middle" },
        position.turned && stock(position, position.turned),
        pile(position),
      ),
    ),
    el("div", { class: "near-side" }, prompt(scene.prompt), nearSeat(scene)),
  );
}

/** @param {Prompt} prompt */
const prompt = ({ headline: title, text, remark, lasting, actions, yours }) =>
  el(
    "div",
    { class: `prompt ${yours ? "yours" : ""}` },
    el(
      "div",
      { class: "words" },
      headline(title),
      el(
        "p",
        {},
        remark && el("span", { class: "remark" }, withCards(remark), " "),
        (lasting || !remark) && text,
      ),
    ),
    el("div", { class: "actions" }, actions),
  );

/** It is never disabled, so that a press always gets an answer. @param {Position} position @param {Pick} pick */
export function takeButton(position, pick) {
  const legal = position.legal.includes("take");
  return button(legal ? `Take ${position.take_size}` : "Take", (event) => pick("take", event), {
    key: "take",
    class: legal ? "primary" : "idle",
    "aria-keyshortcuts": "T",
  });
}

/** @param {Scene} scene @param {number} seat @param {string} classes @param {Child} hand */
function seatBox({ position, names, thinking }, seat, classes, hand) {
  const [size, trump] = [position.hand_sizes[seat], position.trumps[seat]];
  const moving = seat === position.mover;
  const ended = position.outcome === "loss" ? "lost" : position.outcome;
  const blamed = position.blamed.includes(seat);
  const state = blamed ? ended : moving && (thinking ? "thinking…" : `to ${position.phase}`);
  return el(
    "section",
    {
      key: classes === "near" ? "near" : seat,
      class: `seat ${classes} ${moving ? "moving" : ""} ${blamed ? "blamed" : ""} ${size ? "" : "out"}`,
      "aria-label": names[seat],
    },
    el(
      "div",
      { class: "plate" },
      nameTag(names[seat], names),
      el(
        "span",
        { class: `chip suit-${trump}`, role: "img", "aria-label": `trump: ${SUITS[trump][1]}` },
        el("small", {}, "trump "),
        sign(trump),
      ),
      el(
        "span",
        { class: "count" },
        size ? [size, el("span", {}, size > 1 ? " cards" : " card")] : "out",
      ),
      state && el("span", { class: "state" }, state),
    ),
    hand,
  );
}

/** @param {Scene} scene @param {number} seat @param {string} classes @param {(name: string) => Child} draw */
function handOf({ position }, seat, classes, draw) {
  const known = sorted(position.hands[seat], position.trumps[seat]);
  const unknown = position.hand_sizes[seat] - known.length;
  return [known.map(draw), Array.from({ length: unknown }, () => back(classes))];
}

/** @param {Scene} scene @param {number} seat */
function farSeat(scene, seat) {
  const cards = handOf(scene, seat, "small", (name) =>
    card(name, `small ${name === scene.marked ? "marked" : ""}`),
  );
  return seatBox(scene, seat, "far", el("div", { class: "cards" }, cards));
}

/** The hand has a fixed height, and its cards share that room. @param {Scene} scene */
function nearSeat(scene) {
  const { position, near, pick } = scene;
  const cards = handOf(scene, near, "", (name) => {
    const legal = position.mover === near && position.legal.includes(name);
    const barred = position.mover === near && !legal;
    const classes = `${legal && pick ? "legal" : ""} ${barred ? "barred" : ""} ${name === scene.marked ? "marked" : ""}`;
    const onClick = (/** @type {MouseEvent} */ event) => pick?.(name, event);
    return card(name, classes, pick && { onClick });
  });
  const size = Math.max(position.hand_sizes[near], 1);
  const long = size > 22;
  const style = {
    "--wide": Math.ceil(size / (long ? 2 : 1)),
    "--narrow": Math.ceil(size / (long ? 3 : size > 7 ? 2 : 1)),
  };
  return seatBox(
    scene,
    near,
    "near",
    el("div", { class: `hand ${long ? "long" : ""}`, style }, cards),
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
  const deep = cards.slice(0, Math.max(cards.length - Math.max(Math.min(taken, 5), 4), 0));
  /** @param {string} name */
  const draw = (name) =>
    card(
      name,
      `${deep.includes(name) ? "small" : ""} ${cards.indexOf(name) >= cards.length - taken ? "taken" : ""}`,
    );
  return [
    el(
      "section",
      { class: "pile", "aria-label": "pile, top card last" },
      el("div", { class: "deep" }, el("div", { class: "cards" }, deep.map(draw))),
      el(
        "div",
        { class: "cards top" },
        cards.length ? cards.slice(deep.length).map(draw) : el("span", { class: "card gap" }),
      ),
      el(
        "p",
        {},
        cards.length ? `Pile: ${cards.length}` : "The pile is empty",
        taken > 0 && el("span", { class: "would" }, `A take picks up ${taken}`),
      ),
    ),
    removed.length > 0 &&
      el("p", { class: "removed" }, withCards(`Out of the game: ${removed.join(" ")}`)),
  ];
}

/** How a game ended, in a few words. @param {Position} position @param {string[]} names */
export function result({ outcome, blamed }, names) {
  const who = blamed.map((seat) => shortName(names[seat], names));
  if (outcome === "loss") return who[0] === "you" ? "You lose." : `${who[0]} loses.`;
  return outcome === "draw" ? `A draw: ${who.join(" and ")}.` : "Unfinished.";
}

/** What the mover is asked for. @param {Position} position */
export function task({ phase, pile, legal }) {
  if (phase === "lead") return "Lead any card.";
  if (phase === "load") return "Now load any card.";
  const top = pile.at(-1);
  return legal.length > 1 ? `Beat ${top}, or take.` : `You cannot beat ${top}: take.`;
}
