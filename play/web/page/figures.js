// Putting search's figures in words. They add up as they are shown, in whole points.

import { withCards } from "./cards.js";
import { counted, el, percent, points } from "./dom.js";

export const BLAME = "a loss is 100%, a draw 50%";
const COSTLIEST = 5;
const ROWS = 5; // A table has the best few moves, the one that was made, and an agent's likely ones.
const LIKELY = 0.05;

/** @param {string} move */
const named = (move) => (move === "take" ? "taking" : move);

/** @param {string} caveat */
export const caveatText = (caveat) => (caveat ? `Trust this less: ${caveat}.` : "");

/** The expected blame after a move. @param {{blame: number}} best @param {{cost: number}} move */
const after = (best, { cost }) => `${Math.min(points(best.blame) + points(cost), 100)}%`;

/** The moves that are clearly worse than the best, in order of cost. @param {Verdict[]} verdicts */
export const costliest = (verdicts) =>
  verdicts
    .filter(({ close }) => !close)
    .toSorted((a, b) => b.cost - a.cost || a.number - b.number)
    .slice(0, COSTLIEST);

/** @param {Verdict} verdict */
export function judgement(verdict) {
  const { move, best, blame, blunder, close, options } = verdict;
  const rivals = options.filter(({ close }) => close).length - 1;
  if (move === best)
    return rivals
      ? `The best move, but too close to call against ${counted(rivals, "other")}.`
      : "The best move.";
  const word = blunder ? "A blunder" : close ? "Too close to call" : "A mistake";
  return `${word}. The expected blame is ${after(verdict, verdict)} after ${named(move)}, and ${percent(blame)} after the best move, ${named(best)}.`;
}

/** How a second try compares with the first, and with the best. @param {string} move @param {Verdict} first */
export function comparison(move, first) {
  const tried = first.options.find((option) => option.move === move);
  if (!tried) return `Not allowed: ${first.why_not[move]}.`;
  const [now, then] = [after(first, tried), after(first, first)];
  if (move === first.move)
    return `That is the move of the game, with an expected blame of ${then}. Try another.`;
  const figures = `The expected blame is ${now} after ${named(move)}, against ${then} in the game.`;
  if (move === first.best) return `Well found: the best move. ${figures}`;
  const gain = first.cost - tried.cost;
  let word = gain > 0 ? "Better" : "Worse";
  if (Math.abs(gain) < first.cost / 5) word = "About the same";
  else if (gain > 0 && tried.close) word = "Too close to the best to call";
  return `${word}. ${figures} The best move has ${percent(first.blame)}.`;
}

/** @param {Opinion["options"]} options the best first @param {string | undefined} made */
export function figuresTable(options, made) {
  const [best] = options;
  /** @param {Opinion["options"][0]} option */
  const row = (option) => {
    const { move, probability, cost, error, close } = option;
    const gap = close ? "too close" : `+${points(cost)} ±${points(error)}`;
    return el(
      "tr",
      { key: move, class: move === made ? "made" : "" },
      el("td", {}, withCards(move), move === made && el("span", { class: "muted" }, " played")),
      el("td", {}, after(best, option)),
      el("td", {}, option === best ? "best" : gap),
      el("td", {}, percent(probability)),
    );
  };
  const shown = options.filter(
    ({ move, probability }, rank) => rank < ROWS || move === made || probability >= LIKELY,
  );
  const titles = ["Move", "Expected blame", "Cost", "Agent plays"];
  return el(
    "table",
    { class: "figures" },
    el(
      "tr",
      {},
      titles.map((title) => el("th", {}, title)),
    ),
    shown.map(row),
  );
}
