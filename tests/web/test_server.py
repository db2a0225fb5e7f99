"""The server over HTTP: who may ask, and what a mistake is told."""

import http.client
import json
import socket
import stat
from pathlib import Path

import pytest
from helpers import positions, posix_only

import kozyri
from kozyri.play.web import access

*_, GAME = positions("kryt", 2, 0, max_moves=4)
RECORD = kozyri.Record.of(GAME).to_dict()
PAIR = {"game": "kryt", "seats": [None, "greedy"]}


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


def test_game_in_play_gives_no_record_by_any_route(server):
    view = new_game(server, "greedy")
    assert "hidden cards" in server.ask(f"games/{view['id']}/1/record/0/0", status=400)["error"]
    for action in ("positions", "verdicts", "opinion", "branch"):
        answer = act(server, view, action, 400, at=0, agent="greedy", **PAIR | {"game": 1})
        assert "hidden cards" in answer["error"]
    (row,) = (row for row in server.ask("games") if row["id"] == view["id"])
    assert row == server.ask(f"games/{view['id']}/about")
    assert not any(f'"{card}"' in json.dumps(row) for card in kozyri.ACTION_NAMES[:-1])


def test_other_hosts_and_other_sites_are_refused(server):
    for headers in ({"Host": "example.org"}, {"Origin": "null"}, {"Sec_Fetch_Site": "cross-site"}):
        server.ask("games", PAIR, 403, **headers)
    server.ask("games", PAIR, Origin=server.url.strip("/"), Sec_Fetch_Site="same-origin")


def fetch(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=200)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.headers, response.read().decode()


def test_nothing_is_served_without_the_token(server):
    game = f"/api/games/{new_game(server, 'greedy')['id']}"
    wrong = {"Authorization": "token é", "Cookie": f"kozyri-127-0-0-1-1={server.token}"}
    for method, path in (("GET", "/"), ("GET", "/main.js"), ("GET", game), ("DELETE", game)):
        for query, headers in (("", {}), ("?token=", {}), (f"?token={server.token[1:]}", wrong)):
            status, sent, text = fetch(server, path + query, method, **headers)
            assert (status, sent["Set-Cookie"]) == (403, None)
            assert "the address that kozyri web printed" in text and server.token not in text
    assert fetch(server, f"{game}?token={server.token}")[0] == 200


def test_token_in_the_address_becomes_a_cookie(server):
    status, sent, _ = fetch(server, f"/?token={server.token}")
    cookie, *flags = sent["Set-Cookie"].split("; ")
    assert (status, sent["Location"]) == (303, "/") and {"HttpOnly", "SameSite=Lax"} < set(flags)
    assert [fetch(server, path, Cookie=cookie)[0] for path in ("/", "/api/games")] == [200, 200]
    assert fetch(server, "/api/games", "POST", Cookie=cookie, Origin="http://127.0.0.1:1")[0] == 403


@posix_only
def test_token_and_games_are_private(server):
    folder = server.folder / "games"
    files = folder, folder / ".token", folder / f"{new_game(server, 'greedy')['id']}.json"
    assert [stat.S_IMODE(path.stat().st_mode) for path in files] == [0o700, 0o600, 0o600]

    token = access.token_in(Path())
    assert access.token_in(Path()) == token != server.token
    Path(".token").chmod(0o644)
    assert access.token_in(Path()) != token
    assert token not in access.link_to(f"http://127.0.0.1:1/?token={token}", Path())
    assert stat.S_IMODE(Path(".open.html").stat().st_mode) == 0o600


def test_agent_that_declines_a_table_is_told_from_one_that_fails(server):
    for rivals, status, message in ((2, 400, "three is a crowd"), (3, 502, "an agent failed")):
        table = {"game": "kryt", "seats": [None, *["mine.py:Picky"] * rivals]}
        assert message in server.ask("games", table, status)["error"]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("games", {"game": "kryt", "seats": [None, "mine.py:Other"]}, 400, "not on offer"),
        ("games", {"game": "kryt", "seats": [None, ["greedy"]]}, 400, "not on offer"),
        ("games", {"game": "kryt", "seats": [None, None]}, 400, "one seat"),
        ("games", {"game": "svoi", "seats": [None] + ["greedy"] * 4}, 400, "from 2 to 4"),
        ("games", {**PAIR, "rules": {"seed": 1}}, 400, "seed"),
        ("games", {**PAIR, "rules": {"hand_size": "4", "ranks": 2}}, 400, "the deck has 8"),
        ("games", {**PAIR, "rules": {"max_moves": 5001}}, 400, "move limit of 5,000"),
        ("games", b"[", 400, "not a JSON object"),
        ("games/..", None, 404, "no such game"),
        ("records", b"", 400, "not a game record"),
        ("records", b"{}", 400, "not a game record"),
        ("records", b"\xff\xd8\xff\xe0" + bytes(range(256)), 400, "not a game record. Choose"),
        ("records", json.dumps(RECORD).encode()[:-9], 400, "cut short"),
        ("records", [RECORD], 400, "not the record of one game"),
        ("records", {**RECORD, "version": 99}, 400, "Update Kozyri"),
        ("records", {**RECORD, "moves": ["take"]}, 400, "rules at move 1: a player who is to lead"),
        ("records", {**RECORD, "moves": ["a: b"]}, 400, "rules at move 1: 'a: b' names no move"),
        ("records", {**RECORD, "moves": []}, 400, "no moves"),
        ("records", {**RECORD, "dealer": 7}, 400, "damaged: dealer"),
        ("records", b" " * (2**20 + 1), 413, "limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_mistake_names_the_cause(server, path, body, status, message):
    assert message in server.ask(path, body, status)["error"]


def test_record_is_listed_once_however_it_was_saved(server):
    text = json.dumps(RECORD, indent=2)
    files = text.encode(), text.encode("utf-16"), text.replace("\n", "\r\n").encode("utf-8-sig")
    assert len({server.ask("records", file)["id"] for file in files}) == 1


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


def test_busy_port_and_bad_agent_are_explained(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("web", "--port", taken.getsockname()[1], status=2).err
    assert "unknown agent" in cli("web", "gredy", "--port", 0, "--games", "games", status=2).err
