import json
import random
import shutil
import socket
from pathlib import Path

import pytest
from helpers import DATA, positions, redealt

import kozyri
from kozyri.person.series import Series
from kozyri.web import playing, shelf
from kozyri.web.roster import Roster
from kozyri.web.shelf import Entry, Shelf
from kozyri.web.views import move_views

pytestmark = pytest.mark.filterwarnings("ignore:.*other house rules")


def new_game(server, *opponents, game="kryt", **more):
    name = server.ask("games", {"game": game, "seats": [None, *opponents], **more})["id"]
    return server.ask(f"games/{name}")


def act(server, view, action, status=200, **more):
    return server.ask(
        f"games/{view['id']}/{action}", {"revision": view["revision"], **more}, status
    )


def advance(server, view):
    if view["position"]["mover"] == view["person"]:
        return act(server, view, "move", move=view["position"]["legal"][0])
    return act(server, view, "step")


@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 6), ("svoi", 4)])
def test_no_response_in_play_holds_a_hidden_card(table, monkeypatch):
    monkeypatch.setattr("kozyri.web.roster.DEFAULT_BUDGET", 50)
    roster, rng, changed = Roster([], False), random.Random(0), 0
    for game in positions(*table, seed=2, max_moves=40):
        if game.over:
            break
        shown, moves = [], move_views(kozyri.Record.of(game))
        for twin in (game, redealt(game, 0, rng)):
            entry = Entry("0", Series(twin, [None] + ["greedy"] * (table[1] - 1)), moves=moves)
            hint = playing.hint(roster, entry) if game.mover == 0 else None
            shown.append(json.dumps([playing.view(entry), hint]))
            changed += twin.hands != game.hands
        assert shown[0] == shown[1]
    assert changed > 10


def test_game_in_play_gives_no_record_by_any_route(server):
    view = new_game(server, "greedy")
    assert "hidden cards" in server.ask(f"games/{view['id']}/record", status=400)["error"]
    for action in ("review", "positions", "verdicts", "opinion", "branch"):
        assert set(act(server, view, action, 400, at=0, agent="greedy")) == {"error"}
    (row,) = (row for row in server.ask("setup")["open"] if row["id"] == view["id"])
    assert set(row) == {"id", "game", "names", "moves", "over", "study", "changed"}


def test_other_hosts_and_other_sites_are_refused(server):
    body = {"game": "kryt", "seats": [None, "greedy"]}
    for headers in ({"Host": "example.org"}, {"Origin": "null"}, {"Sec_Fetch_Site": "cross-site"}):
        server.ask("games", body, 403, **headers)
    server.ask("games", body, Origin=server.url.strip("/"), Sec_Fetch_Site="same-origin")


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("games", {"game": "kryt", "seats": [None, "mine.py:Other"]}, 400, "not on offer"),
        ("games", {"game": "kryt", "seats": [None, ["greedy"]]}, 400, "not on offer"),
        ("games", {"game": "kryt", "seats": [None, None]}, 400, "one seat"),
        ("games", {"game": "svoi", "seats": [None] + ["greedy"] * 4}, 400, "from 2 to 4"),
        ("games", {"game": "kryt", "seats": [None, "greedy"], "rules": {"seed": 1}}, 400, "seed"),
        ("games", b"[", 400, "not a JSON object"),
        ("games/..", None, 404, "no such game"),
        ("records", b"{}", 400, "not a game record"),
        ("records", b" " * (2**20 + 1), 413, "limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistake_names_the_cause(server, path, body, status, message):
    assert message in server.ask(path, body, status)["error"]


def test_double_click_and_stale_tab_make_one_move(server):
    view = new_game(server, "greedy")
    after = advance(server, view)
    act(server, view, "move", 409, move=view["position"]["legal"][1])
    assert server.ask(f"games/{view['id']}") == after


def test_failing_agent_keeps_its_cards_secret_and_its_memory_after_an_undo(server):
    view = advance(server, new_game(server, "mine.py:Moody", game="svoi", trump="h"))
    assert view["position"]["trumps"] == ["h", "s"]
    (server.folder / "sulk").touch()
    assert "my cards" not in act(server, view, "step", 502)["error"]
    (server.folder / "sulk").unlink()
    for _ in range(12):
        view = advance(server, view)
    back = act(server, view, "undo")
    assert back["position"]["mover"] == 0
    assert back["moves"] == view["moves"][: len(back["moves"])] != view["moves"]
    for _ in range(6):
        back = advance(server, back)


def test_saved_game_of_version_1_opens_and_brings_no_code_of_its_own():
    shutil.copytree(DATA / "web-1", "games")
    (row,) = Shelf(Path("games"), False).listing()
    entry = Shelf(Path("games"), False).get(row["id"])
    view = playing.view(entry)
    assert (view["number"], view["score"]["losses"], len(view["moves"])) == (3, [0, 1], 1)
    with pytest.raises(kozyri.KozyriError, match="not on offer"):
        playing.change(Roster([], False), entry, "step", {})


def test_number_of_open_games_has_a_limit(monkeypatch):
    monkeypatch.setattr(shelf, "MAX_GAMES", 1)
    games, record = Shelf(Path("games"), False), kozyri.Record.of(kozyri.Game("kryt"))
    first = games.add(record)
    with pytest.raises(kozyri.KozyriError, match="limit"):
        games.add(record)
    games.remove(first.id)
    assert games.add(record).id != first.id


def test_busy_port_and_bad_agent_are_explained(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("web", "--port", taken.getsockname()[1], status=2).err
    assert "unknown agent" in cli("web", "gredy", "--port", 0, "--games", "games", status=2).err
