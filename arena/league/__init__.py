"""`league`: enter agents in a leaderboard that lasts, play what is missing, and rate everyone."""

import contextlib
import functools
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...agents.loading import rules_for
from ...agents.specs import Spec, listed, name_of
from ...agents.tables import Home, choose_table
from ...engine.rules import Rules
from ...runner.job import Job
from ...support.arguments import as_count
from ...support.errors import KozyriError, brief, suggest
from ...support.files import PathLike
from ...support.imports import forget_files
from ...support.plain import as_plain
from ...support.warning import listening
from ..rank import named
from . import pairing, ratings
from .leaderboard import Leaderboard
from .members import Applicant, Roster
from .rounds import Activity, play_rounds
from .store import FILE, Outcomes, Store, open_store

DEFAULT_DEALS, MAX_DEALS = 500, 100_000


@listening()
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
    remove: str | Iterable[str] | None = None,
    on_illegal: str = "stop",
    journal: PathLike | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    transcripts: PathLike | None = None,
    **house: Any,
) -> Leaderboard:
    """Enter agents in the league in `folder`, play the games that are missing, and rate everyone.

    Each match is saved as it ends. After a kill or an error, the same call goes on, and ends with
    the same ratings as an unbroken one. Ctrl-C returns the ratings so far, with `interrupted` set.
    The other arguments are those of `rank`.

    Args:
        folder: Where the league is kept. It keeps the table that it began with.
        agents: The agents to enter. A league has room for 500.
        deals: How many each agent hosts, up to 100,000. It is 500 at first, and never falls.
        trust_code: Run the classes that checkpoints name, and the code that earlier members named.
        remove: The names of members to take out first, with every game that they sat in.
    """
    path, given = Path(folder).expanduser(), named(agents)
    house = as_plain({**(rules or {}), **house})
    asked = None if deals is None else as_count("deals", deals, 1, MAX_DEALS)
    leaving = [] if remove is None else [*map(name_of, listed(remove))]
    job = Job(
        workers,
        progress,
        trust_code,
        on_illegal,
        journal,
        concurrency,
        max_calls,
        transcripts,
        path,
    )
    forget_files()  # A user's file may load weights at its top, and those may have changed.

    def applicants_at(table: Rules) -> list[Applicant]:
        return [Applicant.of(job, name, spec, table) for name, spec in given]

    with contextlib.ExitStack() as opened:
        # A new league's agents are built first, so that a mistake leaves nothing behind.
        is_new = not (path / FILE).exists()
        table = _first_table(path, given, leaving, game, players, house) if is_new else None
        opened.enter_context(job)
        applicants = applicants_at(table) if table else []
        store = opened.enter_context(open_store(path))
        if store.is_new:
            first = table or _first_table(path, given, leaving, game, players, house)
            store.found(first, asked or DEFAULT_DEALS)
        if (own := _same_table(store, game, players, house)) != table:
            applicants = applicants_at(own)
        roster, activity = Roster(own, []), Activity()
        call_up = functools.cache(lambda: roster.call_up(job, opened.enter_context(_scratch(path))))
        _enrol(store, roster, applicants, leaving, asked or 0, call_up)

        if _lacks_games(store) and store.read_only:
            roster.warnings.append(
                f"{store.path} is read-only, so its missing games are not played."
            )
        elif _lacks_games(store):
            call_up()
            store.enrol(roster.members, *store.settings()[1:])
            play_rounds(job, store, roster, activity)
        roster.members, (_, most, anchor) = store.members(), store.settings()
        results = store.results(len(roster.members))
    advice = "The games so far are kept."
    if culprit := getattr(job.stop, "agent", None):
        advice += f" {culprit} sits out until it is named again, and --remove takes it out."
    return job.finish(Leaderboard.of(job, roster, results, anchor, most, activity), advice)


