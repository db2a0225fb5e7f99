"""The server: its routes, which take and give JSON, and how it starts."""

import contextlib
import json
import mimetypes
import socket
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import platformdirs
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ...agents.specs import LEVELS
from ...engine.game import Game
from ...engine.rules import GAMES, Rules
from ...support.arguments import whole
from ...support.errors import AgentError, KozyriError, declined, printable
from ...support.locks import locked
from ...support.outputs import check_writable
from . import playing, studying
from .access import Guard, link_to, token_in
from .offer import Offer
from .saved import Entry, GameStore, Json, NoSuchGameError
from .standings import standings
from .studying import MAX_UPLOAD, TOO_LARGE, read_record
from .views import row_view, rules_view

# Python asks Windows' registry for these, where any program may have written others.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
_QUESTIONS = {"verdicts": studying.verdicts, "opinion": studying.opinion}


class StaleError(KozyriError):
    """The page asked about a game that has moved on."""

    def __init__(self) -> None:
        super().__init__("this game has changed since this page showed it")


class Api:
    def __init__(self, offer: Offer, store: GameStore) -> None:
        self.offer, self.store = offer, store

    def setup(self, _: bytes) -> Json:
        games = {name: {**vars(game), **rules_view(Rules.of(name))} for name, game in GAMES.items()}
        limits = {"max_moves": playing.MAX_MOVES, "max_upload": MAX_UPLOAD}
        agents = {"agents": self.offer.listing(), "levels": LEVELS}
        return {"games": games, **agents, **limits}

    def listing(self, _: bytes) -> list[Json]:
        """The rows of "Your games", the latest first."""
        rows = [
            row_view(entry) if entry else {"id": name, "damaged": True, "date": 0}
            for name, entry in self.store.entries().items()
        ]
        return sorted(rows, key=lambda row: -row["date"])

    def standings(self, _: bytes) -> list[Json]:
        return standings(filter(None, self.store.entries().values()))

    def about(self, _: bytes, name: str) -> Json:
        return row_view(self.store.get(name))

    def create(self, body: bytes) -> Json:
        with _seating():
            return {"id": self.store.add(playing.new_series(self.offer, _parsed(body))).id}

    def upload(self, body: bytes) -> Json:
        return {"id": self.store.add_record(read_record(body)).id}

    def remove(self, _: bytes, name: str) -> Json:
        self.store.remove(name)
        return {}

    def show(self, _: bytes, name: str) -> Json:
        with (entry := self.store.get(name)).lock:
            return playing.view(entry)

    def download(self, _: bytes, name: str, number: int, undos: int, moves: int) -> Response:
        """The game that a page shows: after so many undos, and up to so many moves."""
        entry = self.store.get(name)
        if entry.game(number).undos != undos:
            raise StaleError
        record = studying.opened(entry, number).record
        shown = record.moves[: whole("moves", moves, len(record.played_by), len(record.moves))]
        text = replace(record, moves=shown).to_json()
        headers = {"Content-Disposition": f'attachment; filename="game-{name[:6]}-{number}.json"'}
        return Response(text, headers=headers, media_type="application/json")

    def act(self, body: bytes, name: str, action: str) -> Json:
        entry, asked = self.store.get(name), _parsed(body)
        if action in playing.CHANGES:
            return self._change(entry, action, asked)
        if action == "hint":
            return self._hint(entry, asked)
        if "undos" in asked and asked["undos"] != entry.game(asked.get("game")).undos:
            raise StaleError
        game = studying.opened(entry, asked.get("game"))
        if action == "positions":
            return studying.view(entry, game, asked)
        if action == "branch":
            with _seating():
                return {"id": self.store.add(*studying.branch(self.offer, game, asked)).id}
        if action not in _QUESTIONS:
            raise KozyriError("there is no such action")
        return _QUESTIONS[action](self.offer, game, asked)

    def _change(self, entry: Entry, action: str, asked: Json) -> Json:
        with entry.lock:
            revision = _check_fresh(entry, asked)
            try:
                playing.change(self.offer, entry, action, asked)
            finally:
                if entry.revision != revision:
                    self.store.save(entry)
            return playing.view(entry)

    def _hint(self, entry: Entry, asked: Json) -> Json:
        """The search holds no lock, so a move that is made meanwhile need not wait."""
        with entry.lock:
            _check_fresh(entry, asked)
            if not (series := playing.series_of(entry)).waits_for_person:
                raise KozyriError("it is not your move")
            game = series.game.copy()
        hint = playing.hint_view(self.offer, game)
        with entry.lock:  # A hint that fails or comes late is not given, so the game still counts.
            _check_fresh(entry, asked)
            entry.update(hinted=True)
            self.store.save(entry)
        return hint


