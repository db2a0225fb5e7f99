"""What a model is told. Its scores depend on every word, and on `rules_text` and `turn.text`."""

from ...engine.rules import Rules
from ...engine.story import explain
from ...engine.turn import Turn

PROMPT_VERSION = 1  # a test holds it to the words
INSTRUCTIONS = """\
You are playing a card game. These are its rules.

{rules}

You will be shown all that you know of the game, and your legal moves. You may reason first. \
End your reply with one line that names your move and nothing else, as in

Move: Kd

or

Move: take"""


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
