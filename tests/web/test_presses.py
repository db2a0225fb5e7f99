"""Presses as a person makes them, held and repeated, in Chromium and in Firefox."""

import json
import time

import pytest
from helpers import positions

import kozyri

MOVES = "document.querySelectorAll('.moves li').length"


class Person:
    def __init__(self, page, server):
        self.page, self.server = page, server

    def sit(self, game, *specs, pace=0, screen="play", paused=False):
        self.name = self.server.plant(game, *specs)
        self.page.evaluate(f"localStorage.setItem('pace', '{pace}')")
        self.page.evaluate(f"sessionStorage.setItem('paused {self.name}', '{json.dumps(paused)}')")
        self.page.evaluate("document.querySelector('.board')?.classList.add('old')")
        self.page.goto(f"{self.server.url}#/{screen}/{self.name}")
        self.until("document.querySelector('.board:not(.old)')")

    def until(self, condition):
        self.page.evaluate(f"""(async () => {{
            for (const end = Date.now() + 100000; !({condition}); ) {{
                if (Date.now() > end) throw Error(document.body.innerText);
                await new Promise((go) => setTimeout(go, 10));
            }}
        }})()""")

    def reads(self, words):
        self.until(f"document.querySelector('.prompt').textContent.includes({json.dumps(words)})")

    def place(self, label):
        box = self.page.evaluate(f"""[...document.querySelectorAll('button')]
            .find((b) => [b.textContent, b.dataset.card].includes({json.dumps(label)}))
            .getBoundingClientRect().toJSON()""")
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, label, times=1):
        self.page.mouse.click(*self.place(label), click_count=times, delay=60)

    def hold(self, key, repeats=0, until="true"):
        """The key goes on repeating after the page has come to `until`."""
        self.page.keyboard.down(key)
        self.until(until)
        for _ in range(repeats):
            self.page.keyboard.down(key)
        self.page.keyboard.up(key)

    def settled_moves(self):
        """The moves that the server has, after all that the page had in line: a hint comes last."""
        self.hold("h")
        self.reads("Search would")
        return [move["move"] for move in self.server.ask(f"games/{self.name}")["moves"]]


@pytest.fixture(params=["page", "firefox"])
def person(request, server):
    return Person(request.getfixturevalue(request.param), server)


def long_game(moves):
    return next(g for g in positions("svoi", 2, 0) if len(g.history) >= moves and g.mover == 0)


def about_to_beat():
    return next(
        game
        for game in positions("svoi", 2, 0)
        if (game.mover, game.phase) == (0, "respond") and len(game.legal_moves) > 1
    )


def test_press_that_lasts_while_agents_move_counts_and_so_does_each_repeated_one(person):
    person.sit(kozyri.Game("svoi", 2, seed=0), "random", "random", pace=20)
    person.page.mouse.move(*person.place("Pause"))
    person.page.mouse.down()
    person.until(f"{MOVES} > {person.page.evaluate(MOVES) + 1}")
    person.page.mouse.up()
    person.reads("Go on")

    person.sit(kozyri.Game("svoi", 2, seed=0), "random", "random", paused=True)
    person.click("One move", times=6)
    person.until(f"{MOVES} >= 6")
    assert person.server.ask(f"games/{person.name}")["revision"] == 6


def test_three_clicks_on_undo_take_three_moves_back_and_a_held_key_one(person):
    game = long_game(20)
    own = [at for at, seat in enumerate(game.movers) if seat == 0]
    person.sit(game, None, "greedy")
    person.click("Undo", times=3)
    person.until(f"{MOVES} == {own[-3]}")
    person.hold("u", repeats=3)
    assert person.settled_moves() == list(game.history[: own[-4]])


def test_held_enter_and_a_double_click_beat_and_load_nothing(person):
    game = about_to_beat()
    beaten = [*game.history, game.legal_moves[0]]
    person.sit(game, None, "greedy")
    person.hold("ArrowRight")
    person.hold("Enter", repeats=3, until=f"{MOVES} == {len(beaten)}")
    person.hold("Enter")
    person.reads("Choose a card")
    assert len(person.settled_moves()) == len(beaten)

    person.sit(game, None, "greedy")
    person.click(beaten[-1], times=2)
    assert person.settled_moves() == beaten


def test_card_and_undo_are_answered_while_an_agent_thinks(person, server):
    game = kozyri.Game("svoi", 2, seed=0)
    game.play(game.legal_moves[0])
    (server.folder / "thinking").unlink(missing_ok=True)
    (server.folder / "wait").touch()
    try:
        person.sit(game, None, "mine.py:Waiter")
        deadline = time.monotonic() + 100
        while not (server.folder / "thinking").exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        person.click(game.hands[0][0])
        person.reads("not your turn")
        person.click("Undo")
    finally:
        (server.folder / "wait").unlink()
    person.until(f"{MOVES} == 0")
    assert person.settled_moves() == []


def test_arrow_steps_through_a_review_though_a_menu_has_the_focus(person):
    *_, game = positions("svoi", 2, 0, ranks=2, max_moves=6)
    person.sit(game, None, "greedy", screen="study")
    person.page.evaluate("document.querySelector('select').focus()")
    person.hold("ArrowRight", repeats=1)
    person.until("location.hash.includes('/2?game=1&seat=0')")
    assert person.page.evaluate("document.querySelector('select').value") == "0"