def _check_fresh(entry: Entry, asked: Json) -> int:
    """The entry's revision, which must be the one that the page shows."""
    if entry.revision != asked.get("revision"):
        raise StaleError
    return entry.revision


def build_app(offer: Offer, store: GameStore, token: str) -> Starlette:
    api = Api(offer, store)
    routes = [
        ("GET", "/api/setup", api.setup),
        ("GET", "/api/standings", api.standings),
        ("GET", "/api/games", api.listing),
        ("POST", "/api/games", api.create),
        ("POST", "/api/records", api.upload),
        ("GET", "/api/games/{name}", api.show),
        ("GET", "/api/games/{name}/about", api.about),
        ("DELETE", "/api/games/{name}", api.remove),
        ("GET", "/api/games/{name}/{number:int}/record/{undos:int}/{moves:int}", api.download),
        ("POST", "/api/games/{name}/{action}", api.act),
    ]
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    page = StaticFiles(directory=Path(__file__).with_name("page"), html=True)
    return Starlette(
        routes=[*(Route(p, _endpoint(f), methods=[m]) for m, p, f in routes), Mount("/", page)],  # type: ignore[arg-type]
        middleware=[Middleware(Guard, token)],
    )


def _endpoint(work: Callable[..., object]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_UPLOAD:
                return _json({"error": TOO_LARGE}, 413)
        try:
            result = await run_in_threadpool(work, body, **request.path_params)
        except AgentError as error:  # its words may name the agent's cards
            print(f"error: {printable(str(error), keep=chr(10))}", file=sys.stderr)
            message = (
                "an agent failed; the terminal that runs kozyri web says why. The game is kept"
            )
            return _json({"error": message}, 502)
        except KozyriError as error:
            status = {NoSuchGameError: 404, StaleError: 409}.get(type(error), 400)
            return _json({"error": str(error)}, status)
        return result if isinstance(result, Response) else _json(result, 200)

    return endpoint


@contextlib.contextmanager
def _seating() -> Iterator[None]:
    """An agent that declines a table has not failed, and the person is told its reason."""
    try:
        yield
    except AgentError as error:
        if (reason := declined(error)) is None:
            raise
        raise KozyriError(f"an agent cannot play this table: {reason}".rstrip(": ")) from None


def _json(data: object, status: int) -> Response:
    """In ASCII, since a name in a record may hold anything, half a surrogate pair included."""
    return Response(json.dumps(data), status, media_type="application/json")


def _parsed(body: bytes) -> Json:
    try:
        asked = json.loads(body or b"{}")
    except (ValueError, RecursionError):
        asked = None
    if not isinstance(asked, dict):
        raise KozyriError("the request is not a JSON object")
    return asked


def serve(
    specs: Sequence[str], port: int, browser: bool, folder: Path | None, trust_code: bool
) -> None:
    """Serve on loopback until a signal. Port 0 takes a free one."""
    try:
        listener = socket.create_server(("127.0.0.1", whole("--port", port, 0, 65535)))
    except OSError as error:
        reason = (error.strerror or "").partition(" (while")[0]
        raise KozyriError(
            f"cannot listen on port {port}: {reason}; choose another --port"
        ) from None
    # uvicorn leaves Nagle's algorithm on for a socket that it is given, which costs 40 ms a reply.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    is_ours, folder = (
        folder is None,
        folder or platformdirs.user_state_path("kozyri") / f"web-{port}",
    )
    check_writable(folder, folder=True)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if is_ours:  # A folder that the user names may have other uses.
        folder.chmod(0o700)

    with listener, locked(folder / ".lock", f"another kozyri web keeps its games in {folder}"):
        offer = Offer(specs, trust_code)
        threading.Thread(target=_warm_up, args=[offer], daemon=True).start()
        token, store = token_in(folder), GameStore(folder, trust_code)
        store.make_private()
        address, place = f"http://127.0.0.1:{port}/?token={token}", printable(str(folder))
        print(f"Kozyri is at {address}\nGames are kept in {place}. Ctrl-C stops it.", flush=True)
        if browser:
            link = link_to(address, folder)
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        app = build_app(offer, store, token)
        options = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        uvicorn.Server(options).run([listener])


def _warm_up(offer: Offer) -> None:
    """Load the compiled code while the person is still choosing a game."""
    if torch := sys.modules.get("torch"):  # for a user's network; its threads spin while they wait
        torch.set_num_threads(1)
    game = Game("kryt")
    with offer.agent(next(iter(LEVELS)), game.rules) as (agent, _):
        game.play(agent.move(game.turn()))
    offer.analyst(game.rules).options(game.turn())
