// Keys and clicks. A key that is held counts once, except for the arrows.

/** What to do in place of the click that is under way, if it is spoiled. @type {(() => unknown) | null} */
let instead = null;

/** The screen has changed under the pointer, so a press that has begun was meant for another. @param {() => unknown} tell */
export function spoilPress(tell) {
  instead = tell;
}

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
    const spare = control && control !== first && !control.matches(".card");
    const spoiled = control && event.detail > 0 && instead;
    if (!spare && !spoiled) return;
    event.preventDefault();
    event.stopPropagation();
    instead?.();
  };
  const begin = () => {
    instead = null;
  };
  document.addEventListener("pointerdown", begin, true);
  document.addEventListener("click", click, true);
}

/** Keys for a screen, until it is left. @param {AbortSignal} left @param {Record<string, () => unknown>} keys */
export function shortcuts(left, keys) {
  /** @param {KeyboardEvent} event */
  const press = (event) => {
    const [name, target] = [nameOf(event), /** @type {HTMLElement} */ (event.target)];
    // In a menu, letters and the other keys pick a line. Left and Right are the way out of it.
    const taken =
      (name === "Enter" && target.closest("a, button, summary")) ||
      (!name.startsWith("Arrow") && target.closest("select"));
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
