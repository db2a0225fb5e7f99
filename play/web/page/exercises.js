// The costliest moves of a game as exercises: the position again, with the answer kept back.

import { withCards } from "./cards.js";
import { button } from "./dom.js";
import { comparison, costOf, judgement } from "./figures.js";
import { speak, wordsOf } from "./shell.js";
import { takeButton, task } from "./table.js";

export class Exercises {
  #remark = "";
  /** @type {string | undefined} */
  #marked;
  #tries = 0;
  #place;

  /**
   * @param {Verdict[]} verdicts on the moves to try again @param {number | undefined} at where to start
   * @param {import("./analysis.js").Analysis} analysis
   * @param {(at: number) => unknown} go @param {() => unknown} stop
   */
  constructor(verdicts, at, analysis, go, stop) {
    this.verdicts = verdicts;
    this.analysis = analysis;
    this.go = go;
    this.stop = stop;
    this.#place = Math.max(
      verdicts.findIndex(({ number }) => number - 1 === at),
      0,
    );
  }

  get at() {
    return this.verdicts[this.#place].number - 1;
  }

  /** @type {import("./table.js").Pick} */
  pick = async (move) => {
    const [first, tries] = [this.verdicts[this.#place], ++this.#tries];
    this.#say("Comparing…", move);
    /** @type {Promise<Verdict>} */
    const asked = this.analysis.question("attempt", { at: this.at, move });
    const text = await asked.then((tried) => comparison(tried, first), wordsOf);
    if (tries === this.#tries) this.#say(text, move);
  };

  /** Its part of the scene. @param {Position} position */
  scene(position) {
    const first = this.verdicts[this.#place];
    const last = this.#place === this.verdicts.length - 1;
    const reveal = () => {
      this.#tries++;
      this.#say(judgement(first), first.best);
    };
    const next = () => {
      [this.#remark, this.#marked] = ["", undefined];
      this.#tries++;
      if (last) return this.stop();
      this.#place++;
      this.go(this.at);
    };
    const prompt = {
      headline: withCards(task(position)[0]),
      text: `Exercise ${this.#place + 1} of ${this.verdicts.length}. Move ${first.number} of the game cost ${costOf(first)} points of blame. Find a better one.`,
      remark: this.#remark,
      actions: [
        takeButton(position, this.pick),
        button("Answer", reveal),
        button(last ? "Finish" : "Next", next, { key: "next" }),
      ],
      yours: true,
    };
    return { prompt, pick: this.pick, marked: this.#marked };
  }

  /** @param {string} text @param {string} card */
  #say(text, card) {
    [this.#remark, this.#marked] = [text, card];
    speak(text);
    this.analysis.changed();
  }
}
