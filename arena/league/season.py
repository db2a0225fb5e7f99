"""One call on a league: enter agents, play what is missing, and rate."""

import contextlib
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...agents.loading import rules_for
from ...engine.rules import Rules
from ...runner.calls import Calls
from ...support.arguments import as_count, one_of
from ...support.errors import KozyriError, brief, suggest
from ...support.files import PathLike
from ...support.imports import forget_files
from ...support.plain import as_plain
from ..rank import named
from . import matches
from .leaderboard import Leaderboard
from .members import Entrant, Roster
from .rounds import Rounds, Tally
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
    remove: str | Iterable[str] | None = None,
    on_illegal: str = "stop",
    journal: PathLike | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    transcripts: PathLike | None = None,
    **house: Any,
) -> Leaderboard:
    """Enter agents in the league in `folder`, play the games that are missing, and rate everyone.

    agents, game, players, rules: as for `rank`. A league keeps the table that it began with.
    deals: that each agent hosts, in every seating: 500 at first, and then the most so far.
    workers: processes to use, if no agent is given as an object. The result does not depend on it.
    trust_code: run the classes that checkpoints name, and the code that earlier entrants named.
    remove: the names of members to take out first, with every game that they sat in.
    on_illegal, journal, concurrency, max_calls, transcripts: as for `rank`.

    Ctrl-C returns the ratings so far, with `interrupted` set. After an agent's error, they are
    the `report` of the `AgentError`.
    """
    path, given = Path(folder).expanduser(), named(agents)
    house = as_plain({**(rules or {}), **house})
    asked = None if deals is None else as_count("deals", deals, 1, MAX_DEALS)
    workers = as_count("workers", workers, 1, 1024)
    forgiving = one_of("on_illegal", on_illegal, ("stop", "random")) == "random"
    leaving = [] if remove is None else [name for name, _ in named(remove)]
    calls = Calls(journal, concurrency, max_calls, transcripts)
    forget_files()  # a file that loads its weights at its top must load those of today

    def entrants_at(table: Rules) -> list[Entrant]:
        return [Entrant.of(name, agent, table, trust_code, calls) for name, agent in given]

    with contextlib.ExitStack() as opened:
        table, entrants = None, []
        if not (path / FILE).exists():  # so that a mistake leaves nothing behind
            table = _first_table(path, given, leaving, game, players, house)
        opened.enter_context(calls)
        if table:
            entrants = entrants_at(table)
        store = opened.enter_context(open_store(path))
        if store.is_new:
            first = table or _first_table(path, given, leaving, game, players, house)
            store.found(first, asked or DEFAULT_DEALS)
        if (own := _same_table(store, game, players, house)) != table:
            entrants = entrants_at(own)
        roster = _enrol(store, Roster(own, trust_code, []), entrants, leaving, asked or 0)

        tally = Tally()
        if _lacks_games(store) and store.read_only:
            roster.warnings.append(
                f"{store.path} is read-only, so its missing games are not played."
            )
        elif _lacks_games(store):
            roster.call_up(opened.enter_context(_scratch(path)), calls)
            store.enrol(roster.members, *store.settings()[1:])
            tally = Rounds(store, roster, calls, workers, forgiving).play(progress)
        roster.members, (_, most, anchor) = store.members(), store.settings()
        board = Leaderboard.of(roster, store.results(len(roster.members)), anchor, most, tally)
    if isinstance(tally.stop, KozyriError) and not board.out_of_calls:
        raise _with_report(tally.stop, board) from tally.stop.__cause__
    return board


def _with_report(error: KozyriError, board: Leaderboard) -> KozyriError:
    advice = ""
    if culprit := getattr(error, "agent", None):
        advice = f" {culprit} sits out until it is named again, and --remove takes it out."
    error.args = (f"{error}\nThe games so far are kept.{advice}",)
    error.report = board
    return error


def _first_table(
    path: Path,
    given: Sequence[tuple[str, Any]],
    leaving: Sequence[str],
    game: str | None,
    players: int | None,
    house: dict[str, Any],
) -> Rules:
    if leaving or not given:
        advice = "" if leaving else "; name some agents to start one"
        raise KozyriError(f"there is no league in {path}{advice}")
    return rules_for([agent for _, agent in given], game, players, house)


def _enrol(
    store: Store, roster: Roster, entrants: Sequence[Entrant], leaving: Sequence[str], deals: int
) -> Roster:
    """Remove and add members, all together or not at all."""
    known, (_, most, anchor) = store.members(), store.settings()
    if store.read_only:
        roster.members = known.copy()
        roster.enter(entrants)
        if leaving or deals > most or len(roster.members) > len(known):
            raise KozyriError(f"cannot change {store.path}: it is read-only")
        return roster

    names = [member.name for member in known]
    for name in leaving:
        if name not in names:
            raise KozyriError(f"the league has no agent {brief(name)}; {suggest(name, names)}")
    gone = {names.index(name) for name in leaving}
    named_again = {n for n, member in enumerate(known) if any(e.may_be(member) for e in entrants)}
    if failed := {n for n, member in enumerate(known) if member.failed} - named_again:
        gameless = failed - gone - set(store.results(len(known)).lineups.ravel().tolist())
        roster.warnings += [f"{names[n]} failed before any game, and has left." for n in gameless]
        gone |= gameless
    if gone:
        store.remove(gone)
    roster.members = store.members()
    roster.enter(entrants)
    if not roster.members:
        raise KozyriError(f"that would leave no agent; to end the league, delete {store.path}")
    if not known or anchor in gone:
        specs = [str(member.spec).lower() for member in roster.members]
        anchor = specs.index("greedy") if "greedy" in specs else 0
    else:
        anchor -= sum(number < anchor for number in gone)
    store.enrol(roster.members, deals, anchor)
    return roster


def _lacks_games(store: Store) -> bool:
    size = len(store.members())
    fewest = int(matches.hosted(store.results(size), size).min())
    return size > 1 and fewest < store.settings()[1]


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
