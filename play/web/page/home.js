// The first screen: a game at once, a table of one's own, a record, and the kept games.

import { card } from "./cards.js";
import { button, byId, el, field, focusOn, headline, muted, select, showScreen } from "./dom.js";
import { TableForm } from "./form.js";
import { yourGames } from "./games.js";
import { advice, agentOptions, ratingText, standingIn } from "./levels.js";
import { plainName } from "./names.js";
import { setRules } from "./rules.js";
import { ask, complain, open, setTitle, whenInFront } from "./shell.js";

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
  const kept = () =>
    Promise.all([
      /** @type {Promise<(About | Damaged)[]>} */ (ask("games")),
      /** @type {Promise<Standing[]>} */ (ask("standings")),
    ]);
  /** @type {Setup} */
  const setup = await ask("setup");
  let [rows, standings] = await kept();
  /** The opponent that was chosen for a quick start, by game. @type {Record<string, string>} */
  const chosen = {};
  /** @param {string} game @param {number} players */
  const suggested = (game, players) =>
    standingIn(standings, { game, players })?.suggested ?? Object.keys(setup.levels)[0];
  const form = new TableForm(setup, suggested, () => draw(form.game));

  /** @param {string} game */
  function quickStart(game) {
    const { title, default_players: players } = setup.games[game];
    const [pitch, cards] = PITCH[game] ?? ["", []];
    const opponent = chosen[game] ?? suggested(game, players);
    const seats = [null, ...Array(players - 1).fill(opponent)];
    const choose = (/** @type {string} */ name) => {
      chosen[game] = name;
      draw(game);
    };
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
      field(
        players > 2 ? `${players - 1} opponents` : "Opponent",
        select(agentOptions(setup, game, players), opponent, choose),
      ),
      button(`Play ${title}`, () => open("play", ask("games", { game, seats })), {
        class: "primary",
      }),
    );
  }

  /** @param {Standing} standing */
  function progress(standing) {
    const { game, players, level, suggested } = standing;
    return el(
      "div",
      { class: "standing" },
      el("h3", {}, `${setup.games[game].title}, ${players} players`),
      el(
        "p",
        {},
        `${advice(standing)} ${suggested === level ? "Stay with" : "Try"} ${plainName(suggested)}.`,
      ),
      muted(ratingText(standing)),
    );
  }

  async function refresh() {
    [rows, standings] = await kept();
    draw();
  }

  /** @param {string} id */
  async function remove(id) {
    if (!confirm("Remove this row, with all its games? That cannot be undone.")) return;
    try {
      await ask(`games/${id}`, undefined, "DELETE");
      await refresh();
      focusOn(byId("your-games"));
    } catch (error) {
      complain(error);
    }
  }

  /** @param {Event} event */
  async function upload(event) {
    const input = /** @type {HTMLInputElement} */ (event.target);
    const file = input.files?.[0];
    // One byte too many is enough for the server to refuse a film.
    if (file) await open("study", ask("records", file.slice(0, setup.max_upload + 1)));
    input.value = "";
  }

  /** @param {string} [atHand] the game for the Rules to open on from now on */
  function draw(atHand) {
    if (left.aborted) return;
    if (atHand) setRules(Object.values(setup.games), atHand);
    const lead =
      "Two Russian card games: get rid of your cards, and do not be the last who holds any.";
    showScreen(
      el(
        "div",
        { class: "home" },
        headline("Nobody wins. One player loses."),
        el("p", { class: "lead" }, lead),
        el("div", { class: "pair" }, Object.keys(setup.games).map(quickStart)),
        form.view(),
        standings.length > 0 &&
          el(
            "section",
            { class: "panel" },
            el("h2", {}, "Your level"),
            muted("A game counts if it has the usual rules and a new deal, and no hint or undo."),
            standings.map(progress),
          ),
        el(
          "section",
          { class: "panel" },
          el("h2", { id: "your-games", tabindex: -1 }, "Your games"),
          yourGames(rows, setup, remove),
          field(
            "Review a record from Download, kozyri play or kozyri rank",
            el("input", { type: "file", accept: ".json", onChange: upload }),
          ),
        ),
      ),
    );
  }

  if (left.aborted) return;
  whenInFront(left, () => refresh().catch(complain));
  setTitle("");
  draw(form.game);
}
