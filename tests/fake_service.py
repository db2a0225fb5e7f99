"""A stand-in on loopback for a language model's service."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import kozyri

KEY = "sk-stand-in-0123456789"
TABLE = {"ranks": 3, "max_moves": 12}


def legal_in(request):
    return request["messages"][-1]["content"].rpartition("Legal moves: ")[2].split()


def said(text, finish="stop", **more):
    choice = {"message": {"role": "assistant", "content": text, **more}, "finish_reason": finish}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}


def plays(request):
    return said(f"Not {legal_in(request)[-1]}.\nMove: **{legal_in(request)[0]}**")


def refusal(status, message="no"):
    return status, {"error": {"message": message}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, {"data": [{"id": name} for name in self.server.listed]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server = self.server
        server.requests.append({**request, "key": self.headers["Authorization"], "to": self.path})
        if (answer := server.script.pop(0) if server.script else server.usual(request)) is not None:
            self.send(*answer)
            return
        self.send_response(200)
        self.end_headers()
        with contextlib.suppress(OSError):  # It keeps the line alive until the client gives up.
            while True:
                self.wfile.write(b"\n")
                time.sleep(0.02)

    def send(self, status, body, headers=()):
        if self.server.model and isinstance(body, dict):
            body = {**body, "model": self.server.model}
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        for name, value in (usual | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextlib.contextmanager
def serving(monkeypatch):
    """It gives the answers in `script` first, and then its `usual` ones.

    The client's pauses take no time, and are noted in `pauses`.
    """
    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.usual = [], [], plays
        server.pauses, server.model, server.listed = [], "", []
        server.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.address}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        clock = SimpleNamespace(
            sleep=server.pauses.append, monotonic=time.monotonic, time=time.time
        )
        monkeypatch.setattr("kozyri.agents.service.time", clock)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def rank(spec="llm:org/model:8b", **options):
    return kozyri.rank({"model": spec}, **{"vs": "random", "deals": 2, **TABLE, **options})


def responding():
    """Seat 1 holds Ac Kd Ad Ah As, and faces Kc."""
    game = kozyri.Game("svoi", 2, ranks=2, deck="Kc Ac Kd Ad Kh Ah Ks As")
    game.play("Kc")
    return game.turn()


def move(spec="llm:m"):
    return kozyri.ACTION_NAMES[kozyri.load_agent(spec, "svoi", 2, ranks=2).move(responding())]
