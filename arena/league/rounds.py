"""Playing the games that a league lacks, round by round."""

import contextlib
import functools
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field

from ...agents.calls import Usage
from ...agents.identity import BY_MOVES, identity_of
from ...agents.specs import is_spec
from ...runner.calls import Calls
from ...support.errors import KozyriError
from ...support.progress import progress_bar
from ...support.workers import in_workers
from ..cast import Cast
from . import matches, ratings
from .matches import Played, Terms
from .members import Roster
from .store import Fixture, Outcomes, Store

_verified: set[tuple[object, int]] = set()  # in a worker: members, each with the token of its cast


@dataclass
class Tally:
    """What one call has played."""

    games: int = 0
    usage: dict[str, Usage] = field(default_factory=dict)
    stop: KeyboardInterrupt | KozyriError | None = None  # what ended it early


@dataclass
class Rounds:
    store: Store
    roster: Roster
    calls: Calls
    workers: int
    forgiving: bool

    def play(self, progress: bool) -> Tally:
        """Each match is saved as it ends."""
        tally, names = Tally(), [member.name for member in self.roster.members]
        try:
            self._play(Terms(self.roster.rules, names, self.forgiving), tally, progress)
        except (KeyboardInterrupt, KozyriError) as stop:
            tally.stop = stop
            if (culprit := getattr(stop, "agent", None)) in names:
                self.store.note_failure(names.index(culprit))
        return tally

    def _play(self, terms: Terms, tally: Tally, progress: bool) -> None:
        store, roster, agents = self.store, self.roster, self.roster.agents
        (rules, deals, anchor), size = store.settings(), len(roster.members)
        results, cast = store.results(size), Cast.of(rules, roster.specs, agents, roster.trust_code)
        owed = (deals - matches.hosted(results, size)).clip(0)[list(agents)].sum()
        due = [left for left in store.rest_of_round(size) if agents.keys() >= set(left.lineup)]
        with progress_bar("deals", max(owed, 1), 0, progress) as show:
            while True:
                outcomes = []
                with contextlib.closing(self._results(terms, cast, due)) as finished:
                    for played, fixture in zip(finished, due, strict=True):
                        outcomes.append(self._save(fixture, played, tally))
                        show(tally.games // rules.players, "")
                results = results.plus(*outcomes)
                fitted, first = ratings.fit(results, size), [*map(store.next_deal, range(size))]
                if not (due := matches.next_round(results, fitted, agents, deals, anchor, first)):
                    return
                store.begin_round(due)

    def _save(self, fixture: Fixture, played: Played, tally: Tally) -> Outcomes:
        """A match that was cut short is played again from its start, so that it goes the same."""
        first = max(self.store.next_deal(fixture.lineup[0]), fixture.deals.start)
        ends, usage = played.after(first - fixture.deals.start)
        self.store.add(first, ends, {number: used.illegal_moves for number, used in usage.items()})
        tally.games += ends.outcomes.size
        for number, used in usage.items():
            name = self.roster.members[number].name
            tally.usage[name] = tally.usage.get(name, Usage()).plus(used)
        return ends

    def _results(
        self, terms: Terms, cast: Cast, due: Sequence[Fixture]
    ) -> Generator[Played, None, None]:
        roster, agents = self.roster, self.roster.agents
        by_spec = all(map(is_spec, roster.specs.values()))
        if due and self.workers > 1 and by_spec and not self.calls.in_use(agents.values()):
            identities = [member.identity or "" for member in roster.members]
            work = functools.partial(_play_in_worker, terms, cast, identities)
            yield from in_workers(work, due, self.workers, cast.token)
            return
        batches = ([terms.match(agents, fixture)] for fixture in due)
        with contextlib.closing(self.calls.play(agents.values(), batches)) as finished:
            for (match,), fixture in zip(finished, due, strict=True):
                yield matches.result_of(match, fixture)


def _play_in_worker(
    terms: Terms, cast: Cast, identities: Sequence[str], fixture: Fixture
) -> Played:
    """A worker imports a user's code for itself, and may find it newer than its caller has it."""
    agents = cast.agents()
    for number in set(fixture.lineup):
        if identities[number].startswith(BY_MOVES) and (cast.token, number) not in _verified:
            if identity_of(agents[number]) != identities[number]:
                raise KozyriError(
                    f"{terms.names[number]} plays otherwise in a new process. If its files have "
                    "changed, start Python again; or else use one worker"
                )
            _verified.add((cast.token, number))
    (match := terms.match(agents, fixture)).run()
    return matches.result_of(match, fixture)
