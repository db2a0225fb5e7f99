"""What it takes to build a network again."""

from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from ..catalogue import BUILT_IN_NETWORKS
from ..encodings import Encoding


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
        """Whether they are the same but for the folder of a user's file, which may have moved."""
        mine, theirs = (replace(a, network=PurePath(a.network).name) for a in (self, other))
        return mine == theirs

    def __str__(self) -> str:
        args = ", ".join(f"{key}={value}" for key, value in self.args.items())
        return f"{self.network}({args}) on the {self.encoding} encoding"
