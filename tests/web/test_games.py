"""What the server keeps and works out, in this process."""

import json
import mimetypes
import random
import shutil
from pathlib import Path

import pytest
from helpers import DATA, ROOT, positions, redealt

import kozyri
from kozyri.agents.loading import network_agent
from kozyri.play.series import Series
from kozyri.play.web import playing
from kozyri.play.web import saved as store
from kozyri.play.web.offer import Offer
from kozyri.play.web.saved import Entry, GameStore, KeptGame, NoSuchGameError
from kozyri.play.web.server import Api, StaleError, build_app

pytestmark = pytest.mark.filterwarnings("ignore:.*other house rules")
SHORT = {"ranks": 2, "max_moves": 30}
AGENTS = """
import pathlib

def note(word):
    with pathlib.Path("calls").open("a") as file:
        print(word, file=file)

class Forgetful:
    def move(self, turn):
        note("asked")
        return turn.legal_moves[0]

class Selfish:
    turns = games = 0

    def move(self, turn):
        self.turns += 1
        note("asked")
        return turn.legal_moves[0]

    def game_over(self, ending):
        self.games += 1
        note(f"told {self.games} after {self.turns}")

class Student:
    def move(self, turn):
        turn.series_memory["turns"] = turn.series_memory.get("turns", 0) + 1
        return turn.legal_moves[0]

    def game_over(self, ending):
        ending.series_memory.setdefault("games", []).append((len(ending.history), ending.reward))
        note(repr([ending.series_memory.get("turns", 0), ending.series_memory["games"]]))
"""


class Page:
    """Asks as the page does. Another one in the same folder is the server after a restart."""

    def __init__(self, *specs, name=None):
        self.api, self.name = Api(Offer(specs, False), GameStore(Path("games"), False)), name

    def deal(self, *specs, game=None):
        game = game or kozyri.Game("svoi", len(specs), seed=0, **SHORT)
        self.name = self.api.store.add(Series(game, specs)).id
        return self

    @property
    def view(self):
        return self.api.show(b"", self.name)

    def ask(self, action, **asked):
        return self.api.act(json.dumps(asked).encode(), self.name, action)

    def do(self, action, **asked):
        return self.ask(action, revision=self.view["revision"], **asked)

    def finish(self, before_move=lambda _: None):
        while not (view := self.view)["position"]["outcome"]:
            if view["position"]["mover"] == view["person"]:
                before_move(len(view["moves"]) + 1)
                self.do("move", move=view["position"]["legal"][0])
            else:
                self.do("skip")

    def record(self, number):
        return kozyri.Record.from_json(self.api.download(b"", self.name, number).body.decode(), "")


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr("kozyri.play.web.offer.DEFAULT_BUDGET", 50)


@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 6), ("svoi", 4)])
def test_no_response_in_play_holds_a_hidden_card(table):
    rosters, rng, changed = (Offer([], False), Offer([], False)), random.Random(0), 0
    for game in positions(*table, seed=2, max_moves=40):
        if game.over:
            break
        shown, kept = [], KeptGame(kozyri.Record.of(game))
        for twin, offer in zip((game, redealt(game, 0, rng)), rosters, strict=True):
            entry = Entry("0", [kept], Series(twin, [None] + ["greedy"] * (table[1] - 1)))
            hint = playing.hint(offer, twin) if game.mover == 0 else None
            shown.append(json.dumps([playing.view(entry), hint]))
            changed += twin.hands != game.hands
        assert shown[0] == shown[1]
    assert changed > 10


def test_every_game_of_a_series_is_kept_under_its_number():
    page, moves = Page().deal(None, "greedy"), []
    for _ in range(3):
        page.finish()
        moves.append(page.view["moves"])
        page.do("next")
    page = Page(name=page.name)
    for number, made in enumerate(moves, 1):
        assert page.ask("positions", game=number)["moves"] == made
        assert page.record(number).moves == tuple(move["move"] for move in made)
    (row,) = page.api.listing(b"")
    assert [game["open"] for game in row["games"]] == [True, True, True, False]


