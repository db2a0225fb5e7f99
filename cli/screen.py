"""The terminal, for `play` and `replay`: cards in colour where that is possible."""

import os
import sys
from collections.abc import Iterable

import typer

from ..agents.base import Agent
from ..agents.search import SearchAgent
from ..engine.cards import ACTION_NAMES, SUIT_NAMES, SUIT_SIGNS
from ..engine.turn import Turn

# Four colours, none of them black or white, so that suits differ on any background.
_COLOURS = {"c": "green", "d": "yellow", "h": "red", "s": "bright_blue"}


class Screen:
    def __init__(self, plain: bool = False) -> None:
        capable = not plain and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self.colour = capable and not os.environ.get("NO_COLOR")
        self.unicode = capable and (sys.stdout.encoding or "").lower().startswith("utf")

    def card(self, name: str) -> str:
        if name == "take":
            return name
        rank, suit = name[0], name[1]
        if self.unicode:
            name = rank.replace("T", "10") + SUIT_SIGNS[SUIT_NAMES.index(suit)]
        return typer.style(name, fg=_COLOURS[suit], bold=True) if self.colour else name

    def cards(self, names: Iterable[str]) -> str:
        return " ".join(map(self.card, names))

    def opinion(self, agent: Agent, turn: Turn) -> str:
        """An agent's best or likeliest moves, and the reward that it expects."""
        if isinstance(agent, SearchAgent):
            best, *others = (m for m in agent.analyse(turn).moves if m.value is not None)
            rest = "".join(f", against {m.value:+.2f} for {self.card(m.move)}" for m in others[:2])
            return f"{self.card(best.move)}; value {best.value:+.2f}{rest}"
        probabilities, value = agent.assess(turn)
        likely = [a for a in (-probabilities).argsort()[:6] if probabilities[a] >= 0.005]
        moves = ", ".join(f"{self.card(ACTION_NAMES[a])} {probabilities[a]:.0%}" for a in likely)
        return moves if value is None else f"{moves}; value {value:+.2f}"

    def say(self, text: str = "") -> None:
        print(text, flush=True)

    def ask(self, prompt: str) -> str:
        """A line from the user. Raises EOFError when there are no more."""
        answer = input(prompt)
        if not sys.stdin.isatty():
            self.say()
        return answer.lstrip("\ufeff").strip().lower()
