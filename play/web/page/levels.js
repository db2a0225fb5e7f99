// Opponents: the ladder of levels, the other agents, and where the person stands.

import { counted } from "./dom.js";
import { plainName, shortName } from "./names.js";
import { ask } from "./shell.js";

/** The agents that can play at a table. @param {Setup} setup @param {string} game @param {number} players */
export const agentsAt = ({ agents }, game, players) =>
  agents
    .filter(({ tables }) => tables?.some(([g, n]) => g === game && n === players) ?? true)
    .map(({ name }) => name);

/** Those agents for a menu, with a word on each level. @param {Setup} setup @param {string} game @param {number} players */
export function agentOptions(setup, game, players) {
  const names = agentsAt(setup, game, players);
  const word = (/** @type {string} */ name) =>
    setup.levels[name] ? `: ${setup.levels[name]}` : "";
  return names.map((name) => [name, shortName(name, names) + word(name)]);
}

/** @param {Standing[]} standings @param {{game: string, players: number}} table */
export const standingIn = (standings, { game, players }) =>
  standings.find((standing) => standing.game === game && standing.players === players);

/** Only if the series is one against a level. @param {Series} series */
export async function standingAt(series) {
  if (!series.level) return undefined;
  const standing = standingIn(await ask("standings"), series);
  return standing?.level === series.level ? standing : undefined;
}

/** The results that a suggestion rests on. @param {Standing} standing */
export function advice({ level, suggested, lost, shared, recent }) {
  const against = `against ${plainName(level)}`;
  const once = lost ? "lost" : shared ? "shared the blame in" : "escaped in";
  const draws = shared ? `, and shared the blame in ${shared}` : "";
  const results =
    recent > 1
      ? `You lost ${lost} of your last ${recent} games ${against}${draws}.`
      : `You ${once} your last game ${against}.`;
  const early = !lost && !shared && suggested < level;
  return early ? `${results} At a table of this size, that says little yet.` : results;
}

/** @param {Standing} standing */
export function ratingText({ rating, rated, needed }) {
  if (!rating) return `For a rating, play ${counted(needed - rated, "more game")}.`;
  const [middle, low, high] = [rating.rating, rating.low, rating.high].map((n) => n.toFixed(1));
  const range = low === high ? "" : ` (likely ${low} to ${high})`;
  return `Your rating is level ${middle}${range}, from ${counted(rated, "game")}.`;
}
