"""A real `kozyri web`, in a process of its own, on loopback."""

import json
import shutil
import subprocess
import urllib.error
import urllib.request

import pytest
from helpers import COMMAND

AGENTS = """
import pathlib

class Moody:
    def move(self, turn):
        if pathlib.Path("sulk").exists():
            raise RuntimeError(f"my cards are {turn.legal_moves}")
        seen = turn.memory.setdefault("seen", [])
        assert seen == [n for n, (seat, _) in enumerate(turn.history) if seat == turn.seat]
        seen.append(len(turn.history))
        return turn.legal_moves[0]
"""


class Server:
    def __init__(self, folder):
        self.folder, self.port = folder, 0
        (folder / "mine.py").write_text(AGENTS)

    def start(self, *agents):
        options = ["--no-browser", "--port", str(self.port), "--games", "games"]
        self.process = subprocess.Popen(
            [*COMMAND, "web", *agents, *options], cwd=self.folder, stdout=subprocess.PIPE, text=True
        )
        self.url = self.process.stdout.readline().split()[-1]
        self.port = int(self.url.strip("/").rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def ask(self, path, body=None, status=200, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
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
    running.start("mine.py:Moody")
    yield running
    running.kill()


@pytest.fixture(scope="module")  # its event loop must be gone before the notebooks run
def browser():
    from playwright.sync_api import sync_playwright

    if (path := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("these tests need Chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)
