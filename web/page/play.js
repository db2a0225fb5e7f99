// A series in play. The page asks for each agent's move in turn, at the pace that the person sets.

import { SUITS, spokenText, withCards } from "./cards.js";
import { button, byId, el, field, fill, percent, select, sentence, shortcuts } from "./dom.js";
import { ask, complain, hush, open, Refusal, setHeader, speak } from "./shell.js";
import { drawTable, moveLine, result } from "./table.js";

const PACES = [
  ["1600", "slow"],
  ["800", "normal"],
  ["300", "fast"],
  ["0", "at once"],
];
const THINKING_MS = 250;

/** @param {string} id @param {AbortSignal} left */
export async function showPlay(id, left) {
  /** @type {Series} */
  let series = await ask(`games/${id}`);
  if (left.aborted) return;
  /** @type {{text: string, card?: string} | null} */
  let remark = null;
  let [busy, thinking, paused, timer] = [false, false, false, 0];

  const felt = el("div", { class: "felt board" });
  const score = el("section", { class: "panel" });
  const moves = el("ol", { class: "moves", tabindex: 0, "aria-label": "moves" });
  const pace = select(PACES, localStorage.getItem("pace") ?? "800", {
    change: () => localStorage.setItem("pace", pace.value),
  });
  const side = el(
    "aside",
    {},
    score,
    el(
      "section",
      { class: "panel grow" },
      el("div", { class: "heading" }, el("h2", {}, "Moves"), field("Pace", pace)),
      moves,
    ),
  );
  fill(byId("screen"), el("div", { class: "split" }, felt, side));
  setHeader(series.title, [series.rules_text]);

  const mine = () => series.person !== null && series.position.mover === series.person;

  /** Ask the server, one thing at a time. @param {() => Promise<unknown>} work */
  async function request(work) {
    if (busy) return;
    busy = true;
    clearTimeout(timer);
    const slow = setTimeout(() => {
      thinking = true;
      draw(false);
    }, THINKING_MS);
    const failure = await work().then(
      () => null,
      (error) => error,
    );
    clearTimeout(slow);
    [busy, thinking] = [false, false];
    if (left.aborted) return;
    draw(!failure);
    if (!failure) schedule();
    else if (failure instanceof Refusal && failure.status === 409) {
      complain("this game has moved on in another tab, and is now shown as it stands");
      reload();
    } else complain(failure, reload);
  }

  const reload = () =>
    request(async () => {
      series = await ask(`games/${id}`);
    });

  /** @param {string} action @param {string} [move] */
  const change = (action, move) =>
    request(async () => {
      series = await ask(`games/${id}/${action}`, { revision: series.revision, move });
      remark = null;
      if (action !== "step") hush();
      const last = series.moves.at(-1);
      const told = last ? `${series.names[last.seat]}: ${spokenText(last.text)}. ` : "";
      speak(told + (mine() || series.position.outcome ? spokenText(question().join(" ")) : ""));
    });

  function schedule() {
    clearTimeout(timer);
    if (!mine() && !series.position.outcome && !paused)
      timer = setTimeout(() => left.aborted || change("step"), Number(pace.value));
  }

  /** @param {string} move */
  function pick(move) {
    if (!mine() || busy) return;
    if (series.position.legal.includes(move)) change("move", move);
    else {
      remark = { text: `Not allowed: ${series.why_not[move]}.` };
      speak(spokenText(remark.text));
      draw(false);
    }
  }

  const hint = () =>
    mine() &&
    request(async () => {
      /** @type {{by: string, best: string, blame?: number}} */
      const { by, best, blame } = await ask(`games/${id}/hint`, { revision: series.revision });
      const risk = blame === undefined ? "" : `, and puts your chance to lose at ${percent(blame)}`;
      remark = {
        text: sentence(`${by} would ${best === "take" ? "take" : `play ${best}`}${risk}`),
        card: best,
      };
      speak(spokenText(remark.text));
    });
  const undo = () => series.can_take_back && change("undo");

  function pause() {
    paused = !paused;
    draw(false);
    schedule();
  }

  /** What is asked now: a headline, and what it means. */
  function question() {
    const { position, names } = series;
    if (position.mover === null) return [result(position, names), position.ending ?? ""];
    if (!mine()) {
      const out = series.person !== null && !position.hand_sizes[series.person];
      return [
        `${names[position.mover]} is to ${position.phase}.`,
        out ? "You are out, and safe. The others play on." : "",
      ];
    }
    if (position.phase === "lead")
      return ["Lead any card.", "The next player must beat it, or take."];
    if (position.phase === "load")
      return [
        "Now load any card.",
        "After beating you play once more. The next player must beat that, or take.",
      ];
    const [top, trump] = [position.pile.at(-1), SUITS[position.trumps[position.mover]][1]];
    const how = `A higher card of its suit beats it, and your trumps (${trump}) beat any other suit.`;
    return [
      position.legal.length > 1 ? `Beat ${top}, or take.` : `You cannot beat ${top}: take.`,
      how,
    ];
  }

  function actions() {
    const { position } = series;
    const back =
      series.person !== null &&
      button("Undo", undo, { disabled: !series.can_take_back, "aria-keyshortcuts": "U" });
    const review = button("Review", () => open("study", ask(`games/${id}/review`, {})));
    if (position.outcome) {
      const download = el(
        "a",
        { class: "button", href: `api/games/${id}/record`, download: true },
        "Download",
      );
      return [
        button("Next game", () => change("next"), { class: "primary" }),
        review,
        download,
        back,
      ];
    }
    if (series.person === null)
      return [
        button(paused ? "Go on" : "Pause", pause, { "data-key": "pause" }),
        button("One move", () => change("step"), { disabled: !paused }),
        review,
      ];
    const canTake = mine() && position.legal.includes("take");
    const take = button(canTake ? `Take ${position.take_size}` : "Take", () => pick("take"), {
      class: canTake ? "primary" : "",
      disabled: !canTake,
      "data-key": "take",
      "aria-keyshortcuts": "T",
    });
    return [take, button("Hint", hint, { disabled: !mine(), "aria-keyshortcuts": "H" }), back];
  }

  /** @param {boolean} animated */
  function draw(animated) {
    if (left.aborted) return;
    const { position, names, person } = series;
    const [headline, meaning] = question();
    const prompt = el(
      "div",
      { class: `prompt ${mine() || position.outcome ? "yours" : ""}` },
      el(
        "div",
        {},
        el("h1", {}, mine() ? withCards(headline) : headline),
        el("p", { class: remark ? "remark" : "" }, remark ? withCards(remark.text) : meaning),
      ),
      el("div", { class: "actions" }, actions()),
    );
    const scene = { position, names, near: person ?? 0, prompt, thinking, marked: remark?.card };
    drawTable(
      felt,
      person === null ? scene : { ...scene, pick },
      animated ? Math.min(Number(pace.value) / 2, 450) : 0,
    );
    const { losses, draws, unfinished } = series.score;
    fill(
      score,
      el(
        "div",
        { class: "heading" },
        el("h2", {}, `Game ${series.number}`),
        el("span", { class: "muted name" }, `dealer: ${names[series.dealer]}`),
      ),
      el(
        "table",
        {},
        el("tr", {}, el("th", {}, "Player"), el("th", {}, "Losses")),
        names.map((name, seat) =>
          el("tr", {}, el("td", { class: "name" }, name), el("td", {}, String(losses[seat]))),
        ),
      ),
      draws + unfinished > 0 &&
        el("p", { class: "muted" }, `Draws: ${draws}. Unfinished: ${unfinished}.`),
    );
    fill(
      moves,
      series.moves.map((move) => el("li", {}, moveLine(series, move))),
    ).scrollTop = moves.scrollHeight;
    const barred = animated && document.activeElement?.matches(".barred");
    if (barred || document.activeElement === document.body)
      (playable()[0] ?? felt.querySelector(".primary"))?.focus({ preventScroll: true });
  }

  const playable = () => [
    .../** @type {NodeListOf<HTMLElement>} */ (felt.querySelectorAll(".card.legal")),
  ];

  /** @param {number} step */
  function shift(step) {
    const cards = playable();
    const at = cards.indexOf(/** @type {HTMLElement} */ (document.activeElement));
    cards.at(at < 0 ? 0 : (at + step) % cards.length)?.focus();
  }

  shortcuts(left, {
    t: () => pick("take"),
    h: hint,
    u: undo,
    ArrowLeft: () => shift(-1),
    ArrowRight: () => shift(1),
  });
  // The second click of a double click would land on whatever card has moved under the pointer.
  felt.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
  draw(false);
  schedule();
}
