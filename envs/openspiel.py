"""Both games as `pyspiel` games. Chance deals the whole deck, and the engine plays on from it.

Chance deals each hand in rising order, with the right odds, so that a small table's tree has each
deal once.
"""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyspiel

from ..engine.cards import ACTION_NAMES, ACTIONS, CARDS, parse_card
from ..engine.game import Game
from ..engine.observation import layout
from ..engine.position import describe
from ..engine.rules import GAMES, Rules
from ..engine.state import Array
from ..engine.turn import Turn
from ..support.errors import KozyriError


def load(rules: Rules) -> Any:
    return pyspiel.load_game(f"kozyri_{rules.game}", _parameters(rules))


def _parameters(rules: Rules) -> dict[str, Any]:
    """OpenSpiel's parameters cannot be lists, so those are joined, as in `take=1_3_all`."""
    house = {k: "_".join(map(str, v)) if isinstance(v, list) else v for k, v in rules.house.items()}
    return {"players": rules.players, **house}


def _game_type(game: str) -> Any:
    kinds, defaults = pyspiel.GameType, _parameters(Rules.of(game))
    return kinds(
        short_name=f"kozyri_{game}",
        long_name=GAMES[game].title,
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=kinds.ChanceMode.EXPLICIT_STOCHASTIC,
        information=kinds.Information.IMPERFECT_INFORMATION,
        utility=kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.TERMINAL,
        max_num_players=GAMES[game].max_players,
        min_num_players=2,
        provides_information_state_string=True,
        provides_information_state_tensor=True,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification={k: "" if k == "trumps" else v for k, v in defaults.items()},
    )


class SpielGame(pyspiel.Game):  # type: ignore[misc]
    short_name: str

    def __reduce__(self) -> Any:
        return load, (self.rules,)

    def __init__(self, parameters: dict[str, Any] | None = None) -> None:
        house = {key: value for key, value in (parameters or {}).items() if value != ""}
        house |= {key: house[key].split("_") for key in house.keys() & {"take", "trumps"}}
        self.rules = rules = Rules.of(self.short_name, house.pop("players", None), **house)
        info = pyspiel.GameInfo(
            num_distinct_actions=ACTIONS,
            max_chance_outcomes=CARDS,
            num_players=rules.players,
            min_utility=-1.0,
            max_utility=1 / (rules.players - 1),
            utility_sum=0.0,
            max_game_length=rules.max_moves,
        )
        super().__init__(_game_type(rules.game), info, _parameters(rules))

    def new_initial_state(self) -> "SpielState":
        return SpielState(self)

    def max_chance_nodes_in_history(self) -> int:
        return len(self.rules.cards)

    def make_py_observer(self, kind: Any = None, parameters: Any = None) -> "_Observer":
        if parameters or (kind and kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER):
            raise KozyriError("these games are observed only as one seat knows them")
        recall, public = (kind.perfect_recall, kind.public_info) if kind else (False, True)
        return _Observer(self.rules, recall, public)


