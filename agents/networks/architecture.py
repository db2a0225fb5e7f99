"""What it takes to build a network again, and what it takes to play from one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from ...engine.state import Array
from ..catalogue import BUILT_IN_NETWORKS
from ..encodings import TRAITS, Encoding


@dataclass(frozen=True)
class Architecture:
    encoding: Encoding
    network: str = "mlp"  # a built-in name, or the spec of a user's class
    args: dict[str, Any] = field(default_factory=dict)  # for its constructor
    critic: bool = True  # False for a policy that was lifted out of MaskablePPO: it has no values
    temperature: float = field(default=1.0, compare=False)  # of its play, and not of its training

    @property
    def built_in(self) -> bool:
        return self.network in BUILT_IN_NETWORKS

    def is_like(self, other: "Architecture") -> bool:
        """Whether they are the same but for where a user's class is kept, which may change."""
        mine, theirs = (replace(a, network=a.network.rpartition(":")[2]) for a in (self, other))
        return mine == theirs

    def __str__(self) -> str:
        args = ", ".join(f"{key}={value}" for key, value in self.args.items())
        return f"{self.network}({args}) on the {self.encoding} encoding"


class Evaluation(NamedTuple):
    logits: Array  # contiguous. These and the features may have columns to spare.
    values: Array
    memory: Array  # after the decision
    features: Array


class Playable(Protocol):
    """A `CompiledNetwork`, or any module in a torch `Network`."""

    architecture: Architecture
    players: int
    memory_size: int
    weighs_traits: int

    def weights(self) -> Mapping[str, Any]: ...

    def hooks(self) -> list[Any]:
        """What changes its inputs, and is not in its weights: `VecNormalize`'s statistics."""

    def for_play(self) -> "Playable":
        """The quickest way to run it as it is now."""

    def evaluate(self, inputs: Array, memory: Array) -> Evaluation: ...


def weighed(traits: int) -> int:
    """How many traits a module weighs. True stands for those of the `cards` encoding."""
    return TRAITS if traits == 1 else traits
