"""Settings: what decides a run, apart from its seed. Runs of one setting are pooled as seeds."""

import contextlib
import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..agents.identity import identity_in_pool, source_of_agent
from ..agents.loading import build_agent
from ..agents.locate import checkpoint_path
from ..agents.source import NOTEBOOK, SEEDS, Source, digest, source_of
from ..agents.specs import Spec
from ..agents.user import UserAgent
from ..nn.architecture import BUILT_IN_NETWORKS
from ..nn.checkpoint import Checkpoint
from ..nn.network import Network, fits
from ..support.errors import KozyriError
from ..support.files import write_atomically
from ..support.imports import import_object, take_latest
from ..support.randomness import seeded_globals
from ..support.warning import warn
from .config.algorithms import BUILT_IN
from .config.parents import parent_file
from .config.schema import PAST, SELF, Config
from .distributed import Distributed
from .run import RUN_FILE, Run, read_about

Code = Mapping[str, Source]  # by what it is for, such as `the code of the algorithm`

UNKNOWN = "unknown"  # A digest that starts so is equal to no other, and not even to itself.
_MACHINE = "threads", "device"  # They change the rounding, and not what is learned.
_WATCHING = "checkpoint_every", "keep_checkpoints", "evaluation"
_START = "the weights of start_from"
_METHODS = "the methods of training"
_COPY = "source"
_ADVICE = (
    "Put it back as it was, or train in a new folder. If you have mended a bug, add "
    "--accept-edits (in Python, accept_edits=True), and the run goes on as a setting of its own"
)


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
        about = read_about(run.path)
        methods = ", ".join(map(str, about.get("removed_methods") or ())) or "today's methods"
        return cls(keys_of(run.config), {**_texts(about, "sources"), _METHODS: methods})

    def keys_unlike(self, other: "Setting") -> list[str]:
        keys = (key for key in {**self.keys, **other.keys} if key not in _MACHINE)
        return [key for key in keys if self.keys.get(key) != other.keys.get(key)]

    def known_differences(self, other: "Setting") -> list[str]:
        """The keys and sources that differ, without the sources that are unknown."""
        unknown = self._unknown | other._unknown
        return [name for name in self.differences(other) if name not in unknown]

    def differences(self, other: "Setting") -> list[str]:
        """The keys that differ, and the sources of both that are not known to be the same."""
        shared = (name for name in self.sources if name in other.sources)
        unlike = [n for n in shared if self.sources[n] != other.sources[n] or n in self._unknown]
        return self.keys_unlike(other) + unlike

    @property
    def _unknown(self) -> set[str]:
        return {name for name, own in self.sources.items() if own.startswith(UNKNOWN)}

    def why_not(self, other: "Setting") -> str:
        """In words, why runs with one config are not seeds of one setting."""

        def cause(name: str) -> str:
            if name == _METHODS:
                return f"one trained with {self.sources[name]}, and one with {other.sources[name]}"
            if name in self._unknown | other._unknown:
                return f"an earlier release kept no copy of {name}"
            return f"{name} changed"

        return " and ".join(map(cause, self.differences(other)))


def keys_of(config: Config) -> dict[str, Any]:
    """The config's dotted keys, without the seed and those for checkpoints and evaluation."""
    other = "seed", *_WATCHING
    return {key: v for key, v in config.flat().items() if key.partition(".")[0] not in other}


