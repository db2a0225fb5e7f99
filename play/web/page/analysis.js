// What the server finds in one game, for one seat or for all. It arrives a few moves at a time.

import { wordsOf } from "./shell.js";

const SETTLE_MS = 150; // before an opinion is asked for, so that scrubbing asks for none

export class Analysis {
  /** By the number of moves before them. A forced move has none. @type {Map<number, Verdict>} */
  verdicts = new Map();
  reached = 0;
  failed = false;
  caveat = "";
  /** @type {Map<string, Opinion | string>} */
  #opinions = new Map();
  #wanted = "";
  #timer = 0;

  /**
   * @param {<T>(action: string, more: object) => Promise<T>} question
   * @param {number} length @param {AbortSignal} left @param {() => unknown} changed
   */
  constructor(question, length, left, changed) {
    this.question = question;
    this.length = length;
    this.left = left;
    this.changed = changed;
  }

  get done() {
    return this.reached >= this.length;
  }

  /** What to show in place of a verdict that has not come. */
  get waiting() {
    return this.failed ? "The analysis has stopped." : "Analysing…";
  }

  async run() {
    this.failed = false;
    while (!this.done && !this.left.aborted) {
      /** @type {{verdicts: Verdict[], at: number, caveat: string}} */
      const found = await this.question("verdicts", { at: this.reached });
      // A game that is watched in another tab goes on growing.
      for (const verdict of found.verdicts.filter(({ number }) => number <= this.length))
        this.verdicts.set(verdict.number - 1, verdict);
      [this.reached, this.caveat] = [found.at, found.caveat];
      this.changed();
    }
  }

  /** The figures, or why there are none, or nothing until they come. @param {number} at @param {string} agent */
  opinion(at, agent) {
    const key = `${at} ${agent}`;
    if (key !== this.#wanted) {
      clearTimeout(this.#timer);
      if (typeof this.#opinions.get(key) !== "object")
        this.#timer = setTimeout(async () => {
          /** @type {Promise<Opinion>} */
          const asked = this.question("opinion", { at, agent });
          this.#opinions.set(key, await asked.catch(wordsOf));
          this.changed();
        }, SETTLE_MS);
    }
    this.#wanted = key;
    return this.#opinions.get(key);
  }
}
