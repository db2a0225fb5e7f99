"""Keeping other sites out. Any page in a browser can send requests to a port on this machine."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")  # any port, as through ssh -L
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(scope) if scope["type"] == "http" else None
        app = self.app if refusal is None else JSONResponse({"error": refusal}, 403)
        await app(scope, receive, with_headers)


def _refusal(scope: Scope) -> str | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "").lower()
    if not _LOOPBACK.fullmatch(host):
        return "this server answers only to localhost and 127.0.0.1"
    following_a_link = scope["path"] == "/" and headers.get("sec-fetch-mode") == "navigate"
    from_here = headers.get("sec-fetch-site", "none") in ("same-origin", "none") or following_a_link
    if not from_here or headers.get("origin", f"http://{host}") != f"http://{host}":
        return "requests from other sites are refused"
    return None
