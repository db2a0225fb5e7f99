// The form for a table of one's own. What was chosen stays chosen for as long as the tab lives.

import { SUITS, sign } from "./cards.js";
import { el, field, select, withValue } from "./dom.js";
import { agentOptions, agentsAt } from "./levels.js";
import { ask, open, wordsOf } from "./shell.js";

const TOPS = ["a plain card", "a trump", "the trump ace"];

/** @param {number} low @param {number} high */
const range = (low, high) => Array.from({ length: high - low + 1 }, (_, n) => String(low + n));

export class TableForm {
  game = "kryt";
  #players = 2;
  #trump = "s";
  #open = false;
  #error = "";
  /** By seat, with "" for the person. They outlast a smaller table. @type {string[]} */
  #seats = [""];
  /** The house rules that the person has set, in each game. @type {Record<string, Partial<House>>} */
  #houses = {};

  /** @param {Setup} setup @param {(game: string, players: number) => string} suggested @param {() => unknown} changed */
  constructor(setup, suggested, changed) {
    this.setup = setup;
    this.suggested = suggested;
    this.changed = changed;
    const kept = JSON.parse(sessionStorage.getItem("table") ?? "null");
    if (kept) [this.game, this.#players, this.#trump, this.#seats, this.#houses, this.#open] = kept;
  }

  #keep() {
    const choices = [this.game, this.#players, this.#trump, this.#seats, this.#houses, this.#open];
    sessionStorage.setItem("table", JSON.stringify(choices));
  }

  /** The rules that the person has not set are those of a network at the table. @returns {House} */
  get #house() {
    const seated = this.#seated();
    const own = this.setup.agents
      .map(({ name, rules }) => (seated.includes(name) ? rules[this.#players] : undefined))
      .find(Boolean);
    return { ...(own ?? this.setup.games[this.game].rules), ...this.#houses[this.game] };
  }

  /** @param {Partial<House>} rule */
  #setRule(rule) {
    this.#houses[this.game] = { ...this.#houses[this.game], ...rule };
  }

  /** A seat that nobody chose for is like the one before it. */
  #seated() {
    const offered = agentsAt(this.setup, this.game, this.#players);
    let usual = this.suggested(this.game, this.#players);
    return Array.from({ length: this.#players }, (_, seat) => {
      if (offered.includes(this.#seats[seat])) usual = this.#seats[seat];
      return this.#seats[seat] === "" ? "" : usual;
    });
  }

  /** @param {(value: string) => unknown} change */
  #set(change) {
    return (/** @type {string} */ value) => {
      change(value);
      this.#error = "";
      this.#keep();
      this.changed();
    };
  }

  #table() {
    const { games } = this.setup;
    const titles = Object.entries(games).map(([name, { title }]) => [name, title]);
    const sizes = range(2, games[this.game].max_players).map((size) => [size, size]);
    const setGame = this.#set((game) => {
      [this.game, this.#players] = [game, games[game].default_players];
    });
    const setPlayers = this.#set((players) => (this.#players = Number(players)));
    return [
      field("Game", select(titles, this.game, setGame)),
      field("Players", select(sizes, String(this.#players), setPlayers)),
    ];
  }

  #opponents() {
    const [agents, seated] = [agentOptions(this.setup, this.game, this.#players), this.#seated()];
    return seated.map((name, seat) => {
      const choose = this.#set((chosen) => {
        this.#seats[seat] = chosen;
      });
      const options = seat ? agents : [["", "you"], ...agents];
      return field(`Seat ${seat}`, select(options, name, choose, { name: "seat" }));
    });
  }

  #rules() {
    const house = this.#house;
    /** @param {string} label @param {"hand_size" | "ranks" | "max_moves"} name @param {number} min @param {number} max */
    const number = (label, name, min, max) => {
      const onInput = withValue(this.#set((value) => this.#setRule({ [name]: value })));
      const props = { type: "number", name, min, max, required: true, value: house[name], onInput };
      return field(`${label}, ${min} to ${max}`, el("input", props));
    };
    const suits = Object.entries(SUITS).map(([suit, [, word]]) => [suit, `${sign(suit)} ${word}`]);
    const takes = [...range(1, 35).map((count) => [count, count]), ["all", "the whole pile"]];
    const piles = [
      ["stays", "stays"],
      ["removed", "leaves the game"],
    ];
    return [
      "hand_size" in house
        ? number("Hand size", "hand_size", 2, 17)
        : field(
            "Your trump",
            select(
              suits,
              this.#trump,
              this.#set((suit) => (this.#trump = suit)),
            ),
          ),
      number("Ranks", "ranks", 2, 9),
      number("Move limit", "max_moves", 1, this.setup.max_moves),
      TOPS.map((top, index) =>
        field(
          `Take from ${top}`,
          select(
            takes,
            String(house.take[index]),
            this.#set((count) =>
              this.#setRule({ take: this.#house.take.map((n, at) => (at === index ? count : n)) }),
            ),
          ),
        ),
      ),
      field(
        "Old pile, when one goes out",
        select(
          piles,
          house.old_pile,
          this.#set((pile) => this.#setRule({ old_pile: pile })),
        ),
      ),
    ];
  }

  /** @param {SubmitEvent} event */
  #deal = (event) => {
    event.preventDefault();
    const seats = this.#seated().map((name) => name || null);
    const asked = { game: this.game, trump: this.#trump, seats, rules: this.#house };
    open("play", ask("games", asked), (error) => {
      this.#error = wordsOf(error);
      this.changed();
    });
  };

  view() {
    /** @param {string} legend @param {Child} fields */
    const group = (legend, fields) =>
      el("fieldset", {}, el("legend", {}, legend), el("div", { class: "fields" }, fields));
    const form = el(
      "form",
      { onSubmit: this.#deal },
      el("div", { class: "fields" }, this.#table()),
      group("Who plays. To watch, give seat 0 to an agent.", this.#opponents()),
      group("House rules", this.#rules()),
      this.#error && el("p", { class: "mistake", role: "alert" }, this.#error),
      el("button", { type: "submit", class: "primary" }, "Deal"),
    );
    /** @param {Event} event */
    const onToggle = (event) => {
      this.#open = /** @type {HTMLDetailsElement} */ (event.target).open;
      this.#keep();
    };
    const summary = el("summary", {}, "Choose the table yourself, or watch agents play");
    return el("details", { class: "panel", open: this.#open, onToggle }, summary, form);
  }
}
