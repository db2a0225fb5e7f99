"""`llm:MODEL`: a language model as a player.

For each move it is asked, its last `Move:` line is read, and it is asked again if that is no legal
move. The rest of a reply is never read, because it also names the moves that the model rejects.
"""

import hashlib
import re
import unicodedata
from collections.abc import Collection
from pathlib import PureWindowsPath

from ..engine.cards import ACTION_NAMES, RANK_NAMES, SUIT_NAMES, SUIT_SIGNS, find_action
from ..engine.rules import Rules
from ..engine.text import explain
from ..engine.turn import Turn
from ..support.errors import KozyriError
from ..support.warning import warn
from .calls import Dialogue, Speaker
from .chat import INSTRUCTIONS, PROMPT_VERSION, ModelSettings
from .service import Service

_LABEL = r"[\W_]*+(?:(?:my|final) )*+move[*_`\"' ]*+:(.*)"
_LINE = re.compile(rf"(?:\d+[.)])?{_LABEL}", re.IGNORECASE)
_SENTENCE = re.compile(_LABEL, re.IGNORECASE)
_MARKUP = re.compile(r"</?(?:b|i|strong|em|code|answer)>|\\(?:boxed|text(?:bf|tt)?|mathrm|mathbf)")
# A server may leave a chat template's tokens in a reply: <|im_end|>, </s>, <end_of_turn>, <eos>.
_TOKEN = re.compile(r"<[^<>\s]{0,40}[|/_][^<>\s]{0,40}>|\[[|/]\w{1,40}\|?\]|(?i:[<\[]eo[sdt][>\]])")
_LONGEST = 200  # characters in a line that can be a move

_RANK_WORDS = ("six", "seven", "eight", "nine", "ten", "jack", "queen", "king", "ace")
_SHORT = dict(zip(_RANK_WORDS, RANK_NAMES, strict=True))
_SHORT |= dict(zip(("club", "diamond", "heart", "spade"), SUIT_NAMES, strict=True))
_SHORT |= {"the": "", "of": ""}
_WORD = re.compile(rf"(?<![a-z])({'|'.join(_SHORT)})s?(?![a-z])")
_SUIT_FIRST = re.compile(rf"([{SUIT_SIGNS}])\W?(10|\w)")

_CUT_OFF = "(This reply was cut off at the limit of tokens.)"


class LanguageModel(Speaker):
    """Each move is a conversation of its own, so it remembers nothing beyond `turn.text`.

    Attributes:
        reported: The names that the service has given for the model, in earlier jobs too.
    """

    concurrency = 8

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._service = settings, Service(settings, _ends_in_a_move)
        self.reported: set[str] = set()
        self._store = ""  # The journal or league whose one model it must still be.

    @property
    def identity(self) -> str:
        """All that changes its play. Its address is a digest, since identities get published."""
        own, prompt = self._settings, str(PROMPT_VERSION)
        if own.prompt != INSTRUCTIONS:
            prompt += "+" + _digest(own.prompt)
        settings = {"prompt": prompt, "attempts": own.attempts, **own.sampling}
        asked = ",".join([f"llm:{own.model}", *(f"{k}={v}" for k, v in settings.items())])
        return f"{asked} @service={own.service or _digest(self._service.address)}"

    def go_on_from(self, store: object, reported: Collection[str]) -> None:
        """Hold the service to the model that gave a journal's or a league's earlier answers.

        One that has already reported several routes among them, and is held to none.
        """
        if not reported:
            return
        self._service.has_answered, own = True, self._settings
        self._note(reported)
        if len(self.reported) > 1 or own.models == "any":
            return
        # A whole journal leads to no call, and a server with one model may answer to any name.
        self._store, known, listed = str(store), min(reported), self._service.only_model()
        is_its_file = listed == PureWindowsPath(known).name or known == PureWindowsPath(listed).name
        if listed in ("", known, own.model) or is_its_file:
            return
        if known != own.model:
            self._check(listed)
        # The server may only have repeated the name that it was sent.
        warn(
            f"The earlier answers of llm:{known} are used, though its service lists only {listed}."
        )

    def dialogue(self, turn: Turn) -> Dialogue:
        if len(turn.legal_moves) == 1:
            return ACTION_NAMES.index(turn.legal_moves[0])
        messages = [
            {"role": "system", "content": instructions(self._settings.prompt, turn.rules)},
            {"role": "user", "content": turn.text},
        ]
        for _ in range(self._settings.attempts):
            reply = yield from self._service.ask(messages, self._check)
            self._note([reply.model])
            if reply.is_cut:
                warn(
                    f"llm:{self._settings.model} ran out of tokens in some replies, and each cost "
                    "it an attempt. To give it more, raise max_tokens or max_completion_tokens."
                )
            # What was cut off is not sent back, since it may have filled the model's context.
            text = _CUT_OFF if reply.is_cut else reply.text or "(This reply was empty.)"
            line = final_line(text)
            move = None if line is None else move_in(line)
            if move in turn.legal_moves:
                return ACTION_NAMES.index(move)
            messages = [
                *messages,
                {"role": "assistant", "content": text},
                {"role": "user", "content": correction(turn, text, line, move)},
            ]
        return None

    def _check(self, model: str) -> None:
        if self._store and model and model not in self.reported:
            raise KozyriError(
                f"llm:{self._settings.model} was {min(self.reported)} when it played for "
                f"{self._store}, but the service now reports {model}. To enter that one anew, add "
                "a setting such as service=second. To score the two as one, add models=any"
            )

    def _note(self, models: Collection[str]) -> None:
        self.reported |= {*models} - {""}
        if len(self.reported) > 1:
            name = f"llm:{self._settings.model}"
            warn(f"The service reported more than one model for {name}, so its score is of a mix.")


def _ends_in_a_move(reply: str) -> bool:
    line = final_line(reply.strip().rpartition("\n")[2])
    return line is not None and move_in(line) is not None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def instructions(prompt: str, rules: Rules) -> str:
    return prompt.replace("{rules}", explain(rules))


def correction(turn: Turn, text: str, line: str | None, move: str | None) -> str:
    """Why an answer does not count, given its `Move:` line and the move that was read there."""
    position = turn.position
    if text == _CUT_OFF:
        why = "Your reply was too long. Reason more briefly."
    elif line is None:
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
    plain = _TOKEN.sub("\n", _MARKUP.sub("", said))
    lines = [line for line in plain.splitlines() if line.strip(" \t`")]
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
