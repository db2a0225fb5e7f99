"""`kozyri play`: a person in seat 0, for a series of games."""

import itertools
from pathlib import Path

from ..engine.cards import ACTION_NAMES, find_action
from ..engine.game import Game
from ..engine.rules import Rules
from ..engine.story import explain, tell
from ..engine.text import describe
from ..person.series import ADVISER, Series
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
        self.screen.say(_HELP)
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
                screen.say(self._hint())
            elif answer in ("r", "rules"):
                screen.say(explain(self.rules))
            else:
                screen.say(_HELP if answer in ("", "?", "help") else f"{brief(answer)}? {_HELP}")

    def _hint(self) -> str:
        opinion = self.screen.opinion(self.series.adviser(), self.series.game.turn())
        return f"{ADVISER}: {opinion}"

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
