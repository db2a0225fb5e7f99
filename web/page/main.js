// The address names the screen and the game, so a reload comes back to it, and tabs stay apart.

import { byId, el, fill } from "./dom.js";
import { showHome } from "./home.js";
import { showPlay } from "./play.js";
import { complain, hush, wake } from "./shell.js";
import { showStudy } from "./study.js";

let visit = new AbortController();

async function route() {
  visit.abort();
  visit = new AbortController();
  const left = visit.signal;
  const [, screen, id, at] = location.hash.match(/^#\/(play|study)\/(\w+)(?:\/(\d+))?/) ?? [];
  hush();
  wake();
  try {
    if (screen === "play") await showPlay(id, left);
    else if (screen === "study") await showStudy(id, Number(at ?? 0), left);
    else await showHome(left);
  } catch (error) {
    if (left.aborted) return;
    fill(byId("screen"), el("p", {}, el("a", { href: "#/" }, "Back to the start")));
    complain(error, route);
  }
}

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
root.dataset.theme = localStorage.getItem("theme") ?? system;
byId("theme").addEventListener("click", () => {
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
});
byId("show-rules").addEventListener("click", () =>
  /** @type {HTMLDialogElement} */ (byId("rules")).showModal(),
);
addEventListener("hashchange", route);
route();
