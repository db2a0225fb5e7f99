"""Whole games on small screens. After every move, all that a player needs is in view."""

import random

import pytest
from helpers import positions

import kozyri

PHONES, LAPTOP = [(360, 640), (390, 720), (844, 390)], (1366, 650)

# It returns what is wrong with the screen, in words.
FAULTS = """() => {
    const faults = [], all = (selector) => [...document.querySelectorAll(selector)];
    const needed = ".seat .name, .seat .count, .prompt, .actions > *, .hand .card, .top .card";
    for (const part of all(`${needed}, .pile p, .stock p, .steps, header :is(a, button)`)) {
        const box = part.getBoundingClientRect(), what = part.className + " " + part.textContent;
        const screen = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
        const within = (room) => box.left > room.left - 1 && box.right < room.right + 1
            && box.top > room.top - 1 && box.bottom < room.bottom + 1;
        let whole = within(screen) && box.width > 4 && box.height > 9;
        for (const outer of all(".board, .far-side, .rivals, .seat, .middle, .prompt"))
            if (outer.contains(part)) whole &&= within(outer.getBoundingClientRect());
        if (!whole) faults.push(`out of view: ${what}`);
    }
    for (const part of all(".words, .seat .own, .actions > *")) {
        const text = new Range();
        text.selectNodeContents(part);
        const over = text.getBoundingClientRect().width - part.getBoundingClientRect().width;
        if (over > 0.1 || part.scrollHeight > part.clientHeight + 1)
            faults.push(`cut: ${part.textContent}`);
    }
    if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is too wide");
    return faults;
}"""

# It presses whatever leads on, and looks at every screen that is drawn, the agents' turns too.
WALK = f"""async (next) => {{
    const faults = new Set(), places = new Set(), one = (name) => document.querySelector(name);
    let screens = 0;
    const look = () => {{
        screens++;
        for (const fault of ({FAULTS})()) faults.add(fault);
        places.add([".prompt", ".hand"].map((s) => one(s).getBoundingClientRect().y).join());
    }};
    look();
    const watcher = new MutationObserver(look);
    watcher.observe(one(".board"), {{ subtree: true, childList: true, characterData: true }});
    for (const end = Date.now() + 100000; !one(".seat.blamed") && Date.now() < end; ) {{
        one(next)?.click();
        await new Promise((go) => setTimeout(go, 1));
    }}
    watcher.disconnect();
    return [[...faults], places.size, screens, Boolean(one(".seat.blamed"))];
}}"""
PLAY = ".card.legal, .prompt.yours .primary"


def long_pile():
    """Both players beat whenever they can, until the pile is long and there is still a stock."""
    for seed in range(100):
        game = kozyri.Game("kryt", seed=seed, max_moves=60)
        while game.stock and not game.over:
            if len(game.pile) >= 17:
                return game
            game.play(game.legal_moves[0])
    raise AssertionError


def big_hand(name, players, seat, cards, limit):
    """One seat takes whenever it can, until its hand is so big."""
    for seed in range(100):
        game, rng = kozyri.Game(name, players, seed=seed, max_moves=limit), random.Random(seed)
        while game.hands[0] and not game.over:
            if len(game.hands[seat]) >= cards:
                return game
            game.play(game.legal_moves[-1 if game.mover == seat or rng.random() < 0.3 else 0])
    raise AssertionError


GAMES = {
    "a long pile": long_pile,
    "eleven from the deal": lambda: kozyri.Game("kryt", 11, seed=0, max_moves=40),
    "a big hand among eleven": lambda: big_hand("kryt", 11, 1, 14, 110),
    "four from the deal": lambda: kozyri.Game("svoi", 4, seed=0, max_moves=20),
    "a big hand of one's own": lambda: big_hand("svoi", 2, 0, 30, 50),
}


@pytest.mark.parametrize("size", PHONES, ids=str)
def test_seats_prompt_and_hand_are_in_view_and_in_one_place_at_every_move(
    page, visit, server, size
):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    for title, start in GAMES.items():
        game = start()
        visit(f"play/{server.plant(game, None, *['level:1'] * (game.rules.players - 1))}")
        faults, places, screens, ended = page.evaluate(WALK, PLAY)
        assert (title, faults, places, ended) == (title, [], 1, True)
        assert screens > 1


@pytest.mark.parametrize("size", [PHONES[0], PHONES[2], LAPTOP], ids=str)
def test_review_is_in_view_too_and_its_table_is_not_cut_off(page, visit, server, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    *_, game = positions("kryt", 11, 0, max_moves=30)
    visit(f"study/{server.plant(game, None, *['champion'] * 10)}")
    page.wait_for_selector(".figures")
    table, panel = (page.locator(part).bounding_box() for part in (".figures", ".opinion"))
    assert table["x"] + table["width"] <= panel["x"] + panel["width"] + 1 <= size[0]
    assert page.evaluate(WALK, "[aria-label=Forward]")[:2] == [[], 1]
