"""Moves and rules in words, for a person at the table."""

from collections.abc import Callable

from ..engine.position import Position
from ..engine.rules import GAMES, Rules


def tell(before: Position, move: str, face: Callable[[str], str] = str) -> str:
    """What the mover did, as in "beats 7d with 9d"."""
    if move == "take":
        return f"takes {' '.join(map(face, before.would_take))}"
    if before.phase == "respond":
        return f"beats {face(before.pile[-1])} with {face(move)}"
    return f"{before.phase}s {face(move)}"


def rules_summary(rules: Rules) -> str:
    plain, trump, ace = ("the whole pile" if n == "all" else f"{n}" for n in rules.take)
    lines = [
        f"{GAMES[rules.game].title}: get rid of your cards. The last player with cards loses.",
        "Ranks run 6 7 8 9 10 J Q K A. A card beats a lower one of its suit, and a trump of",
        "yours beats any card of another suit.",
        "  lead     Play any card.",
        "  respond  Beat the top card of the pile, or take. You may always take.",
        "  load     After beating, play any card for the next player to respond to.",
        f"Cards that a take picks up: {plain} if the top card is not your trump, {trump} if it is,",
        f"and {ace} if it is your trump ace. The next player responds to what is uncovered.",
        f"The turned card names the trump. After your turn you draw up to {rules.hand_size} cards."
        if rules.hand_size
        else "Each player has their own trump suit. Another player's trump is plain to you.",
        "It is a draw if the last player's only card beats the top card.",
        f"A game that lasts {rules.max_moves:,} moves ends unfinished.",
    ]
    if rules.old_pile == "removed":
        lines.append("The pile leaves the game when a player goes out on a beating card.")
    return "\n".join(lines)
