"""`bench`: from an agent to its card."""

import os
from typing import Any

from ...agents.catalogue import LEVELS
from ...agents.loading import build_agent, own_rules
from ...agents.specs import check_spec, is_spec, pinned, spec_name
from ...agents.user import calling
from ...engine.rules import Rules
from ...runner import Calls, OutOfCalls
from ...support.counts import as_count
from ...support.errors import AgentError, KozyriError, one_of
from ...support.files import PathLike
from ...support.machine import command_line
from ...support.progress import progress_bar
from .card import Card
from .meetings import Sitting, play
from .suites import Suite, find_suite


def bench(
    agent: Any,
    suite: str = "standard",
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

    suite: standard, quick, rules or llm, with or without a version, as in `quick-1`.
    game, players: only these of its tables. Those that the agent cannot play are left out.
    The other keywords are those of `rank`, and so is what Ctrl-C or an agent's error leaves.
    """
    chosen, name, spec = find_suite(suite), spec_name(agent), pinned(agent)
    workers = as_count("workers", workers, 1, 1024)
    on_illegal = one_of("on_illegal", on_illegal, ("stop", "random"))
    sittings, left_out = _seat(
        spec, chosen, chosen.tables_of(game, players), on_illegal, trust_code
    )
    options = {"suite": chosen.name, "game": game, "players": players}
    options |= {"on_illegal": on_illegal if on_illegal == "random" else None}
    command = _command(spec, options | {"trust_code": trust_code or None})
    if chosen.calls and calling(sittings[0].agent):  # asking again could pass what was planned
        max_calls = min(
            as_count("max_calls", chosen.calls if max_calls is None else max_calls), chosen.calls
        )

    def card(whole: bool) -> Card:
        return Card.of(name, command, sittings, left_out, whole, calls.refusal)

    total = len(sittings) * chosen.games * (1 if chosen.calls else len(LEVELS))
    with (
        Calls(journal, concurrency, max_calls, transcripts) as calls,
        progress_bar("games", total, enabled=progress) as bar,
    ):

        def show() -> None:
            bar(sum(s.games for s in sittings), f"{calls.spent:,} calls" if calls.spent else "")

        try:
            for sitting in sittings:
                sitting.identity = calls.identity(sitting.agent, name)
            return card(play(sittings, calls, workers if is_spec(spec) else 1, show))
        except (KeyboardInterrupt, OutOfCalls):
            if not sittings[0].scores:
                raise
            return card(False)
        except KozyriError as error:
            if not sittings[0].scores:
                raise
            partly = AgentError(str(error))
            vars(partly).update(vars(error), report=card(False))
            raise partly from error.__cause__


def _seat(
    spec: Any, suite: Suite, tables: list[Rules], on_illegal: str, trust_code: bool
) -> tuple[list[Sitting], dict[Rules, str]]:
    """The agent at each table that it can play, and why it cannot play the others."""
    if is_spec(spec):
        check_spec(spec)
    sittings, refusals = [], {}
    for rules in tables:
        try:
            agent = build_agent(spec, rules, 0, trust_code)
            sittings.append(Sitting(suite, rules, spec, agent, on_illegal, trust_code))
        except KozyriError as error:
            refusals[rules] = error
    if not sittings:
        own = own_rules(spec) or tables[0]
        at_home = (t for t in tables if (t.game, t.players) == (own.game, own.players))
        if (home := next(at_home, None)) is not None:
            raise refusals[home]
        known = "; ".join(map(str, tables))
        raise KozyriError(f"{spec_name(spec)} plays {own}, and {suite.name} has only: {known}")
    return sittings, {rules: str(error) for rules, error in refusals.items()}


def _command(spec: Any, options: dict[str, Any]) -> str:
    """What gives the same card again: a command, or a call for an agent that has no spec."""
    given = {key: value for key, value in options.items() if value is not None}
    if not is_spec(spec):
        keywords = ", ".join(f"{key}={value!r}" for key, value in given.items())
        return f"kozyri.bench({spec_name(spec)}, {keywords})"
    words = ["kozyri", "bench", os.fspath(spec)]
    for key, value in given.items():
        words += [f"--{key.replace('_', '-')}", *([] if value is True else [str(value)])]
    return command_line(words)
