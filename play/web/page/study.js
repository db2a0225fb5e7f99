// A game, position by position, as one seat knew it or with all cards open.

import { Analysis } from "./analysis.js";
import { withCards } from "./cards.js";
import { button, el, field, headline, muted, select, showScreen, withValue } from "./dom.js";
import { Exercises } from "./exercises.js";
import { costliest, judgement } from "./figures.js";
import { download } from "./games.js";
import { agentsAt } from "./levels.js";
import { moveLine, revealMove, rowCache } from "./moves.js";
import { nameTag, shortName, withoutSeat } from "./names.js";
import { chartPanel, costlyPanel, exercisePanel, figuresPanel, movesPanel } from "./panels.js";
import { chooseCard, shortcuts } from "./presses.js";
import { setRules } from "./rules.js";
import {
  addressKeeper,
  ask,
  complain,
  isStale,
  open,
  setTitle,
  speak,
  whenInFront,
} from "./shell.js";
import { board, result, showTable } from "./table.js";

/** @param {string} id @param {number} start @param {URLSearchParams} query @param {AbortSignal} left */
export async function showStudy(id, start, query, left) {
  const [about, setup] = await Promise.all([
    /** @type {Promise<About>} */ (ask(`games/${id}/about`)),
    /** @type {Promise<Setup>} */ (ask("setup")),
  ]);
  if (left.aborted) return;
  const game = Number(query.get("game") ?? about.games.length);
  const view = query.get("seat") ?? about.person?.toString() ?? (about.study ? "" : "all");
  let at = start;
  let agent = query.get("agent") ?? "champion";
  /** All that a reload should come back to. @param {string} seat @param {boolean} practising */
  const address = (seat, practising = false) =>
    `#/study/${id}/${at}?${new URLSearchParams({ game: String(game), seat, agent })}${practising ? "&practise" : ""}`;
  const toSeries = !about.study && el("a", { href: `#/play/${id}` }, "Back to series");
  setTitle(
    `Review: ${setup.games[about.game].title}${about.study ? "" : `, game ${game}`}`,
    toSeries,
  );
  setRules([setup.games[about.game]], about.game);
  if (!view) return showScreen(seatChoice(about.names, address));

  const seat = view === "all" ? null : Number(view);
  /** @type {Study} */
  const study = await ask(`games/${id}/positions`, { game, seat });
  if (left.aborted) return;
  const { names, moves, positions, person } = study;
  /** @type {<T>(action: string, more: object) => Promise<T>} */
  const question = (action, more) =>
    ask(`games/${id}/${action}`, { game, seat, undos: study.undos, ...more });
  const analysis = new Analysis(question, moves.length, left, () => draw(0));
  const agents = agentsAt(setup, study.game, study.players);
  const shown = { number: game, undos: study.undos, moves: moves.length };
  const focus = seat ?? person; // whose costliest moves are named
  const [row, keepAddress] = [rowCache(), addressKeeper(left)];
  let remark = "";
  let preparing = query.has("practise"); // the review would give the answers away meanwhile
  /** @type {Exercises | null} */
  let exercises = null;
  let analysed = analyse();

  async function analyse() {
    try {
      await analysis.run();
    } catch (error) {
      const again = () => {
        if (isStale(error)) catchUp();
        else analysed = analyse();
      };
      analysis.failed = true;
      if (!left.aborted) complain(error, again);
      draw(0);
    }
  }

  /** The game may have grown, or a move may have been taken back, so that it is in play again. */
  async function catchUp() {
    /** @type {About | void} */
    const now = await ask(`games/${id}/about`).catch(complain);
    const kept = now?.games[game - 1];
    if (!kept || left.aborted) return;
    if (!kept.open) location.replace(`#/play/${id}`);
    else if (kept.undos !== shown.undos || kept.moves !== shown.moves) location.reload();
  }

  /** @param {number} to @param {boolean} pointedAt in the list of moves, which then stays put */
  function go(to, pointedAt = false) {
    const from = at;
    at = Math.max(0, Math.min(to, moves.length));
    if (at !== exercises?.at) exercises = null;
    remark = "";
    keepAddress(address(view, preparing || exercises !== null));
    draw(Math.abs(at - from) === 1 ? 200 : 0);
    if (!pointedAt) revealMove(Math.min(at, moves.length - 1));
    const move = moves[at];
    if (exercises || preparing) return;
    speak(move ? `Move ${at + 1}, ${move.name} ${move.text}. ${verdictText()}` : ending());
  }

  /** @param {string} text */
  function say(text) {
    remark = text;
    speak(text);
    draw(0);
  }

  /** A seat that the person took over is theirs only from then on. */
  const ownVerdicts = () =>
    [...analysis.verdicts.values()].filter(
      ({ seat, number }) =>
        focus === null || (seat === focus && (seat !== person || moves[number - 1].name === "you")),
    );

  /** A press before the analysis is complete waits for it. @param {(found: Verdict[]) => unknown} use */
  const withCostly = (use) => async () => {
    if (!analysis.done) say("One moment: the game is being analysed…");
    await analysed;
    if (left.aborted) return;
    preparing = false;
    const found = costliest(ownVerdicts());
    if (found.length) use(found);
    else say(analysis.done ? "No move is clearly worse than the best." : "");
  };

  const nextCostly = withCostly((found) => {
    const visited = ownVerdicts().filter((verdict) => verdict.blunder || found.includes(verdict));
    go((visited.find(({ number }) => number - 1 > at) ?? visited[0]).number - 1);
  });

  const practise = withCostly((found) => {
    if (focus === null) return say("Choose a seat under View first, to try its moves again.");
    if (seat === null) return location.replace(address(String(focus), true));
    const chosen = ownVerdicts().find(({ number, close }) => number - 1 === at && !close);
    exercises = new Exercises(found, chosen, { go, stop: stopPractice, changed: () => draw(0) });
    go(exercises.at);
    scrollTo(0, 0);
  });

  function stopPractice() {
    exercises = null;
    go(at);
  }

  const hidden = () => seat !== null && positions[at].mover !== seat;
  const ending = () => (study.ending ? result(positions[at], names) : "The record ends here.");

  function verdictText() {
    const verdict = analysis.verdicts.get(at);
    if (hidden()) return "";
    if (positions[at].legal.length === 1) return "The only move.";
    return verdict ? judgement(verdict) : analysis.waiting;
  }

  function opinion() {
    if (positions[at].mover === null) return "The game is over.";
    if (hidden()) return "This seat cannot see the mover's choices.";
    return analysis.opinion(at, agent) ?? "Thinking…";
  }

  /** The person takes the seat that the button names. The others keep their agents, if on offer. */
  function playOn() {
    const { mover, hand_sizes } = positions[at];
    const taken = focus ?? mover ?? 0;
    const seats = names
      .map(withoutSeat)
      .map((name, seat) => (seat === taken ? null : agents.includes(name) ? name : agent));
    const onClick = () => {
      if (mover === null) say("The game is over here. Step back to play on.");
      else if (!hand_sizes[taken]) say("This seat is out here. Step back to play on.");
      else open("play", question("branch", { at, seats }));
    };
    const idle = mover === null || !hand_sizes[taken] ? "idle" : "";
    const who = taken === person ? "yourself" : nameTag(names[taken], names);
    return el(
      "button",
      { type: "button", key: "on", class: `play-on ${idle}`, onClick },
      "Play on as ",
      who,
    );
  }

  function scene() {
    const [position, move] = [positions[at], moves[at]];
    const prompt = {
      headline: move ? [`${at + 1}. `, moveLine(move, names)] : ending(),
      text: withCards(move ? verdictText() : study.ending),
      remark,
      actions: [button("Next costly move", nextCostly, { "aria-keyshortcuts": "B" }), playOn()],
      yours: true,
    };
    const own = exercises?.scene(position) ?? { prompt, marked: move?.move };
    return { position, names, near: focus ?? 0, ...own };
  }

  function choices() {
    const seats = names.map((name, seat) => [String(seat), shortName(name, names)]);
    const look = (/** @type {string} */ seat) => location.replace(address(seat));
    const choose = (/** @type {string} */ name) => {
      agent = name;
      go(at);
    };
    return [
      field("View", select([["all", "all cards"], ...seats], view, look, { name: "view" })),
      field(
        "Agent",
        select(
          agents.map((name) => [name, shortName(name, agents)]),
          agent,
          choose,
        ),
      ),
    ];
  }

  /** @param {number} duration */
  function draw(duration) {
    if (left.aborted) return;
    if (preparing) return showScreen(muted("Preparing the exercises…"));
    const review = { study, analysis, costly: costliest(ownVerdicts()), at, go };
    const title = focus !== null && focus === person ? "Your costliest moves" : "Costliest moves";
    const below = exercises
      ? button("Back to the review", stopPractice, { class: "wide" })
      : steps(at, moves.length, go);
    const sides = exercises
      ? [exercisePanel(review)]
      : [
          [costlyPanel(review, title, practise), figuresPanel(review, choices(), opinion())],
          [chartPanel(review), movesPanel(review, row, download(id, shown))],
        ];
    const stage = el(
      "div",
      { class: "stage" },
      board(scene()),
      el("div", { class: "steps" }, below),
    );
    const panels = sides.map((side) => el("aside", {}, side));
    showTable(el("div", { class: "split study" }, stage, panels), duration);
  }

  shortcuts(left, {
    ArrowLeft: () => (exercises ? chooseCard(-1) : go(at - 1)),
    ArrowRight: () => (exercises ? chooseCard(1) : go(at + 1)),
    Home: () => go(0),
    End: () => go(moves.length),
    b: nextCostly,
    t: () => exercises?.pick("take"),
  });
  whenInFront(left, catchUp);
  setRules([study], study.game);
  go(at);
  if (preparing) practise();
}

/** @param {number} at @param {number} last @param {(at: number) => unknown} go */
function steps(at, last, go) {
  /** @param {string} label @param {string} name @param {number} to */
  const jump = (label, name, to) =>
    button(label, () => go(to), { "aria-label": name, title: name });
  const onInput = withValue((value) => go(Number(value)));
  return [
    jump("«", "First", 0),
    jump("‹", "Back", at - 1),
    el("input", { type: "range", max: last, value: at, "aria-label": "moves made", onInput }),
    jump("›", "Forward", at + 1),
    jump("»", "Last", last),
  ];
}

/** No card is shown until the reader has said whose. @param {string[]} names @param {(seat: string) => string} address */
function seatChoice(names, address) {
  /** @param {string} seat @param {Child} label */
  const choice = (seat, label) =>
    el("button", { type: "button", onClick: () => location.replace(address(seat)) }, label);
  return el(
    "section",
    { class: "panel home choice" },
    headline("Whose cards do you want to see?"),
    muted("As one seat, you see only what that player knew."),
    names.map((name, seat) => choice(String(seat), nameTag(name, names))),
    choice("all", "All cards"),
  );
}
