// Kept games: the score of a series, its games, and the list of all series.

import { button, counted, el, muted } from "./dom.js";
import { nameTag, withoutSeat } from "./names.js";
import { ask, complain, wordsOf } from "./shell.js";

/** @param {string} id @param {number} number */
export const reviewAddress = (id, number) => `#/study/${id}/0?game=${number}`;

/**
 * A link to a game as the page shows it. The server is asked first, since a browser would hide
 * the reason for a refusal. @param {string} id @param {{number: number, undos: number, moves: number}} game
 */
export function download(id, { number, undos, moves }) {
  const path = `games/${id}/${number}/record/${undos}/${moves}`;
  const link = { href: `api/${path}`, download: "" };
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    event.preventDefault();
    ask(path).then(
      () => Object.assign(document.createElement("a"), link).click(),
      (error) => complain(`Nothing was downloaded. ${wordsOf(error)}`),
    );
  };
  return el("a", { key: "download", class: "button", ...link, onClick }, "Download");
}

/** Where a game was played on from. @param {number} moves */
export const since = (moves) => (moves ? `after move ${moves}` : "from the deal");

/** @param {KeptGame} game */
const origin = ({ played_on }) => played_on !== null && `, played on ${since(played_on)}`;

/** @param {number} seconds */
const dated = (seconds) =>
  new Date(1000 * seconds).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** @param {About} row @param {Result} result */
const times = ({ games }, result) => games.filter((game) => game.result === result).length;

/** @param {About} row @param {Result} result */
function outcome({ names, person }, result) {
  if (typeof result === "number")
    return result === person ? "you lost" : [nameTag(names[result], names), " lost"];
  return result === "draw" ? "a draw" : (result ?? "in play");
}

/** @param {About} row */
const undecided = (row) => [
  ...(times(row, "draw") ? [counted(times(row, "draw"), "draw")] : []),
  ...(times(row, "unfinished") ? [`${times(row, "unfinished")} unfinished`] : []),
];

/** @param {About} row */
export const score = (row) => [
  el(
    "table",
    {},
    el("tr", {}, el("th", {}, "Player"), el("th", {}, "Losses")),
    row.names.map((name, seat) =>
      el(
        "tr",
        {},
        el("td", { class: "who" }, nameTag(name, row.names)),
        el("td", {}, times(row, seat)),
      ),
    ),
  ),
  undecided(row).length > 0 && muted(undecided(row).join(", ")),
];

/** The score in a line. @param {About} row */
function tally(row) {
  const finished = row.games.length - times(row, null);
  const losses =
    row.person === null
      ? `losses ${row.names.map((_, seat) => times(row, seat)).join(" : ")}`
      : `you lost ${times(row, row.person)} of ${finished}`;
  return finished > 0 && `Score: ${[losses, ...undecided(row)].join(", ")}`;
}

/** Each game that can be opened, the latest first. @param {About} row @param {string} title */
export function gameList(row, title) {
  /** @param {KeptGame} game */
  function item(game) {
    const { number, result, date } = game;
    const told = [`Game ${number}: `, outcome(row, result), origin(game)];
    return el(
      "li",
      { key: number },
      el("span", { title: date && dated(date) }, told),
      el("a", { href: reviewAddress(row.id, number) }, "Review"),
      download(row.id, game),
    );
  }
  const games = row.games.filter(({ open }) => open);
  return (
    games.length > 0 &&
    el(
      "details",
      { class: "kept" },
      el("summary", {}, `${title} (${games.length})`),
      el("ul", {}, games.toReversed().map(item)),
    )
  );
}

/** The opponents, each named once. @param {About} row @param {string[]} known names in other rows */
function opponents({ names, person }, known) {
  const others = names.filter((_, seat) => seat !== person).map(withoutSeat);
  return [...new Set(others)].map((name, index) => {
    const copies = others.filter((other) => other === name).length;
    return [index > 0 && ", ", copies > 1 && `${copies} × `, nameTag(name, known)];
  });
}

/** @param {(About | Damaged)[]} rows @param {Setup} setup @param {(id: string) => unknown} remove */
export function yourGames(rows, setup, remove) {
  const known = [...new Set(rows.flatMap((row) => ("names" in row ? row.names : [])))];
  /** @param {About} row */
  function described(row) {
    const { id, study, games, person } = row;
    const { number, result, moves } = games[games.length - 1];
    const { played_on } = games[0];
    const state = study && result === null ? "not played to the end" : outcome(row, result);
    return [
      el(
        "a",
        { href: `#/${study ? "study" : "play"}/${id}` },
        `${setup.games[row.game].title}${person === null ? ": " : " against "}`,
        opponents(row, known),
      ),
      muted(
        dated(row.date),
        study ? " · Record: " : ` · Game ${number}: `,
        state,
        `, ${counted(moves, "move")}`,
      ),
      played_on !== null &&
        muted(`${study ? "It" : "Game 1"} was played on ${since(played_on)} of another game.`),
      !study && muted(tally(row)),
      !study && gameList(row, "Review or download"),
    ];
  }
  /** @param {About | Damaged} row */
  const item = (row) =>
    el(
      "li",
      { key: row.id },
      el(
        "div",
        {},
        "names" in row ? described(row) : `${row.id}.json is damaged, or from a later release.`,
      ),
      button("Remove", () => remove(row.id)),
    );
  return rows.length
    ? el("ul", { class: "games" }, rows.map(item))
    : muted("Games are kept here, even if you close the page.");
}
