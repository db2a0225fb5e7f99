"""Playing the games that a league lacks, round by round."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...agents.calls import Usage
from ...engine.state import Array, derive_seed, new_states
from ...runner.job import Entrant, Job
from ...runner.match import Match, Seeds
from ...runner.paid import model_in
from . import pairing, ratings
from .members import Roster
from .store import Fixture, Outcomes, Store

_DEALS, _AGENTS = 300, 302  # A ranking uses other streams of a seed.


class Activity:
    """The games that one call has played, and what each member's moves took in them."""

    def __init__(self) -> None:
        self.games = 0
        self.usage: dict[str, Usage] = defaultdict(Usage)


def play_rounds(job: Job, store: Store, roster: Roster, activity: Activity) -> None:
    """Play until all who can play have hosted their deals. Each match is saved as it ends."""
    entrants, names = roster.entrants, [member.name for member in roster.members]
    agents = {number: entrant.agent for number, entrant in entrants.items()}
    (_, deals, anchor), size = store.settings(), len(names)
    results = store.results(size)
    owed = (deals - pairing.hosted(results, size)).clip(0)[list(agents)]
    due = [left for left in store.rest_of_round(size) if agents.keys() >= set(left.lineup)]
    with job.playing("deals", max(owed.sum(), 1)):
        job.expect(("league", store.path.resolve()), _seats(roster, owed))
        while True:
            tasks = (_Meeting.of(fixture, entrants, names) for fixture in due)
            played = zip(job.play([*entrants.values()], tasks), due, strict=True)
            saved = [_save(store, fixture, *found, names, activity) for found, fixture in played]
            results = results.plus(*saved)
            fitted, first = ratings.fit(results, size), [*map(store.next_deal, range(size))]
            if not (due := pairing.next_round(results, fitted, agents, deals, anchor, first)):
                break
            store.begin_round(due)
    for number, agent in agents.items():
        if model := model_in(agent):
            store.note_models(number, model.reported)
    if (culprit := getattr(job.stop, "agent", None)) in names:
        store.note_failure(names.index(culprit))


def _seats(roster: Roster, owed: Array) -> dict[Entrant, float]:
    """About how many seats each will hold, as the host of the deals that it owes and as a guest."""
    players, size = roster.rules.players, len(owed)
    as_host = max(players / max(size, 1), 1)
    as_guest = (players - as_host) / max(size - 1, 1)
    seats = players * (owed * as_host + (owed.sum() - owed) * as_guest)
    return dict(zip(roster.entrants.values(), seats.tolist(), strict=True))


def _save(
    store: Store,
    fixture: Fixture,
    outcomes: Outcomes,
    usage: Array,
    names: Sequence[str],
    activity: Activity,
) -> Outcomes:
    """Save the deals that are new. A match that was cut short is played again from its start."""
    first = max(store.next_deal(fixture.lineup[0]), fixture.deals.start)
    new = slice(first - fixture.deals.start, None)
    outcomes = Outcomes(*(column[new] for column in outcomes))
    used = dict(zip(sorted(set(fixture.lineup)), map(Usage.of, usage[new].sum(0)), strict=True))
    store.add(first, outcomes, {number: own.illegal_moves for number, own in used.items()})
    activity.games += outcomes.outcomes.size
    for number, own in used.items():
        activity.usage[names[number]] = activity.usage[names[number]].plus(own)
    return outcomes


class _Meeting(NamedTuple):
    """A job's task: one fixture, with its entrants and their names in order of id."""

    fixture: Fixture
    entrants: Sequence[Entrant]
    names: Sequence[str]

    @classmethod
    def of(
        cls, fixture: Fixture, entrants: Mapping[int, Entrant], names: Sequence[str]
    ) -> "_Meeting":
        seated = sorted(set(fixture.lineup))
        return cls(fixture, [entrants[n] for n in seated], [names[n] for n in seated])

    def matches(self) -> list[Match]:
        (lineup, deals), rules = self.fixture, self.entrants[0].rules
        numbers, places = (part.tolist() for part in np.unique(lineup, return_inverse=True))
        keys, players = (lineup[0], deals.start), rules.players
        streams = [derive_seed(0, _AGENTS, *keys, number) for number in numbers]
        match = Match(
            rules,
            [entrant.agent for entrant in self.entrants],
            self.names,
            Seeds(derive_seed(0, _AGENTS, *keys), streams),
            new_states(rules, len(deals), derive_seed(0, _DEALS, *keys)).repeat(players),
            np.tile([np.roll(places, shift) for shift in range(players)], (len(deals), 1)),
            np.repeat(deals, players),
        )
        return [match]

    def result(self, matches: Sequence[Match]) -> tuple[Outcomes, Array]:
        """The outcomes, and the usage as (deals, entrants, the fields of `Usage`)."""
        (match,) = matches
        shape, states, usage = (-1, match.rules.players), match.states[: match.kept], match.usage
        blamed, ends = (states[k].astype(np.int64).reshape(shape) for k in ("blamed", "outcome"))
        outcomes = Outcomes(np.tile(self.fixture.lineup, (len(blamed), 1)), blamed, ends)
        return outcomes, usage.reshape(*shape, *usage.shape[1:]).sum(axis=1)
