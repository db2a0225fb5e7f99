"""Settings: what decides a run, apart from its seed. Runs of one setting are pooled as seeds."""

from typing import Any, NamedTuple, Self

from ..support.migrations.runs import NO_COPY, UNKNOWN
from .config.schema import Config
from .run import Run, read_about
from .sources import recorded_sources

_MACHINE = "threads", "device"  # They change only the rounding, unless the run is timed.
_SAVING = "checkpoint_every", "keep_checkpoints"
_METHODS = "the methods of training"


class Setting(NamedTuple):
    """All that decides a run, but its seed.

    Attributes:
        keys: The config's dotted keys.
        sources: Digests of the code and weights that those keys name, and its removed methods.
    """

    keys: dict[str, Any]
    sources: dict[str, str]

    @classmethod
    def of_run(cls, run: Run) -> Self:
        """The setting that the run recorded when it trained. This runs no code."""
        removed = read_about(run.path).get("removed_methods") or ["today's methods"]
        methods = ", ".join(map(str, removed))
        return cls(keys_of(run.config), {**recorded_sources(run.path), _METHODS: methods})

    @property
    def uncopied(self) -> list[str]:
        """The sources of which an earlier release kept no copy."""
        return [name for name, own in self.sources.items() if NO_COPY in own]

    def keys_unlike(self, other: "Setting") -> list[str]:
        is_timed = self.keys.get("total_seconds") and other.keys.get("total_seconds")
        keys = (key for key in {**self.keys, **other.keys} if is_timed or key not in _MACHINE)
        return [key for key in keys if self.keys.get(key) != other.keys.get(key)]

    def differences(self, other: "Setting") -> list[str]:
        """The keys that differ, and the sources of both that are not known to be the same."""
        return self.keys_unlike(other) + [
            name
            for name, own in self.sources.items()
            if name in other.sources and (own != other.sources[name] or own.startswith(UNKNOWN))
        ]

    def known_differences(self, other: "Setting") -> list[str]:
        uncopied = self.uncopied + other.uncopied
        return [name for name in self.differences(other) if name not in uncopied]

    def why_not(self, other: "Setting") -> str:
        """In words, why runs with one config are not seeds of one setting."""

        def cause(name: str) -> str:
            if name == _METHODS:
                return f"one trained with {self.sources[name]}, and one with {other.sources[name]}"
            if name in self.uncopied + other.uncopied:
                return f"an earlier release kept no copy of {name}"
            return f"{name} changed"

        return " and ".join(map(cause, self.differences(other)))


def keys_of(config: Config) -> dict[str, Any]:
    """The config's dotted keys that bear on what is learned, without the seed.

    Evaluations do so only in a timed run, whose seconds they use.
    """
    other = "seed", *_SAVING, "evaluation" if config.total_seconds is None else "total_moves"
    return {key: v for key, v in config.flat().items() if key.partition(".")[0] not in other}
