// A series in play.

import { withCards } from "./cards.js";
import { button, el, field, focusOn, heading, muted, select } from "./dom.js";
import { caveatText } from "./figures.js";
import { download, gameList, reviewAddress, score, since } from "./games.js";
import { advice, standingAt } from "./levels.js";
import { followingMoves, moveLine, moveList, rowCache } from "./moves.js";
import { nameTag, plainName, shortName } from "./names.js";
import { chooseCard, shortcuts } from "./presses.js";
import { setRules } from "./rules.js";
import { Session } from "./session.js";
import { ask, complain, hush, isStale, open, setTitle, speak, whenInFront } from "./shell.js";
import { board, result, showTable, takeButton, task } from "./table.js";

const PACES = [
  ["1600", "slow"],
  ["800", "normal"],
  ["300", "fast"],
  ["0", "at once"],
];

/** @param {string} id @param {AbortSignal} left */
export async function showPlay(id, left) {
  const session = new Session(await ask(`games/${id}`), left, changed);
  if (left.aborted) return;
  const row = rowCache();
  /** An answer to a press. @type {{text: string, card?: string, lasts?: boolean} | null} */
  let remark = null;
  /** The person's moves that are on their way. @type {Set<string>} */
  const sent = new Set();
  /** @type {Standing | undefined} */
  let standing;

  /** @param {boolean} moved */
  function changed(moved) {
    if (moved) {
      if (!remark?.lasts || !session.agentsTurn) remark = null;
      standing = undefined;
      const { moves, position } = session.series;
      const last = moves.at(-1);
      const told = last ? `${last.name}: ${last.text}. ` : "";
      speak(told + (session.agentsTurn ? "" : question().join(" ")));
      if (position.outcome) lookUpStanding();
    }
    draw(moved);
    // The Enter that was meant for one more card must not press Undo.
    if (moved && session.series.position.outcome && document.activeElement?.closest(".board"))
      focusOn();
  }

  /** @param {string} text @param {{card?: string, lasts?: boolean}} more */
  function answer(text, more = {}) {
    remark = { text, ...more };
    speak(text);
    draw(false);
  }

  function notYourTurn() {
    const { person, position } = session.series;
    if (person === null) answer("You are watching: agents play every seat.");
    else if (position.outcome) answer("This game is over.");
    else if (!position.hand_sizes[person]) answer("You are out, so you have no more moves.");
    else answer("It is not your turn yet.", { lasts: true });
  }

  /** @type {import("./table.js").Pick} */
  function pick(move, event) {
    if (sent.has(move)) return;
    // The second click of a double click lands on whatever the first has put under the pointer.
    if (event && event.detail > 1)
      return session.enqueue(() => {
        if (session.mine && !remark) answer("A double click makes one move. Click for the next.");
      });
    if (!session.mine) return notYourTurn();
    sent.add(move);
    const done = session.enqueue(() => {
      const { position, why_not } = session.series;
      if (!session.mine) return notYourTurn();
      if (position.legal.includes(move)) return session.change("move", move);
      answer(`Not allowed: ${why_not[move] ?? "that card has left your hand"}.`);
    });
    done.then(() => sent.delete(move));
  }

  function hint() {
    if (!session.mine) return notYourTurn();
    session.enqueue(() => {
      if (session.mine) fetchHint(session.series.revision);
      else notYourTurn();
    });
  }

  /** Nothing waits for it, so a card can be played meanwhile. @param {number} revision */
  async function fetchHint(revision) {
    const current = () => session.series.revision === revision && !sent.size;
    hush();
    answer("Working out a hint…");
    const waiting = remark;
    try {
      /** @type {{best: string, text: string, caveat: string}} */
      const { best, text, caveat } = await ask(`games/${id}/hint`, { revision });
      if (current()) answer(`${text} ${caveatText(caveat)}`, { card: best });
    } catch (error) {
      if (!current() || left.aborted) return;
      if (isStale(error)) session.enqueue(() => Promise.reject(error));
      else complain(error, hint);
    } finally {
      if (remark === waiting) answer("");
    }
  }

  const undo = () =>
    session.enqueue(() =>
      session.series.can_take_back
        ? session.change("undo")
        : answer("You have no move to take back."),
    );

  const next = () =>
    session.enqueue(() => session.series.position.outcome && session.change("next"));

  function oneMove() {
    session.paused = true;
    session.enqueue(() => session.agentsTurn && session.change("step"));
  }

  async function lookUpStanding() {
    const { revision } = session.series;
    const found = await standingAt(session.series).catch(() => undefined);
    if (revision !== session.series.revision) return;
    standing = found;
    draw(false);
  }

  const isOut = () => {
    const { person, position } = session.series;
    return person !== null && !position.hand_sizes[person];
  };

  /** What is asked now: a headline, and what it means. */
  function question() {
    const { position, names, lessons } = session.series;
    if (position.mover === null) return [result(position, names), lessons[0]];
    const headline = session.mine
      ? task(position)
      : `${shortName(names[position.mover], names)} is to ${position.phase}.`;
    const told = isOut() ? ["You are out, and safe.", ...lessons] : lessons;
    return [headline, told.slice(0, 2).join(" ")];
  }

  /** The offer of another level, once the person's results call for it. */
  function offer() {
    const { game, rules, specs, level: met, not_counted } = session.series;
    if (met && not_counted) return `This game does not count for your level: ${not_counted}.`;
    const level = standing?.suggested;
    if (!standing || !level || specs.includes(level)) return null;
    const seats = specs.map((spec) => spec && level);
    const start = () => open("play", ask("games", { game, rules, seats }));
    return [advice(standing), " ", button(`Try ${plainName(level)}`, start, { class: "link" })];
  }

  function actions() {
    const { position, person, games, can_take_back } = session.series;
    const game = games[games.length - 1];
    const review = button("Review", () => location.assign(reviewAddress(id, game.number)));
    const back =
      person !== null &&
      button("Undo", undo, { class: can_take_back ? "" : "idle", "aria-keyshortcuts": "U" });
    if (position.outcome)
      return [button("Next game", next, { class: "primary" }), review, download(id, game), back];
    if (person === null) {
      const pause = () => {
        session.paused = !session.paused;
      };
      const label = session.paused ? "Go on" : "Pause";
      return [button(label, pause, { key: "pause" }), button("One move", oneMove), review];
    }
    if (isOut())
      return [button("Skip to the result", () => session.skip(), { class: "primary" }), back];
    const idle = session.mine ? "" : "idle";
    return [
      takeButton(position, pick),
      button("Hint", hint, { class: idle, "aria-keyshortcuts": "H" }),
      back,
    ];
  }

  function moves() {
    const { moves, names, games, person } = session.series;
    const inherited = games[games.length - 1].played_on;
    const rows = moves.map((move, index) =>
      row(index, move.name + move.text, () => el("li", {}, moveLine(move, names))),
    );
    const before = moves.slice(0, inherited ?? 0).findLast(({ seat }) => seat === person)?.name;
    const setPace = (/** @type {string} */ pace) => {
      session.pace = pace;
    };
    return el(
      "section",
      { class: "panel grow" },
      heading("Moves", field("Pace", select(PACES, session.pace, setPace))),
      inherited !== null &&
        muted(
          `You play on ${since(inherited)}`,
          before && before !== "you" ? [", in the seat of ", nameTag(before, names), "."] : ".",
        ),
      moveList(rows),
    );
  }

  /** @param {boolean} animated */
  function draw(animated) {
    if (left.aborted) return;
    const { series, thinking } = session;
    const { position, names, person } = series;
    const [headline, meaning] = question();
    const prompt = {
      headline: session.mine ? withCards(headline) : headline,
      text: [withCards(meaning), " ", position.outcome && offer()],
      remark: remark?.text ?? (session.skipping ? "Playing the game out…" : ""),
      lasting: position.outcome !== null,
      actions: actions(),
      yours: !session.agentsTurn,
    };
    const scene = { position, names, near: person ?? 0, prompt, thinking, marked: remark?.card };
    const dealer = muted("dealer: ", nameTag(names[series.dealer], names));
    const screen = el(
      "div",
      { class: "split" },
      el("div", { class: "stage" }, board(person === null ? scene : { ...scene, pick })),
      el(
        "aside",
        {},
        el(
          "section",
          { class: "panel score" },
          heading(`Game ${series.games.length}`, dealer),
          score(series),
          series.games.length > 1 && gameList(series, "Games of this series"),
        ),
        moves(),
      ),
    );
    setRules([series], series.game);
    followingMoves(() => showTable(screen, animated ? Math.min(Number(session.pace) / 2, 450) : 0));
  }

  shortcuts(left, {
    t: () => {
      focusOn(); // so that a later Enter presses nothing that had the focus before
      pick("take");
    },
    h: hint,
    u: undo,
    ArrowLeft: () => chooseCard(-1),
    ArrowRight: () => chooseCard(1),
    Enter: () => session.mine && answer("Choose a card with Left and Right, then press Enter."),
  });
  whenInFront(left, () => session.catchUp());
  setTitle(session.series.title);
  changed(false);
  if (session.series.position.outcome) lookUpStanding();
  session.schedule();
}