def test_review_of_a_game_that_was_taken_back_and_played_again_is_stale():
    page = Page().deal(None, "greedy")
    page.finish()
    undos = page.ask("positions", game=1)["undos"]
    page.do("undo")
    page.finish()
    with pytest.raises(StaleError):
        page.ask("verdicts", game=1, undos=undos, at=0)


def test_game_that_is_removed_while_its_agent_thinks_stays_removed(monkeypatch):
    page, step = Page().deal("greedy", "greedy"), Series.step
    monkeypatch.setattr(Series, "step", lambda s: (page.api.remove(b"", page.name), step(s)))
    with pytest.raises(NoSuchGameError):
        page.do("step")
    assert not list(Path("games").iterdir())


def test_saved_game_of_version_1_opens_and_brings_no_code_of_its_own():
    shutil.copytree(DATA / "web-1", "games")
    page = Page(name="0123456789abcdef")
    assert [game["result"] for game in page.view["games"]] == [1, "draw", None]
    for action in ("step", "move", "undo"):
        with pytest.raises(kozyri.KozyriError, match="not on offer"):
            page.do(action)

    Path("mine.py").write_text(AGENTS + "Moody = Forgetful")
    Page("mine.py:Moody", name=page.name).finish()
    page = Page(name=page.name)
    assert [game["result"] for game in page.view["games"]][:2] == [1, "draw"]
    assert page.record(3).moves[0] == "Kc"


def test_saved_games_of_version_2_open_and_a_damaged_one_can_be_removed():
    shutil.copytree(DATA / "web-2", "games")
    Path("games", f"{'f' * 16}.json").write_text("{")
    page = Page(name="0123456789abcdef")
    assert [row.get("damaged") for row in page.api.listing(b"")] == [None, True]
    assert page.record(1).names == ("counter, then you", "greedy, then level:2")
    page.finish()
    assert len(page.view["games"]) == 2
    page.api.remove(b"", "f" * 16)
    assert len(page.api.listing(b"")) == 1


def test_number_of_open_games_has_a_limit(monkeypatch):
    monkeypatch.setattr(store, "MAX_GAMES", 1)
    page = Page().deal(None, "greedy")
    with pytest.raises(kozyri.KozyriError, match="limit"):
        page.deal(None, "greedy")
    page.api.remove(b"", page.name)
    page.deal(None, "greedy")


def test_series_memory_holds_each_game_once_through_undos_and_restarts():
    Path("mine.py").write_text(AGENTS)
    page, turns, games = Page("mine.py:Student").deal(None, "mine.py:Student"), 0, []
    for restart, undo in ((False, False), (False, True), (True, False), (True, True)):
        if restart:
            page = Page("mine.py:Student", name=page.name)
        page.finish()
        if undo:
            page.do("undo")
            page.finish()
        game = page.record(len(games) + 1).game()
        turns += game.movers.count(1)
        games.append((len(game.history), game.rewards[1]))
        assert Path("calls").read_text().splitlines()[-1] == repr([turns, games])
        page.do("next")


def test_undo_takes_back_what_is_on_self_and_asks_and_tells_nothing_twice():
    Path("mine.py").write_text(AGENTS)
    page = Page("mine.py:Selfish").deal(None, "mine.py:Selfish")
    page.finish()
    before = Path("calls").read_text()
    page.do("undo")
    assert Path("calls").read_text() == before
    page.finish()
    assert Path("calls").read_text().count("told") == 1
    page.do("next")
    page = Page("mine.py:Selfish", name=page.name)
    page.finish()
    for _ in range(2):
        page.do("undo")
    page.finish()
    page.do("next")
    page.finish()
    turns = sum(page.record(number).game().movers.count(1) for number in (1, 2, 3))
    assert Path("calls").read_text().splitlines()[-1] == f"told 3 after {turns}"


