// A series as the server has it. Commands wait in line, so each press counts, in order, and once.
// The page asks for each agent's move in turn, at the pace that the person sets.

import { ask, complain, hush, isStale } from "./shell.js";

const THINKING_MS = 250;

export class Session {
  thinking = false;
  skipping = false;
  #line = Promise.resolve();
  #waiting = 0;
  #failures = 0;
  #timer = 0;

  /** @param {Series} series @param {AbortSignal} left @param {(moved: boolean) => unknown} changed */
  constructor(series, left, changed) {
    this.series = series;
    this.left = left;
    this.changed = changed;
  }

  get mine() {
    return this.series.person !== null && this.series.position.mover === this.series.person;
  }

  get agentsTurn() {
    return !this.mine && !this.series.position.outcome;
  }

  get pace() {
    return localStorage.getItem("pace") ?? "800";
  }

  set pace(milliseconds) {
    localStorage.setItem("pace", milliseconds);
    this.schedule();
  }

  get paused() {
    return sessionStorage.getItem(`paused ${this.series.id}`) === "true";
  }

  set paused(paused) {
    sessionStorage.setItem(`paused ${this.series.id}`, String(paused));
    this.schedule();
    this.changed(false);
  }

  /**
   * Run a command after those before it. It sees the series as they left it.
   * @param {() => unknown} command @returns {Promise<void>} once it is done, or dropped
   */
  enqueue(command) {
    const failures = this.#failures;
    clearTimeout(this.#timer);
    this.#waiting++;
    this.#line = this.#line.then(async () => {
      // What waited behind a failure was meant for a position that never came.
      if (failures === this.#failures) await this.#run(command);
      this.#waiting--;
      if (failures === this.#failures) this.schedule();
    });
    return this.#line;
  }

  /** For a command to call. @param {string} action @param {string} [move] */
  async change(action, move) {
    const { id, revision } = this.series;
    this.series = await ask(`games/${id}/${action}`, { revision, move });
    if (this.series.position.outcome || this.mine) this.skipping = false;
    if (action !== "step" && !this.left.aborted) hush();
    this.#show(true);
  }

  schedule() {
    clearTimeout(this.#timer);
    const due = () => this.agentsTurn && !this.paused && !this.left.aborted;
    const step = () => this.enqueue(() => due() && this.change(this.skipping ? "skip" : "step"));
    if (due() && !this.#waiting)
      this.#timer = setTimeout(step, this.skipping ? 0 : Number(this.pace));
  }

  /** @param {unknown} error */
  fail(error) {
    if (this.left.aborted) return;
    this.#failures++;
    const reload = () =>
      this.enqueue(async () => {
        this.series = await ask(`games/${this.series.id}`);
        this.#show(true);
      });
    if (!isStale(error)) return complain(error, reload);
    complain("this game has moved on in another tab, and is now shown as it stands");
    reload();
  }

  /** @param {() => unknown} command */
  async #run(command) {
    const slow = setTimeout(() => {
      this.thinking = true;
      this.#show(false);
    }, THINKING_MS);
    try {
      await command();
    } catch (error) {
      this.fail(error);
    }
    clearTimeout(slow);
    if (this.thinking) {
      this.thinking = false;
      this.#show(false);
    }
  }

  /** @param {boolean} moved */
  #show(moved) {
    if (!this.left.aborted) this.changed(moved);
  }
}