def _first_table(
    path: Path,
    given: Sequence[tuple[str, Spec]],
    leaving: Sequence[str],
    game: str | None,
    players: int | None,
    house: dict[str, Any],
) -> Rules:
    if leaving or not given:
        advice = "" if leaving else "; name some agents to start one"
        raise KozyriError(f"there is no league in {path}{advice}")
    return rules_for([spec for _, spec in given], game, players, house)


def _enrol(
    store: Store,
    roster: Roster,
    applicants: Sequence[Applicant],
    leaving: Sequence[str],
    deals: int,
    call_up: Callable[[], None],
) -> None:
    """Remove and add members, all together or not at all."""
    known, (_, most, anchor) = store.members(), store.settings()
    if store.read_only:
        roster.members = known.copy()
        roster.enter(applicants)
        if leaving or deals > most or len(roster.members) > len(known):
            raise KozyriError(f"cannot change {store.path}: it is read-only")
        return

    names = [member.name for member in known]
    for name in leaving:
        if name not in names:
            raise KozyriError(f"the league has no agent {brief(name)}; {suggest(name, names)}")
    gone = {names.index(name) for name in leaving}
    named_again = {n for n, member in enumerate(known) if any(e.may_be(member) for e in applicants)}
    if failed := {n for n, member in enumerate(known) if member.failed} - named_again:
        gameless = failed - gone - set(store.results(len(known)).lineups.ravel().tolist())
        roster.warnings += [f"{names[n]} failed before any game, and has left." for n in gameless]
        gone |= gameless
    if gone:
        games = store.results(len(known))
        store.remove(gone)
    roster.members = store.members()
    roster.enter(applicants)
    if not roster.members:
        raise KozyriError(f"that would leave no agent; to end the league, delete {store.path}")
    if not known or anchor in gone:
        specs = [str(member.spec).lower() for member in roster.members]
        anchor = specs.index("greedy") if "greedy" in specs else 0
    else:
        anchor -= sum(number < anchor for number in gone)
    if leaving:
        _check_linked(roster, games, gone, anchor, call_up)
    store.enrol(roster.members, deals, anchor)


def _check_linked(
    roster: Roster, games: Outcomes, gone: set[int], anchor: int, call_up: Callable[[], None]
) -> None:
    """Refuse a removal that would part members for good, because one side cannot play."""
    size = len(roster.members)
    old_ids = [number for number in range(size + len(gone)) if number not in gone]
    staying = ~np.isin(games.lineups, [*gone]).any(axis=1)
    left = games._replace(lineups=np.searchsorted(old_ids, games.lineups[staying]))
    before = ratings.groups_of(games, size + len(gone))[old_ids]

    def parted() -> list[str]:
        after = ratings.groups_of(left, size, roster.entrants)
        apart = (before == before[anchor]) & (after != after[anchor])
        return [roster.members[number].name for number in np.flatnonzero(apart)]

    if parted():
        call_up()
    if names := parted():
        absent = [
            m.name for number, m in enumerate(roster.members) if number not in roster.entrants
        ]
        raise KozyriError(
            f"after that removal, no game would link {', '.join(names)} to "
            f"{roster.members[anchor].name}, so they could not be ranked together. Name the agents "
            f"that cannot play now ({', '.join(absent)}) in the same call, or remove those too"
        )


def _lacks_games(store: Store) -> bool:
    size = len(store.members())
    results = store.results(size)
    is_split = ratings.groups_of(results, size).any()
    is_short = pairing.hosted(results, size).min() < store.settings()[1]
    return size > 1 and bool(is_short or is_split or store.rest_of_round(size))


@contextlib.contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A folder for stored checkpoints, which a cluster can read. It is removed afterwards."""
    scratch = folder / ".playing"
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _same_table(
    store: Store, game: str | None, players: int | None, house: dict[str, Any]
) -> Rules:
    own = store.settings()[0]
    asked = choose_table([Home(str(store.path), [own])], game, players, house)
    if asked != own:
        raise KozyriError(f"{store.path} is a league of {own}, and cannot play {asked}")
    return own
