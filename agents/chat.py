"""A language model's settings, and one call to the service that runs it.

The settings follow `llm:` in a spec, as in `qwen3:8b,temperature=0.6`. The `openai` client retries
rate limits, server errors and time-outs.
"""

import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..support.arguments import as_count, as_integer, read_number
from ..support.errors import KozyriError, brief, suggest
from ..support.files import read_text
from .calls import Reply, Usage

_MAX_PROMPT_BYTES = 200_000

_CUT_OFF = {
    "length": "cut off at the limit of tokens; raise max_tokens or max_completion_tokens",
    "content_filter": "cut off by the service's content filter",
}
_SHORTEST_SECRET = 6  # a shorter key is a stand-in for a local server, and may be any word

PROMPT_VERSION = 1  # Raise it whenever the instructions, the rules' text or `turn.text` change.
INSTRUCTIONS = """\
You are playing a card game. These are its rules.

{rules}

You will be shown all that you know of the game, and your legal moves. You may reason first. \
End your reply with one line that names your move and nothing else, as in

Move: Kd

or

Move: take"""


@dataclass(frozen=True)
class ModelSettings:
    """The model, and how it is asked."""

    model: str
    prompt: str = INSTRUCTIONS
    attempts: int = 3  # answers that it may give for one move
    retries: int = 5  # of one call that the service fails
    timeout: float = 600.0
    sampling: dict[str, Any] = field(default_factory=dict)  # sent as it is, with each call

    @classmethod
    def parse(cls, text: str) -> "ModelSettings":
        model, *assignments = (part.strip() for part in text.split(","))
        if not model or "=" in model:
            raise KozyriError("name a model after llm:, as in llm:gpt-4o-mini")
        given: dict[str, Any] = {}
        for assignment in filter(None, assignments):
            key, equals, value = (part.strip() for part in assignment.partition("="))
            if not equals:
                raise KozyriError(
                    f"llm:{model} has {brief(assignment)} where a setting belongs, as in "
                    "temperature=0.5; commas separate settings"
                )
            if (key := key.lower().replace("-", "_")) not in _READERS:
                hint = suggest(key, _READERS)
                raise KozyriError(f"llm:{model} has no setting {brief(key)}; {hint}")
            given[key] = _READERS[key](key, value)
        sampling = {key: given.pop(key) for key in _SAMPLING if key in given}
        return cls(model, **given, sampling=sampling)


def _count(low: int, high: int) -> Callable[[str, str], int]:
    return lambda key, value: as_count(key, value, low, high)


def _number(low: float, high: float) -> Callable[[str, str], float]:
    def read(key: str, value: str) -> float:
        number = read_number(value)
        if not (isinstance(number, float) and math.isfinite(number) and low <= number <= high):
            raise KozyriError(f"{key} must be a number from {low} to {high}, not {brief(value)}")
        return number

    return read


def _word(key: str, value: str) -> str:
    """Services differ in the words that they know, so it is theirs to refuse one."""
    if not value.isalpha():
        raise KozyriError(f"{key} must be a word such as low or high, not {brief(value)}")
    return value.lower()


def _prompt(_: str, value: str) -> str:
    text = "\n".join(read_text(Path(value).expanduser(), _MAX_PROMPT_BYTES).splitlines()).strip()
    if "move:" not in text.lower():
        raise KozyriError(f"the prompt in {value} must ask for a last line such as Move: Kd")
    return text


_SAMPLING: dict[str, Callable[[str, str], Any]] = {
    "temperature": _number(0, 2),
    "reasoning_effort": _word,
    "max_tokens": _count(1, 10**7),
    "max_completion_tokens": _count(1, 10**7),
}
_READERS = _SAMPLING | {
    "prompt": _prompt,
    "attempts": _count(1, 20),
    "retries": _count(0, 100),
    "timeout": _number(0.01, 86_400),
}


class Service:
    """A server that speaks the OpenAI chat protocol.

    Its failures are not the player's fault, so none of them is an `AgentError`.
    """

    def __init__(self, settings: ModelSettings) -> None:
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
        self.address = str(self._client.base_url)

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
        raise KozyriError(message)  # Raised inside `except`, its context could show the key.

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
    """The service's address, or None for the client's default."""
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
    """The value at this path in some JSON, or None: servers differ in what they leave out."""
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
