"""`kozyri play` and `kozyri replay` in the terminal, with cards in colour where possible."""

import functools
import itertools
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import typer

from ..agents.base import Agent
from ..agents.loading import build_agent
from ..agents.players import seated
from ..agents.search.agent import SearchAgent
from ..engine.cards import ACTION_NAMES, SUIT_NAMES, SUIT_SIGNS, find_action
from ..engine.game import Game
from ..engine.position import describe, seat_names
from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.text import explain, tell
from ..engine.turn import Turn
from ..study.verdicts import appraise, default_judge
from ..support.arguments import as_count
from ..support.errors import KozyriError, brief, printable
from ..support.outputs import Kind, check_outputs
from .series import Series
from .teaching import hint

# Four colours, none of them black or white, so that suits differ on any background.
_COLOURS = {"c": "green", "d": "yellow", "h": "red", "s": "bright_blue"}

_YOU = 0
_HELP = "Type a card (10h, Th, th), take, hint, rules or quit."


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


class Session:
    """A person in seat 0, for a series of games."""

    def __init__(
        self,
        rules: Rules,
        specs: list[str],
        seed: int | None,
        record: Path | None,
        screen: Screen,
        trust_code: bool = False,
    ) -> None:
        self.rules, self.record, self.screen = rules, record, screen
        seed = None if seed is None else as_count("seed", seed)
        others = rules.players - 1
        if len(specs) not in (0, 1, others):
            raise KozyriError(f"give --vs once, or once for each of the {others} other seats")
        check_outputs([(record, Kind("record", None))])

        game = Game(rules.game, rules.players, seed=seed, **rules.house)
        opponents = itertools.islice(itertools.cycle(specs or ["champion"]), others)
        self.series = Series(game, [None, *opponents], seed, trust_code)
        self.series.seat_agents()
        self.names = self.series.names

    def run(self) -> None:
        """Play until the person quits. Ctrl-C and the end of input are ways to quit."""
        self.screen.say(f"{self.rules}. {_HELP}")
        try:
            while True:
                self._play_game()
                if not self._wants_more():
                    break
                self.series.next_game()
        except (KeyboardInterrupt, EOFError):
            self.screen.say(f"\n{self._tally()}")

    def _play_game(self) -> None:
        game, screen = self.series.game, self.screen
        screen.say(f"\nGame {len(self.series.results) + 1}. Dealer: {self.names[game.dealer]}")
        try:
            while (seat := game.mover) is not None:
                before = game.position(_YOU)
                if seat == _YOU:
                    self.series.play(self._ask_move())
                else:
                    screen.say(
                        f"{self.names[seat]} {tell(before, self.series.step(), screen.card)}"
                    )
        finally:
            self._save()
        screen.say(f"\n{describe(game.position(), self.names, screen.card)}\n{self._tally()}")

    def _ask_move(self) -> str:
        screen, position = self.screen, self.series.game.position(_YOU)
        hand = position.hands[_YOU]
        marked = (f"[{screen.card(c)}]" if c in position.legal else screen.card(c) for c in hand)
        screen.say(f"\n{describe(position, self.names, screen.card)}")
        screen.say(
            f"Your hand, [legal]: {' '.join(marked)}{' [take]' * ('take' in position.legal)}"
        )
        while True:
            answer = screen.ask(f"{position.phase}> ")
            action = find_action("take" if answer == "t" else answer)
            if action is not None and ACTION_NAMES[action] in position.legal:
                return ACTION_NAMES[action]
            if action is not None:
                screen.say(f"Not allowed: {self.series.game.why_not(action)}.")
            elif answer in ("q", "quit", "exit"):
                raise EOFError
            elif answer in ("h", "hint"):
                screen.say(hint(appraise(self._judge, self.series.game.turn()), screen.card))
            elif answer in ("r", "rules"):
                screen.say(explain(self.rules))
            else:
                screen.say(_HELP if answer in ("", "?", "help") else f"{brief(answer)}? {_HELP}")

    @functools.cached_property
    def _judge(self) -> SearchAgent:
        return default_judge(self.rules)

    def _wants_more(self) -> bool:
        while True:
            answer = self.screen.ask("Another game? [Y/n] ")
            if answer in ("", "y", "yes", "n", "no", "q", "quit", "exit"):
                return answer in ("", "y", "yes")

    def _save(self) -> None:
        first, played = self.record, len(self.series.results)
        if first is None or (played and not self.series.game.history):
            return
        later = (first.with_stem(f"{first.stem}-{n}") for n in itertools.count(played + 1))
        path = next(path for path in later if not path.exists()) if played else first
        self.series.record.save(path)
        self.screen.say(f"\nSaved {printable(str(path))}")

    def _tally(self) -> str:
        counts, draws, unfinished = self.series.score
        losses = ", ".join(f"{name} {n}" for name, n in zip(self.names, counts, strict=True))
        return f"Losses: {losses}. Draws: {draws}. Unfinished: {unfinished}."


def step_through(
    record: Record, spec: str | None, seat: int | None, screen: Screen, trust_code: bool
) -> None:
    """Wait for Enter after each move in a terminal; anywhere else, print the whole game."""
    agent = None if spec is None else build_agent(spec, record.rules, 0, trust_code)
    players = [seated(agent) for _ in range(record.rules.players)] if agent else []
    waiting = sys.stdin.isatty() and sys.stdout.isatty()
    for number, game in enumerate(record.replay()):
        position = game.position(seat)
        screen.say(describe(position, record.names, screen.card))
        if game.mover is None or number == len(record.moves):
            return
        # An opinion of another seat's move would give its cards away.
        if agent is not None and seat in (None, game.mover):
            screen.say(f"The agent would play: {screen.opinion(players[game.mover], game.turn())}")
        in_seat = seat_names(position, record.names)[game.mover]
        name = printable(record.credited(number + 1, in_seat))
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
