"""The one runner of jobs, under `rank`, `bench`, `league`, `collect` and `compare`.

A command enters its agents, and says which games to play as *tasks*. The job plays those in this
process or in workers, looks after slow agents' calls, shows the progress, and keeps what was done
if it has to stop:

    with Job(workers, progress) as job:
        entrants = [job.enter(spec, rules) for spec in specs]
        with job.playing("deals", total):
            job.expect(settings, games)
            for part in job.play(entrants, tasks):
                ...
    return job.finish(result)
"""

import contextlib
import itertools
import json
import sys
import threading
import uuid
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from ..agents.base import Agent
from ..agents.calls import MAX_CONCURRENCY
from ..agents.identity import (
    BY_MOVES,
    PROBE_CALLS,
    UNREPEATABLE,
    declared_identity,
    earlier_identities,
    identity_of,
    without_source,
)
from ..agents.loading import build_agent
from ..agents.mixture import MixtureAgent, members_of
from ..agents.players import Cast, plays_one_game
from ..agents.specs import Spec
from ..agents.user import UserAgent, move_by_move
from ..engine.rules import Rules
from ..support.arguments import as_count, one_of
from ..support.errors import AgentError, KozyriError
from ..support.files import PathLike
from ..support.imports import handed_in
from ..support.outputs import check_outputs, check_writable
from ..support.progress import progress_bar
from ..support.signals import GRACE
from ..support.warning import say
from ..support.workers import in_workers
from .estimate import calls_in
from .journal import JOURNAL, Journal
from .match import Match
from .monitor import Budget, CallMonitor, OutOfCalls, Replay
from .paid import discard, enter_model, model_in, open_journal
from .scheduler import CallPolicy, MatchGroup, Scheduler

_AHEAD = 16  # The most tasks for each worker whose results may wait in memory.
_worker = threading.local()  # It holds the agents that a worker has built for its latest job.
# For each journal or league, the instances of its latest job, each with how that job left it. One
# that is passed again is the same agent there, although it has played.
_left: dict[Path, dict[int, tuple[Cast, object]]] = {}

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Task(Protocol[T_co]):
    """Some games whose result depends on the task alone. It may be pickled for a worker."""

    def matches(self) -> MatchGroup:
        """Deal its matches, which are all on the same deals."""

    def result(self, matches: Any) -> T_co:
        """What those matches have shown, in the rows that they have `kept`."""


class Stoppable(Protocol):
    """A job's result must say whether it is only a part: see `Job.stop` and `Job.refusal`."""

    @property
    def interrupted(self) -> bool: ...

    @property
    def warnings(self) -> Sequence[str]: ...


S = TypeVar("S", bound=Stoppable)


class Entrant:
    """An agent at a table. A worker is sent its spec, and builds the agent once for a job."""

    def __init__(self, job: "Job", spec: Spec, rules: Rules) -> None:
        self.spec, self.rules = spec, rules
        self.identity: str | None = None  # It is set once the job has been asked for it.
        self._trust_code, self._forgiving = job.trust_code, job.on_illegal == "random"
        self._job, self._key = job.token, uuid.uuid4()
        self._agent: Agent | None = self._build()
        # A worker cannot import the class of a notebook's network, so it is sent along.
        networks = (getattr(member, "network", None) for member in members_of(self._agent))
        named = {network.architecture.network for network in networks if network}
        self._classes = {name: handed_in[name] for name in named & handed_in.keys()}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_agent": None}

    @property
    def description(self) -> str:
        """What its spec names, in words that are the same from any folder."""
        return " ".join([self.spec.name, *map(_path_in, self.spec.members)])

    @property
    def agent(self) -> Agent:
        if self._agent is None:
            if getattr(_worker, "job", None) != self._job:
                _worker.job, _worker.agents = self._job, {}
            if self._key not in _worker.agents:
                _worker.agents[self._key] = self._build_again()
            self._agent = _worker.agents[self._key]
        return self._agent

    def _build(self) -> Agent:
        agent = build_agent(self.spec, self.rules, 0, self._trust_code)
        for member in members_of(agent):
            if isinstance(member, UserAgent):
                member.forgiving = self._forgiving
        return agent

    def _build_again(self) -> Agent:
        """A worker imports a user's code for itself, and may find it newer than its caller did."""
        handed_in.update(self._classes)
        agent = self._build()
        is_by_moves = self.spec.kind == "code" and (self.identity or "").startswith(BY_MOVES)
        if is_by_moves and without_source(identity_of(agent)) != without_source(
            self.identity or ""
        ):
            raise KozyriError(
                f"{self.spec.name} plays differently in a worker. If its files have changed, "
                "start Python again; or else use one worker"
            )
        return agent


