// Each seat's expected blame over a game, with its blunders marked.

import { el, percent, svg } from "./dom.js";

const [HEIGHT, LEFT, EDGE] = [130, 38, 8];
const DASHES = ["none", "7 3", "2 3", "9 3 2 3"]; // so that seats differ without colour

/** @param {number} seat */
const stroke = (seat) => ({ class: `line seat-${seat % 6}`, "stroke-dasharray": DASHES[seat % 4] });

/** @param {Study} study @param {Verdict[]} verdicts @param {number} at @param {number} width @param {(at: number) => unknown} go */
export function chart(study, verdicts, at, width, go) {
  const span = width - LEFT - EDGE;
  /** @param {number} moves */
  const x = (moves) => LEFT + (span * moves) / Math.max(study.moves.length, 1);
  /** @param {number | null} blame */
  const y = (blame) => EDGE + (HEIGHT - 2 * EDGE) * (1 - (blame ?? 0));
  const judged = verdicts.filter((verdict) => verdict.blame !== null);
  /** @param {MouseEvent} event */
  const click = (event) =>
    go(
      Math.round(
        ((event.clientX - plot.getBoundingClientRect().x - LEFT) / span) * study.moves.length,
      ),
    );
  const plot = svg(
    "svg",
    {
      width,
      height: HEIGHT,
      role: "img",
      "aria-label": "The blame that each seat could expect. The list of moves has the blunders.",
      click,
    },
    [0, 0.5, 1].flatMap((level) => [
      svg("line", { class: "grid", x1: LEFT, x2: width - EDGE, y1: y(level), y2: y(level) }),
      svg("text", { x: LEFT - 5, y: y(level) + 4, "text-anchor": "end" }, percent(level)),
    ]),
    svg("line", { class: "cursor", x1: x(at), x2: x(at), y1: 0, y2: HEIGHT }),
    study.names.map((_, seat) => {
      const own = judged.filter((verdict) => verdict.seat === seat);
      return svg("polyline", {
        ...stroke(seat),
        points: own.map(({ number, blame }) => `${x(number - 1)},${y(blame)}`).join(" "),
      });
    }),
    judged
      .filter((verdict) => verdict.blunder)
      .map(({ number, seat, blame }) =>
        svg("circle", { class: `mark seat-${seat % 6}`, cx: x(number - 1), cy: y(blame), r: 4.5 }),
      ),
  );
  const keys = study.names.map((name, seat) =>
    el(
      "span",
      {},
      svg(
        "svg",
        { width: 24, height: 8, "aria-hidden": "true" },
        svg("line", { ...stroke(seat), x1: 0, x2: 24, y1: 4, y2: 4 }),
      ),
      el("span", { class: "name" }, name),
    ),
  );
  return [plot, el("div", { class: "legend" }, keys, el("span", { class: "muted" }, "● blunder"))];
}
