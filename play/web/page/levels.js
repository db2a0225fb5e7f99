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
export function advice({ level, lost, shared, recent }) {
  const games = recent > 1 ? `${lost} of your last ${recent} games` : "your last game";
  const told = recent > 1 || lost ? `You lost ${games}` : `You did not lose ${games}`;
  return `${told} against ${plainName(level)}${shared ? `, and shared the blame in ${shared}` : ""}.`;
}

/** @param {Standing} standing */
export function ratingText({ rating, rated, needed }) {
  if (!rating) return `For a rating, play ${counted(needed - rated, "more game")}.`;
  const [middle, low, high] = [rating.rating, rating.low, rating.high].map((n) => n.toFixed(1));
  const range = low === high ? "" : ` (likely ${low} to ${high})`;
  return `Your rating is level ${middle}${range}, from ${counted(rated, "game")}.`;
}
