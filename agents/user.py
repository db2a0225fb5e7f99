"""Users' own agents: importing them, and catching their mistakes."""

import contextlib
import functools
import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..engine.cards import ACTIONS
from ..engine.errors import AgentError, KozyriError, as_integer, suggest
from ..engine.legality import as_actions, describe_action
from ..engine.rules import Rules
from ..engine.state import Array, Seed
from .base import Agent


class UserAgent(Agent):
    """Stands between the engine, which checks nothing, and any object that has `act`.

    A class or factory is called again on `restart`, and for each new seed if it takes one.
    """

    def __init__(self, source: Any, name: str, rules: Rules, seed: Seed = None) -> None:
        self.name, self._source = name, source
        self._agent: Any = None
        super().__init__(rules, seed)

    def reseed(self, seed: Seed) -> None:
        super().reseed(seed)
        source, rules = self._source, self.rules
        # Below 2**32, because NumPy's legacy generators accept no more.
        number = seed if isinstance(seed, int) and seed < 2**32 else self.random.integers(2**32)
        if hasattr(source, "act") and not inspect.isclass(source):
            self._agent = source
            if callable(getattr(source, "reseed", None)):
                with _blaming(self.name, "failed in reseed"):
                    source.reseed(int(number))
        elif callable(source):
            offer = {**rules.to_dict(), "seed": int(number)}
            with _blaming(self.name, "could not be built"):
                accepted = _accepted(source, offer)
                if self._agent is None or "seed" in accepted:
                    self._agent = source(**accepted)
        if not callable(getattr(self._agent, "act", None)):
            raise KozyriError(f"agent {self.name} has no method act(observation)")

    def restart(self, seed: int) -> None:
        self._agent = None
        self.reseed(seed)

    @property
    def slow(self) -> bool:
        return bool(getattr(self._agent, "slow", not hasattr(self._agent, "act_batch")))

    def choose(self, observations: Array, masks: Array) -> Array:
        if not hasattr(self._agent, "act_batch"):
            rows = range(len(masks))
            return np.array([self._ask(observations[r], masks[r], r) for r in rows], np.int64)
        with _blaming(self.name, "failed in act_batch"):
            chosen = self._agent.act_batch(observations.copy(), masks.copy())
            actions = as_actions(chosen, len(masks))
        inside = actions.clip(0, ACTIONS - 1)
        for row in np.flatnonzero((inside != actions) | (masks[range(len(masks)), inside] == 0)):
            raise self._illegal(chosen[row], masks[row], int(row))
        return actions

    def _ask(self, observation: Array, mask: Array, row: int) -> int:
        with _blaming(self.name, "failed", row):
            chosen = self._agent.act(
                {"observation": observation.copy(), "action_mask": mask.copy()}
            )
        action = as_integer(chosen)
        if action is None or not 0 <= action < ACTIONS or not mask[action]:
            raise self._illegal(chosen, mask, row)
        return action

    def _illegal(self, action: object, mask: Array, row: int) -> AgentError:
        legal = ", ".join(map(describe_action, np.flatnonzero(mask)))
        error = AgentError(
            f"agent {self.name} chose the illegal action {describe_action(action)}. "
            f"Legal actions: {legal}"
        )
        error.row = row
        return error


def import_object(spec: str) -> Any:
    """The object that `package.module:Name` or `file.py:Name` stands for. This runs its code."""
    where, _, name = spec.rpartition(":")
    if where.endswith(".py") and not Path(where).expanduser().is_file():
        raise KozyriError(f"agent {spec}: there is no file {where}")
    with _blaming(spec, "could not be imported"):
        if where.endswith(".py"):
            path = Path(where).expanduser().resolve()
            module = _import_file(path, path.read_bytes())
        else:
            _search_in(Path.cwd())
            module = importlib.import_module(where)
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key, v in vars(module).items() if callable(v) and key[0] != "_"]
        hint = f"; {suggest(name, public)}" if public else ""
        raise KozyriError(f"agent {spec}: {where} has no {name!r}{hint}") from None


@functools.cache
def _import_file(path: Path, source: bytes) -> ModuleType:
    """Once for each content of the file, so that an edit shows up in a running notebook."""
    name = f"_kozyri_agent_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    _search_in(path.parent)
    exec(compile(source, path, "exec"), vars(module))
    return module


def _search_in(folder: Path) -> None:
    """For good, since an agent may import its neighbours late; and last, to shadow nothing."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _accepted(factory: Callable[..., Any], offer: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(factory).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return offer
    return {key: value for key, value in offer.items() if key in parameters}


@contextlib.contextmanager
def _blaming(name: str, what: str, row: int | None = None) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as cause:
        frame = traceback.extract_tb(cause.__traceback__)[-1]
        ours = frame.filename == __file__ or frame.filename.startswith("<frozen")
        place = "" if ours else f" ({frame.filename}, line {frame.lineno})"
        error = AgentError(f"agent {name} {what}: {type(cause).__name__}: {cause}{place}")
        error.row = row
        raise error from cause
