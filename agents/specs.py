"""Specs: the text that names an agent, parsed into a value.

Nothing here loads or runs an agent, or imports Numba, so `kozyri list` answers at once.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..support.arguments import as_count
from ..support.errors import KozyriError, brief, suggest
from ..support.imports import CODE_SPEC
from .chat import ModelSettings
from .locate import checkpoints_in, find_checkpoint

_PREFIXES = ("ismcts", "champion", "search", "level", "llm")

BUILT_IN = {
    "random": "uniform over the legal actions",
    "greedy": "plays its cheapest legal card, and takes only when it must; the fixed yardstick",
    "counter": "a scripted player that counts the cards it has seen",
    "ismcts": "tree search over sampled deals; ismcts:N sets the iterations (default 1000)",
    "solver": "exact play for two-player svoi with a small deck",
    "champion": "the strongest bundled network for the table; champion:1 to 3 never change",
    "search": "search on champion; search:N sets the budget, and search:N:SPEC the network",
}
LEVELS = {
    "level:1": "first steps",
    "level:2": "beginner",
    "level:3": "learner",
    "level:4": "casual",
    "level:5": "regular",
    "level:6": "strong",
    "level:7": "expert",
    "level:8": "champion",
}

DEFAULT_BUDGET, MAX_BUDGET = 1500, 100_000


@dataclass(frozen=True, eq=False)
class Spec:
    """What an agent's spec names. The meaning of `value` depends on the kind:

    | Kind | `value` |
    |---|---|
    | `scripted` | `random`, `greedy`, `counter` or `solver` |
    | `ismcts` | the iterations as typed, or None |
    | `level` | its number |
    | `champion` | the generation, or None for the strongest at the table |
    | `search` | the budget; `network` is the spec of what it searches on |
    | `llm` | the `ModelSettings` |
    | `saved` | the run folder or file; `file` plays, with `statistics` if they are named |
    | `code` | `file.py:Name` or `package.module:Name` |
    | `object` | the class, factory or agent itself |
    """

    kind: Literal[
        "scripted", "ismcts", "level", "champion", "search", "llm", "saved", "code", "object"
    ]
    name: str
    value: Any
    network: "Spec | None" = None
    file: Path | None = None
    statistics: Path | None = None

    @classmethod
    def parse(cls, agent: Any) -> "Spec":
        """Refuses text that names nothing. A run folder is pinned to its newest checkpoint."""
        if isinstance(agent, Spec):
            return agent
        if not is_text(agent):
            return cls("object", name_of(agent), agent)
        text = name_of(agent)
        if _is_built_in(agent):
            return cls._built_in(text)
        if files := _with_statistics(text):
            return cls("saved", text, files[0], file=files[0], statistics=files[1])
        if path := saved_path(agent):
            return cls("saved", text, path, file=find_checkpoint(path))
        if CODE_SPEC.fullmatch(text):
            return cls("code", text, text)
        if text.endswith(".py"):
            raise KozyriError(f"name the class or factory in the file, as in {text}:MyAgent")
        raise KozyriError(
            f"unknown agent {brief(text)}: no built-in agent, run folder or checkpoint has that "
            f"name; {suggest(text, [*BUILT_IN, 'level:N', 'llm:MODEL'])}"
        )

    @classmethod
    def _built_in(cls, text: str) -> "Spec":
        head, colon, rest = text.partition(":")
        match head.lower():
            case "search":
                budget, _, inner = rest.partition(":")
                size = as_budget(budget) if colon else DEFAULT_BUDGET
                network = cls.parse(inner or "champion")
                return cls("search", text, size, network, network.file)
            case "level" if text.lower() in LEVELS:
                return cls("level", text, int(rest))
            case "level":
                last = len(LEVELS)
                raise KozyriError(
                    f"there is no {brief(text)}; the levels are level:1 to level:{last}"
                )
            case "llm":
                return cls("llm", text, ModelSettings.parse(rest))
            case "champion":
                return cls("champion", text, rest if colon else None)
            case "ismcts":
                return cls("ismcts", text, rest if colon else None)
        return cls("scripted", text, text.lower())

    @property
    def exact(self) -> str:
        """Text that names this same agent even after its run has trained on."""
        if self.network is not None and self.network.exact != self.network.name:
            return f"search:{self.value}:{self.network.exact}"
        return str(self.file) if self.kind == "saved" and self.value != self.file else self.name

    @property
    def is_portable(self) -> bool:
        """Whether another process can build the agent from it."""
        return self.kind != "object"

    def is_same(self, other: "Spec") -> bool:
        """Whether both are the same text, or the same object."""
        if self.is_portable and other.is_portable:
            return self.exact == other.exact
        return self.value is other.value


def is_text(agent: Any) -> bool:
    """Whether an agent is given by a name or a path, and not as a Python object."""
    return isinstance(agent, str | os.PathLike)


def listed(agents: Any) -> list[Any]:
    """One agent, or several, as a list."""
    return list(agents) if isinstance(agents, Iterable) and not is_text(agents) else [agents]


def name_of(agent: Any) -> str:
    """The name under which an agent appears in results, unless the user gives it another."""
    if is_text(agent):
        return str(os.fspath(agent))
    name = getattr(agent, "name", None)
    return name if isinstance(name, str) else getattr(agent, "__name__", type(agent).__name__)


def saved_path(agent: Any) -> Path | None:
    """The folder or file of weights that is meant, if any is. It need not exist."""
    if not is_text(agent) or agent == "" or _is_built_in(agent):
        return None
    path = Path(os.path.expanduser(agent))  # noqa: PTH111 (Path.expanduser raises for ~nobody)
    if path.suffix == ".py":
        return None
    for place in (path, Path(f"{path}.zip")):  # SB3 adds the suffix, in saving and in loading.
        if os.path.exists(place):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            return place
    is_path = len(path.parts) > 1 or path.suffix in (".safetensors", ".zip")
    return path if is_path and not CODE_SPEC.fullmatch(os.fspath(agent)) else None


def _with_statistics(text: str) -> tuple[Path, Path] | None:
    """The two files of `MODEL.zip+STATISTICS.pkl`. Their own names may have a plus in them."""
    for at in [at for at, sign in enumerate(text) if sign == "+"]:
        model, named = saved_path(text[:at]), saved_path(Path(text[at + 1 :]))
        if model and named and os.path.isfile(model) and os.path.isfile(named):  # noqa: PTH113
            return model, named
    if "+" in text and text.endswith(".pkl"):
        raise KozyriError(f"{text} must name two files that exist, as in model.zip+stats.pkl")
    return None


def with_every_checkpoint(specs: list[str]) -> list[str]:
    """The specs, with each run folder replaced by all its checkpoints."""
    expanded = []
    for spec in specs:
        path = saved_path(spec)
        files = checkpoints_in(path) if path is not None else []
        expanded += [str(file) for file in files] or [spec]
    return expanded


def _is_built_in(agent: Any) -> bool:
    """A built-in name means the built-in agent, whatever files and modules there are."""
    if not isinstance(agent, str):
        return False
    head, colon, _ = agent.lower().partition(":")
    return head in (_PREFIXES if colon else BUILT_IN)


def as_budget(budget: object) -> int:
    return as_count("the budget of search", budget, 1, MAX_BUDGET)
