"""The routes. Each takes JSON and gives JSON, and a mistake is `{"error": ...}`."""

import json
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ..engine.record import Record
from ..engine.rules import GAMES, Rules
from ..engine.story import explain
from ..support.errors import AgentError, KozyriError, printable
from . import playing, studying
from .guard import Guard
from .roster import Roster
from .shelf import NoSuchGameError, Shelf
from .views import Json

MAX_UPLOAD = 2**20
_CHANGES = ("move", "step", "undo", "next")


class StaleError(KozyriError):
    """The page asked about a game that has moved on."""


class Api:
    def __init__(self, roster: Roster, shelf: Shelf) -> None:
        self.roster, self.shelf = roster, shelf

    def setup(self, _: bytes) -> Json:
        games = {
            name: {**vars(game), "defaults": Rules.of(name).house, "text": explain(Rules.of(name))}
            for name, game in GAMES.items()
        }
        return {"games": games, "agents": self.roster.offer(), "open": self.shelf.listing()}

    def create(self, body: bytes) -> Json:
        return {"id": self.shelf.add(playing.new_series(self.roster, _parsed(body))).id}

    def upload(self, body: bytes) -> Json:
        return {"id": self.shelf.add(studying.uploaded(body)).id}

    def remove(self, _: bytes, name: str) -> Json:
        self.shelf.remove(name)
        return {}

    def show(self, _: bytes, name: str) -> Json:
        with (entry := self.shelf.get(name)).lock:
            return playing.view(entry)

    def download(self, _: bytes, name: str) -> Response:
        with (entry := self.shelf.get(name)).lock:
            text = studying.record_of(entry).to_json()
        headers = {"Content-Disposition": f'attachment; filename="game-{name[:6]}.json"'}
        return Response(text, headers=headers, media_type="application/json")

    def act(self, body: bytes, name: str, action: str) -> Json:
        roster, entry, asked = self.roster, self.shelf.get(name), _parsed(body)
        with entry.lock:
            if action in (*_CHANGES, "hint") and asked.get("revision") != entry.revision:
                raise StaleError("the game had moved on, in another tab or by a double click")
            if action in _CHANGES:
                playing.change(roster, entry, action, asked)
                entry.revision += 1
                try:
                    self.shelf.save(entry)
                except KozyriError:  # what is shown must be what a restart would find
                    self.shelf.forget(name)
                    raise
                return playing.view(entry)
            if action == "hint":
                return playing.hint(roster, entry)
            if action == "review":
                return {"id": self.shelf.add(studying.record_of(entry)).id}
        if not isinstance(entry.content, Record):
            raise KozyriError("open a game for review first")
        if action == "positions":
            return studying.view(entry, asked)
        if action == "branch":
            return {"id": self.shelf.add(studying.branch(roster, entry, asked)).id}
        if action in ("verdicts", "opinion"):
            return getattr(studying, action)(roster, entry, asked)  # type: ignore[no-any-return]
        raise NoSuchGameError("there is no such action")


def build_app(roster: Roster, shelf: Shelf) -> Starlette:
    api = Api(roster, shelf)
    routes = [
        ("GET", "/api/setup", api.setup),
        ("POST", "/api/games", api.create),
        ("POST", "/api/records", api.upload),
        ("GET", "/api/games/{name}", api.show),
        ("DELETE", "/api/games/{name}", api.remove),
        ("GET", "/api/games/{name}/record", api.download),
        ("POST", "/api/games/{name}/{action}", api.act),
    ]
    page = StaticFiles(directory=Path(__file__).with_name("page"), html=True)
    return Starlette(
        routes=[*(Route(p, _endpoint(f), methods=[m]) for m, p, f in routes), Mount("/", page)],  # type: ignore[arg-type]
        middleware=[Middleware(Guard)],
    )


def _endpoint(work: Callable[..., Json | Response]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_UPLOAD:
                return _json({"error": f"the file is over the limit of {MAX_UPLOAD:,} bytes"}, 413)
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


def _json(data: Json, status: int) -> Response:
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
