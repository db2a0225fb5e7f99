// What every screen shares: the server, the header, the rules and messages.

import { button, byId, el, fill, sentence } from "./dom.js";

export class Refusal extends Error {
  /** @param {string} message @param {number} status 0 if the server did not answer */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @template T
 * @param {string} path @param {object} [body] @param {string} method
 * @returns {Promise<T>}
 */
export async function ask(path, body, method = body ? "POST" : "GET") {
  const content = body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(`api/${path}`, { method, body: content }).catch(() => {
    throw new Refusal("the server does not answer. Start kozyri web again: your game is kept", 0);
  });
  const data = await response
    .json()
    .catch(() => ({ error: "the server failed; see its terminal" }));
  if (!response.ok) throw new Refusal(data.error, response.status);
  return data;
}

/** @param {unknown} error @param {() => unknown} [retry] */
export function complain(error, retry) {
  const again = () => {
    hush();
    retry?.();
  };
  const text = sentence(error instanceof Error ? error.message : String(error));
  fill(
    byId("notice"),
    el("span", {}, text),
    retry ? button("Try again", again) : button("Dismiss", hush),
  );
}

export const hush = () => fill(byId("notice"));

/** Tell a screen reader. @param {string} text */
export const speak = (text) => fill(byId("speech"), text);

/** Open the screen of a game that the server is making. @param {string} screen @param {Promise<{id: string}>} made */
export async function open(screen, made) {
  byId("screen").setAttribute("aria-busy", "true");
  byId("screen").inert = true; // so that a double click makes one game
  try {
    location.hash = `#/${screen}/${(await made).id}`;
  } catch (error) {
    complain(error);
    wake();
  }
}

export function wake() {
  byId("screen").removeAttribute("aria-busy");
  byId("screen").inert = false;
}

/** @param {string} subtitle @param {string[]} rules a text for each game */
export function setHeader(subtitle, rules) {
  document.title = subtitle ? `${subtitle} - Kozyri` : "Kozyri";
  fill(byId("subtitle"), subtitle);
  /** @param {string} line */
  const paragraph = (line) => {
    const phase = line.match(/^ {2}(\w+) +(.*)/);
    return phase ? el("p", { class: "phase" }, el("b", {}, phase[1]), phase[2]) : el("p", {}, line);
  };
  // The last line of each is for programs.
  fill(
    byId("rules-text"),
    rules.map((text) => el("section", {}, text.split("\n").slice(0, -1).map(paragraph))),
  );
}

/** The agents that can play at a table. @param {Setup} setup @param {string} game @param {number} players */
export function agentsFor(setup, game, players) {
  const fitting = setup.agents.filter(
    ({ tables }) => tables?.some(([g, n]) => g === game && n === players) ?? true,
  );
  const names = fitting.map(({ name }) => name);
  return { names, usual: "champion" };
}
