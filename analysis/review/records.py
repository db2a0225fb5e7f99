"""`review`: from records to their verdicts."""

import itertools
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...agents.loading import build_agent, network_agent
from ...agents.scripted import SolverAgent
from ...agents.search import DEFAULT_BUDGET, SearchAgent
from ...agents.specs import search_parts, spec_name
from ...engine.game import Game
from ...engine.record import Record
from ...engine.rules import Rules
from ...engine.turn import Turn
from ...support.errors import KozyriError, brief, whole
from ...support.files import PathLike
from ...support.progress import progress_bar
from ...support.randomness import torch_threads
from .game import GameReview
from .judging import judge
from .result import Review

_AT_A_TIME = 64  # moves


def review(
    record: PathLike | Record | Game,
    *,
    seat: int | None = None,
    agent: Any = "search",
    seed: int = 0,
    progress: bool = False,
    trust_code: bool = False,
) -> Review:
    """For each move of a game, the best move and the blame given away, on what its mover knew.

    record: a file, a folder of them, a `Record` or a `Game`.
    seat: review the moves of this seat alone.
    agent: `search` in any form, a network to search on, or `solver`.

    Ctrl-C returns the moves reviewed so far, with `interrupted` set.
    """
    records, judges = _records(record), {}
    for name, each in records.items():
        try:
            if seat is not None:
                seat = whole("seat", seat, 0, each.rules.players - 1)
            if each.rules not in judges:
                judges[each.rules] = _judge_for(agent, each.rules, seed, trust_code)
        except KozyriError as error:
            raise KozyriError(f"cannot review {name}: {error}") from error.__cause__

    games: list[GameReview] = []
    total, done = sum(len(each.moves) for each in records.values()), 0
    try:
        with torch_threads(1), progress_bar("moves", total, enabled=progress) as show:
            for name, each in records.items():
                games.append(GameReview(name, each, []))
                turns = _turns(each)
                while part := list(itertools.islice(turns, _AT_A_TIME)):
                    asked = [(turn, move) for turn, move in part if seat in (None, turn.seat)]
                    games[-1].moves.extend(judge(judges[each.rules], asked))
                    show(done := done + len(part), "")
    except KeyboardInterrupt:
        if not done:
            raise
    return Review(tuple(games), spec_name(agent), seat, interrupted=done < total)


def _turns(record: Record) -> Iterator[tuple[Turn, str]]:
    return ((game.turn(), move) for move, game in zip(record.moves, record.replay(), strict=False))


def _records(source: Any) -> dict[str, Record]:
    if isinstance(source, Game | Record):
        name, record = "the game", Record.of(source) if isinstance(source, Game) else source
    elif not isinstance(source, str | os.PathLike):
        raise KozyriError(f"review takes a record, its path or a game, not {brief(source)}")
    elif (path := Path(source).expanduser()).is_dir():
        return _records_in(path)
    else:
        name, record = str(source), Record.load(path)
    if not record.moves:
        raise KozyriError(f"{name} has no moves, so there is nothing to review")
    return {name: record}


def _records_in(folder: Path) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for path in sorted(path for path in folder.iterdir() if path.suffix.lower() == ".json"):
        try:
            records |= _records(path)
        except KozyriError as error:
            warnings.warn(f"left out: {error}", stacklevel=4)
    if not records:
        raise KozyriError(f"{folder} has no game records with moves in them")
    return records


def _judge_for(spec: Any, rules: Rules, seed: int, trust_code: bool) -> SearchAgent | SolverAgent:
    if search_parts(spec) or str(spec).lower() == "solver":
        spec = build_agent(spec, rules, seed, trust_code)
    if not isinstance(spec, SearchAgent | SolverAgent):
        return SearchAgent(network_agent(spec, rules, trust_code), DEFAULT_BUDGET, seed)
    if spec.rules != rules:
        raise KozyriError(f"the agent was loaded for {spec.rules}, and the record is of {rules}")
    return spec
