// Describing elements. Preact updates them in place, so a button outlives the press on it.
// Every string goes in as text, so a name can never become markup.

import { h, render } from "./preact.js";

/** @typedef {Record<string, unknown>} Props */

export const el = h;

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Make an element of index.html hold this. @param {string} id @param {Child} content */
export const show = (id, content) => render(content, byId(id));

/** The control that had the focus when the screen was last drawn. @type {Element | null} */
let place = null;

/**
 * Draw the screen, and keep the keyboard's place: on the same control, on a new one of the same
 * name, or else on the headline. @param {Child} content
 */
export function showScreen(content) {
  const screen = byId("screen");
  if (screen.contains(document.activeElement)) place = document.activeElement;
  render(content, screen);
  if (!screen.querySelector("h1")) return;
  const twin = screen.querySelector(`[name="${place?.getAttribute("name")}"]`);
  if (document.activeElement === document.body) focusOn(place?.isConnected ? place : twin);
  place = null;
}

/** By default on the headline, where Enter does nothing. @param {Element | null} [element] */
export function focusOn(element) {
  const target = /** @type {HTMLElement | null} */ (element ?? document.querySelector("main h1"));
  target?.focus({ preventScroll: true });
}

/** @param {Child} text */
export const headline = (text) => el("h1", { tabindex: -1 }, text);

/**
 * Its key is its label unless `props` has one, so a press never ends on another button's action.
 * @param {string} label @param {(event: MouseEvent) => unknown} onClick @param {Props} props
 */
export const button = (label, onClick, props = {}) =>
  el("button", { type: "button", key: label, onClick, ...props }, label);

/** @param {string} label @param {Child} control */
export const field = (label, control) =>
  el("label", { class: "field" }, el("span", {}, label), control);

/**
 * @param {string[][]} options values with their labels @param {string} value
 * @param {(value: string) => unknown} choose @param {Props} props
 */
export const select = (options, value, choose, props = {}) =>
  el(
    "select",
    { value, onChange: withValue(choose), ...props },
    options.map(([value, label]) => el("option", { value, key: value }, label)),
  );

/** @param {(value: string) => unknown} use @returns {(event: Event) => unknown} */
export const withValue = (use) => (event) =>
  use(/** @type {HTMLInputElement} */ (event.target).value);

/** @param {Child} title @param {...Child} beside */
export const heading = (title, ...beside) =>
  el("div", { class: "heading" }, el("h2", {}, title), ...beside);

/** @param {...Child} text */
export const muted = (...text) => el("p", { class: "muted" }, ...text);

/** @param {number} share */
export const points = (share) => Math.round(100 * share);

/** @param {number} share */
export const percent = (share) => `${points(share)}%`;

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text */
export const sentence = (text) =>
  text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