def test_agent_that_keeps_nothing_is_not_asked_again_after_a_restart():
    Path("mine.py").write_text(AGENTS)
    page = Page("mine.py:Forgetful").deal(None, "mine.py:Forgetful")
    page.finish()
    page.do("next")
    page = Page("mine.py:Forgetful", name=page.name)
    page.finish()
    turns = sum(page.record(number).game().movers.count(1) for number in (1, 2))
    assert len(Path("calls").read_text().split()) == turns


def test_hint_verdict_table_and_exercise_give_the_same_figures():
    page, hints = Page().deal(None, "greedy", game=kozyri.Game("kryt", seed=1, ranks=4)), {}
    page.finish(lambda number: hints.update({number: page.do("hint")}))
    verdicts, at = [], 0
    while at < len(page.view["moves"]):
        found = page.ask("verdicts", at=at, seat=0)
        verdicts, at = verdicts + found["verdicts"], found["at"]
    assert sum(verdict["cost"] > 0.02 for verdict in verdicts) > 1
    for verdict in verdicts:
        at, hint = verdict["number"] - 1, hints[verdict["number"]]
        best, *_ = options = page.ask("opinion", at=at, agent="random")["options"]
        (made,) = (option for option in options if option["move"] == verdict["move"])
        assert (best["move"], best["blame"]) == (hint["best"], hint["blame"])
        assert verdict["blame"] == best["blame"]
        assert verdict["cost"] == max(made["blame"] - best["blame"], 0)
        assert page.ask("attempt", at=at, move=verdict["move"]) == verdict


def test_warning_about_an_agent_is_a_caveat_on_the_page(recwarn):
    *_, game = positions("kryt", 2, 0, hand_size=6, max_moves=2)
    page = Page("champion:1").deal("greedy", "greedy", game=game)
    assert "other house rules" in page.ask("opinion", at=0, agent="champion:1")["caveat"]
    assert page.ask("opinion", at=0, agent="greedy")["caveat"] == ""
    assert not recwarn


def test_caveat_about_the_analyst_comes_with_hints_and_verdicts(monkeypatch):
    monkeypatch.setattr(
        "kozyri.play.web.offer.network_agent", lambda _, *how: network_agent("champion:1", *how)
    )
    page = Page().deal(None, "greedy")
    assert "other house rules" in page.do("hint")["caveat"]
    page.finish()
    assert "other house rules" in page.ask("verdicts", at=0)["caveat"]


def test_checkpoint_is_offered_at_the_tables_that_it_plays():
    own, general = (
        str(ROOT / "agents" / "champions" / f"{name}.safetensors")
        for name in ("1/svoi-4", "3/svoi")
    )
    tables = {each["name"]: each["tables"] for each in Offer([own, general], False).listing()}
    assert (tables[own], tables[general]) == ([("svoi", 4)], [("svoi", n) for n in (2, 3, 4)])


def test_playing_on_leaves_the_earlier_moves_to_those_who_made_them():
    page = Page().deal("counter", "greedy")
    page.finish()
    earlier = page.view["moves"][:3]
    page.name = page.ask("branch", at=3, seats=["random", None])["id"]
    assert (page.view["moves"], page.view["can_take_back"]) == (earlier, False)
    page.finish()
    assert Page(name=page.name).ask("positions")["moves"][:3] == earlier
    assert page.record(1).names == ("counter (0), then random", "greedy (1), then you")


def test_page_gets_its_media_types_whatever_the_registry_says(monkeypatch):
    suffixes = {path.suffix for path in (ROOT / "play" / "web" / "page").iterdir()} - {".ts"}
    mimetypes.guess_type("")
    for suffix in suffixes:
        monkeypatch.setitem(mimetypes.types_map, suffix, "wrong/type")
    assert mimetypes.guess_type("main.js")[0] == "wrong/type"
    build_app(Offer([], False), GameStore(Path("games"), False), "token")
    assert "wrong/type" not in {mimetypes.guess_type(f"a{suffix}")[0] for suffix in suffixes}
    assert mimetypes.guess_type("main.js")[0] == "text/javascript"