class Job:
    """The options that `rank` describes, and the state of one command. `with` opens the journal.

    Attributes:
        stop: What ended `playing` early, if anything did.
    """

    def __init__(
        self,
        workers: int = 1,
        progress: bool = False,
        trust_code: bool = False,
        on_illegal: str = "stop",
        journal: PathLike | None = None,
        concurrency: int | None = None,
        max_calls: int | None = None,
        transcripts: PathLike | None = None,
        league: Path | None = None,
    ) -> None:
        self._workers, self._progress = as_count("workers", workers, 1, 1024), progress
        self.trust_code = trust_code
        self.on_illegal = one_of("on_illegal", on_illegal, ("stop", "random"))
        self._journal_path, self._transcripts = (
            None if path is None else Path(path).expanduser() for path in (journal, transcripts)
        )
        if concurrency is not None:
            concurrency = as_count("concurrency", concurrency, 1, MAX_CONCURRENCY)
        self._concurrency = concurrency
        limit = None if max_calls is None else as_count("max_calls", max_calls)
        self.budget = Budget(limit, self._show)
        check_outputs([(self._journal_path, JOURNAL)])
        if self._transcripts is not None:
            check_writable(self._transcripts, folder=True)

        self.token = uuid.uuid4()
        self.stop: KeyboardInterrupt | KozyriError | None = None
        self._journal: Journal | None = None
        self._known: dict[tuple[int, Rules], Entrant] = {}  # The keys are by `_key_of`.
        self._journal_numbers: dict[tuple[int, Rules], int] = {}
        self._casts: dict[int, Cast] = {}  # by the id of the instance
        self._store = self._journal_path or league
        self._earlier = _unchanged_since(self._store) if self._store else {}
        self._begun: Counter[str] = Counter()
        self._bar: Callable[[int, str], None] = lambda *_: None
        self._deals, self._scheduler = 0, Scheduler([])
        self._under_way = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._journal = None if self._journal_path is None else Journal(self._journal_path)
        return self

    def __exit__(self, *_: object) -> None:
        if self._store is not None:
            casts = {key: (cast, cast.fingerprints()) for key, cast in self._casts.items()}
            _left[self._store.resolve()] = casts
        if self._journal is not None:
            self._journal.close()
            if self._journal_path is None:
                discard(self._journal.path, only_if_empty=True)

    def enter(self, agent: Any, rules: Rules) -> Entrant:
        """Build an agent, given as a `Spec` or as anything that parses as one."""
        entrant = Entrant(self, Spec.parse(agent), rules)
        if (caller := move_by_move(entrant.agent)) and caller.is_copied and caller.is_instance:
            if caller.source_id not in self._casts:
                self._casts[caller.source_id] = self._earlier.get(caller.source_id) or Cast(caller)
            caller.cast = self._casts[caller.source_id]
        return entrant

    def identify(self, entrant: Entrant, name: str) -> str:
        """An entrant's identity. The calls of its trial games count towards `max_calls`."""
        agent, caller = entrant.agent, move_by_move(entrant.agent)
        known = self._known.setdefault(_key_of(caller), entrant) if caller else entrant
        if known.identity is None:
            if caller and declared_identity(agent) is None:
                self._pay_for_trial_games(caller, name)
            known.identity = identity_of(agent)
        entrant.identity = known.identity
        return entrant.identity

    def expect(self, settings: object, games: Mapping[Entrant, float], most: int = 0) -> None:
        """Before any call, say how many each language model will get, and open their journal.

        Args:
            settings: All that tells this job from another, apart from its models.
            games: How many seats each entrant will hold, over all the games.
            most: The calls that the job plans for, if it plays until they are spent.
        """
        models = {each: model for each in games if (model := model_in(each.agent))}
        limit = self.budget.limit
        capped = "" if limit in (None, most) else f" max_calls stops the job after {limit:,}."
        for name in dict.fromkeys(each.spec.name for each in models):
            own = [(each.rules, games[each]) for each in models if each.spec.name == name]
            say(f"{name}: expect {f'up to {most:,} calls' if most else calls_in(own)}.{capped}")
        if models and self._journal is None:
            self._journal = open_journal(settings, models.values())

    @contextlib.contextmanager
    def playing(self, unit: str, deals: int) -> Iterator[None]:
        """A block with a progress bar. Ctrl-C or an error ends the block, and is kept as `stop`."""
        try:
            with progress_bar(unit, deals, enabled=self._progress) as self._bar, self._under_way:
                yield
        except (KeyboardInterrupt, KozyriError) as stop:
            self.stop = stop

    def play(self, entrants: Sequence[Entrant], tasks: Iterable[Task[T]]) -> Iterator[T]:
        """The result of each task, in order. `entrants` are all that sit in them.

        A task that is cut short gives the result of its first whole deals, ahead of the exception.
        """
        tasks, policy = iter(tasks), self._call_policy(entrants)
        is_portable = not (policy or self._casts) and all(e.spec.is_portable for e in entrants)
        first = list(itertools.islice(tasks, self._workers if is_portable else 0))
        tasks = itertools.chain(first, tasks)
        played = self._in_workers(tasks, len(first)) if first[1:] else self._here(tasks, policy)
        for deals, result in self._under_way.enter_context(contextlib.closing(played)):
            self._deals += deals
            self._show()
            yield result

    @property
    def refusal(self) -> str | None:
        """A sentence for the result, if the job ran out of calls."""
        if not isinstance(self.stop, OutOfCalls):
            return None
        if self._journal is None:
            return f"{self.stop} With a journal, a later command could go on from here."
        return f"{self.stop} Run the same command again to go on."

    def finish(self, result: S | None, advice: str = "") -> S:
        """Return what was done, or else raise what stopped the job. None means that nothing was.

        An error is raised in any case. It has the result as its `report`, and ends with `advice`.
        """
        stop = self.stop
        if result is None:
            assert stop is not None
            if isinstance(stop, KeyboardInterrupt) and self._progress:
                print("Interrupted before any deal was complete.", file=sys.stderr)
            raise OutOfCalls(f"No deal is complete yet. {self.refusal}") if self.refusal else stop
        if isinstance(stop, KozyriError) and not self.refusal:
            error = AgentError(f"{stop}\n{advice}".rstrip())
            vars(error).update(vars(stop), report=result)
            raise error from stop.__cause__
        if self._journal and self._journal_path is None and not result.interrupted:
            discard(self._journal.path)
        return result

    def _here(
        self, tasks: Iterator[Task[T]], policy: CallPolicy | None
    ) -> Generator[tuple[int, T], None, None]:
        dealt: deque[Task[T]] = deque()

        def groups() -> Iterator[MatchGroup]:
            for task in tasks:
                dealt.append(task)
                yield task.matches()

        self._scheduler = Scheduler(groups(), policy)
        with contextlib.closing(self._scheduler.play()) as played:
            for group in played:
                yield _deals_in(group), dealt.popleft().result(group)

    def _in_workers(
        self, tasks: Iterator[Task[T]], workers: int
    ) -> Generator[tuple[int, T], None, None]:
        for first in tasks:
            window = itertools.chain([first], itertools.islice(tasks, _AHEAD * workers - 1))
            with contextlib.closing(in_workers(_play_task, window, workers, self.token)) as played:
                for results, error in played:
                    yield from results
                    if error is not None:
                        raise error

    def _call_policy(self, entrants: Sequence[Entrant]) -> CallPolicy | None:
        """How to make the calls of agents that are asked move by move, if anything asks for it."""
        callers = {each: agent for each in entrants if (agent := move_by_move(each.agent))}
        is_paid = self._journal is not None or self.budget.limit is not None
        for entrant in entrants if is_paid and not callers else ():
            if isinstance(entrant.agent, UserAgent) and not entrant.agent.parts:
                raise KozyriError(
                    f"{entrant.spec.name} has act_batch, whose calls are neither counted nor kept; "
                    "take that method away, or leave out the journal and max_calls"
                )
        declared = [agent for agent in callers.values() if agent.declared_concurrency]
        if not (is_paid or declared or self._concurrency or self._transcripts):
            return None
        _refuse_users_members(entrants)
        if not callers:
            return None
        # The option is for agents that declare a concurrency, as others may not be thread-safe.
        # If none declares one, it is for them all.
        for agent in declared or callers.values():
            agent.allowed_concurrency = self._concurrency
        for entrant, agent in callers.items():
            is_kept = self._journal_path is not None or model_in(agent) is not None
            if self._journal and is_kept and _key_of(agent) not in self._journal_numbers:
                self._enter_in_journal(self._journal, entrant, agent)
        spare = {agent.source_id: agent.concurrency - 1 for agent in callers.values()}
        patience = GRACE if self._journal is not None else 0
        width = 1 if any(map(plays_one_game, callers.values())) else sum(spare.values()) + 1
        return CallPolicy(self._monitor, width, self.budget, patience)

    def _pay_for_trial_games(self, agent: UserAgent, name: str) -> None:
        if self.budget.left < PROBE_CALLS:
            raise KozyriError(
                f"to tell who {name} is would take {PROBE_CALLS:,} calls, which max_calls does "
                'not leave; give it an attribute such as identity = "v1"'
            )
        self.budget.spend(PROBE_CALLS)
        if agent.declared_concurrency:
            agent.allowed_concurrency = self._concurrency

    def _enter_in_journal(self, journal: Journal, entrant: Entrant, agent: UserAgent) -> None:
        identity = self.identify(entrant, agent.name)
        if model := model_in(agent):
            identity = enter_model(journal, model)
            self._journal_numbers[_key_of(agent)] = journal.agent(identity, agent.rules)
            return
        namesakes = (each.agent for each in self._known.values() if each.identity == identity)
        kinds = {type(each.inner) for each in namesakes if isinstance(each, UserAgent)}
        if len(kinds) > 1 and declared_identity(agent):
            raise KozyriError(
                f"{agent.name} has the name and the identity of another class, so a journal "
                "cannot tell them apart; give each an identity of its own"
            )
        old_names = earlier_identities(agent, agent.name, identity)
        if earlier := next((name for name in old_names if name in journal.identities), None):
            identity = earlier if identity.startswith(UNREPEATABLE) else identity
            journal.rename(earlier, identity)
        elif identity.startswith(UNREPEATABLE):
            raise KozyriError(
                f"{agent.name} does not repeat its moves for the same seed, so a journal cannot "
                'know it again; give it an attribute such as identity = "v1"'
            )
        if journal.identities and identity not in journal.identities:
            say(f"{journal.path} has only other agents' answers, so {agent.name} starts anew.")
        self._journal_numbers[_key_of(agent)] = journal.agent(identity, agent.rules)

    def _monitor(self, match: Match, row: int) -> CallMonitor:
        replay = None
        if self._journal is not None:
            seated = [move_by_move(match.agents[index]) for index in match.lineups[row]]
            keys = ((seat, _key_of(agent)) for seat, agent in enumerate(seated) if agent)
            known = self._journal_numbers
            numbers = {seat: known[key] for seat, key in keys if key in known}
            game = json.dumps([int(match.states["random"][row]), sorted(numbers.items())])
            # One deal is played in many line-ups, which always begin in the same order.
            # Models that differ only in their limits have one number, and are counted apart.
            models = (model_in(agent) for agent in seated if agent)
            self._begun[lineup := f"{game} {[model.identity for model in models if model]}"] += 1
            replay = Replay(self._journal, match, row, numbers, f"{game} {self._begun[lineup]}")
        return CallMonitor(match, row, self.budget, replay, self._transcripts)

    def _show(self) -> None:
        if self._progress:
            calls = f"{self.budget.spent:,} calls" if self.budget.spent else ""
            self._bar(self._deals + self._scheduler.whole_deals, calls)


