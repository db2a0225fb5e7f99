// Building elements. Every string goes in as text, so a name can never become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | ((event: never) => unknown)>} Props */

/**
 * @template {Element} E
 * @param {E} element @param {Props} props @param {(Child | Child[])[]} children
 */
function filled(element, props, children) {
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function")
      element.addEventListener(name, /** @type {EventListener} */ (value));
    else if (value !== false && value !== null)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, ...children);
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Props} props @param {...(Child | Child[])} children
 */
export function el(tag, props = {}, ...children) {
  return filled(document.createElement(tag), props, children);
}

/** @param {string} tag @param {Props} props @param {...(Child | Child[])} children */
export function svg(tag, props = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/**
 * Replace the children. Focus stays on the control that has the same `data-key`.
 * @template {Element} E
 * @param {E} element @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  const key =
    element.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  element.replaceChildren(...children.flat().flatMap((child) => (child ? [child] : [])));
  const twin = key && element.querySelector(`[data-key="${key}"]`);
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} label @param {() => unknown} click @param {Props} props */
export const button = (label, click, props = {}) =>
  el("button", { type: "button", "data-key": label, click, ...props }, label);

/** @param {string} label @param {Node} control */
export const field = (label, control) =>
  el("label", { class: "field" }, el("span", {}, label), control);

/** @param {(string | string[])[]} options values, or values with labels @param {string} chosen @param {Props} props */
export function select(options, chosen, props = {}) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return el(
    "select",
    props,
    pairs.map(([value, label]) => el("option", { value, selected: value === chosen }, label)),
  );
}

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {string} text */
export const sentence = (text) =>
  text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");

/** Keys for a screen, until it is left. @param {AbortSignal} left @param {Record<string, () => unknown>} keys */
export function shortcuts(left, keys) {
  /** @param {KeyboardEvent} event */
  const press = (event) => {
    const typing = event.target instanceof Element && event.target.closest("input, select, dialog");
    const action = keys[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
  document.addEventListener("keydown", press, { signal: left });
}
