"""Slow and paid agents: a command's calls to them, overlapped, journalled and within a budget."""

import json
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import Self

from ..agents.base import Agent
from ..agents.calls import MAX_CONCURRENCY
from ..agents.identity import PROBE_CALLS, caveat, declared_identity, identity_of
from ..agents.user import UserAgent, calling
from ..engine.rules import Rules
from ..support.arguments import as_count
from ..support.errors import KozyriError
from ..support.files import PathLike
from ..support.outputs import check_outputs, check_writable
from .budget import Budget
from .journal import JOURNAL, Journal
from .match import Match, run_all
from .overlap import Batch, Overlap
from .stepwise import Keeping, Stepwise


class Calls:
    """One for a whole command, at any number of tables. The journal is open inside `with`.

    It concerns the agents that are asked for one move at a time: users' own, and language models.
    """

    def __init__(
        self,
        journal: PathLike | None = None,
        concurrency: int | None = None,
        max_calls: int | None = None,
        transcripts: PathLike | None = None,
    ) -> None:
        self._path, self._transcripts = (
            None if path is None else Path(path).expanduser() for path in (journal, transcripts)
        )
        if concurrency is not None:
            concurrency = as_count("concurrency", concurrency, 1, MAX_CONCURRENCY)
        limit = None if max_calls is None else as_count("max_calls", max_calls)
        self._concurrency, self._budget = concurrency, Budget(limit, journal is not None)
        self._asked = any(o is not None for o in (journal, concurrency, limit, transcripts))
        check_outputs([(self._path, JOURNAL)])
        if self._transcripts is not None:
            check_writable(self._transcripts, folder=True)
        self._journal: Journal | None = None
        # The agent is held so that its line is not given to another.
        self._identities: dict[tuple[int, Rules], tuple[str, UserAgent]] = {}
        self._numbers: dict[tuple[int, Rules], int] = {}  # in the journal
        self._begun: Counter[str] = Counter()

    def __enter__(self) -> Self:
        self._journal = None if self._path is None else Journal(self._path)
        return self

    def __exit__(self, *_: object) -> None:
        if self._journal is not None:
            self._journal.close()

    @property
    def spent(self) -> int:
        """The calls made so far. An answer from the journal is none."""
        return self._budget.spent

    @property
    def exhausted(self) -> bool:
        return self._budget.refusal is not None

    @property
    def refusal(self) -> str | None:
        """A sentence for the report, if the calls ran out."""
        return str(self._budget.refusal) if self.exhausted else None

    def in_use(self, agents: Iterable[Agent]) -> bool:
        """Whether these agents must play in this process, where their calls are managed."""
        callers = list(filter(None, map(calling, agents)))
        if not callers and (self._path is not None or self._budget.limit is not None):
            warnings.warn(
                "a journal and max_calls have no effect here: they are for language models, and "
                "for users' agents that have no act_batch",
                stacklevel=1,
            )
        return any(self._asked or agent.declared_concurrency for agent in callers)

    def identity(self, agent: Agent, name: str = "") -> str:
        """`identity_of`, once for each table. The calls that it takes are within the budget."""
        if (caller := calling(agent)) is None or declared_identity(agent) is not None:
            return identity_of(agent, name)
        if (key := (caller.line, agent.rules)) not in self._identities:
            if not self._budget.spend(PROBE_CALLS):
                raise KozyriError(
                    f"to tell who {name or caller.name} is would take {PROBE_CALLS:,} calls, which "
                    'max_calls does not leave; give it an attribute such as identity = "v1"'
                )
            if caller.declared_concurrency:
                caller.allowed_concurrency = self._concurrency
            self._identities[key] = identity_of(agent, name), caller
        return self._identities[key][0]

    def play(
        self,
        agents: Iterable[Agent],
        batches: Iterable[Batch],
        show: Callable[[int], None] = lambda _: None,
    ) -> Generator[Batch, None, None]:
        """Each batch of matches on the same deals, in order, once it has been played.

        `agents` are all that sit in them. After an agent's error, Ctrl-C or the last call allowed,
        the batch under way is cut to its first whole deals, and comes before the exception.
        """
        agents = list(agents)
        if self.in_use(agents):
            callers = list(filter(None, map(calling, agents)))
            width = self._prepare(callers)
            patient = self._journal is not None
            yield from Overlap(batches, self._begin, width, self._budget, patient).play(show)
            return
        for batch in batches:
            try:
                run_all(batch)
            except KozyriError:
                if len(batch[0].rows):
                    yield batch
                raise
            yield batch

    def _prepare(self, callers: list[UserAgent]) -> int:
        """Returns how many games keep them all busy."""
        # One that declares nothing may not be safe in threads, unless the user can mean no other.
        for agent in [agent for agent in callers if agent.declared_concurrency] or callers:
            agent.allowed_concurrency = self._concurrency
        for agent in callers:
            if self._journal is not None and (agent.line, agent.rules) not in self._numbers:
                self._enrol(self._journal, agent)
        return sum({agent.line: agent.concurrency - 1 for agent in callers}.values()) + 1

    def _enrol(self, journal: Journal, agent: UserAgent) -> None:
        identity = self.identity(agent, agent.name)
        if doubt := caveat(agent.name, identity):
            warnings.warn(doubt, stacklevel=1)
        if journal.identities and identity not in journal.identities:
            message = f"{journal.path} has only other agents' answers, so {agent.name} starts anew"
            warnings.warn(message, stacklevel=1)
        self._identities[agent.line, agent.rules] = identity, agent
        self._numbers[agent.line, agent.rules] = journal.agent(identity, agent.rules)

    def _begin(self, match: Match, row: int) -> Stepwise:
        keeping = None
        if self._journal is not None:
            seated = enumerate(calling(match.agents[index]) for index in match.lineups[row])
            numbers = {seat: self._numbers[a.line, a.rules] for seat, a in seated if a}
            game = json.dumps([int(match.states["random"][row]), sorted(numbers.items())])
            # One deal is played in many line-ups, which always come in the same order.
            self._begun[game] += 1
            keeping = Keeping(self._journal, numbers, f"{game} {self._begun[game]}")
        return Stepwise(match, row, keeping, self._transcripts)
