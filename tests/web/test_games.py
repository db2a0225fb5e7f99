"""What the server keeps and works out, in this process."""

import json
import mimetypes
import random
import shutil
from pathlib import Path
from unittest.mock import ANY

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
        return self.download(self.view["games"][number - 1])

    def download(self, game):
        file = self.api.download(b"", self.name, game["number"], game["undos"], game["moves"])
        return kozyri.Record.from_json(file.body.decode(), "")


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr("kozyri.study.verdicts.DEFAULT_BUDGET", 50)


@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 6), ("svoi", 4)])
def test_no_response_in_play_holds_a_hidden_card(table):
    rosters, rng, changed = (Offer([], False), Offer([], False)), random.Random(0), 0
    for game in positions(*table, seed=2, max_moves=40):
        if game.over:
            break
        shown, kept = [], KeptGame(kozyri.Record.of(game))
        for twin, offer in zip((game, redealt(game, 0, rng)), rosters, strict=True):
            entry = Entry("0", [kept], Series(twin, [None] + ["greedy"] * (table[1] - 1)))
            hint = playing.hint_view(offer, twin) if game.mover == 0 else None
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
    assert page.record(1).played_by == ("counter", "greedy")
    assert [game["played_on"] for game in page.view["games"]] == [2, None]
    page.finish()
    assert len(page.view["games"]) == 2
    page.api.remove(b"", "f" * 16)
    assert len(page.api.listing(b"")) == 1


def test_saved_game_of_version_3_opens():
    shutil.copytree(DATA / "web-3", "games")
    page = Page(name="0123456789abcdef")
    assert [game["played_on"] for game in page.view["games"]] == [2, None]
    assert page.record(1).played_by == ("counter", "greedy")
    page.finish()


def test_download_is_of_the_game_that_the_page_shows_or_is_refused():
    page = Page().deal("greedy", "greedy")
    (early,) = page.do("step")["games"]
    page.finish()
    assert page.download(early).moves == page.record(1).moves[:1] != page.record(1).moves

    page = Page().deal(None, "greedy")
    page.finish()
    (first,) = page.view["games"]
    page.do("undo")
    for _ in ("in play again", "played to another end"):
        with pytest.raises(StaleError):
            page.download(first)
        page.finish()


def test_hint_that_is_not_given_leaves_the_game_counted(monkeypatch):
    page, hint_view = Page().deal(None, "level:1", game=kozyri.Game("kryt")), playing.hint_view

    def overtaken(offer, game):
        page.do("move", move=game.legal_moves[0])
        return hint_view(offer, game)

    with monkeypatch.context() as patch, pytest.raises(StaleError):
        patch.setattr(playing, "hint_view", overtaken)
        page.do("hint")
    assert page.view["not_counted"] is None
    page.deal(None, "level:1", game=kozyri.Game("kryt")).do("hint")
    assert page.view["not_counted"] == "you had a hint"


def test_escape_keeps_its_date_while_the_agents_play_on():
    games = (game for seed in range(99) for game in positions("kryt", 4, seed))
    out = next(game for game in games if not (game.hands[0] or game.over))
    page = Page().deal(None, *["level:3"] * 3, game=out)
    before = page.view["date"], page.api.standings(b"")
    page.finish()
    assert (page.view["date"], page.api.standings(b"")) == before
    assert before[1][0]["rated"] == 1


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


@pytest.mark.parametrize("table", [("kryt", 2), ("svoi", 3)])
def test_hint_verdict_table_and_the_command_name_one_best_move_with_one_set_of_figures(table):
    game, hints = kozyri.Game(*table, seed=1, ranks=5, max_moves=50), {}
    page = Page().deal(None, *["greedy"] * (table[1] - 1), game=game)
    page.finish(lambda number: hints.update({number: page.do("hint")}))
    verdicts, at = [], 0
    while at < len(page.view["moves"]):
        found = page.ask("verdicts", at=at, seat=0)
        verdicts, at = verdicts + found["verdicts"], found["at"]
    assert any(verdict["cost"] > 0.02 for verdict in verdicts)

    page, record = Page(name=page.name), page.record(1)  # It has nothing in its memory.
    commanded = {move.number: move for move in kozyri.review(record, agent="search:50").moves}
    for verdict in verdicts:
        number, options = verdict["number"], verdict.pop("options")
        shown = page.ask("opinion", at=number - 1, agent="random")["options"]
        assert [each | {"probability": ANY} for each in options] == shown
        assert {each["move"] for each in options} == {*record.game(number - 1).legal_moves}
        costs = [each["blame"] - verdict["blame"] for each in options]
        assert [each["cost"] for each in options] == costs == sorted(costs) and costs[0] == 0
        cost_of = {each["move"]: each["cost"] for each in options}
        assert (options[0]["move"], cost_of[verdict["move"]]) == (verdict["best"], verdict["cost"])
        # Where the move that was made is exactly as good, a review calls it the best.
        assert hints[number]["best"] == verdict["best"] or not verdict["cost"]
        assert cost_of[hints[number]["best"]] == 0
        assert f"{verdict['blame']:.0%}" in hints[number]["text"]
        assert ("Too close to call" in hints[number]["text"]) == options[1]["close"]
        assert vars(commanded[number]) | {"why_not": ANY} == verdict


def test_warning_about_an_agent_is_a_caveat_on_the_page(recwarn):
    *_, game = positions("kryt", 2, 0, hand_size=6, max_moves=2)
    page = Page("champion:1").deal("greedy", "greedy", game=game)
    assert "other house rules" in page.ask("opinion", at=0, agent="champion:1")["caveat"]
    assert page.ask("opinion", at=0, agent="greedy")["caveat"] == ""
    assert not recwarn


def test_caveat_about_the_analyst_comes_with_hints_and_verdicts(monkeypatch):
    monkeypatch.setattr(
        "kozyri.study.verdicts.network_agent", lambda _, *how: network_agent("champion:1", *how)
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
    played = page.view["moves"]
    uploaded = Page(name=page.api.upload(page.record(1).to_json().encode())["id"]).ask("positions")
    assert (uploaded["moves"], uploaded["person"]) == (played, 1)
    assert {move["name"] for move in played[3:]} == {"random", "you"}


def test_game_that_is_played_on_from_the_deal_is_marked_and_only_the_next_one_counts():
    page = Page().deal(None, "level:8", game=kozyri.Game("kryt", seed=0))
    page.finish()
    page.name = page.ask("branch", at=0, seats=[None, "level:8"])["id"]
    page = Page(name=page.name)
    for counted in (1, 2):
        page.finish()
        assert page.api.standings(b"")[0]["rated"] == counted
        page.do("next")
    assert [game["played_on"] for game in page.view["games"]] == [0, None, None]


def test_page_gets_its_media_types_whatever_the_registry_says(monkeypatch):
    suffixes = {path.suffix for path in (ROOT / "play" / "web" / "page").iterdir()} - {".ts"}
    mimetypes.guess_type("")
    for suffix in suffixes:
        monkeypatch.setitem(mimetypes.types_map, suffix, "wrong/type")
    assert mimetypes.guess_type("main.js")[0] == "wrong/type"
    build_app(Offer([], False), GameStore(Path("games"), False), "token")
    assert "wrong/type" not in {mimetypes.guess_type(f"a{suffix}")[0] for suffix in suffixes}
    assert mimetypes.guess_type("main.js")[0] == "text/javascript"
