"""`kozyri replay`: a record, move by move."""

import sys

from ..agents.loading import build_agent
from ..engine.record import Record
from ..engine.story import tell
from ..engine.text import describe, seat_names
from .screen import Screen


def step_through(
    record: Record, spec: str | None, seat: int | None, screen: Screen, trust_code: bool
) -> None:
    """Wait for Enter after each move in a terminal; anywhere else, print the whole game."""
    agent = None if spec is None else build_agent(spec, record.rules, 0, trust_code)
    waiting = sys.stdin.isatty() and sys.stdout.isatty()
    for number, game in enumerate(record.replay()):
        position = game.position(seat)
        screen.say(describe(position, record.names, screen.card))
        if game.mover is None or number == len(record.moves):
            return
        # An opinion of another seat's move would give its cards away.
        if agent is not None and seat in (None, game.mover):
            screen.say(f"The agent would play: {screen.opinion(agent, game.turn())}")
        name = seat_names(position, record.names)[game.mover]
        screen.say(
            f"Move {number + 1}, {name}: {tell(position, record.moves[number], screen.card)}"
        )
        try:
            answer = screen.ask("Enter: next, a: all, q: quit > ") if waiting else ""
        except (KeyboardInterrupt, EOFError):
            answer = "q"
        screen.say()
        if answer == "q":
            return
        waiting = waiting and answer != "a"
