"""Settings: what decides a run, apart from its seed. Runs of one setting are pooled as seeds."""

import contextlib
import hashlib
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..agents.bytecode import code_of
from ..agents.identity import declared_identity, identity_of
from ..agents.loading import build_agent
from ..agents.user import UserAgent
from ..nn.architecture import BUILT_IN_NETWORKS
from ..support.errors import KozyriError
from ..support.imports import import_object
from .config.algorithms import BUILT_IN
from .config.parents import parent_file
from .config.schema import PAST, SELF, Config
from .run import Run, read_about

_MACHINE = "threads", "device"  # They change the rounding, and not what is learned.
_WATCHING = "checkpoint_every", "keep_checkpoints", "evaluation"
_START = "the weights of start_from"
_PYTHON = "Python {}.{}".format(*sys.version_info)  # Digests of code differ between versions.


class Setting(NamedTuple):
    """All that decides a run, but its seed.

    Attributes:
        keys: The config's dotted keys.
        sources: Digests of the code and weights that those keys name, where they are known.
        removed_methods: The ways of training that the run began with, and that no longer exist.
    """

    keys: dict[str, Any]
    sources: dict[str, str]
    removed_methods: tuple[str, ...] = ()

    @classmethod
    def of_run(cls, run: Run) -> Self:
        """The setting that the run recorded when it trained. This runs no code."""
        removed = tuple(map(str, read_about(run.path).get("removed_methods") or ()))
        return cls(keys_of(run.config), _recorded(run.path), removed)

    @classmethod
    def of_config(cls, config: Config, trust_code: bool) -> Self:
        """The setting of a run that would train now. This imports the classes that it names."""
        return cls(keys_of(config), _sources(config, trust_code))

    def differences(self, other: "Setting") -> list[str]:
        """The keys that differ, and the sources that both have recorded and that differ."""
        keys = (key for key in {**self.keys, **other.keys} if key not in _MACHINE)
        sources = [
            name for name, own in self.sources.items() if other.sources.get(name, own) != own
        ]
        return [key for key in keys if self.keys.get(key) != other.keys.get(key)] + sources


def unequal_methods(settings: Sequence[Setting]) -> list[str]:
    """A warning for each removed way of training that only some of these runs began with."""
    counts = Counter(method for setting in settings for method in setting.removed_methods)
    return [
        f"Only {count} of the {len(settings)} runs began with {method}, which no longer exists. "
        "For a fair comparison, train them all again in a new folder."
        for method, count in counts.items()
        if count < len(settings)
    ]


def keys_of(config: Config) -> dict[str, Any]:
    """The config's dotted keys, without the seed and those for checkpoints and evaluation."""
    other = "seed", *_WATCHING
    return {key: v for key, v in config.flat().items() if key.partition(".")[0] not in other}


def sources_to_record(
    path: Path, config: Config, resumed: bool, trust_code: bool
) -> dict[str, str]:
    """The sources of a run that trains now. One that goes on with other code records both."""
    before, now = _recorded(path), _sources(config, trust_code)
    if not resumed:
        return now
    known = before.keys() & now.keys() - {_START}
    changed = (name for name in known if not before[name].endswith(now[name]))
    return before | {name: f"{before[name]}, then {now[name]}" for name in changed}


def _recorded(path: Path) -> dict[str, str]:
    found = read_about(path).get("sources")
    return {name: str(v) for name, v in found.items()} if isinstance(found, dict) else {}


def _sources(config: Config, trust_code: bool) -> dict[str, str]:
    network = dict(config.learner).get("network", BUILT_IN_NETWORKS[0])
    classes = {"algorithm": config.algorithm, "network": network}
    found: dict[str, str] = {}
    # What cannot be read now is left out. Training says why, if it needs it.
    unreadable = contextlib.suppress(KozyriError, OSError)
    for what, spec in classes.items():
        if spec not in (*BUILT_IN, *BUILT_IN_NETWORKS):
            with unreadable:
                found[f"the code of the {what} ({_PYTHON})"] = code_of(import_object(spec, what))
    if start := config.start_from:
        with unreadable:
            file = parent_file(start, config.table)
            found[_START] = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
    for spec, share in config.pool.opponents.items():
        if share and spec not in (SELF, PAST):
            with unreadable:
                found |= _opponent(spec, config, trust_code)
    return found


def _opponent(spec: str, config: Config, trust_code: bool) -> dict[str, str]:
    """What tells an opponent apart without asking it for a move, which might cost money."""
    agent = build_agent(spec, config.table, 0, trust_code)
    if declared_identity(agent) or hasattr(agent, "network"):
        return {f"the opponent {spec}": identity_of(agent)}
    if isinstance(agent, UserAgent):
        return {f"the code of the opponent {spec} ({_PYTHON})": code_of(type(agent.inner))}
    return {}
