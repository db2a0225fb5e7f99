"""`kozyri play`: a person in seat 0, for a series of games."""

import itertools
from collections import Counter
from pathlib import Path

from ..agents.base import Agent
from ..agents.loading import build_agent
from ..agents.locate import champion_tables
from ..engine.cards import ACTION_NAMES, find_action
from ..engine.game import Game
from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.state import derive_seed
from ..engine.story import explain, tell
from ..engine.text import describe
from ..support.counts import as_count
from ..support.errors import KozyriError, brief, printable
from ..support.outputs import Kind, check_outputs
from .screen import Screen

_YOU = 0
_HELP = "Type a card (10h, Th, th), take, hint, rules or quit."


class Session:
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
        self.game = Game(rules.game, rules.players, seed=seed, **rules.house)
        self.best = "champion" if (rules.game, rules.players) in champion_tables() else "counter"
        others = rules.players - 1
        if len(specs) not in (0, 1, others):
            raise KozyriError(f"give --vs once, or once for each of the {others} other seats")
        check_outputs([(record, Kind("record", None))])

        seated = dict(zip(range(1, rules.players), itertools.cycle(specs or [self.best])))
        self.agents = {
            seat: build_agent(
                spec, rules, None if seed is None else derive_seed(seed, seat), trust_code
            )
            for seat, spec in seated.items()
        }
        labels = (spec if others == 1 else f"{spec} ({seat})" for seat, spec in seated.items())
        self.names = ["you", *map(printable, labels)]
        self.results: Counter[int | str | None] = Counter()
        self._adviser: Agent | None = None

    def run(self) -> None:
        """Play until the person quits. Ctrl-C and the end of input are ways to quit."""
        self.screen.say(_HELP)
        try:
            while True:
                self._play_game()
                if not self._wants_more():
                    break
                self.game = self.game.next_game()
        except (KeyboardInterrupt, EOFError):
            self.screen.say(f"\n{self._tally()}")

    def _play_game(self) -> None:
        game, screen = self.game, self.screen
        screen.say(f"\nGame {self.results.total() + 1}. Dealer: {self.names[game.dealer]}")
        try:
            while (seat := game.mover) is not None:
                before = game.position(_YOU)
                if seat == _YOU:
                    move = self._ask_move()
                else:
                    move = ACTION_NAMES[self.agents[seat].move(game.turn())]
                game.play(move)
                if seat != _YOU:
                    screen.say(f"{self.names[seat]} {tell(before, move, screen.card)}")
        finally:
            self._save()
        self.results[game.outcome if game.loser is None else game.loser] += 1
        screen.say(f"\n{describe(game.position(), self.names, screen.card)}\n{self._tally()}")

    def _ask_move(self) -> str:
        screen, position = self.screen, self.game.position(_YOU)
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
                screen.say(f"Not allowed: {self.game.why_not(action)}.")
            elif answer in ("q", "quit", "exit"):
                raise EOFError
            elif answer in ("h", "hint"):
                screen.say(self._hint())
            elif answer in ("r", "rules"):
                screen.say(explain(self.rules))
            else:
                screen.say(_HELP if answer in ("", "?", "help") else f"{brief(answer)}? {_HELP}")

    def _hint(self) -> str:
        spec = "search" if self.best == "champion" else self.best
        self._adviser = self._adviser or build_agent(spec, self.rules, 0)
        return f"{spec}: {self.screen.opinion(self._adviser, self.game.turn())}"

    def _wants_more(self) -> bool:
        while True:
            answer = self.screen.ask("Another game? [Y/n] ")
            if answer in ("", "y", "yes", "n", "no", "q", "quit", "exit"):
                return answer in ("", "y", "yes")

    def _save(self) -> None:
        first, played = self.record, self.results.total()
        if first is None or (played and not self.game.history):
            return
        later = (first.with_stem(f"{first.stem}-{n}") for n in itertools.count(played + 1))
        path = next(path for path in later if not path.exists()) if played else first
        Record.of(self.game, self.names).save(path)
        self.screen.say(f"\nSaved {printable(str(path))}")

    def _tally(self) -> str:
        losses = ", ".join(f"{name} {self.results[seat]}" for seat, name in enumerate(self.names))
        draws, unfinished = self.results["draw"], self.results["unfinished"]
        return f"Losses: {losses}. Draws: {draws}. Unfinished: {unfinished}."
