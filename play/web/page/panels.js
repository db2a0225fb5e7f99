// The panels beside a review: the costliest moves, the figures, the chart and all moves.

import { chart } from "./chart.js";
import { button, el, heading, muted, percent, points } from "./dom.js";
import { BLAME, caveatText, figuresTable } from "./figures.js";
import { moveLine, moveList } from "./moves.js";

/**
 * @typedef {object} Review
 * @property {Study} study
 * @property {import("./analysis.js").Analysis} analysis
 * @property {Verdict[]} costly
 * @property {number} at
 * @property {(at: number, pointedAt?: boolean) => unknown} go
 */

/** @param {string} text */
const caveat = (text) => text && el("p", { class: "caveat" }, caveatText(text));

/** @param {Review} review @param {number} index @param {Verdict | undefined} verdict @param {boolean} listed */
function moveButton({ study, at, go }, index, verdict, listed) {
  const props = {
    type: "button",
    tabindex: listed ? -1 : 0,
    "aria-current": index === at ? "step" : null,
    onClick: () => {
      go(index, listed);
      if (!listed) scrollTo(0, 0); // On a phone, the table is far above.
    },
  };
  const cost =
    verdict &&
    el(
      "span",
      { class: verdict.blunder ? "cost blunder" : "cost" },
      `${verdict.blunder ? "blunder " : ""}+${points(verdict.cost)}`,
    );
  const line = moveLine(study.moves[index], study.names);
  return el("li", { key: index, value: index + 1 }, el("button", props, line, cost));
}

/** @param {Review} review @param {string} title @param {() => unknown} practise */
export function costlyPanel(review, title, practise) {
  const { costly, analysis } = review;
  const none = analysis.done ? "No move is clearly worse than the best." : analysis.waiting;
  const seats = new Set([...analysis.verdicts.values()].map(({ seat }) => seat));
  const rows = costly.map((verdict) => moveButton(review, verdict.number - 1, verdict, false));
  return el(
    "section",
    { class: "panel" },
    heading(title),
    el(
      "div",
      { class: `costly ${seats.size === 1 ? "one-seat" : ""}` },
      rows.length ? el("ol", {}, rows) : muted(none),
    ),
    button("Try them again", practise, { class: "primary" }),
  );
}

/** @param {Review} review @param {Child} choices @param {Opinion | string} opinion or why there is none */
export function figuresPanel({ study, analysis, at }, choices, opinion) {
  const figures =
    typeof opinion === "string"
      ? muted(opinion)
      : [
          figuresTable(opinion.options, study.moves[at]?.move),
          opinion.caveat !== analysis.caveat && caveat(opinion.caveat),
        ];
  return el(
    "section",
    { class: "panel grow" },
    el("div", { class: "fields" }, choices),
    el("div", { class: "opinion" }, figures),
    muted(`Search's estimates, on what the mover knew. In blame, ${BLAME}.`),
  );
}

/** @param {Review} review */
export function chartPanel({ study, analysis, at, go }) {
  const share = percent(analysis.reached / study.moves.length);
  return el(
    "section",
    { class: "panel" },
    heading(
      "Expected blame",
      muted(
        analysis.done ? "analysed" : `${analysis.failed ? "stopped at" : "analysing,"} ${share}`,
      ),
    ),
    chart(study, [...analysis.verdicts.values()], at, go),
    caveat(analysis.caveat),
  );
}

/** @param {Review} review @param {ReturnType<typeof import("./moves.js").rowCache>} row @param {Child} download */
export function movesPanel(review, row, download) {
  const rows = review.study.moves.map((_, index) => {
    const verdict = review.analysis.verdicts.get(index);
    const marked = verdict && (verdict.blunder || review.costly.includes(verdict));
    return row(index, `${index === review.at} ${!marked}`, () =>
      moveButton(review, index, marked ? verdict : undefined, true),
    );
  });
  return el("section", { class: "panel grow" }, heading("Moves", download), moveList(rows));
}

/** @param {Review} review */
export const exercisePanel = ({ analysis }) =>
  el(
    "section",
    { class: "panel" },
    heading("Exercises"),
    muted(`Play a card, or take, as often as you like. In blame, ${BLAME}.`),
    caveat(analysis.caveat),
  );
