// The address names the screen and the game, so a reload comes back to it, and tabs stay apart.

import { byId, el, showScreen } from "./dom.js";
import { showHome } from "./home.js";
import { showPlay } from "./play.js";
import { ignoreSparePresses } from "./presses.js";
import { openRules } from "./rules.js";
import { complain, hush, wake } from "./shell.js";
import { showStudy } from "./study.js";

let visit = new AbortController();

async function route() {
  visit.abort();
  visit = new AbortController();
  const left = visit.signal;
  const address = /^#\/(play|study)\/(\w+)(?:\/(\d+))?(\?.*)?/;
  const [, screen, id, at, query] = location.hash.match(address) ?? [];
  hush();
  showScreen(null);
  wake();
  scrollTo(0, 0);
  try {
    if (screen === "play") await showPlay(id, left);
    else if (screen === "study")
      await showStudy(id, Number(at ?? 0), new URLSearchParams(query), left);
    else await showHome(left);
  } catch (error) {
    if (left.aborted) return;
    showScreen(el("p", {}, el("a", { href: "#/" }, "Back to the start")));
    complain(error, route);
  }
}

byId("theme").addEventListener("click", () => {
  const root = document.documentElement;
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
});
byId("show-rules").addEventListener("click", openRules);
history.scrollRestoration = "manual";
ignoreSparePresses();
addEventListener("hashchange", route);
route();
