"""A real `kozyri web`, in a process of its own, on loopback."""

import json
import shutil
import subprocess
import urllib.error
import urllib.request

import pytest
from helpers import COMMAND

from kozyri.play.series import Series
from kozyri.play.web.saved import GameStore

AGENTS = """
import pathlib, time

class Moody:
    def move(self, turn):
        if pathlib.Path("sulk").exists():
            raise RuntimeError(f"my cards are {turn.legal_moves}")
        seen = turn.memory.setdefault("seen", [])
        assert seen == [n for n, (seat, _) in enumerate(turn.history) if seat == turn.seat]
        seen.append(len(turn.history))
        return turn.legal_moves[0]

class Picky(Moody):
    def __init__(self, players):
        if players == 3:
            raise NotImplementedError("three is a crowd")
        self.weight = {2: 1}[players]

class Waiter:
    def move(self, turn):
        pathlib.Path("thinking").touch()
        while pathlib.Path("wait").exists():
            time.sleep(0.01)
        return turn.legal_moves[0]
"""
SPECS = "mine.py:Moody", "mine.py:Waiter", "mine.py:Picky"
PATIENCE = 120_000  # milliseconds: the first search may have to be compiled


class Server:
    def __init__(self, folder):
        self.folder, self.port = folder, 0
        (folder / "mine.py").write_text(AGENTS)

    def start(self):
        options = ["--no-browser", "--port", str(self.port), "--games", "games"]
        self.process = subprocess.Popen(
            [*COMMAND, "web", *SPECS, *options], cwd=self.folder, stdout=subprocess.PIPE, text=True
        )
        self.address = self.process.stdout.readline().split()[-1]
        self.url, self.token = self.address.split("?token=")
        self.port = int(self.url.strip("/").rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def plant(self, game, *specs, played_by=None):
        """Put a series that has come this far among the kept games. Returns its id."""
        return GameStore(self.folder / "games", False).add(Series(game, specs), played_by).id

    def ask(self, path, body=None, status=200, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers = {"Authorization": f"token {self.token}", **headers}
        request = urllib.request.Request(f"{self.url}api/{path}", data, headers)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request, timeout=200
            )
        except urllib.error.HTTPError as error:
            response = error
        with response:
            answer = json.load(response)
            assert response.status == status, answer
        return answer


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    running = Server(tmp_path_factory.mktemp("web"))
    running.start()
    yield running
    running.kill()


@pytest.fixture(scope="module")  # its event loop must be gone before the notebooks run
def browser():
    from playwright.sync_api import expect, sync_playwright

    if (path := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("these tests need Chromium on the PATH")
    expect.set_options(timeout=PATIENCE)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture(scope="module")
def tab(browser, server):
    """One tab for all tests of a file, with the faults that it has met."""
    context, faults = browser.new_context(reduced_motion="reduce"), []
    context.set_default_timeout(PATIENCE)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda r: r.url.startswith(server.url) or faults.append(r.url))
    tab = context.new_page()
    tab.goto(server.address)
    yield tab, faults
    context.close()


@pytest.fixture
def page(tab):
    page, faults = tab
    faults.clear()
    page.set_viewport_size({"width": 1366, "height": 650})
    page.evaluate("localStorage.setItem('pace', '0'), sessionStorage.clear()")
    yield page
    assert not faults


@pytest.fixture
def visit(page, server):
    """Opens a screen, and waits until it has replaced the last one."""

    def go(address=""):
        page.goto(f"{server.url}#/play/gone")
        page.get_by_text("Back to the start").wait_for()
        page.goto(f"{server.url}#/{address}")
        page.wait_for_selector(".board, .home")

    return go


@pytest.fixture(scope="module")
def firefox(server, tmp_path_factory):
    from firefox import Firefox

    if (path := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        pytest.skip("these tests need Firefox on the PATH")
    with Firefox(path, tmp_path_factory.mktemp("profile")) as running:
        running.goto(server.address)
        yield running
