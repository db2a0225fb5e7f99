// Putting search's figures in words. A cost is the difference of two figures as they are shown.

import { withCards } from "./cards.js";
import { el, percent, points } from "./dom.js";

export const BLAME = "a loss is 100%, a draw 50%";
const COSTLIEST = 5;

/** @param {string} move */
export const played = (move) => (move === "take" ? "take" : `play ${move}`);

/** @param {string} move */
const named = (move) => (move === "take" ? "taking" : move);

/** @param {string} caveat */
export const caveatText = (caveat) => (caveat ? `Trust this less: ${caveat}.` : "");

/** The expected blame after the move that was judged. @param {Verdict} verdict */
const after = ({ blame, cost }) => blame + cost;

/** In points. @param {Verdict} verdict */
export const costOf = (verdict) => points(after(verdict)) - points(verdict.blame);

/** Those that are beyond the noise first. @param {Verdict[]} verdicts */
export function costliest(verdicts) {
  return verdicts
    .filter((verdict) => costOf(verdict) > 0)
    .toSorted((a, b) => Number(b.blunder) - Number(a.blunder) || costOf(b) - costOf(a))
    .slice(0, COSTLIEST);
}

/** @param {Verdict} verdict */
export function judgement(verdict) {
  const { move, best, blame, blunder } = verdict;
  if (!costOf(verdict)) return "Search finds nothing better.";
  const figures = `${percent(after(verdict))} after ${named(move)}, and ${percent(blame)} after ${named(best)}`;
  return blunder
    ? `A blunder. The expected blame is ${figures}.`
    : `The expected blame is ${figures}. The gap is too small, or too unsure, for a blunder.`;
}

/** How a second try compares with the first, and with the best. @param {Verdict} tried @param {Verdict} first */
export function comparison(tried, first) {
  const [now, then] = [tried, first].map((verdict) => points(after(verdict)));
  if (tried.move === first.move)
    return `That is the move of the game, with an expected blame of ${then}%. Try another.`;
  const game = `${then}% after ${named(first.move)} in the game`;
  if (!costOf(tried))
    return `Well found: search has nothing better. The expected blame is ${now}% at most, against ${game}.`;
  const [gain, possible] = [then - now, costOf(first)];
  let word = gain > 0 ? "Better" : "Worse";
  if (Math.abs(gain) < possible / 5) word = "About the same";
  else if (gain > possible / 2 && !tried.blunder) word = "Close to the best";
  return `${word}: an expected blame of ${now}% after ${named(tried.move)}, against ${game}. The best move has ${percent(tried.blame)}.`;
}

/** @param {Choice[]} options search's choice first @param {string | undefined} made */
export function figuresTable([best, ...others], made) {
  /** @param {Choice} option */
  const row = ({ move, probability, blame, error }) => {
    const cost = points(blame) - points(best.blame);
    const tag = [move === best.move && "search", move === made && "played"].filter(Boolean);
    return el(
      "tr",
      { key: move, class: move === made ? "made" : "" },
      el("td", {}, withCards(move), " ", el("span", { class: "muted" }, tag.join(", "))),
      el("td", {}, percent(blame)),
      el("td", {}, move === best.move ? "" : `${cost > 0 ? "+" : ""}${cost} ±${points(error)}`),
      el("td", {}, percent(probability)),
    );
  };
  const titles = ["Move", "Expected blame", "Cost", "Agent plays"];
  return el(
    "table",
    { class: "figures" },
    el(
      "tr",
      {},
      titles.map((title) => el("th", {}, title)),
    ),
    [best, ...others.toSorted((a, b) => a.blame - b.blame)].map(row),
  );
}
