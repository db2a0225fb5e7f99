// A series as the server has it. Commands wait in line, so each press counts, in order, and once.
// The page asks for each agent's move in turn, at the pace that the person sets.

import { spoilPress } from "./presses.js";
import { ask, complain, hush, isLost, isStale } from "./shell.js";

const THINKING_MS = 250;

export class Session {
  thinking = false;
  skipping = false;
  #line = Promise.resolve();
  #waiting = 0;
  #era = 0; // It ends when the commands in line were meant for a position that never came.
  #halted = false; // After a failure, agents wait for the person.
  #unsure = false; // The server may have made a move whose reply was lost.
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
    this.#resume();
  }

  /**
   * Run a command after those before it. It sees the series as they left it.
   * @param {() => unknown} command @returns {Promise<void>} once it is done, or dropped
   */
  enqueue(command) {
    const era = this.#era;
    clearTimeout(this.#timer);
    this.#waiting++;
    this.#line = this.#line.then(async () => {
      if (era === this.#era) await this.#run(command);
      this.#waiting--;
      this.schedule();
    });
    return this.#line;
  }

  /** For a command to call. @param {string} action @param {string} [move] */
  async change(action, move) {
    const { id, revision } = this.series;
    this.#take(await ask(`games/${id}/${action}`, { revision, move }));
    if (action !== "step" && !this.left.aborted) hush();
  }

  skip() {
    this.skipping = true;
    this.#resume();
  }

  schedule() {
    clearTimeout(this.#timer);
    const due = () => this.agentsTurn && !this.paused && !this.#halted && !this.left.aborted;
    // If another tab has asked for this move first, there is nothing to complain of.
    const behind = (/** @type {unknown} */ error) =>
      isStale(error) ? this.#follow() : Promise.reject(error);
    const step = () => due() && this.change(this.skipping ? "skip" : "step").catch(behind);
    if (due() && !this.#waiting)
      this.#timer = setTimeout(() => this.enqueue(step), this.skipping ? 0 : Number(this.pace));
  }

  /** Show the series as it stands now. A command that is under way will find that out by itself. */
  async catchUp() {
    if (!this.#waiting) await this.enqueue(() => this.#follow());
  }

  /** A press that was made at the older position is dropped, and the person is told. */
  async #follow() {
    const [tell, wasCutOff] = [this.#excuse(), this.#unsure];
    const moved = await this.#load();
    if (this.left.aborted) return;
    if (moved || wasCutOff) {
      hush();
      this.#resume();
    }
    if (!moved) return;
    spoilPress(tell);
    if (this.#waiting > 1) tell();
    this.#era++;
  }

  #excuse() {
    const cause = this.#unsure
      ? "an earlier reply was lost"
      : "this game has moved on in another tab";
    return () =>
      complain(`${cause}, so that press did nothing. The game is now shown as it stands`);
  }

  /** Returns whether the series has changed. */
  async #load() {
    /** @type {Series} */
    const series = await ask(`games/${this.series.id}`);
    const moved = series.revision !== this.series.revision;
    this.#unsure = false;
    if (moved) this.#take(series);
    return moved;
  }

  /** A request that failed may still have made moves, so the server is asked first. @param {unknown} error */
  async #recover(error) {
    const tell = this.#excuse();
    const moved = await this.#load().catch(() => null);
    const answers = moved !== null;
    const mended = answers && (isStale(error) || (isLost(error) && moved));
    this.#unsure = !answers;
    this.#halted = !mended;
    this.skipping = false;
    this.#era++;
    if (this.left.aborted) return;
    this.#show(false);
    const retry = () => this.catchUp().then(() => this.#unsure || this.#resume());
    if (mended) return isStale(error) && tell();
    if (!answers || !isLost(error)) complain(error, retry);
    else if (this.agentsTurn) complain("a request did not reach the server", retry);
    else complain("the server did not get that, so nothing has changed");
  }

  #resume() {
    this.#halted = false;
    this.schedule();
    this.#show(false);
  }

  /** @param {Series} series */
  #take(series) {
    [this.series, this.#halted] = [series, false];
    if (!this.agentsTurn) this.skipping = false;
    this.#show(true);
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
      await this.#recover(error);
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
