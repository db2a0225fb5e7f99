"""A move of a language model: ask, read the last line, and ask again if it will not do."""

import functools
import hashlib
from collections.abc import Generator

from ...engine.cards import ACTION_NAMES
from ...engine.turn import Turn
from ...support.errors import KozyriError
from ..calls import Call, Dialogue, Reply, Speaker, Usage
from .answers import final_line, move_in
from .prompt import INSTRUCTIONS, PROMPT_VERSION, correction, instructions
from .service import Service
from .settings import Settings

Messages = list[dict[str, str]]


class LanguageModel(Speaker):
    """Each move is a conversation of its own, so it remembers nothing beyond `turn.text`."""

    concurrency = 8

    def __init__(self, arguments: str) -> None:
        self._settings = Settings.parse(arguments)
        self._service = Service(self._settings)

    @property
    def identity(self) -> str:
        """All that changes its play. The address does not: a local server's port may change."""
        own, prompt = self._settings, str(PROMPT_VERSION)
        if own.prompt != INSTRUCTIONS:
            prompt += "+" + hashlib.sha256(own.prompt.encode()).hexdigest()[:12]
        settings = {"prompt": prompt, "attempts": own.attempts, **own.sampling}
        return ",".join([f"llm:{own.model}", *(f"{k}={v}" for k, v in settings.items())])

    def dialogue(self, turn: Turn) -> Dialogue:
        if len(turn.legal_moves) == 1:
            return ACTION_NAMES.index(turn.legal_moves[0])
        messages = [
            {"role": "system", "content": instructions(self._settings.prompt, turn.rules)},
            {"role": "user", "content": turn.text},
        ]
        for _ in range(self._settings.attempts):
            reply = yield from self._whole_reply(messages)
            line = final_line(reply)
            move = None if line is None else move_in(line)
            if move in turn.legal_moves:
                return ACTION_NAMES.index(move)
            messages = [
                *messages,
                {"role": "assistant", "content": reply},
                {"role": "user", "content": correction(turn, line, move)},
            ]
        return None

    def _whole_reply(self, messages: Messages) -> Generator[Call, Reply, str]:
        wasted, sent = Usage(), (messages[0]["content"], messages[-1]["content"])
        for _ in range(self._settings.retries + 1):
            reply = yield Call(functools.partial(self._call, messages, wasted), *sent)
            if reply.text is not None:
                return reply.text
            wasted = reply.usage.plus(Usage(retries=1))
        raise KozyriError(
            f"llm:{self._settings.model} gave no whole reply, after {self._settings.retries} "
            f"retries. The last was {reply.reasoning}"
        )

    def _call(self, messages: Messages, wasted: Usage) -> Reply:
        reply = self._service.complete(messages)
        return reply._replace(usage=reply.usage.plus(wasted))
