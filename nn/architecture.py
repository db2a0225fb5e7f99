"""A network's architecture, as a checkpoint stores it, and the interface for playing from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from ..engine.state import Array
from ..support.arguments import whole
from ..support.errors import KozyriError, brief
from ..support.imports import IN_SCRIPT
from .encodings import Encoding
from .encodings.fields import CARD_ENCODINGS, TRAITS

BUILT_IN_NETWORKS = ("mlp", "gru")
COLDEST = 0.01  # the lowest temperature that a network may play at

Fingerprint = dict[str, list[list[float]]]  # a module's outputs on fixed inputs


@dataclass(frozen=True)
class Architecture:
    encoding: Encoding
    network: str = "mlp"  # a built-in name, or the spec of a user's class
    args: dict[str, Any] = field(default_factory=dict)  # for its constructor
    critic: bool = True  # False for a policy that was lifted out of MaskablePPO: it has no values
    temperature: float = field(default=1.0, compare=False)  # used in play, and not in training
    file: str | None = field(default=None, compare=False)  # where a user's module or script was
    series: int = field(default=1, compare=False)  # the length of those that it was trained in

    @property
    def built_in(self) -> bool:
        return self.network in BUILT_IN_NETWORKS

    @property
    def values_a_game(self) -> bool:
        """Whether it has values for the game alone, and not for the rest of a series."""
        return self.critic and self.series == 1

    @property
    def thaws(self) -> bool:
        """Whether its temperature rises in long games, as `compiled.thaw` does it."""
        return self.encoding == "general" and self.temperature < 1

    def is_like(self, other: "Architecture") -> bool:
        """Whether they are the same but for where a user's class is kept, which may change."""
        names = (each.network.rpartition(":")[2].removeprefix(IN_SCRIPT) for each in (self, other))
        mine, theirs = map(lambda each, name: replace(each, network=name), (self, other), names)
        return mine == theirs

    def grows_into(self, other: "Architecture") -> bool:
        """Whether `other` has room for all the inputs, units and traits of this one."""
        if not (self._can_grow and other._can_grow):
            return False
        if self.encoding == "general" != other.encoding:  # it would no longer be shown the rules
            return False
        few, many = self.args["hidden"], other.args["hidden"]
        carried = [*few, *few[-1:] * (len(many) - len(few))]
        return (
            len(few) <= len(many)
            and all(old <= new for old, new in zip(carried, many, strict=True))
            and CARD_ENCODINGS[self.encoding] <= CARD_ENCODINGS[other.encoding]
            and weighed(self.args.get("traits", 0)) <= weighed(other.args.get("traits", 0))
        )

    @property
    def _can_grow(self) -> bool:
        plain = self.network == "mlp" and self.args.get("activation", "relu") == "relu"
        return plain and self.encoding in CARD_ENCODINGS and bool(self.args.get("hidden"))

    def check_sizes(self) -> None:
        """Check a built-in network's sizes, before anything is built or estimated from them."""
        hidden, fewest = self.args.get("hidden", [1]), int(self.network == "gru")
        if not isinstance(hidden, list | tuple) or len(hidden) < fewest:
            raise KozyriError(
                f"hidden of {self.network} must list layer widths, as in [128], not {brief(hidden)}"
            )
        for width in hidden:
            whole("each width in hidden", width, 1)
        whole("memory_size", self.args.get("memory_size", 1), 1)
        if not isinstance(traits := self.args.get("traits", 0), bool):
            whole("traits", traits)

    def __str__(self) -> str:
        args = ", ".join(f"{key}={value}" for key, value in self.args.items())
        return f"{self.network}({args}) on the {self.encoding} encoding"


def built_in_architecture(
    name: str, args: Mapping[str, Any], encoding: Encoding, hidden: Sequence[int]
) -> Architecture:
    traits = encoding == "cards" or CARD_ENCODINGS.get(encoding, False)
    defaults = {"hidden": list(hidden), "activation": "relu", "traits": traits}
    shape = Architecture(encoding, name, {**defaults, **args})
    shape.check_sizes()
    return shape


class Evaluation(NamedTuple):
    """A network's outputs, by slot. The logits and features may have columns to spare."""

    logits: Array  # (rows, at least 37 + weighed traits), contiguous
    values: Array  # (rows, players), or (rows, 0) without a critic
    memory: Array  # (rows, memory size), after the decision
    features: Array  # (rows, at least the feature size)


class Playable(Protocol):
    """A `CompiledNetwork`, or any module in a torch `Network`."""

    architecture: Architecture
    players: int
    memory_size: int
    history_size: int
    weighs_traits: int

    def weights(self) -> Mapping[str, Any]: ...

    def fingerprint(self) -> Fingerprint | None:
        """Outputs that show whether a user's class is still the same. Ours need none."""

    def hooks(self) -> list[Any]:
        """What changes its inputs without being in its weights: `VecNormalize`'s statistics."""

    def for_play(self) -> "Playable":
        """The quickest form of this network, with its weights as they are now."""

    def evaluate(
        self, inputs: Array, memory: Array, traits: Array, history: Array | None = None
    ) -> Evaluation:
        """The outputs for these columns of a batch. Only a `history_size` calls for the last."""


def weighed(traits: int) -> int:
    """How many traits a module weighs. True stands for those of the `cards` encoding."""
    return TRAITS if traits == 1 else traits
