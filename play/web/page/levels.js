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
export const advice = ({ level, lost, recent }) =>
  `You lost ${lost} of your last ${counted(recent, "game")} against ${plainName(level)}.`;

/** @param {Standing} standing */
export function ratingText({ rating, rated, needed }) {
  if (needed === null) return "The benchmark has no ratings for this table.";
  if (!rating)
    return `For a rating, play ${counted(needed - rated, "more game")} under the usual rules, with no hint or undo.`;
  const [middle, low, high] = [rating.rating, rating.low, rating.high].map((n) => n.toFixed(1));
  // One who has lost every game, or none, has only one end of the interval to go by.
  const level =
    middle === high
      ? `${low} or above`
      : middle === low
        ? `${high} or below`
        : `${middle} (likely ${low} to ${high})`;
  return `Your rating is level ${level}, from ${counted(rated, "game")}.`;
}
