"""A server that speaks the OpenAI chat protocol: asking it, and outlasting its failures.

Servers differ, so the rules here are general. Only a reply that ended normally, or at the limit of
tokens, is the model's. Anything else is the service's failure, and is never played or kept.
"""

import asyncio
import contextlib
import email.utils
import functools
import os
import random
import re
import time
import urllib.request
from collections.abc import Awaitable, Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import urlsplit

from ..support.arguments import as_integer
from ..support.errors import KozyriError
from ..support.warning import say, warn
from .calls import Call, Reply, Usage, awaited
from .chat import ModelSettings

Messages: TypeAlias = list[dict[str, str]]

_NORMAL = {"stop", "eos", "eos_token", "end_turn", "stop_sequence"}
_AT_LIMIT = {"length", "model_length", "max_tokens"}
_ABOUT_ROLES = re.compile(r"\broles?\b|(system|developer) (message|prompt|instruction)", re.I)
_THIS_MACHINE = re.compile(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1?")
_SHORTEST_SECRET = 6  # A shorter key is a stand-in for a local server, and may be any word.

# In seconds. Each pause is three times the last, so five of them outlast a limit for each minute.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0
_PAUSE_IF_NEVER_REACHED = 8.0  # A wrong address is then likelier than an outage.
_NOTICEABLE, _LONGEST_WAIT = 4.0, 3600.0
_jitter = random.Random()


class _Failure(NamedTuple):
    cause: str  # It follows "the service".
    detail: str
    status: int = 0
    usage: Usage = Usage()  # A broken reply may have been paid for.
    wait: float = 0  # The seconds that the service has asked for.
    longest_pause: float = _LONGEST_PAUSE

    @property
    def may_pass(self) -> bool:
        return not 400 <= self.status < 500 or self.status in (408, 409, 429)

    @property
    def is_about_roles(self) -> bool:
        """Whether a chat template has refused the system message. Some servers call that a 500."""
        return self.status in (400, 422, 500) and bool(_ABOUT_ROLES.search(self.detail))


@dataclass
class _Tries:
    """The failures of one question."""

    answers_before: int  # The service had given so many, to any question, at the last failure.
    count: int = 0
    wasted: Usage = field(default_factory=Usage)


class Service:
    """Its failures are not the player's fault, so none of them is an `AgentError`.

    Args:
        is_whole: Whether a text is plainly a whole answer, for replies that give no ending.

    Attributes:
        has_answered: Whether its address is known to be right, by this job or an earlier one.
    """

    def __init__(self, settings: ModelSettings, is_whole: Callable[[str], bool]) -> None:
        self._is_whole, self._gives_endings, self.has_answered = is_whole, False, False
        self._settings, self._key, self._name = settings, _key(settings), f"llm:{settings.model}"
        self._url = urlsplit(address := _address())
        self.address, self._proxy = address.rstrip("/"), _proxy_variable(address)
        self._clients = {os.getpid(): self._connect()}
        self._answers, self._takes_system, self._quiet_until = 0, True, 0.0

    def ask(
        self, messages: Messages, check: Callable[[str], None]
    ) -> Generator[Call, Reply, Reply]:
        """The model's reply. `check` is given the name that it reports, before a journal keeps it.

        Each try is a call of its own, since `max_calls` must see those that are paid for.
        """
        run = functools.partial(self._try, messages, check, _Tries(self._answers))
        sent = messages[0]["content"], messages[-1]["content"]
        while (reply := (yield Call(run, *sent, limit=self._settings.limit))).text is None:
            pass
        return reply

    def only_model(self) -> str:
        """The model that the service lists, if it lists just one. Asking costs nothing."""
        import openai

        with contextlib.suppress(openai.OpenAIError, TimeoutError, ValueError):
            listing = self._send(lambda client: client.get("/models", cast_to=object), 5)
            if _inside(listing, "data", 1) is None:
                return self._line(_inside(listing, "data", 0, "id"))
        return ""

    def _try(self, messages: Messages, check: Callable[[str], None], tries: _Tries) -> Reply:
        outcome = self._request(messages, tries)
        if isinstance(outcome, Reply):
            check(outcome.model)
            self._answers, self.has_answered = self._answers + 1, True
            return outcome._replace(usage=outcome.usage.plus(tries.wasted))
        # While other questions get through a rate limit, this one only waits for its turn.
        if outcome.status == 429 and self._answers > tries.answers_before:
            tries.count = 0
        message = self._describe(outcome)
        if not outcome.may_pass:
            raise KozyriError(message)
        if outcome.wait > _LONGEST_WAIT:
            raise KozyriError(f"{message}. It asks for a wait of {outcome.wait / 3600:.1f} hours")
        if tries.count >= self._settings.retries:
            raise KozyriError(f"{message}, after {tries.count} retries")
        tries.answers_before = self._answers
        pause = min(_FIRST_PAUSE * 3**tries.count, outcome.longest_pause)
        self._pause(max(pause * _jitter.uniform(1, 1.2), outcome.wait), message)
        tries.count += 1
        tries.wasted = tries.wasted.plus(outcome.usage).plus(Usage(retries=1))
        return Reply(None, outcome.usage, message)

    def _pause(self, seconds: float, message: str) -> None:
        if seconds > _NOTICEABLE and time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + seconds
            say(f"{message}. Trying again in {seconds:.0f} s.")
        time.sleep(seconds)

    def _request(self, messages: Messages, tries: _Tries) -> Reply | _Failure:
        if self._takes_system:
            outcome = self._post(messages)
            if isinstance(outcome, Reply) or not outcome.is_about_roles:
                return outcome
            if outcome.may_pass and not tries.count:
                return outcome
        rules, question, *rest = messages
        joined = {"role": "user", "content": f"{rules['content']}\n\n{question['content']}"}
        if isinstance(outcome := self._post([joined, *rest]), Reply) and self._takes_system:
            self._takes_system = False
            warn(f"{self._name} takes no system message, so the rules are sent with each position.")
        return outcome

    def _post(self, messages: Messages) -> Reply | _Failure:
        import openai

        own = self._settings
        try:
            response = self._send(
                lambda client: client.chat.completions.with_raw_response.create(
                    model=own.model, messages=messages, **own.sampling
                ),
                own.timeout,
            ).http_response
        except openai.APIStatusError as error:
            response = error.response
        except TimeoutError:
            return _Failure(f"did not answer within {own.timeout:g} s", "timeout= sets that")
        except openai.OpenAIError as error:
            longest = _LONGEST_PAUSE if self.has_answered else _PAUSE_IF_NEVER_REACHED
            detail = f"{str(error.__cause__ or '') or error}; check OPENAI_BASE_URL"
            return _Failure("cannot be reached", detail, longest_pause=longest)
        try:
            body = response.json()
        except (ValueError, RecursionError):
            body = response.text
        if isinstance(outcome := self._read(response.status_code, body), _Failure):
            return outcome._replace(wait=_asked_wait(response.headers))
        return outcome

    def _read(self, status: int, body: Any) -> Reply | _Failure:
        choice = _inside(body, "choices", 0)
        error = _inside(body, "error") or _inside(choice, "error")
        usage = _usage(_inside(body, "usage")) if choice else Usage()
        if status >= 300 or error or not isinstance(choice, dict):
            status = status if status >= 300 else as_integer(_inside(error, "code")) or status
            return _Failure(self._cause_of(status), _words(error or body), status, usage)

        text, reasoning = _text_and_reasoning(choice.get("message"))
        ending = _text(choice.get("finish_reason")).lower()
        self._gives_endings |= bool(ending)
        # Some servers never give an ending, and others leave it out only of a broken reply.
        never_gives = not (self._gives_endings or "finish_reason" in choice)
        if not ending and (never_gives or self._is_whole(text)):
            ending = "stop"
        if refusal := _words(_inside(choice, "message", "refusal")):
            return _Failure("gave a refusal", refusal, usage=usage, longest_pause=0)
        if ending not in _NORMAL | _AT_LIMIT:
            cause = "gave a reply that did not end normally"
            return _Failure(cause, f"finish_reason {ending or 'null'}", usage=usage)
        if ending in _NORMAL and not (text + reasoning).strip():
            return _Failure("gave an empty reply", f"finish_reason {ending}", usage=usage)
        text, reasoning = map(self._secretless, (text, reasoning))
        return Reply(text, usage, reasoning, self._line(body.get("model")), ending in _AT_LIMIT)

    def _cause_of(self, status: int) -> str:
        if status in (401, 403):
            return "refused the key in OPENAI_API_KEY"
        if status == 404:
            return f"has no model {self._settings.model}, or OPENAI_BASE_URL is not its address"
        if status == 429:
            return "keeps to a rate limit or quota"
        if status < 300:
            return "gave no chat completion"
        return "refused the request" if status < 500 else "failed"

    def _describe(self, failure: _Failure) -> str:
        place = self._url.netloc.rpartition("@")[2] + self._url.path.rstrip("/")
        via = f", asked through the proxy in {self._proxy}," if self._proxy else ""
        code = f"status {failure.status}: " if failure.status else ""
        detail = self._line(failure.detail)
        return f"{self._name}: the service at {place}{via} {failure.cause} ({code}{detail})"

    def _send(self, request: Callable[[Any], Awaitable[Any]], seconds: float) -> Any:
        """A client's own timeout bounds each read, which blank lines can renew for ever."""
        if os.getpid() not in self._clients:  # A fork must not use its parent's connections.
            self._clients[os.getpid()] = self._connect()

        async def in_time() -> Any:
            async with asyncio.timeout(seconds):
                return await request(self._clients[os.getpid()])

        # It has a loop of its own, since a user's `async` agent may ask a model from the other.
        return awaited(in_time(), loop="services")

    def _connect(self) -> Any:
        try:
            import openai
        except ImportError:
            raise KozyriError('llm: needs the extra llm: pip install ".[llm]"') from None
        is_local = _THIS_MACHINE.fullmatch(self._url.hostname or "")
        try:  # Without `trust_env`, the environment's certificates are left out too.
            is_direct = is_local and urllib.request.getproxies()
            http = openai.DefaultAsyncHttpxClient(trust_env=not is_direct)
        except (ImportError, ValueError) as error:
            raise KozyriError(f"the environment's proxy cannot be used: {error}") from None
        return openai.AsyncOpenAI(
            api_key=self._key,
            base_url=self.address,
            max_retries=0,
            timeout=openai.Timeout(None, connect=30),
            http_client=http,
        )

    def _line(self, content: Any) -> str:
        return " ".join(self._secretless(_text(content)).split())[:500]

    def _secretless(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _key(settings: ModelSettings) -> str:
    if not (key := os.environ.get("OPENAI_API_KEY", "").strip()):
        raise KozyriError(
            f"llm:{settings.model} needs a key in OPENAI_API_KEY; for a local server at "
            "OPENAI_BASE_URL that asks for none, any word will do"
        )
    if not re.fullmatch(r"[!-~]+", key):
        raise KozyriError("OPENAI_API_KEY has a space or another character that no key has")
    return key


def _address() -> str:
    address = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1").strip()
    with contextlib.suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return address
    raise KozyriError("OPENAI_BASE_URL must be an address such as http://127.0.0.1:8080/v1")


def _proxy_variable(address: str) -> str:
    """The variable that names the proxy for an address, if any does. Its value may be secret."""
    url, proxies = urlsplit(address), urllib.request.getproxies()
    if _THIS_MACHINE.fullmatch(url.hostname or "") or urllib.request.proxy_bypass(url.netloc):
        return ""
    return next((f"{scheme}_proxy" for scheme in (url.scheme, "all") if scheme in proxies), "")


def _asked_wait(headers: Mapping[str, str]) -> float:
    """The seconds in `Retry-After`, which is a number or a date."""
    asked = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", asked):
        return float(asked)
    date = email.utils.parsedate_tz(asked)
    return email.utils.mktime_tz(date) - time.time() if date else 0


def _usage(counts: Any) -> Usage:
    """Some services count a model's thinking in the total alone."""
    given = (_inside(counts, f"{kind}_tokens") for kind in ("prompt", "completion", "total"))
    prompt, completion, total = (min(max(as_integer(each) or 0, 0), 2**31) for each in given)
    return Usage(1, 0, prompt, max(completion, total - prompt))


def _text_and_reasoning(message: Any) -> tuple[str, str]:
    """The content may come in parts, and any part that is not of the type `text` is thinking."""
    content = _inside(message, "content")
    parts = content if isinstance(content, list) else [content]
    said = [part for part in parts if _inside(part, "type") in (None, "text", "output_text")]
    beside = (_inside(message, f"reasoning{end}") for end in ("_content", "", "_details"))
    thoughts = [part for part in parts if part not in said]
    return _text(said), next(filter(None, map(_text, [thoughts, *beside])), "")


def _text(content: Any) -> str:
    if isinstance(content, dict):
        content = [content.get(key) for key in ("text", "thinking", "reasoning", "summary")]
    if isinstance(content, list):
        return "".join(map(_text, content))
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""


def _words(data: Any) -> str:
    """All the text in some JSON, since each service puts an error's cause in another place."""
    if isinstance(data, dict | list):
        values = data.values() if isinstance(data, dict) else data
        return "; ".join(filter(None, map(_words, values)))
    return _text(data)


def _inside(data: Any, *path: str | int) -> Any:
    """The value at this path in some JSON, or None: servers differ in what they leave out."""
    try:
        for step in path:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data
