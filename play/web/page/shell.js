// What every screen shares: the server, the header and messages.

import { spokenText } from "./cards.js";
import { button, byId, el, focusOn, sentence, show } from "./dom.js";

const ADDRESS_MS = 120; // browsers refuse to change the address as fast as a held key repeats

class Refusal extends Error {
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
  const lost = () => {
    throw new Refusal("the server does not answer. Start kozyri web again: your game is kept", 0);
  };
  const response = await fetch(`api/${path}`, { method, body: content }).catch(lost);
  const failed = () => ({ error: "the server failed; see its terminal" });
  const data = await response.json().catch(response.ok ? lost : failed);
  if (!response.ok) throw new Refusal(data.error, response.status);
  return data;
}

/** @param {unknown} error */
export const isStale = (error) => error instanceof Refusal && error.status === 409;

/** @param {unknown} error */
export const isLost = (error) => error instanceof Refusal && error.status === 0;

/** @param {unknown} error */
export const wordsOf = (error) => sentence(error instanceof Error ? error.message : String(error));

/** @param {unknown} error @param {() => unknown} [retry] */
export function complain(error, retry) {
  const again = () => {
    hush();
    focusOn();
    retry?.();
  };
  show("notice", [el("span", {}, wordsOf(error)), button(retry ? "Try again" : "Dismiss", again)]);
}

export const hush = () => show("notice", null);

/** Tell a screen reader. @param {string} text */
export const speak = (text) => show("speech", spokenText(text));

/**
 * Open the screen of a game that the server is making.
 * @param {string} screen @param {Promise<{id: string}>} made @param {(error: unknown) => unknown} refused
 */
export async function open(screen, made, refused = complain) {
  const pressed = document.activeElement;
  byId("screen").setAttribute("aria-busy", "true");
  byId("screen").inert = true; // so that a double click makes one game
  try {
    location.hash = `#/${screen}/${(await made).id}`;
  } catch (error) {
    wake();
    focusOn(pressed);
    refused(error);
  }
}

export function wake() {
  byId("screen").removeAttribute("aria-busy");
  byId("screen").inert = false;
}

/** Another tab may have changed things meanwhile. @param {AbortSignal} left @param {() => unknown} catchUp */
export function whenInFront(left, catchUp) {
  const inFront = () => document.hidden || catchUp();
  addEventListener("focus", inFront, { signal: left });
  document.addEventListener("visibilitychange", inFront, { signal: left });
}

/** Keeps a screen's state in the address, without opening it anew. @param {AbortSignal} left */
export function addressKeeper(left) {
  let [written, timer] = [0, 0];
  return function keep(/** @type {string} */ address) {
    clearTimeout(timer);
    const wait = written + ADDRESS_MS - Date.now();
    const here = location.hash;
    if (wait > 0) timer = setTimeout(() => location.hash === here && keep(address), wait);
    else if (!left.aborted) {
      written = Date.now();
      history.replaceState(null, "", address);
    }
  };
}

/** @param {string} subtitle @param {Child} [link] goes before it */
export function setTitle(subtitle, link) {
  document.title = subtitle ? `${subtitle} - Kozyri` : "Kozyri";
  show("subtitle", [link, el("span", {}, subtitle)]);
}
