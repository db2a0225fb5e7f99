"""`llm:MODEL`: a language model as a player.

For each move it is asked, its last `Move:` line is read, and it is asked again if that is no legal
move. The rest of a reply is never read, because it also names the moves that the model rejects.
"""

import functools
import hashlib
import re
import unicodedata
from collections.abc import Generator

from ..engine.cards import ACTION_NAMES, RANK_NAMES, SUIT_NAMES, SUIT_SIGNS, find_action
from ..engine.rules import Rules
from ..engine.text import explain
from ..engine.turn import Turn
from ..support.errors import KozyriError
from .calls import Call, Dialogue, Reply, Speaker, Usage
from .chat import INSTRUCTIONS, PROMPT_VERSION, ModelSettings, Service

Messages = list[dict[str, str]]

_LABEL = r"[\W_]*+(?:(?:my|final) )*+move[*_`\"' ]*+:(.*)"
_LINE = re.compile(rf"(?:\d+[.)])?{_LABEL}", re.IGNORECASE)
_SENTENCE = re.compile(_LABEL, re.IGNORECASE)
_MARKUP = re.compile(r"</?(?:b|i|strong|em|code|answer)>|\\(?:boxed|text(?:bf|tt)?|mathrm|mathbf)")
_LONGEST = 200  # characters in a line that can be a move

_RANK_WORDS = ("six", "seven", "eight", "nine", "ten", "jack", "queen", "king", "ace")
_SHORT = dict(zip(_RANK_WORDS, RANK_NAMES, strict=True))
_SHORT |= dict(zip(("club", "diamond", "heart", "spade"), SUIT_NAMES, strict=True))
_SHORT |= {"the": "", "of": ""}
_WORD = re.compile(rf"(?<![a-z])({'|'.join(_SHORT)})s?(?![a-z])")
_SUIT_FIRST = re.compile(rf"([{SUIT_SIGNS}])\W?(10|\w)")


class LanguageModel(Speaker):
    """Each move is a conversation of its own, so it remembers nothing beyond `turn.text`."""

    concurrency = 8

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._service = settings, Service(settings)

    @property
    def identity(self) -> str:
        """All that changes its play. The address does not: a local server's port may change."""
        own, prompt = self._settings, str(PROMPT_VERSION)
        if own.prompt != INSTRUCTIONS:
            prompt += "+" + hashlib.sha256(own.prompt.encode()).hexdigest()[:12]
        settings = {"prompt": prompt, "attempts": own.attempts, **own.sampling}
        return ",".join([f"llm:{own.model}", *(f"{k}={v}" for k, v in settings.items())])

    @property
    def address(self) -> str:
        return self._service.address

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


def instructions(prompt: str, rules: Rules) -> str:
    return prompt.replace("{rules}", explain(rules))


def correction(turn: Turn, line: str | None, move: str | None) -> str:
    """Why an answer does not count, given its `Move:` line and the move that was read there."""
    position = turn.position
    if line is None:
        why = 'Your reply has no line that starts with "Move:".'
    elif move is None:
        why = 'Your last "Move:" line must hold one card, or the word take, and nothing else.'
    elif move == "take":
        why = f"You cannot take now: you are to {position.phase}."
    elif move not in position.hands[turn.seat]:
        why = f"{move} is not in your hand."
    else:
        why = f"{move} does not beat {position.pile[-1]}."
    return (
        f'{why} Answer again, and end with "Move:" and one legal move.\n'
        f"Legal moves: {' '.join(turn.legal_moves)}"
    )


def final_line(reply: str) -> str | None:
    """What follows the last `Move:` that starts a line, or that starts the very last sentence."""
    said = unicodedata.normalize("NFKC", reply).rpartition("</think>")[2].partition("<think>")[0]
    lines = [line for line in _MARKUP.sub("", said).splitlines() if line.strip(" \t`")]
    if lines and (found := _SENTENCE.match(re.split(r"[.!?] +", lines[-1].rstrip())[-1])):
        return found[1]
    for place in reversed(range(len(lines))):
        if found := _LINE.match(lines[place]):
            on_next_line = place == len(lines) - 2 and not found[1].strip("*_ ")
            return lines[-1] if on_next_line else found[1]
    return None


def move_in(line: str) -> str | None:
    """The move, if the line is one and no more: `**9d**`, `“9♦”`, `the nine of diamonds`."""
    if len(line) > _LONGEST:
        return None
    short = _WORD.sub(lambda word: _SHORT[word[1]], line.lower())
    for spelling in (short, _SUIT_FIRST.sub(r"\2\1", short)):
        if (action := find_action(spelling)) is not None:
            return ACTION_NAMES[action]
    return None
