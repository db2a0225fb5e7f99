"""One game as text, with what its agents were asked and what they said."""

import hashlib
import re
import textwrap
from pathlib import Path

from ..agents.calls import Call, Reply
from ..engine.cards import ACTION_NAMES, names
from ..engine.position import Position, status
from ..engine.text import tell
from ..support.errors import printable
from ..support.outputs import Kind, places_beside, write_output
from .match import Match

TRANSCRIPT = Kind("transcript", rb"\AKozyri transcript\b")
_BROKEN_OFF = "This game is incomplete. The job stopped here."


class Transcript:
    """What an agent wrote is indented, so that it cannot pass for a move."""

    def __init__(self, match: Match, row: int, folder: Path) -> None:
        self._match, self._row, self._folder = match, row, folder
        self.begin()

    def begin(self) -> None:
        """Start on the game that is now in the row."""
        match, row, self._instructed = self._match, self._row, set[str]()
        labels = [printable(match.names[index]) for index in match.lineups[row]]
        self._names = [f"{label} (seat {seat})" for seat, label in enumerate(labels)]
        rules, deal, state = match.rules, match.deal_in(row), match.states[row]
        self._lines = [
            f"Kozyri transcript of {rules}, deal {deal}",
            f"Players: {', '.join(self._names)}",
            f"Dealer: seat {state['dealer']}. Deck, top first: {' '.join(names(match.decks[row]))}",
            "",
        ]
        digest = hashlib.sha256(f"{self._lines} {state['random']}".encode()).hexdigest()[:8]
        who = "-".join(re.sub(r"\W+", "_", label, flags=re.ASCII)[-20:] for label in labels[:4])
        self._file = f"{rules.game}-{rules.players}-deal-{deal:05}-{who}-{digest}.txt"

    def exchange(self, seat: int, call: Call, reply: Reply) -> None:
        if call.instructions not in self._instructed:
            self._instructed.add(call.instructions)
            self._quote(f"Instructions to {self._names[seat]}:", call.instructions)
        if reply.text is None:
            self._quote(
                f"A call to {self._names[seat]} failed, and did not count:", reply.reasoning
            )
        elif call.question:
            self._quote(f"To {self._names[seat]}:", call.question)
            self._quote("Its reasoning:", reply.reasoning)
            cut = "\n(It was cut off at the limit of tokens.)" * reply.is_cut
            self._quote("Its reply:", reply.text + cut)

    def move(self, action: int, at_random: bool) -> None:
        """Note a move that is about to be played."""
        before = self._position()
        made = tell(before, ACTION_NAMES[action])
        made += ", at random, for want of a legal answer" if at_random else ""
        self._lines.append(f"Move {before.moves + 1}: {self._names[before.mover or 0]} {made}")

    def save(self) -> None:
        """A game that was broken off does not replace one that was played out."""
        position, path = self._position(), self._folder / self._file
        end = status(position, self._names) if position.outcome else _BROKEN_OFF
        if not position.outcome and path.is_file() and not _is_broken_off(path):
            path = next(places_beside(path))
        write_output(path, TRANSCRIPT, "\n".join([*self._lines, "", end, ""]))

    def _position(self) -> Position:
        return Position.of(self._match.rules, self._match.states[self._row])

    def _quote(self, heading: str, text: str) -> None:
        if text:
            shown = printable(text.replace("\r\n", "\n").strip(), keep="\n\t")
            self._lines += [""] * bool(self._lines[-1])
            self._lines += [f"  {heading}", textwrap.indent(shown, "    "), ""]


def _is_broken_off(path: Path) -> bool:
    return path.read_bytes().endswith(f"\n{_BROKEN_OFF}\n".encode())
