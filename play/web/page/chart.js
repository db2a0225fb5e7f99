// Each seat's expected blame over a game, with its blunders marked.

import { el, percent } from "./dom.js";
import { nameTag } from "./names.js";

const [WIDTH, HEIGHT, LEFT, EDGE] = [320, 100, 38, 8];
const DASHES = ["none", "7 3", "2 3", "9 3 2 3"]; // so that seats differ without colour

/** @param {number} seat */
const stroke = (seat) => ({ class: `line seat-${seat % 6}`, "stroke-dasharray": DASHES[seat % 4] });

/** @param {Study} study @param {Verdict[]} verdicts @param {number} at @param {(at: number) => unknown} go */
export function chart({ moves, names }, verdicts, at, go) {
  const span = WIDTH - LEFT - EDGE;
  /** @param {number} made */
  const x = (made) => LEFT + (span * made) / Math.max(moves.length, 1);
  /** @param {number} blame */
  const y = (blame) => EDGE + (HEIGHT - 2 * EDGE) * (1 - blame);
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    go(Math.round(((((event.clientX - box.x) / box.width) * WIDTH - LEFT) / span) * moves.length));
  };
  const seats = [...new Set(verdicts.map(({ seat }) => seat))].toSorted((a, b) => a - b);
  const plot = el(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": "The blame that each seat could expect. The list of moves has the blunders.",
      onClick,
    },
    [0, 0.5, 1].map((level) => [
      el("line", { class: "grid", x1: LEFT, x2: WIDTH - EDGE, y1: y(level), y2: y(level) }),
      el("text", { x: LEFT - 5, y: y(level) + 4, "text-anchor": "end" }, percent(level)),
    ]),
    el("line", { class: "cursor", x1: x(at), x2: x(at), y1: 0, y2: HEIGHT }),
    seats.map((seat) => {
      const own = verdicts.filter((verdict) => verdict.seat === seat);
      const points = own.map(({ number, blame }) => `${x(number - 1)},${y(blame)}`).join(" ");
      return el("polyline", { ...stroke(seat), points });
    }),
    verdicts
      .filter((verdict) => verdict.blunder)
      .map(({ number, seat, blame }) =>
        el("circle", { class: `mark seat-${seat % 6}`, cx: x(number - 1), cy: y(blame), r: 4 }),
      ),
  );
  const keys = seats.map((seat) =>
    el(
      "span",
      {},
      el(
        "svg",
        { width: 24, height: 8, "aria-hidden": "true" },
        el("line", { ...stroke(seat), x1: 0, x2: 24, y1: 4, y2: 4 }),
      ),
      nameTag(names[seat], names),
    ),
  );
  const legend = el("div", { class: "legend" }, keys, el("span", { class: "muted" }, "● blunder"));
  return el("div", { class: "chart" }, plot, legend);
}
