"""Reading a model's reply. Its prose names the moves that it rejects too, so that is never read."""

import re
import unicodedata

from ...engine.cards import ACTION_NAMES, RANK_NAMES, SUIT_NAMES, SUIT_SIGNS, find_action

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