def _path_in(spec: Spec) -> str:
    """The whole path of the file or folder that a spec names, if it names one."""
    spec = spec.network or spec
    place = str(spec.value).rpartition(":")[0] if spec.kind == "code" else spec.value
    is_path = spec.kind == "saved" or (spec.kind == "code" and place.endswith(".py"))
    return str(Path(place).expanduser().resolve()) if is_path else ""


def _refuse_users_members(entrants: Sequence[Entrant]) -> None:
    """A mixture calls its members by itself, so no monitor stands around those calls."""
    for agent in (each.agent for each in entrants if isinstance(each.agent, MixtureAgent)):
        for member in members_of(agent):
            if isinstance(member, UserAgent) and not member.parts:
                raise KozyriError(
                    f"{member.name} is in a mixture, whose calls cannot be counted, kept or "
                    "overlapped as this job's are; enter it by itself, or leave out the journal, "
                    "max_calls, transcripts and the agents that need them"
                )


def _unchanged_since(store: Path) -> dict[int, Cast]:
    """The casts of the instances that are still as the last job on a store left them."""
    left = _left.get(store.resolve(), {})
    casts = {key: cast for key, (cast, then) in left.items() if cast.fingerprints() == then}
    for cast in casts.values():
        cast.rewind()
    return casts


def _key_of(agent: UserAgent) -> tuple[int, Rules]:
    """Agents that were made from one class or object are the same agent at a table."""
    return agent.source_id, agent.rules


def _deals_in(group: MatchGroup) -> int:
    return len(np.unique(group[0].deal_numbers[: group[0].kept])) * group[0].series


def _play_task(task: Task[T]) -> tuple[list[tuple[int, T]], KozyriError | None]:
    """This runs in a worker. An error is returned, so that it waits for the tasks before it."""
    results = []
    try:
        for group in Scheduler([task.matches()]).play():
            results.append((_deals_in(group), task.result(group)))
    except KozyriError as error:
        return results, error
    return results, None
