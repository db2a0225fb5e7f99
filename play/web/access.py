"""Who may use the server: those who have its token, from this machine and from no other site.

As with Jupyter, the token comes in the address, and a cookie takes its place.
"""

import contextlib
import os
import re
import secrets
import sys
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...support.files import write_atomically

_TOKEN = re.compile(r"[0-9a-f]{48}")
_COOKIE_SECONDS = 400 * 86_400  # Browsers keep none for longer. Each visit renews it.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")  # any port, as through ssh -L
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_WHAT_TO_OPEN = "open the address that kozyri web printed in its terminal, with the token in it"
_PAGE = '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>Kozyri</title>\n{}\n'


def token_in(folder: Path) -> str:
    """The token of the server that keeps its games here. One that others may know is replaced."""
    path = folder / ".token"
    with contextlib.suppress(OSError, ValueError):
        about = path.lstat()
        is_private = sys.platform == "win32" or (
            about.st_uid == os.getuid() and not about.st_mode & 0o077
        )
        if is_private and _TOKEN.fullmatch(token := path.read_text("ascii")):
            return token
    _write_private(path, token := secrets.token_hex(24))
    return token


def link_to(address: str, folder: Path) -> str:
    """The address of a private file that leads to `address`. Anyone can read a command line."""
    body = f'<meta http-equiv="refresh" content="0;url={address}">\n<a href="{address}">Kozyri</a>'
    _write_private(path := folder / ".open.html", _PAGE.format(body))
    return path.resolve().as_uri()


def _write_private(path: Path, text: str) -> None:
    path.unlink(missing_ok=True)  # It may be a link to somewhere else.
    write_atomically(path, text, private=True)


class Guard:
    """Any user of this machine, and any web page that they visit, can send requests to a port."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, headers = self.app, _HEADERS
        if scope["type"] == "http":
            request = Request(scope)
            if refusal := _refusal_of_site(scope) or self._refusal_of_token(request):
                app = _refused(scope, refusal)
            elif scope["path"] == "/":
                # Lax, since a visit from `link_to`'s file or from a link is from another site.
                rules = f"Max-Age={_COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
                headers = headers | {"Set-Cookie": f"{_cookie(request)}={self._token}; {rules}"}
                app = RedirectResponse("/", 303) if "token" in request.query_params else app

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        await app(scope, receive, with_headers)

    def _refusal_of_token(self, request: Request) -> str | None:
        scheme, _, in_header = request.headers.get("authorization", "").partition(" ")
        offers = (
            request.query_params.get("token", ""),
            request.cookies.get(_cookie(request), ""),
            in_header.strip() if scheme.lower() in ("token", "bearer") else "",
        )
        own = self._token.encode()
        is_known = any(secrets.compare_digest(own, o.encode(errors="replace")) for o in offers)
        return None if is_known else _WHAT_TO_OPEN


def _cookie(request: Request) -> str:
    """A browser shares a host's cookies among its ports, so the name has the port that it sees."""
    return "kozyri-" + re.sub(r"\W", "-", request.headers["host"].lower())


def _refusal_of_site(scope: Scope) -> str | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "").lower()
    if not _LOOPBACK.fullmatch(host):
        return "this server answers only to localhost and 127.0.0.1"
    following_a_link = scope["path"] == "/" and headers.get("sec-fetch-mode") == "navigate"
    from_here = headers.get("sec-fetch-site", "none") in ("same-origin", "none") or following_a_link
    if not from_here or headers.get("origin", f"http://{host}") != f"http://{host}":
        return "requests from other sites are refused"
    return None


def _refused(scope: Scope, why: str) -> Response:
    if scope["path"].startswith("/api/"):
        return JSONResponse({"error": why}, 403)
    return HTMLResponse(_PAGE.format(f"<h1>Kozyri</h1>\n<p>{why.capitalize()}.</p>"), 403)
