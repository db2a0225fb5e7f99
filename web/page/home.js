// The first screen: a game at once, a table of one's own, a record, and the open games.

import { card, SUITS, sign } from "./cards.js";
import { button, byId, el, field, fill, select } from "./dom.js";
import { agentsFor, ask, complain, open, setHeader } from "./shell.js";

/** @type {Record<string, [string, string[]]>} */
const PITCH = {
  kryt: [
    "Three cards each, a stock, and one trump suit. Beat the top card and load another, or take.",
    ["7d", "Td", "Qs"],
  ],
  svoi: [
    "The whole deck is dealt, and each player has a trump suit of their own.",
    ["6s", "6d", "6h", "6c"],
  ],
};

/** @param {AbortSignal} left */
export async function showHome(left) {
  /** @type {Setup} */
  const setup = await ask("setup");
  if (left.aborted) return;
  setHeader(
    "",
    Object.values(setup.games).map((game) => game.text),
  );
  fill(
    byId("screen"),
    el(
      "div",
      { class: "home" },
      el("h1", {}, "Nobody wins. One player loses."),
      el(
        "p",
        { class: "lead" },
        "Two Russian card games: get rid of your cards, and do not be the last who holds any.",
      ),
      el(
        "div",
        { class: "pair" },
        Object.keys(setup.games).map((name) => quickStart(setup, name)),
      ),
      el(
        "details",
        { class: "panel" },
        el("summary", {}, "Choose the table yourself, or watch agents play"),
        tableForm(setup),
      ),
      el("section", { class: "panel" }, el("h2", {}, "Your games"), openGames(setup), upload()),
    ),
  );
}

/** @param {Setup} setup @param {string} game */
function quickStart(setup, game) {
  const { title, default_players: players } = setup.games[game];
  const [pitch, cards] = PITCH[game] ?? ["", []];
  const seats = [null, ...Array(players - 1).fill(agentsFor(setup, game, players).usual)];
  return el(
    "section",
    { class: "panel start" },
    el(
      "div",
      { class: "felt cards", "aria-hidden": "true" },
      cards.map((name) => card(name)),
    ),
    el("h2", {}, title),
    el("p", {}, pitch),
    button(`Play ${title}`, () => open("play", ask("games", { game, seats })), {
      class: "primary",
    }),
  );
}

/** @param {Setup} setup */
function tableForm(setup) {
  const game = select(
    Object.entries(setup.games).map(([name, { title }]) => [name, title]),
    "kryt",
    { change: drawRules },
  );
  const players = el("select", { change: drawSeats });
  const seats = el("div", { class: "fields" });
  const rules = el("div", { class: "fields" });

  function drawRules() {
    const { defaults, default_players: usual, max_players: most } = setup.games[game.value];
    const sizes = Array.from({ length: most - 1 }, (_, index) => String(index + 2));
    fill(players, [...select(sizes, String(usual)).options]).value = String(usual);
    /** @param {string} label @param {string} name @param {number | string} value */
    const input = (label, name, value) =>
      field(label, el("input", { name, value, required: true }));
    const suits = Object.entries(SUITS).map(([suit, [, word]]) => [suit, `${sign(suit)} ${word}`]);
    fill(
      rules,
      defaults.hand_size
        ? input("Hand size", "hand_size", defaults.hand_size)
        : field("Your trump", select(suits, "s", { name: "trump" })),
      input("Ranks in the deck", "ranks", defaults.ranks),
      input("Move limit", "max_moves", defaults.max_moves),
      ["a plain card", "a trump", "the trump ace"].map((top, index) =>
        input(`Take from ${top}`, "take", defaults.take[index]),
      ),
      field(
        "Old pile, when one goes out",
        select(["stays", "removed"], "stays", { name: "old_pile" }),
      ),
    );
    drawSeats();
  }

  function drawSeats() {
    const { names, usual } = agentsFor(setup, game.value, Number(players.value));
    const first = field("Seat 0", select([["", "you"], ...names], "", { name: "seat" }));
    const others = Array.from({ length: Number(players.value) - 1 }, (_, index) =>
      field(`Seat ${index + 1}`, select(names, usual, { name: "seat" })),
    );
    fill(seats, first, others);
  }

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    const data = new FormData(form);
    const { seat: _, trump, ...house } = Object.fromEntries(data);
    const asked = {
      seats: data.getAll("seat").map((name) => name || null),
      rules: { ...house, take: data.getAll("take") },
    };
    open("play", ask("games", { game: game.value, trump, ...asked }));
  }

  const form = el(
    "form",
    { submit },
    el("div", { class: "fields" }, field("Game", game), field("Players", players)),
    el("fieldset", {}, el("legend", {}, "Who plays. To watch, give seat 0 to an agent."), seats),
    el("fieldset", {}, el("legend", {}, "House rules"), rules),
    el("button", { type: "submit", class: "primary" }, "Deal"),
  );
  drawRules();
  return form;
}

/** @param {Setup} setup */
function openGames(setup) {
  /** @param {OpenGame} game */
  const row = (game) => {
    const title = `${setup.games[game.game]?.title ?? game.game}: ${game.names.join(", ")}`;
    const state = `${game.study ? "review" : game.over ? "finished" : "in play"}, ${game.moves} moves`;
    /** @returns {unknown} */
    const remove = () =>
      confirm(`Remove ${title}?`) &&
      ask(`games/${game.id}`, undefined, "DELETE").then(() => item.remove(), complain);
    const link = el(
      "a",
      { class: "name", href: `#/${game.study ? "study" : "play"}/${game.id}` },
      title,
    );
    const item = el(
      "li",
      {},
      link,
      el("span", { class: "muted" }, state),
      button("Remove", remove, { "aria-label": `Remove ${title}` }),
    );
    return item;
  };
  return setup.open.length
    ? el("ul", { class: "games" }, setup.open.map(row))
    : el("p", { class: "muted" }, "Games are kept here, even if you close the page.");
}

function upload() {
  const change = () => {
    const file = input.files?.[0];
    if (file)
      open("study", ask("records", file)).finally(() => {
        input.value = "";
      });
  };
  const input = el("input", { type: "file", accept: ".json", change });
  return field("Review a record from kozyri play or kozyri rank", input);
}
