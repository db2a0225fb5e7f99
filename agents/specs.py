"""Specs: the text that names an agent, parsed into a value.

Nothing here loads or runs an agent, or imports Numba, so `kozyri list` answers at once.
"""

import math
import numbers
import os
import re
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
_WEIGHT = r"\s*[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\s*"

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

# Only these are built in, since `panel:Name` may be a class in a user's module.
PANEL_NETWORKS = ("panel:novice", "panel:hunter", "panel:dmc", "panel:ppo")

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
    | `panel` | the network's name |
    | `search` | the budget; `network` is the spec of what it searches on |
    | `llm` | the `ModelSettings` |
    | `saved` | the run folder or file; `file` plays, with `statistics` if they are named |
    | `code` | `file.py:Name` or `package.module:Name` |
    | `object` | the class, factory or agent itself |
    | `mixture` | pairs of a weight above 0 and a spec, which is no mixture |
    """

    kind: Literal[
        "scripted",
        "ismcts",
        "level",
        "champion",
        "panel",
        "search",
        "llm",
        "saved",
        "code",
        "object",
        "mixture",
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
            case "panel":
                return cls("panel", text, rest)
            case "ismcts":
                return cls("ismcts", text, rest if colon else None)
            case "mix":
                return cls("mixture", text, mixed(_weighted_in(rest)))
        return cls("scripted", text, text.lower())

    @property
    def members(self) -> list["Spec"]:
        """The specs in a mixture, or else this one alone."""
        return [spec for _, spec in self.value] if self.kind == "mixture" else [self]

    @property
    def exact(self) -> str:
        """Text that names this same agent even after its run has trained on."""
        if self.kind == "mixture":
            return "mix:" + ",".join(f"{weight!r}={spec.exact}" for weight, spec in self.value)
        if self.network is not None and self.network.exact != self.network.name:
            return f"search:{self.value}:{self.network.exact}"
        return str(self.file) if self.kind == "saved" and self.value != self.file else self.name

    @property
    def has_file(self) -> bool:
        """Whether it names saved weights."""
        return any(spec.file for spec in self.members)

    @property
    def is_portable(self) -> bool:
        """Whether another process can build the agent from it."""
        return all(spec.kind != "object" for spec in self.members)

    def is_same(self, other: "Spec") -> bool:
        """Whether both are the same text, or the same object."""
        if self.is_portable and other.is_portable:
            return self.exact == other.exact
        return self.value is other.value


def mixed(weighted: Iterable[tuple[Any, Any]]) -> tuple[tuple[float, Spec], ...]:
    """The value of a mixture's spec, from pairs of a weight and an agent."""
    flat: list[tuple[float, Spec]] = []
    for weight, agent in weighted:
        if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < math.inf:
            raise KozyriError(
                f"the weight of {name_of(agent)} must be a number from 0 up, not {brief(weight)}"
            )
        spec = Spec.parse(agent)
        inner = spec.value if spec.kind == "mixture" else [(1, spec)]
        total = sum(share for share, _ in inner)
        flat += [(float(weight) * share / total, member) for share, member in inner]
    if not 0 < sum(weight for weight, _ in flat) < math.inf:
        raise KozyriError("a mixture needs a member with a weight above 0, and a finite sum")
    return tuple((weight, spec) for weight, spec in flat if weight)


def _weighted_in(text: str) -> list[tuple[float, str]]:
    """The pairs in `0.7=runs/a,0.3=greedy`. Only a comma before a weight ends a member."""
    before, *parts = re.split(rf"(?:^|,)({_WEIGHT})=", text)
    members = [part.strip() for part in parts[1::2]]
    if before or any(_is_mixture(member) for member in members):
        raise KozyriError(
            "write a mixture as mix:0.7=runs/a,0.3=greedy, with no other mixture in it, and not as "
            + brief(f"mix:{text}")
        )
    return list(zip(map(float, parts[::2]), members, strict=True))


def _is_mixture(text: str) -> bool:
    """`mix:Name` is a class in a user's module."""
    head, colon, rest = text.partition(":")
    return head.lower() + colon == "mix:" and not rest.isidentifier()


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
    is_named = head in (_PREFIXES if colon else BUILT_IN) or agent in PANEL_NETWORKS
    return is_named or _is_mixture(agent)


def as_budget(budget: object) -> int:
    return as_count("the budget of search", budget, 1, MAX_BUDGET)
