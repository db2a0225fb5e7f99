// Keys and clicks. A key that is held counts once, except for the arrows.

/**
 * A held Enter, or a double click, would also press the button that takes the first one's place.
 * A card says so itself when it ignores a click.
 */
export function ignoreSparePresses() {
  document.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  });
  /** @type {Element | null} */
  let first = null;
  /** @param {MouseEvent} event */
  const click = (event) => {
    const control = /** @type {Element} */ (event.target).closest("a, button");
    if (event.detail <= 1) first = control;
    else if (control && control !== first && !control.matches(".card")) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  document.addEventListener("click", click, true);
}

/** Keys for a screen, until it is left. @param {AbortSignal} left @param {Record<string, () => unknown>} keys */
export function shortcuts(left, keys) {
  /** @param {KeyboardEvent} event */
  const press = (event) => {
    const [name, target] = [nameOf(event), /** @type {HTMLElement} */ (event.target)];
    const taken = name === "Enter" && target.closest("a, button, select, summary");
    const chord = event.ctrlKey || event.metaKey || event.altKey;
    if (!keys[name] || taken || chord || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    if (!event.repeat || name.startsWith("Arrow")) keys[name]();
  };
  document.addEventListener("keydown", press, { signal: left });
}

/** A letter of another alphabet stands for the Latin one on its key. @param {KeyboardEvent} event */
function nameOf({ key, code }) {
  if (key.length > 1) return key;
  return (key > "\x7f" ? code.replace("Key", "") : key).toLowerCase();
}

/** Move the focus among the cards that can be played. @param {number} step */
export function chooseCard(step) {
  const cards = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".card.legal")]);
  const at = cards.indexOf(/** @type {HTMLElement} */ (document.activeElement));
  cards.at(at < 0 ? Math.min(step, 0) : (at + step) % cards.length)?.focus();
}
