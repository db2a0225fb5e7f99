// A record, position by position. The analysis arrives a few moves at a time, and blocks nothing.

import { spokenText, withCards } from "./cards.js";
import { chart } from "./chart.js";
import { button, byId, el, field, fill, percent, select, sentence, shortcuts } from "./dom.js";
import { agentsFor, ask, complain, open, Refusal, setHeader, speak } from "./shell.js";
import { drawTable, moveLine, result } from "./table.js";

const SETTLE_MS = 150; // before an opinion is asked for, so that scrubbing asks for none

/** @param {string} id @param {number} start @param {AbortSignal} left */
export async function showStudy(id, start, left) {
  /** @type {[Study, Setup]} */
  let [study, setup] = await Promise.all([
    /** @type {Promise<Study>} */ (ask(`games/${id}/positions`, {})),
    /** @type {Promise<Setup>} */ (ask("setup")),
  ]);
  if (left.aborted) return;
  const last = study.moves.length;
  /** @type {Verdict[]} */
  const verdicts = [];
  /** @type {Map<string, Opinion[]>} */
  const opinions = new Map();
  let [at, timer, unjudged] = [Math.min(start, last), 0, ""];

  const offered = agentsFor(setup, study.game, study.players);
  const agent = select(offered.names, offered.usual, { change: drawOpinion });
  const seats = study.names.map((name, seat) => [String(seat), name]);
  const viewer = select([["", "all cards"], ...seats], "", { change: changeViewer });
  /** @type {HTMLInputElement} */
  const slider = el("input", {
    type: "range",
    min: 0,
    max: last,
    value: at,
    "aria-label": "moves made",
    input: () => go(Number(slider.value)),
  });
  const felt = el("div", { class: "felt board" });
  const [plot, opinion] = [el("div", { class: "chart" }), el("div", { class: "opinion" })];
  const progress = el("span", { class: "muted" });
  const rows = study.moves.map((move, index) =>
    el("button", { type: "button", tabindex: -1, click: () => go(index) }, moveLine(study, move)),
  );
  const moves = el(
    "ol",
    { class: "moves", "aria-label": "moves" },
    rows.map((row) => el("li", {}, row)),
  );
  /** @param {string} label @param {string} name @param {() => number} to */
  const jump = (label, name, to) =>
    button(label, () => go(to()), { "aria-label": name, title: name });
  const nextBlunder = () => {
    const found = verdicts
      .filter((verdict) => verdict.blunder)
      .map((verdict) => verdict.number - 1);
    go(found.find((moves) => moves > at) ?? found[0] ?? at);
  };

  setHeader(`Review: ${study.title}`, [study.rules_text]);
  const steps = el(
    "div",
    { class: "steps" },
    jump("«", "First", () => 0),
    jump("‹", "Back", () => at - 1),
    slider,
    jump("›", "Forward", () => at + 1),
    jump("»", "Last", () => last),
  );
  const download = el(
    "a",
    { class: "button", href: `api/games/${id}/record`, download: true },
    "Download",
  );
  const main = el(
    "div",
    { class: "stack" },
    felt,
    el(
      "section",
      { class: "panel" },
      steps,
      el("div", { class: "heading" }, el("h2", {}, "Chance to lose"), progress),
      plot,
    ),
  );
  const side = el(
    "aside",
    {},
    el(
      "section",
      { class: "panel" },
      el("div", { class: "fields" }, field("View", viewer), field("Agent", agent)),
      opinion,
    ),
    el(
      "section",
      { class: "panel grow" },
      el(
        "div",
        { class: "heading" },
        el("h2", {}, "Moves"),
        button("Next blunder", nextBlunder, { "aria-keyshortcuts": "B" }),
        download,
      ),
      moves,
    ),
  );
  fill(byId("screen"), el("div", { class: "split study" }, main, side));

  /** @param {number} to */
  function go(to) {
    const from = at;
    at = Math.max(0, Math.min(to, last));
    slider.value = String(at);
    history.replaceState(null, "", `#/study/${id}/${at}`);
    draw(Math.abs(at - from) === 1 ? 200 : 0);
    drawOpinion();
    rows.forEach((row, index) => {
      row.ariaCurrent = index === at ? "step" : null;
    });
    const row = rows[Math.min(at, last - 1)];
    if (row) moves.scrollTop = row.offsetTop - moves.clientHeight / 2;
    const move = study.moves[at];
    speak(
      move
        ? `Move ${at + 1}, ${study.names[move.seat]} ${spokenText(`${move.text}. ${judgement()}`)}`
        : "The end of the record.",
    );
  }

  async function changeViewer() {
    try {
      study = await ask(`games/${id}/positions`, {
        seat: viewer.value ? Number(viewer.value) : null,
      });
      go(at);
    } catch (error) {
      complain(error, changeViewer);
    }
  }

  const hidden = () => ![null, study.positions[at].mover].includes(study.positions[at].viewer);

  function judgement() {
    const verdict = verdicts[at];
    if (!verdict || hidden()) return "";
    if (!verdict.cost)
      return verdict.blame === null ? "The only move." : "Search finds nothing better.";
    const gap = `${percent(verdict.cost)} ± ${percent(verdict.error)}`;
    return verdict.blunder
      ? `A blunder: ${verdict.best} is better, by ${gap} of the blame.`
      : `Search leans to ${verdict.best}, but ${gap} is too little to call.`;
  }

  /** @param {number} duration */
  function draw(duration) {
    const [position, move] = [study.positions[at], study.moves[at]];
    const ending = position.outcome ? result(position, study.names) : "The record ends here.";
    const branch = () => open("play", ask(`games/${id}/branch`, { at, agent: agent.value }));
    const prompt = el(
      "div",
      { class: "prompt yours" },
      el(
        "div",
        {},
        el("h1", {}, move ? [`${at + 1}. `, ...moveLine(study, move)] : ending),
        el("p", {}, move ? withCards(judgement()) : position.ending),
      ),
      el(
        "div",
        { class: "actions" },
        button("Play on from here", branch, { disabled: position.mover === null }),
      ),
    );
    drawTable(
      felt,
      { position, names: study.names, near: position.viewer ?? 0, prompt, marked: move?.move },
      duration,
    );
    drawChart();
  }

  function drawChart() {
    fill(plot, chart(study, verdicts, at, plot.clientWidth, go));
    fill(
      progress,
      unjudged ||
        (verdicts.length < last ? `analysing, ${percent(verdicts.length / last)}` : "analysed"),
    );
  }

  function drawOpinion() {
    clearTimeout(timer);
    const [key, asked] = [`${at} ${agent.value}`, { at, agent: agent.value }];
    const known = opinions.get(key);
    /** @param {string} text */
    const note = (text) => fill(opinion, el("p", { class: "muted" }, text));
    if (study.positions[at].mover === null) note("The game is over.");
    else if (hidden()) note("This seat cannot see the mover's choices.");
    else if (known) fill(opinion, opinionTable(known, study.moves[at]?.move));
    else {
      note("Thinking…");
      timer = setTimeout(async () => {
        try {
          opinions.set(
            key,
            /** @type {{moves: Opinion[]}} */ (await ask(`games/${id}/opinion`, asked)).moves,
          );
          drawOpinion();
        } catch (error) {
          note(sentence(error instanceof Error ? error.message : String(error)));
        }
      }, SETTLE_MS);
    }
  }

  async function analyse() {
    try {
      while (verdicts.length < last && !left.aborted) {
        const found = /** @type {{verdicts: Verdict[]}} */ (
          await ask(`games/${id}/verdicts`, { at: verdicts.length })
        ).verdicts;
        verdicts.push(...found);
        for (const { number, cost } of found.filter((verdict) => verdict.blunder))
          rows[number - 1].append(el("span", { class: "blunder" }, `blunder ${percent(cost)}`));
        if (found.some(({ number }) => number === at + 1)) draw(0);
        else drawChart();
      }
    } catch (error) {
      if (left.aborted) return;
      if (error instanceof Refusal && error.status === 400) unjudged = sentence(error.message);
      else complain(error, analyse);
      drawChart();
    }
  }

  shortcuts(left, {
    ArrowLeft: () => go(at - 1),
    ArrowRight: () => go(at + 1),
    Home: () => go(0),
    End: () => go(last),
    b: nextBlunder,
  });
  addEventListener("resize", drawChart, { signal: left });
  go(at);
  analyse();
}

/** @param {Opinion[]} found @param {string | undefined} played */
function opinionTable(found, played) {
  const shown = found.filter(
    ({ move, probability, blame }) => blame !== null || probability >= 0.01 || move === played,
  );
  /** @param {Opinion} opinion */
  const row = ({ move, probability, blame, error }) =>
    el(
      "tr",
      {},
      el("td", {}, withCards(move), move === played && el("span", { class: "muted" }, " played")),
      el(
        "td",
        {},
        el("progress", { value: probability, "aria-hidden": "true" }),
        el("span", { class: "share" }, percent(probability)),
      ),
      el("td", {}, blame === null ? "-" : `${percent(blame)} ± ${Math.round(100 * (error ?? 0))}`),
    );
  return el(
    "table",
    {},
    el(
      "tr",
      {},
      ["Move", "Agent plays", "Search: loses"].map((title) => el("th", {}, title)),
    ),
    shown.map(row),
  );
}
