"""`search`: a network, improved by looking ahead."""

from typing import Any

import numpy as np

from ...engine.cards import ACTIONS
from ...engine.state import Array, Seed
from ...engine.turn import Turn, Turns
from ...support.errors import KozyriError
from ..base import Agent
from ..neural import NetworkAgent
from ..specs import as_budget
from . import roots_of
from .playouts import Evaluator, Playouts
from .race import Analysis, Findings, Race, search

_DEPTH = 1.5  # decisions in a playout, over the root of the budget
_TO_THE_END = 300  # decisions in a playout of a network that has no values
_EACH = 2  # budgets that `measure` spends on each move
_DOUBT = 2.0  # A move that is this much less likely, in logs, is charged a whole standard error.
_TOGETHER = 200_000  # the budgets of the games that are searched at once, which bounds memory


class SearchAgent(Agent):
    """A network that looks ahead. Its move depends only on its seed and the mover's observation.

    Args:
        base: The network's agent. It cannot be recurrent, or read the history. One without values
            for the game, such as MaskablePPO's or one that was trained in series, plays every try
            to the end, so it needs a larger budget.
        budget: About how many positions the network is asked about for each decision, on
            average. The limit is 100,000.
        seed: Fixes the sampled worlds.
        rivals: Who plays the other seats in a playout. By default, the network does.
    """

    def __init__(
        self, base: NetworkAgent, budget: object, seed: Seed = None, rivals: Agent | None = None
    ) -> None:
        if base.network.history_size:
            raise KozyriError(
                f"search cannot use the network {base.network.architecture.network}: it reads the "
                "history of moves, and the worlds that search imagines have none"
            )
        if base.needs_turns:
            raise KozyriError(
                f"search cannot use the recurrent network {base.network.architecture.network}: in "
                "each world that it imagines, it would need the memories of rivals whose past it "
                "has not seen"
            )
        self.network, self.budget, self.rivals = base.network, as_budget(budget), rivals
        self.base = base
        super().__init__(base.rules, seed)

    @property
    def slow(self) -> bool:
        return True

    def reseed(self, seed: Seed) -> None:
        super().reseed(seed)
        self._seed = int(self.random.integers(2**62))
        if self.rivals is not None:
            self.rivals.reseed(self._seed)

    def analyse(self, turn: Turn | dict[str, Any]) -> Analysis:
        """Each legal move's value, with its standard error and the network's prior."""
        agent = self._for(turn)
        observations, masks = agent._one(turn)
        return agent.search(observations, masks).analysis(0, masks[0])

    def _assess_batch(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        found, values = self.search(observations, masks), self._no_values(len(masks))
        values[:, 0] = found.values[np.arange(len(masks)), found.best]
        return np.eye(ACTIONS)[found.best], values

    def probabilities(self, observations: Array, masks: Array) -> Array:
        raise KozyriError(
            "the policy of search cannot be read: it would take a search for each position"
        )

    def _choose(self, observations: Array, masks: Array) -> Array:
        actions: Array = masks.argmax(axis=1)
        rows = np.flatnonzero(np.count_nonzero(masks, axis=1) > 1)
        actions[rows] = self.search(observations[rows], masks[rows]).best
        return actions

    def _explain(self, turns: Turns) -> tuple[Array, Array, Array]:
        found = self.search(turns.observations, turns.masks)
        return found.best, found.weights, found.values[np.arange(len(found.best)), found.best]

    def search(self, observations: Array, masks: Array) -> Findings:
        """Search a batch of games, whose evaluations go through the network together."""
        observations, masks = self._checked(observations, masks)
        roots, found = roots_of(self.rules, observations, masks), Findings.blank(len(masks))
        for games in self._groups(np.arange(len(masks))):
            # A cold prior would rule out the moves that search is there to find.
            log_priors = self.base.judge(observations[games], masks[games], tempered=False)[0]
            playouts = self._playouts(games)
            found.put(games, search(playouts, roots[games], self._seed, log_priors, self.budget))
            found.priors[games] = np.exp(log_priors)
            found.evaluations[games] = playouts.evaluator.spent + 1
        return found

    def measure(self, observation: Array, mask: Array) -> tuple[Array, Array, Array]:
        """All legal actions, the best first, with their values and the errors of their gaps to it.

        `search` is quicker, but it tries only the network's likeliest moves, and not equally often.
        """
        seen = self._checked(observation[None], mask[None])
        log_priors = self.base.judge(*seen, tempered=False)[0][0]
        legal, game = np.flatnonzero(mask), np.arange(1)
        actions = legal[np.argsort(-log_priors[legal], kind="stable")]  # The likelier wins a tie.
        playouts, racing = self._playouts(game), np.ones((1, len(actions)), bool)
        race = Race(playouts, roots_of(self.rules, *seen), self._seed, actions[None], racing)
        race.run(game, np.array([max(_EACH * self.budget // playouts.depth, 16)]))
        # Of many moves, one is bound to be lucky, so the network's doubts count against that luck.
        doubts = ((log_priors[actions[0]] - log_priors[actions]) / _DOUBT).clip(max=1)
        values = race.values.means[0] - doubts * race.values.gap_errors(np.zeros_like(game))[0]
        order = np.argsort(-values, kind="stable")
        return actions[order], values[order], race.values.gap_errors(order[:1])[0, order]

    def _groups(self, games: Array) -> list[Array]:
        size = max(_TOGETHER // self.budget, 1)
        return [games[start : start + size] for start in range(0, len(games), size)]

    def _playouts(self, games: Array) -> Playouts:
        """A larger budget buys both longer playouts and more of them."""
        has_values = self.network.architecture.values_a_game
        depth = max(round(_DEPTH * self.budget**0.5), 1) if has_values else _TO_THE_END
        return Playouts(
            Evaluator(self.rules, self.base.judge, len(games)), depth, has_values, self.rivals
        )
