"""`bench`: an agent plays a suite's fixed games against its panel, and gets a card."""

from collections.abc import Iterator
from typing import Any

from ..agents.base import Agent
from ..agents.calls import Usage
from ..agents.influences import cores_of, lineage_of
from ..agents.loading import network_agent, own_rules
from ..agents.mixture import members_of
from ..agents.search.agent import SearchAgent
from ..agents.search.response import can_imagine, imagined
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
from .scorecard import Card, TableGames
from .suites import Suite, find_suite

_LABELS = "the agent", "the level"  # They seed the agents, so they must not depend on a name.
_FIRST_LEVEL, _ROUND_DEALS = 2, 8
_TO_DECLINE = "To leave a table out, raise NotImplementedError in the constructor."


class _Response(Entrant):
    """It searches on a fixed network, and asks the agent itself how that would answer.

    A card names this as `scorecard.EXPLOIT_METHOD`, so any change needs a new name there.
    """

    def __init__(self, job: Job, target: Entrant) -> None:
        self._target = target
        super().__init__(job, Spec.parse("search:100:champion:3"), target.rules)

    def _build(self) -> Agent:
        network = network_agent(self.spec.network, self.rules, trust_code=False)
        return SearchAgent(network, self.spec.value, 0, imagined(self._target.agent))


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
    """Play a suite's fixed games against its opponents, and rate the agent at each table.

    The other keywords are those of `rank`, and so is what Ctrl-C or an agent's error leaves.

    Args:
        agent: A spec, class or object. The tables that it cannot play are left out. Your own
            declines one by raising `NotImplementedError` or `KozyriError` in its constructor.
        suite: `standard`, `quick`, `rules` or `llm`, for the latest version, or one such as
            `quick-1`. By default it is `llm` for a language model, and otherwise `standard`.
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

    games = chosen.games * (1 if chosen.calls else len(chosen.panel.opponents))
    exploited = [entrant for entrant in entrants if _is_exploited(chosen, entrant)]
    deals = sum(games // entrant.rules.players for entrant in entrants)
    deals += len(exploited) * chosen.exploit_games // 2
    tables: dict[Entrant, TableGames] = {}
    with job, job.playing("deals", deals):
        for entrant in entrants:
            identity = job.identify(entrant, spec.name)
            tables[entrant] = TableGames(entrant.rules, identity, lineage_of(entrant.agent))
        settings = "bench", chosen.name, [str(entrant.rules) for entrant in entrants]
        job.expect(settings, dict.fromkeys(entrants, games), chosen.calls or 0)
        for entrant in entrants:
            meet_panel(job, chosen, entrant, tables[entrant])
        # These come last, so that the positions which a response imagines cannot bear on a rating.
        for entrant in exploited:
            _meet_response(job, chosen, entrant, tables[entrant])
    if not any(table.scores for table in tables.values()):
        return job.finish(None)
    options = {"suite": chosen.name, "game": game, "players": players}
    options |= {"on_illegal": job.on_illegal if job.on_illegal == "random" else None}
    command = _command(spec, options | {"trust_code": trust_code or None})
    return job.finish(Card.of(job, chosen, spec.name, command, [*tables.values()], left_out))


def meet_panel(job: Job, suite: Suite, entrant: Entrant, table: TableGames) -> None:
    """Play at one table. `table` is filled in on the way, so a stop keeps what was done."""
    rules, names = entrant.rules, suite.panel.opponents
    opponents = {name: job.enter(name, rules) for name in names}
    table.cores = {name: cores_of(opponent.agent) for name, opponent in opponents.items()}
    for number, (met, deals) in enumerate(_rounds(job, suite, table)):
        chunks = []
        for name in met:
            seed = derive_seed(suite.seed, suite.tables.index(rules), names.index(name) + 1, number)
            pair = entrant, opponents[name]
            plan = Plan(rules, pair, _LABELS, deals, seed, versus=True, cheap_rival=True)
            chunks += [(name, chunk) for chunk in plan.chunks()]
        played = job.play([entrant], (chunk for _, chunk in chunks))
        for found, (name, _) in zip(played, chunks, strict=True):
            earlier = table.scores.get(name)
            table.scores[name] = earlier.plus(found, 0) if earlier else found


def _rounds(job: Job, suite: Suite, table: TableGames) -> Iterator[tuple[list[str], int]]:
    """The opponents to meet in each round, and the deals against each.

    Most suites have one round against the whole panel. A suite with a limit on calls has short
    rounds, each against the level nearest the rating so far, where a game says most.
    """
    rules, scores = table.rules, table.scores.values()
    if not suite.calls:
        yield suite.panel.opponents, suite.games // rules.players
        return
    level, allowed = _FIRST_LEVEL, suite.calls - job.budget.spent
    while sum(each.samples for each in scores) * rules.players < suite.games:
        # The scores count a journal's answers too, so a card that is resumed has the same rounds.
        left = allowed - sum(Usage.of(each.usage[0]).calls for each in scores)
        affordable = left // (rules.players * rules.max_moves)
        if affordable < 1:
            return
        yield [f"level:{level}"], min(affordable, _ROUND_DEALS)
        level = min(max(round(table.rating(suite.panel).rating), 1), len(LEVELS))


def _is_exploited(suite: Suite, entrant: Entrant) -> bool:
    """A response asks about many imagined positions, so the agent must answer them in batches."""
    agent = entrant.agent
    is_batched = can_imagine(agent) and not any(map(move_by_move, members_of(agent)))
    return suite.exploit_games > 0 and entrant.rules.players == 2 and is_batched and not agent.slow


def _meet_response(job: Job, suite: Suite, entrant: Entrant, table: TableGames) -> None:
    seed = derive_seed(suite.seed, suite.tables.index(entrant.rules), 0)
    pair, labels = (_Response(job, entrant), entrant), ("the response", _LABELS[0])
    plan = Plan(entrant.rules, pair, labels, suite.exploit_games // 2, seed, versus=True)
    for found in job.play([entrant], plan.chunks()):
        table.response = table.response.plus(found, 0) if table.response else found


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
