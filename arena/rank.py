"""`rank`: agents by how often they lose."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..agents.loading import rules_for
from ..agents.specs import Spec, listed
from ..runner.job import Job
from ..runner.runner import MAX_SERIES
from ..support.arguments import as_count
from ..support.errors import KozyriError
from ..support.files import PathLike
from ..support.warning import listening
from .plan import Plan
from .ranking import Ranking, is_done

MAX_AGENTS, MAX_DEALS = 100, 10**9
_INTERIM_SECONDS = 15.0


@listening()
def rank(
    agents: Iterable[Any] | Mapping[str, Any],
    game: str | None = None,
    players: int | None = None,
    *,
    vs: Any = None,
    deals: int = 1000,
    seed: int = 0,
    rules: Mapping[str, Any] | None = None,
    series: int = 1,
    workers: int = 1,
    keep_losses: int = 0,
    progress: bool = False,
    on_illegal: str = "stop",
    trust_code: bool = False,
    interim: Callable[[Ranking], object] | None = None,
    until_distinct: bool = False,
    journal: PathLike | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    transcripts: PathLike | None = None,
    **house: Any,
) -> Ranking:
    """Rank agents by loss rate, best first.

    Ctrl-C returns a ranking of the deals that are complete, with `interrupted` set. After an
    agent's error, such a ranking is the `report` of the `AgentError`.

    Args:
        agents: Up to 100 specs, classes or objects. A dict gives them names.
        game: `kryt` or `svoi`. By default that of the checkpoints, or else `kryt`.
        players: The table size. By default that of the checkpoints, or else the usual one.
        vs: Each agent sits alone against copies of this one. Otherwise they meet each other.
        deals: Up to a billion. Each is played in every seating.
        seed: Seeds the deals and the agents.
        rules: House rules as a dict. Those that are not named are the checkpoints', which must
            agree, or with `usual=True` the usual ones.
        series: Play the deals in series of this length, up to a million. The players keep their
            seats, and the loser deals next. `deals` is rounded up to whole series.
        workers: Processes to use. The result does not depend on it. Agents that are given as
            objects, and jobs whose calls overlap or are counted, play in this process.
        keep_losses: Keep each agent's first so many losses, as `lost_games`.
        progress: Show the progress on stderr.
        on_illegal: `stop`, or `random` to play a random move in place of an illegal one.
        trust_code: Run the class that a checkpoint of a user's network names.
        interim: A function that gets the ranking so far, every 15 seconds or more.
        until_distinct: Stop once all neighbours are told apart. `deals` is then the most to play.
        journal: A file that keeps the answers of agents that are asked move by move. An answer
            that it has already is not asked for again. Without one, a language model's answers
            are kept in your user folder until the job is whole, so the same call goes on.
        concurrency: How many of such an agent's calls may run at once, whatever it declares.
        max_calls: Stop after so many calls to such agents, with `out_of_calls` set.
        transcripts: A folder for their games as text, with what a model was asked and said.
        **house: House rules as keywords.
    """
    given = named(agents)
    if not 1 <= len(given) <= MAX_AGENTS:
        raise KozyriError(f"rank needs from 1 to {MAX_AGENTS} agents, not {len(given)}")
    if until_distinct and len(given) < 2:
        raise KozyriError("until_distinct needs two agents or more to tell apart")
    opponent = [] if vs is None else named([vs])
    seated = [spec for _, spec in given + opponent]
    table = rules_for(seated, game, players, {**(rules or {}), **house})
    # The agents are put in order of name, so that the order of the arguments has no effect.
    names, specs = zip(*sorted(given, key=lambda each: each[0]), *opponent, strict=True)
    labels = distinct(names[: len(given)]) + [f"{name} (vs)" for name, _ in opponent]
    series, seed = as_count("series", series, 1, MAX_SERIES), as_count("seed", seed)
    samples = -(-as_count("deals", deals, 1, MAX_DEALS) // series)
    keep_losses = as_count("keep_losses", keep_losses)

    job = Job(
        workers, progress, trust_code, on_illegal, journal, concurrency, max_calls, transcripts
    )
    entrants = [job.enter(spec, table) for spec in specs]
    plan = Plan(
        table, entrants, labels, samples, seed, bool(opponent), series, keep_losses, until_distinct
    )
    scores, due = None, time.monotonic() + _INTERIM_SECONDS
    with job, job.playing("deals", samples * series):
        for scores in plan.totals(job):
            # A chunk that was cut short is followed by the error that cut it.
            if not scores.samples % plan.chunk_size and is_done(plan, scores):
                break
            if interim is not None and (began := time.monotonic()) > due:
                interim(Ranking.of(job, plan, names, scores))
                due = began + max(_INTERIM_SECONDS, 30 * (time.monotonic() - began))
    return job.finish(None if scores is None else Ranking.of(job, plan, names, scores))


def named(agents: Iterable[Any] | Mapping[str, Any]) -> list[tuple[str, Spec]]:
    """Each agent's name and spec, from one agent, several, or a dict."""
    if isinstance(agents, Mapping):
        return [(str(name), Spec.parse(agent)) for name, agent in agents.items()]
    return [(spec.name, spec) for spec in map(Spec.parse, listed(agents))]


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number added to each repeat, as in `greedy #2`."""
    seen: Counter[str] = Counter()
    labels: list[str] = []
    for name in names:
        label = name
        while label in labels:
            seen[name] += 1
            label = f"{name} #{seen[name] + 1}"
        labels.append(label)
    return labels
