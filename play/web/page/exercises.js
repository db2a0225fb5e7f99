// The costliest moves of a game as exercises: the position again, with the answer kept back.

import { withCards } from "./cards.js";
import { button, points } from "./dom.js";
import { comparison, judgement } from "./figures.js";
import { speak } from "./shell.js";
import { takeButton, task } from "./table.js";

export class Exercises {
  #remark = "";
  /** @type {string | undefined} */
  #marked;
  #place = 0;

  /**
   * They go round from the chosen move, so none is left out.
   * @param {Verdict[]} costly @param {Verdict | undefined} chosen
   * @param {{go: (at: number) => unknown, stop: () => unknown, changed: () => unknown}} screen
   */
  constructor(costly, chosen, screen) {
    const all = chosen && !costly.includes(chosen) ? [chosen, ...costly] : costly;
    const start = chosen ? all.indexOf(chosen) : 0;
    this.verdicts = [...all.slice(start), ...all.slice(0, start)];
    this.screen = screen;
  }

  get at() {
    return this.verdicts[this.#place].number - 1;
  }

  /** @type {import("./table.js").Pick} */
  pick = (move) => this.#say(comparison(move, this.verdicts[this.#place]), move);

  /** Its part of the scene. @param {Position} position */
  scene(position) {
    const first = this.verdicts[this.#place];
    const last = this.#place === this.verdicts.length - 1;
    /** @param {MouseEvent} event */
    const next = (event) => {
      if (event.detail > 1) return; // A double click would skip an exercise.
      if (last) return this.screen.stop();
      [this.#remark, this.#marked] = ["", undefined];
      this.#place++;
      this.screen.go(this.at);
    };
    const prompt = {
      headline: withCards(task(position)),
      text: `Exercise ${this.#place + 1} of ${this.verdicts.length}. Move ${first.number} of the game cost ${points(first.cost)} points of blame. Find a better one.`,
      remark: this.#remark,
      actions: [
        takeButton(position, this.pick),
        button("Answer", () => this.#say(judgement(first), first.best)),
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
    this.screen.changed();
  }
}
