"""Mistakes in a user's algorithm that would let it train, but not as it was written."""

import copy
import difflib
import inspect
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

import torch

from ..engine.cards import ACTIONS
from ..nn.network import Network
from ..support.errors import KozyriError
from ..support.randomness import seeded_globals
from .rollout import Batch

_HOOKS = "setup", "learn", "after_batch", "loss", "rewards", "new_network", "Options"


def check_spelling(algorithm: type) -> None:
    """Refuse a method that nothing calls, if its name is nearly that of a hook which it lacks."""
    own = {name: v for base in _users(algorithm) for name, v in vars(base).items()}
    missing = {h.lower(): h for h in _HOOKS if hasattr(algorithm, h) and h not in own}
    used = {*names_in(algorithm), *_HOOKS}
    for name in (
        n for n, value in own.items() if n[0] != "_" and n not in used and callable(value)
    ):
        close = difflib.get_close_matches(name.lower(), missing, 1, 0.85)
        for meant in close or [hook for hook in missing if name.lower().endswith(hook)]:
            raise KozyriError(
                f"{algorithm.__name__}.{name} is never used in training; did you mean "
                f"{missing[meant]}? If not, call it _{name}"
            )


def check_checkpoint(network: Network) -> None:
    """Refuse a network that `setup` has changed in a way that its checkpoints cannot hold."""
    twin, rows = copy.deepcopy(network).cpu().eval(), 4
    twin.precision = torch.float32
    with seeded_globals(0), torch.no_grad():
        batch = Batch(
            inputs=torch.rand(rows, network.input_size).round(),
            traits=torch.ones(rows, ACTIONS, network.trait_count, dtype=torch.int8),
            legal=torch.ones(rows, ACTIONS, dtype=torch.bool),
            memory=torch.zeros(rows, network.memory_size),
        )

        def outputs(of: Network) -> torch.Tensor:
            with seeded_globals(0):
                return torch.cat(of(batch)[:2], dim=1)

        try:
            weights = network.frozen().weights()
            loaded = Network.around(network.architecture, network.players, weights)
            if not torch.allclose(outputs(twin), outputs(loaded), 1e-4, 1e-5):
                raise KozyriError("it gives other outputs when it is built again from its weights")
        except KozyriError as error:
            raise KozyriError(
                "setup has changed self.network, so its checkpoints would not play as it does: "
                f"{str(error).rstrip('.')}. Make the change in a module of your own, and name that "
                "in the option network. To compile the network, call self.network.compile()"
            ) from None


def names_in(algorithm: type, outside: Iterable[str] = ()) -> set[str]:
    """The names and texts in the code that a user wrote for a class, `outside` some methods."""
    members = (item for base in _users(algorithm) for item in vars(base).items())
    functions = (_function_of(member) for name, member in members if name not in outside)
    return {name for f in functions if inspect.isfunction(f) for name in _names(f.__code__)}


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("kozyri.")


def _users(algorithm: type) -> list[type]:
    return [base for base in algorithm.__mro__[:-1] if not is_ours(base)]


def _function_of(member: Any) -> Any:
    """What a property or a decorator wraps."""
    inner = getattr(member, "fget", None) or getattr(member, "func", member)
    return inspect.unwrap(getattr(inner, "__func__", inner))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str):
            yield constant
