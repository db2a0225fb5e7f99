"""Starting the server."""

import contextlib
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path

import filelock
import platformdirs
import uvicorn

from ...agents.catalogue import LEVELS
from ...engine.game import Game
from ...support.arguments import whole
from ...support.errors import KozyriError
from ...support.outputs import check_writable
from .roster import Roster
from .routes import build_app
from .shelf import Shelf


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
    folder = folder or platformdirs.user_state_path("kozyri") / f"web-{port}"
    check_writable(folder, folder=True)
    folder.mkdir(parents=True, exist_ok=True)

    with listener, contextlib.ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(folder / ".lock", blocking=False))
        except filelock.Timeout:
            raise KozyriError(f"another kozyri web keeps its games in {folder}") from None
        roster = Roster(specs, trust_code)
        threading.Thread(target=_warm_up, args=[roster], daemon=True).start()
        address = f"http://127.0.0.1:{port}/"
        print(f"Kozyri is at {address}\nGames are kept in {folder}. Ctrl-C stops it.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        app = build_app(roster, Shelf(folder, trust_code))
        options = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        uvicorn.Server(options).run([listener])


def _warm_up(roster: Roster) -> None:
    """Load the compiled code while the person is still choosing a game."""
    if torch := sys.modules.get("torch"):  # for a user's network; its threads spin while they wait
        torch.set_num_threads(1)
    game = Game("kryt")
    with roster.agent(next(iter(LEVELS)), game.rules) as (agent, _):
        game.play(agent.move(game.turn()))
    roster.analyst(game.rules).options(game.observe(), [])