class SpielState(pyspiel.State):  # type: ignore[misc]
    def __init__(self, game: SpielGame) -> None:
        super().__init__(game)
        self.rules = game.rules
        self.game: Game | None = None  # until all is dealt
        self.dealt: list[int] = []  # hand after hand, then the turned card and the stock
        self.recalled = [f"seat {seat}" for seat in range(self.rules.players)]
        self.received: list[list[tuple[str, ...]]] = []  # by seat: its deal, and then each draw

    def current_player(self) -> Any:
        if self.game is None:
            return pyspiel.PlayerId.CHANCE
        return pyspiel.PlayerId.TERMINAL if self.game.over else self.game.mover

    def is_terminal(self) -> bool:
        return self.game is not None and self.game.over

    def returns(self) -> list[float]:
        return list(self.game.rewards) if self.game else [0.0] * self.rules.players

    def turn(self) -> Turn:
        """The mover's turn, for any of kozyri's agents."""
        if self.game is None:
            raise KozyriError("the cards are still being dealt")
        return self.game.turn()

    def chance_outcomes(self) -> list[tuple[int, float]]:
        left, at = [card for card in self.rules.cards if card not in self.dealt], len(self.dealt)
        hand = next((hand for hand in _hands(self.rules) if at in hand), range(at, at + 1))
        higher = [card for card in left if at == hand.start or card > self.dealt[-1]]
        needed = hand.stop - at
        ways = [math.comb(len(higher) - 1 - place, needed - 1) for place in range(len(higher))]
        return [(card, n / sum(ways)) for card, n in zip(higher, ways, strict=True) if n]

    def resample_from_infostate(self, seat: int, uniform: Callable[[], float]) -> "SpielState":
        """The same moves, from a deal in which the cards that `seat` has not seen are shuffled."""
        if self.game is None:
            raise KozyriError("the cards are still being dealt")
        position = self.game.position(seat)
        seen = {*sum(position.hands, ()), *position.pile, *position.removed, position.turned}
        unseen = [card for card in self.rules.cards if ACTION_NAMES[card] not in seen]
        moved = dict(zip(unseen, sorted(unseen, key=lambda _: uniform()), strict=True))
        dealt = [moved.get(card, card) for card in self.dealt]
        for hand in _hands(self.rules):
            dealt[hand.start : hand.stop] = sorted(dealt[hand.start : hand.stop])
        state: SpielState = self.get_game().new_initial_state()
        for action in (*dealt, *self.history()[len(dealt) :]):
            state.apply_action(action)
        return state

    def _legal_actions(self, _seat: int) -> list[int]:
        return (
            [] if self.game is None else np.flatnonzero(self.game.observe()["action_mask"]).tolist()
        )

    def _apply_action(self, action: int) -> None:
        if self.game is not None:
            mover, stock = self.game.mover or 0, self.game.stock
            self.game.play(action)
            self.recalled = [f"{past} {ACTION_NAMES[action]}" for past in self.recalled]
            if drawn := stock[: len(stock) - len(self.game.stock)]:
                self.recalled[mover] += f" (+{' '.join(sorted(drawn))})"
                self.received[mover].append(tuple(sorted(drawn)))
            return
        self.dealt.append(parse_card(action))
        if len(self.dealt) == len(self.rules.cards):
            rules, hands = self.rules, _hands(self.rules)
            order = [hand[n] for n in range(len(hands[0])) for hand in hands if n < len(hand)]
            deck = [self.dealt[at] for at in order] + self.dealt[len(order) :]
            self.game = Game(rules.game, rules.players, seed=0, deck=deck, **rules.house)
            for seat in range(rules.players):
                start = self.game.position(seat)
                hand, turned = " ".join(start.hands[seat]), start.turned or "nothing"
                self.recalled[seat] += f" holds {hand} of {start.hand_sizes}, {turned} is turned:"
                self.received.append([tuple(start.hands[seat])])

    def _action_to_string(self, player: int, action: int) -> str:
        return ("deal " if player == pyspiel.PlayerId.CHANCE else "") + ACTION_NAMES[action]

    def __str__(self) -> str:
        dealt = "Dealt: " + " ".join(ACTION_NAMES[card] for card in self.dealt)
        return f"{dealt}\n{self.game}" if self.game else dealt


def _hands(rules: Rules) -> list[range]:
    """The places of each seat's cards among those that chance deals."""
    total = rules.players * rules.hand_size if rules.hand_size else len(rules.cards)
    sizes = [len(range(seat, total, rules.players)) for seat in range(rules.players)]
    return [range(sum(sizes[:seat]), sum(sizes[: seat + 1])) for seat in range(rules.players)]


class _Observer:
    """What one seat knows, now or since the deal, and with or without what all can see."""

    def __init__(self, rules: Rules, recall: bool, public: bool) -> None:
        self._recall, self._public = recall, public
        self._shapes: dict[str, tuple[int, ...]] = (
            {"observation": (layout(rules.players).size,)} if public else {"hand": (CARDS,)}
        )
        if recall:
            self._shapes |= {"seat": (rules.players,), "dealt": (CARDS,), "drawn": (CARDS,)}
        if recall and public:
            self._shapes["moves"] = rules.max_moves, ACTIONS

    @functools.cached_property
    def tensor(self) -> Array:
        """It is made on demand, since it is large and an algorithm may want only strings."""
        return np.zeros(sum(map(math.prod, self._shapes.values())), np.float32)

    @functools.cached_property
    def dict(self) -> Mapping[str, Array]:
        parts = np.split(self.tensor, np.cumsum([*map(math.prod, self._shapes.values())]))
        return {n: p.reshape(s) for (n, s), p in zip(self._shapes.items(), parts, strict=False)}

    def set_from(self, state: SpielState, seat: int) -> None:
        self.tensor[:], parts = 0, self.dict
        if self._recall:
            parts["seat"][seat] = 1
        if state.game is None:
            return
        if self._public:
            parts["observation"][:] = state.game.observe(seat)["observation"]
        else:
            parts["hand"][_numbers(state.game.hands[seat])] = 1
        if self._recall:
            dealt, *draws = state.received[seat]
            parts["dealt"][_numbers(dealt)] = 1
            for number, cards in enumerate(draws, 1):
                parts["drawn"][_numbers(cards)] = number / CARDS
        if self._recall and self._public:
            moves = state.history()[len(state.dealt) :]
            parts["moves"][range(len(moves)), moves] = 1

    def string_from(self, state: SpielState, seat: int) -> str:
        if state.game is None or (self._public and self._recall):
            return state.recalled[seat]
        if self._public:
            return describe(state.game.position(seat))
        past = "".join(f" (+{' '.join(cards)})" for cards in state.received[seat] * self._recall)
        return f"seat {seat} holds {' '.join(state.game.hands[seat])}{past}"


def _numbers(cards: Iterable[str]) -> list[int]:
    return [parse_card(card) for card in cards]


for _name in GAMES:
    pyspiel.register_game(_game_type(_name), type("SpielGame", (SpielGame,), {"short_name": _name}))
