// The dialog of the rules.

import { card, withCards } from "./cards.js";
import { button, byId, el, show } from "./dom.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("rules"));

/** The games that the dialog offers, and the one that it opens on. @param {Rules[]} games @param {string} chosen */
export function setRules(games, chosen) {
  const { title, rulebook } = games.find(({ game }) => game === chosen) ?? games[0];
  const others = games.filter(({ game }) => game !== chosen);
  show("rules", [
    el(
      "div",
      { class: "heading" },
      el("h2", { id: "rules-title" }, `Rules of ${title}`),
      button("Close", () => dialog.close(), { class: "primary" }),
    ),
    others.map((other) =>
      button(`See ${other.title}`, () => setRules(games, other.game), { key: "other" }),
    ),
    rulebook.map(({ heading, text, cards }) =>
      el(
        "section",
        {},
        el("h3", {}, heading),
        el("p", {}, withCards(text)),
        cards.length > 0 &&
          el(
            "div",
            { class: "cards" },
            cards.map((name) => card(name)),
          ),
      ),
    ),
  ]);
}

export function openRules() {
  dialog.showModal();
  dialog.scrollTop = 0;
}
