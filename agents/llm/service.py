"""One call to a model. The `openai` client retries rate limits, server errors and time-outs."""

import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from ...support.errors import KozyriError, as_integer
from ..calls import Reply, Usage
from .settings import Settings

_CUT_OFF = {
    "length": "cut off at the limit of tokens; raise max_tokens or max_completion_tokens",
    "content_filter": "cut off by the service's content filter",
}
_SHORTEST_SECRET = 6  # a shorter key is a stand-in for a local server, and may be any word


class Service:
    """Its failures are no fault of the player's, so none is an `AgentError`."""

    def __init__(self, settings: Settings) -> None:
        try:
            import openai
        except ImportError:
            raise KozyriError('llm: needs the extra llm: pip install ".[llm]"') from None
        self._settings, self._key = settings, os.environ.get("OPENAI_API_KEY", "").strip()
        if not self._key:
            raise KozyriError(
                f"llm:{settings.model} needs a key in OPENAI_API_KEY; for a local server at "
                "OPENAI_BASE_URL that asks for none, any word will do"
            )
        if not re.fullmatch(r"[!-~]+", self._key):
            raise KozyriError("OPENAI_API_KEY has a space or another character that no key has")
        self._client = openai.OpenAI(
            api_key=self._key,
            base_url=_address(),
            max_retries=settings.retries,
            timeout=settings.timeout,
        )

    def complete(self, messages: Sequence[Any]) -> Reply:
        """A reply that is empty or cut off has no text, and the cause in place of its reasoning."""
        import openai

        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._settings.model, messages=messages, **self._settings.sampling
            )
        except openai.OpenAIError as error:
            message = self._secretless(self._failure(error))
        else:
            return self._read(response)
        raise KozyriError(message)  # out here it has no context, which might show the key

    def _read(self, response: Any) -> Reply:
        try:
            body = response.http_response.json()
        except ValueError:
            body = None
        tokens = (_inside(body, "usage", f"{kind}_tokens") for kind in ("prompt", "completion"))
        counts = (min(max(as_integer(count) or 0, 0), 2**31) for count in tokens)
        usage, choice = Usage(1, response.retries_taken, *counts), _inside(body, "choices", 0)
        text = _text(_inside(choice, "message", "content"))
        if cause := _CUT_OFF.get(_text(_inside(choice, "finish_reason"))):
            return Reply(None, usage, cause)
        if not text.strip():
            cause = "empty" if choice else f"no chat completion: {self._secretless(response.text)}"
            return Reply(None, usage, cause[:300])
        thoughts = (_inside(choice, "message", key) for key in ("reasoning_content", "reasoning"))
        reasoning = next(filter(None, map(_text, thoughts)), "")
        return Reply(self._secretless(text), usage, self._secretless(reasoning))

    def _failure(self, error: Exception) -> str:
        import openai

        url, retries = self._client.base_url, self._settings.retries
        status = getattr(error, "status_code", None)
        if isinstance(error, openai.APITimeoutError):
            cause = f"did not answer within {self._settings.timeout:g} s, after {retries} retries"
        elif isinstance(error, openai.APIConnectionError):
            cause = f"cannot be reached, after {retries} retries; check OPENAI_BASE_URL"
        elif status in (401, 403):
            cause = "refused the key in OPENAI_API_KEY"
        elif status == 404:
            cause = f"has no model {self._settings.model}, or OPENAI_BASE_URL is not its address"
        elif isinstance(error, openai.RateLimitError):
            cause = "keeps to a rate limit or quota that retries did not outlast"
        elif isinstance(error, openai.InternalServerError):
            cause = f"failed, after {retries} retries"
        else:
            cause = "refused the request"
        said = _text(_inside(getattr(error, "body", None), "message")) or error.__cause__ or error
        detail = self._secretless(str(said))[:500]
        place = f"{url.host}{f':{url.port}' if url.port else ''}{url.path.rstrip('/')}"
        code = f"status {status}: " if status else ""
        return f"llm:{self._settings.model}: the service at {place} {cause} ({code}{detail})"

    def _secretless(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _address() -> str | None:
    """None for the client's default."""
    if (address := os.environ.get("OPENAI_BASE_URL")) is None:
        return None
    try:
        parts = urlsplit(address := address.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return address
    except ValueError:
        pass
    raise KozyriError("OPENAI_BASE_URL must be an address such as http://127.0.0.1:8080/v1")


def _inside(data: Any, *path: str | int) -> Any:
    """Servers differ in what they leave out."""
    try:
        for step in path:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data


def _text(content: Any) -> str:
    if isinstance(content, list):  # some servers give it in parts
        return "".join(_text(_inside(part, "text")) for part in content)
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""
