"""One call on a league: enter agents, play what is missing, and rate."""

import contextlib
import functools
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ...agents.loading import rules_for
from ...agents.specs import is_spec
from ...engine.rules import Rules
from ...support.counts import as_count
from ...support.errors import KozyriError
from ...support.files import PathLike
from ...support.progress import progress_bar
from ...support.workers import in_workers
from ..cast import Cast
from ..ranking import named
from . import matches, ratings
from .leaderboard import Leaderboard
from .roster import Roster
from .store import FILE, Store, open_store

DEFAULT_DEALS, MAX_DEALS = 500, 100_000


def league(
    folder: PathLike,
    agents: Iterable[Any] | Mapping[str, Any] = (),
    game: str | None = None,
    players: int | None = None,
    *,
    deals: int | None = None,
    rules: Mapping[str, Any] | None = None,
    workers: int = 1,
    progress: bool = False,
    trust_code: bool = False,
    **house: Any,
) -> Leaderboard:
    """Enter agents in the league in `folder`, play the games that are missing, and rate everyone.

    agents, game, players, rules: as for `rank`. A league keeps the table that it began with.
    deals: that each agent hosts, in every seating: 500 at first, and then the most so far.
    workers: processes to use, if no agent is given as an object. The result does not depend on it.
    trust_code: run the classes that checkpoints name, and the code that earlier entrants named.

    Ctrl-C returns the ratings so far, with `interrupted` set.
    """
    path, entrants, house = Path(folder).expanduser(), named(agents), {**(rules or {}), **house}
    asked = None if deals is None else as_count("deals", deals, 1, MAX_DEALS)
    workers = as_count("workers", workers, 1, 1024)

    def founders() -> Roster:
        if not entrants:
            raise KozyriError(f"there is no league in {path}; name some agents to start one")
        table = rules_for([agent for _, agent in entrants], game, players, house)
        (roster := Roster(table, trust_code, [])).enter(entrants)
        return roster

    # Built before the file is, so that a mistake leaves nothing behind.
    first = None if (path / FILE).exists() else founders()
    with open_store(path) as store, _scratch(path) as scratch:
        known = [] if store.is_new else store.members()
        if store.is_new:
            roster = first or founders()
            specs = [str(member.spec).lower() for member in roster.members]
            store.found(
                roster.rules,
                asked or DEFAULT_DEALS,
                specs.index("greedy") if "greedy" in specs else 0,
            )
        else:
            roster = Roster(_same_table(store, game, players, house), trust_code, known.copy())
            roster.enter(entrants)
        store.enrol(roster.members[len(known) :], asked or 0)
        return _play(store, roster, scratch, workers, progress)


@contextlib.contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """For stored checkpoints, where a cluster can read them. A killed call's is cleared too."""
    scratch = folder / ".playing"
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _same_table(
    store: Store, game: str | None, players: int | None, house: dict[str, Any]
) -> Rules:
    own = store.settings()[0]
    kept = own.house if game is None or Rules.of(game).game == own.game else {}
    same_size = players is None or as_count("players", players) == own.players
    asked = Rules.of(
        game or own.game,
        own.players if players is None and kept else players,
        **{**(kept if same_size else {}), **house},
    )
    if asked != own:
        raise KozyriError(f"{store.path} is a league of {own}, and cannot play {asked}")
    return own


def _play(store: Store, roster: Roster, scratch: Path, workers: int, progress: bool) -> Leaderboard:
    (rules, deals, anchor), size = store.settings(), len(roster.members)
    results = store.results(size)
    before, owed = len(results.lineups), (deals - matches.hosted(results, size)).clip(0)
    if owed.any():
        roster.call_up(scratch)
    cast = Cast.of(rules, roster.specs, roster.agents, roster.trust_code)
    work = functools.partial(_play_in_worker, cast)
    parallel = workers > 1 and all(map(is_spec, roster.specs.values()))

    interrupted = False
    try:
        with progress_bar("deals", max(owed[list(roster.agents)].sum(), 1), 0, progress) as show:
            while due := matches.next_round(
                results, ratings.fit(results, size), roster.agents, deals, anchor
            ):
                played = (
                    in_workers(work, due, workers, cast.token)
                    if parallel
                    else (matches.play(rules, roster.agents, fixture) for fixture in due)
                )
                with contextlib.closing(played):
                    for fixture, result in zip(due, played, strict=True):
                        store.add(fixture.deals.start, result)
                        results = results.plus(result)
                        show(len(results.lineups) - before, "")
    except KeyboardInterrupt:
        interrupted = True
    results = store.results(size)
    games = (len(results.lineups) - before) * rules.players
    return Leaderboard.of(roster, results, anchor, deals, games, interrupted)


def _play_in_worker(cast: Cast, fixture: matches.Fixture) -> Any:
    return matches.play(cast.rules, cast.agents(), fixture)