class Sources(NamedTuple):
    """The user's code and the weights that a config names, as they are now.

    Attributes:
        code: Of the algorithm, the network and the opponents, where they are the user's.
        weights: Digests of `start_from`, and of opponents that have weights or an identity.
    """

    code: dict[str, Source]
    weights: dict[str, str]

    @classmethod
    def of(cls, config: Config, trust_code: bool, classes: Code | None = None) -> Self:
        """This imports the classes that the config names, unless `classes` has their source."""
        found = cls({**(classes or source_of_classes(config))}, {})
        # What cannot be read now is left out. Training says why, if it needs it.
        unreadable = contextlib.suppress(KozyriError, OSError)
        if start := config.start_from:
            with unreadable:
                file = parent_file(start, config.table)
                found.weights[_START] = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
        for spec, share in config.pool.opponents.items():
            if share and spec not in (SELF, PAST):
                with unreadable:
                    found._add_opponent(Spec.parse(spec), config, trust_code)
        return found

    def _add_opponent(self, spec: Spec, config: Config, trust_code: bool) -> None:
        """It is not asked for a move, which might cost money."""
        if spec.kind in ("scripted", "ismcts"):
            return
        with seeded_globals(0):
            agent = build_agent(spec, config.table, 0, trust_code)
        name, network = f"the opponent {spec.name}", getattr(agent, "network", None)
        if identity := identity_in_pool(agent):
            self.weights[name] = identity
        if spec.kind == "code" and isinstance(agent, UserAgent):
            self.code[f"the code of {name}"] = source_of_agent(agent, spec.value)
        elif network and not network.architecture.built_in:
            self.code[f"the code of {name}"] = source_of(type(network.module))

    @property
    def digests(self) -> dict[str, str]:
        return {name: source.digest for name, source in self.code.items()} | self.weights

    def edits(self, run: Path) -> str:
        """In words, how the code differs from the run's copy. Empty if it does not."""
        copy = read_about(run).get("copy")
        then, files = _texts(copy, "code"), _texts(copy, "files")
        edited = {
            name: own for name, own in self.code.items() if then.get(name, own.code) != own.code
        }
        if not edited:
            return ""
        names = {
            file.name
            for name, source in edited.items()
            for file in source.files
            if files.get(f"{name}: {file.name}") != file.digest
        }
        where = f" in {', '.join(sorted(names))}" if names else ""
        folder = run / str(dict(copy or {}).get("folder"))
        return f"{' and '.join(edited)} changed{where} (the run's copy is in {folder})"

    def record(self, run: Path, moves: int) -> dict[str, Any]:
        """Copy the source into a run that has made so many moves. Returns its new `run.json`.

        A run that goes on with anything else than it began with notes both, and the moment.
        """
        about, now = read_about(run), self.digests
        before = _texts(about, "sources")
        if not moves:
            about.pop("removed_methods", None)
            shutil.rmtree(run / _COPY, ignore_errors=True)
            return {**about, "sources": now, "copy": self._copy_to(run / _COPY)}

        for name in self.changes(run):
            before[name] += f", and from move {moves} {now[name]}"
        if (methods := about.get("removed_methods")) and "copy" not in about:
            about["removed_methods"] = [f"{method} until move {moves}" for method in methods]
        if "copy" not in about or self.edits(run):
            about["copy"] = self._copy_to(run / f"{_COPY}-from-move-{moves}")
        return {**about, "sources": before}

    def changes(self, run: Path) -> list[str]:
        """What is known to be other than when the run last trained. Its start no longer matters."""
        before = _texts(read_about(run), "sources")
        return [
            name
            for name, own in self.digests.items()
            if name != _START and not before.get(name, own).endswith((own, UNKNOWN))
        ]

    def _copy_to(self, folder: Path) -> dict[str, Any]:
        texts: dict[str, bytes] = {}
        digests, cells = {}, dict[str, None]()
        for name, source in self.code.items():
            cells |= dict.fromkeys(source.cells)
            for file in source.files:
                # Two folders may each have a file of this name.
                is_free = texts.get(file.name, file.text) == file.text
                texts[file.name if is_free else f"{digest(name)[:8]}/{file.name}"] = file.text
                digests[f"{name}: {file.name}"] = file.digest
        if cells:
            texts[NOTEBOOK] = "\n# %%\n".join(cells).encode()
        for name, text in texts.items():
            write_atomically(folder / name, text)
        code = {name: source.code for name, source in self.code.items()}
        return {"folder": folder.name, "code": code, "files": digests}


def source_of_classes(config: Config) -> dict[str, Source]:
    """The source of a config's algorithm and network, where they are the user's."""
    found, seeds = {}, [*SEEDS, ".seed"]
    for what, spec in _classes(config).items():
        with contextlib.suppress(KozyriError):  # Training says why it cannot be imported.
            kind = import_object(spec, what)
            found[f"the code of the {what}"] = source_of(kind, spec=spec, ignored=seeds)
    return found


def _classes(config: Config) -> dict[str, str]:
    network = dict(config.learner).get("network", BUILT_IN_NETWORKS[0])
    return {
        what: spec
        for what, spec in {"algorithm": config.algorithm, "network": network}.items()
        if spec not in (*BUILT_IN, *BUILT_IN_NETWORKS) and not spec.startswith("kozyri.")
    }


def sources_of_run(
    run: Path,
    config: Config,
    ranks: Distributed,
    resume: bool,
    trust_code: bool,
    accept_edits: bool,
    classes: Code | None,
) -> Sources:
    """What a run is about to train with. It is refused if it has trained with other code."""
    if accept_edits:  # A notebook means its mended class, and not the one that it handed in.
        for spec in _classes(config).values():
            take_latest(spec)
    with ranks.together():
        if not ranks.leads:
            return Sources({}, {})
        sources = Sources.of(config, trust_code, classes)
        if resume and not accept_edits and (run / RUN_FILE).exists() and Run(run).moves:
            if edits := sources.edits(run):
                raise KozyriError(f"cannot resume {run}: {edits}. {_ADVICE}")
            if Run(run).moves < config.total_moves and (names := sources.changes(run)):
                changed = (name.replace("the code of", "a value that is read by") for name in names)
                warn(
                    f"{' and '.join(changed)} changed since {run} last trained. It goes on as a "
                    "setting of its own"
                )
    return sources


def check_outputs_unchanged(run: Path, network: Network, moves: int) -> None:
    """A network's outputs show an edit even where a run has no copy, or the edit is not in it."""
    try:
        fingerprint = Checkpoint.load(checkpoint_path(run, moves)).fingerprint
    except KozyriError:  # A resume does not need the checkpoint.
        return
    if not fits(network, fingerprint):
        raise KozyriError(
            f"cannot resume {run}: network {network.name} gives other outputs than it did when "
            f"the run was saved, so its code has changed. {_ADVICE}"
        )


def _texts(data: object, key: str) -> dict[str, str]:
    found = data.get(key) if isinstance(data, dict) else None
    return {name: str(v) for name, v in found.items()} if isinstance(found, dict) else {}
