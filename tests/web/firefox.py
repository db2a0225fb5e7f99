"""An installed Firefox behind the few calls of Playwright's `Page` that the tests of presses use.

Playwright drives only its own build of Firefox, so this speaks WebDriver BiDi, on loopback.
"""

import contextlib
import itertools
import json
import subprocess
import time
from types import SimpleNamespace

from websockets.sync.client import connect

# With no names to look up, it can reach nothing but the test's server.
QUIET = {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0}
LIGHT = {"fission.autostart": False, "dom.ipc.processPrelaunch.enabled": False}
KEYS = {"Enter": "\ue006", "ArrowRight": "\ue014"}
DOWN, UP = ({"type": name, "button": 0} for name in ("pointerDown", "pointerUp"))


def _move(x, y):
    return {"type": "pointerMove", "x": round(x), "y": round(y)}


class Firefox(contextlib.ExitStack):
    def __init__(self, path, profile):
        super().__init__()
        self._path, self._profile, self._ids = path, profile, itertools.count()
        self.keyboard = SimpleNamespace(
            down=lambda key: self._act("key", {"type": "keyDown", "value": KEYS.get(key, key)}),
            up=lambda key: self._act("key", {"type": "keyUp", "value": KEYS.get(key, key)}),
        )
        self.mouse = SimpleNamespace(
            move=lambda x, y: self._act("pointer", _move(x, y)),
            down=lambda: self._act("pointer", DOWN),
            up=lambda: self._act("pointer", UP),
            click=self._click,
        )

    def __enter__(self):
        preferences = (
            f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in (QUIET | LIGHT).items()
        )
        (self._profile / "user.js").write_text("".join(preferences))
        options = ["--headless", "--no-remote", "--remote-debugging-port=0", "--profile"]
        with contextlib.ExitStack() as starting:
            silent = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
            process = subprocess.Popen([self._path, *options, self._profile], **silent)
            starting.enter_context(process)
            starting.callback(process.terminate)
            self._socket = starting.enter_context(connect(self._address(process), proxy=None))
            self._call("session.new", capabilities={})
            self._tab = self._call("browsingContext.create", type="tab")["context"]
            size = {"width": 1366, "height": 650}
            self._call("browsingContext.setViewport", context=self._tab, viewport=size)
            self.push(starting.pop_all())
        return self

    def _address(self, process):
        deadline = time.monotonic() + 120
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError, ValueError):
                told = json.loads((self._profile / "WebDriverBiDiServer.json").read_text())
                return f"ws://127.0.0.1:{told['ws_port']}/session"
            time.sleep(0.05)
        raise RuntimeError("Firefox did not start")

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        found = self._call(
            "script.evaluate",
            expression=f"(async () => JSON.stringify((await ({expression})) ?? null))()",
            target={"context": self._tab},
            awaitPromise=True,
        )
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def _click(self, x, y, click_count, delay):
        wait = {"type": "pause", "duration": delay}
        self._act("pointer", _move(x, y), *[DOWN, wait, UP, wait] * click_count)

    def _act(self, device, *steps):
        actions = [{"type": device, "id": device, "actions": steps}]
        self._call("input.performActions", context=self._tab, actions=actions)

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        answer = json.loads(self._socket.recv(timeout=150))
        assert answer["type"] == "success", answer
        return answer["result"]
