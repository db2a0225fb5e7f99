"""`bench`: an agent plays a suite's fixed games against the levels, and gets a card."""

from collections.abc import Iterator
from typing import Any

from ..agents.calls import Usage
from ..agents.loading import own_rules
from ..agents.specs import LEVELS, Spec
from ..agents.user import move_by_move
from ..engine.rules import Rules
from ..engine.state import derive_seed
from ..runner.job import Entrant, Job
from ..runner.paid import model_in
from ..support.errors import AgentError, KozyriError, declined
from ..support.files import PathLike
from ..support.machine import command_line
from ..support.warning import listening
from .plan import Plan
from .scorecard import Card, sums_of
from .scores import Scores
from .suites import Suite, find_suite, rating_of

_LABELS = "the agent", "the level"  # They seed the agents, so they must not depend on a name.
_FIRST_LEVEL, _ROUND_DEALS = 2, 8
_TO_DECLINE = "To leave a table out, raise NotImplementedError in the constructor."


@listening()
def bench(
    agent: Any,
    suite: str | None = None,
    game: str | None = None,
    players: int | None = None,
    *,
    workers: int = 1,
    progress: bool = False,
    on_illegal: str = "stop",
    trust_code: bool = False,
    journal: PathLike | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    transcripts: PathLike | None = None,
) -> Card:
    """Play a suite's fixed games against the levels, and rate the agent at each table.

    The other keywords are those of `rank`, and so is what Ctrl-C or an agent's error leaves.

    Args:
        agent: A spec, class or object. The tables that it cannot play are left out. Your own
            declines one by raising `NotImplementedError` or `KozyriError` in its constructor.
        suite: `standard`, `quick`, `rules` or `llm`, with or without a version, as in `quick-1`.
            By default it is `llm` for a language model, and `standard` for any other agent.
        game: Play only the suite's tables of this game.
        players: Play only its tables of this size.
    """
    spec = Spec.parse(agent)
    usual = "llm" if spec.kind == "llm" or model_in(spec.value) else "standard"
    chosen = find_suite(usual if suite is None else suite)
    job = Job(
        workers, progress, trust_code, on_illegal, journal, concurrency, max_calls, transcripts
    )
    entrants, left_out = _seat(job, spec, chosen, chosen.tables_of(game, players))
    if chosen.calls and move_by_move(entrants[0].agent):
        # A model that is asked again after a bad answer could pass the calls that were planned.
        job.budget.limit = int(min(job.budget.left, chosen.calls))

    scores: dict[Rules, dict[int, Scores]] = {entrant.rules: {} for entrant in entrants}
    meetings = 1 if chosen.calls else len(LEVELS)
    deals = sum(meetings * chosen.games // rules.players for rules in scores)
    with job, job.playing("deals", deals):
        identities = {entrant.rules: job.identify(entrant, spec.name) for entrant in entrants}
        settings = "bench", chosen.name, [*map(str, scores)]
        job.expect(settings, dict.fromkeys(entrants, meetings * chosen.games), chosen.calls or 0)
        for entrant in entrants:
            meet_levels(job, chosen, entrant, scores[entrant.rules])
    if not any(scores.values()):
        return job.finish(None)
    options = {"suite": chosen.name, "game": game, "players": players}
    options |= {"on_illegal": job.on_illegal if job.on_illegal == "random" else None}
    command = _command(spec, options | {"trust_code": trust_code or None})
    return job.finish(Card.of(job, chosen.name, spec.name, command, identities, scores, left_out))


def meet_levels(job: Job, suite: Suite, entrant: Entrant, scores: dict[int, Scores]) -> None:
    """Play at one table. `scores` is filled in by level, so it keeps what was done after a stop."""
    rules = entrant.rules
    for number, (levels, deals) in enumerate(_rounds(job, suite, rules, scores)):
        chunks = []
        for level in levels:
            seed = derive_seed(suite.seed, suite.tables.index(rules), level, number)
            pair = entrant, job.enter(f"level:{level}", rules)
            plan = Plan(rules, pair, _LABELS, deals, seed, versus=True)
            chunks += [(level, chunk) for chunk in plan.chunks()]
        played = job.play([entrant], (chunk for _, chunk in chunks))
        for found, (level, _) in zip(played, chunks, strict=True):
            scores[level] = scores[level].plus(found, 0) if level in scores else found


def _rounds(
    job: Job, suite: Suite, rules: Rules, scores: dict[int, Scores]
) -> Iterator[tuple[list[int], int]]:
    """The levels to meet in each round, and the deals against each.

    Most suites have one round against all levels. A suite with a limit on calls has short rounds,
    each against the level nearest the rating so far, where a game says most.
    """
    if not suite.calls:
        yield [*range(1, len(LEVELS) + 1)], suite.games // rules.players
        return
    level, allowed = _FIRST_LEVEL, suite.calls - job.budget.spent
    while sum(each.samples for each in scores.values()) * rules.players < suite.games:
        # The scores count a journal's answers too, so a card that is resumed has the same rounds.
        left = allowed - sum(Usage.of(each.usage[0]).calls for each in scores.values())
        affordable = left // (rules.players * rules.max_moves)
        if affordable < 1:
            return
        yield [level], min(affordable, _ROUND_DEALS)
        level = min(max(round(rating_of(rules, sums_of(scores)).rating), 1), len(LEVELS))


def _seat(
    job: Job, spec: Spec, suite: Suite, tables: list[Rules]
) -> tuple[list[Entrant], dict[str, str]]:
    """The agent at each table that it can play, and why it cannot play the others."""
    entrants, refusals = [], {}
    for rules in tables:
        try:
            entrants.append(job.enter(spec, rules))
        except KozyriError as error:
            if declined(error) is None:
                raise AgentError(
                    f"{error}\nThat was at {rules}. {_TO_DECLINE}"
                ) from error.__cause__
            refusals[rules] = error
    if not entrants:
        own = own_rules(spec) or tables[0]
        at_home = (t for t in tables if (t.game, t.players) == (own.game, own.players))
        if (home := next(at_home, None)) is not None:
            raise refusals[home]
        known = "; ".join(map(str, tables))
        raise KozyriError(f"{spec.name} plays {own}, and {suite.name} has only: {known}")
    return entrants, {str(rules): declined(error) or "" for rules, error in refusals.items()}


def _command(spec: Spec, options: dict[str, Any]) -> str:
    """What gives the same card again: a command, or a call for an agent that has no spec."""
    given = {key: value for key, value in options.items() if value is not None}
    if not spec.is_portable:
        keywords = ", ".join(f"{key}={value!r}" for key, value in given.items())
        return f"kozyri.bench({spec.name}, {keywords})"
    words = ["kozyri", "bench", spec.exact]
    for key, value in given.items():
        words += [f"--{key.replace('_', '-')}", *([] if value is True else [str(value)])]
    return command_line(words)
