"""The code and weights that a config names: their digests, and the copy that a run keeps."""

import contextlib
import hashlib
import shutil
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..agents.identity import declared_identity, identity_of, sources_of, without_source
from ..agents.loading import build_agent
from ..agents.locate import checkpoint_path
from ..agents.source import NOTEBOOK, Source
from ..agents.specs import Spec
from ..nn.architecture import BUILT_IN_NETWORKS
from ..nn.checkpoint import Checkpoint
from ..nn.network import Network, fits
from ..runner.paid import model_in
from ..support.errors import KozyriError
from ..support.files import write_atomically
from ..support.imports import import_object, package_root, take_latest
from ..support.migrations.runs import NO_COPY
from ..support.randomness import seeded_globals
from ..support.warning import warn
from .config.algorithms import BUILT_IN
from .config.parents import parent_file
from .config.schema import PAST, SELF, Config
from .distributed import Distributed
from .run import RUN_FILE, Run, read_about

LATER = ", and from move"  # In a run's digest, it comes before what the run went on with.
_START = "the weights of start_from"
_COPY = "source"
_ADVICE = (
    "Put it back as it was, or train in a new folder. If you have mended a bug, add "
    "--accept-edits (in Python, accept_edits=True), and the run goes on as a setting of its own"
)


class Sources(NamedTuple):
    """What a config names.

    Attributes:
        digests: Of each thing, by what it is for.
        code: For the user's classes among those, digests that leave out the values that they read.
        files: The path and text of the user's files.
    """

    digests: dict[str, str]
    code: dict[str, str]
    files: list[tuple[Path, bytes]]

    @classmethod
    def of_classes(cls, config: Config) -> Self:
        """The algorithm and the network, where they are the user's. This imports them."""
        found = cls({}, {}, [])
        for what, spec in _classes(config).items():
            with contextlib.suppress(KozyriError):  # Training says why it cannot be imported.
                source, name = Source(import_object(spec, what)), f"the code of the {what}"
                found.digests[name], found.code[name] = source.digest, source.code
                found.files.extend(source.files)
        return found

    def with_agents(self, config: Config, trust_code: bool) -> "Sources":
        """These, with `start_from` and the opponents. Training says why one cannot be read."""
        found = Sources(self.digests.copy(), self.code.copy(), self.files.copy())
        unreadable = contextlib.suppress(KozyriError, OSError)
        if start := config.start_from:
            with unreadable:
                file = parent_file(start, config.table)
                found.digests[_START] = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
        for spec, share in config.pool.opponents.items():
            if share and spec not in (SELF, PAST):
                with unreadable:
                    for member in Spec.parse(spec).members:
                        found._add_opponent(member, config, trust_code)
        return found

    def _add_opponent(self, spec: Spec, config: Config, trust_code: bool) -> None:
        """A user's agent plays no trial games, since they might cost money."""
        with seeded_globals(0):
            agent = build_agent(spec, config.table, 0, trust_code)
        sources, name = sources_of(agent), f"the opponent {spec.name}"
        self.files.extend(file for source in sources for file in source.files)
        if model_in(agent):  # A run reuses no answers, and may go on where its server has moved.
            self.digests[name] = without_source(identity_of(agent))
        elif declared_identity(agent) or hasattr(agent, "network"):
            self.digests[name] = identity_of(agent)
        elif sources:
            self.digests[name], self.code[name] = sources[0].digest, sources[0].code

    def changes(self, run: Path) -> list[str]:
        """What is known to be other than when the run last trained."""
        before = recorded_sources(run)
        return [name for name in self._unlike(before) if not before[name].endswith(NO_COPY)]

    def _unlike(self, before: dict[str, str]) -> list[str]:
        return [
            name
            for name, now in self.digests.items()
            # Release 0.4 noted an opponent's identity without its source.
            if not before.get(name, now).endswith((now, without_source(now)))
        ]

    def describe(self, changes: list[str], run: Path) -> str:
        """The changes in words, with the files that are unlike the run's copy."""
        copy = run / str(read_about(run).get("copy", _COPY))
        if not copy.is_dir():
            return f"{' and '.join(changes)} changed"
        kept = {file.read_bytes() for file in copy.rglob("*.py")}
        edited = [name for name, text in self._texts().items() if text not in kept]
        where = f"in {', '.join(edited)}" if edited else "in its values or weights"
        return f"{' and '.join(changes)} changed {where} (the run's copy is in {copy})"

    def record(self, run: Path, moves: int) -> dict[str, Any]:
        """Copy the source into a run that has made so many moves. Returns its new `run.json`.

        A run that goes on with anything else than it began with notes both, and the moment.
        """
        about, sources = read_about(run), recorded_sources(run)
        about["code"] = self.code
        if not moves:
            about.pop("removed_methods", None)
            return {**about, "sources": self.digests, "copy": self._copy_to(run / _COPY)}
        changes = [name for name in self._unlike(sources) if name != _START]
        for name in changes:
            sources[name] += f"{LATER} {moves} {self.digests[name]}"
        if "copy" not in about:
            methods = about.get("removed_methods", [])
            about["removed_methods"] = [f"{method} until move {moves}" for method in methods]
        if changes or "copy" not in about:
            about["copy"] = self._copy_to(run / f"{_COPY}-from-move-{moves}")
        return {**about, "sources": sources}

    def _copy_to(self, folder: Path) -> str:
        shutil.rmtree(folder, ignore_errors=True)
        for name, text in self._texts().items():
            write_atomically(folder / name, text)
        return folder.name

    def _texts(self) -> dict[str, bytes]:
        """The files by their paths in a copy. Texts with one path are joined, as cells are."""
        texts: dict[str, list[bytes]] = {}
        for file, text in dict.fromkeys(self.files):
            if file != NOTEBOOK:
                texts.setdefault(file.relative_to(package_root(file)).as_posix(), []).append(text)
            elif text:
                texts.setdefault(file.name, []).append(text)
        return {name: b"\n# %%\n".join(parts) for name, parts in texts.items()}


def recorded_sources(run: Path, key: str = "sources") -> dict[str, str]:
    found = read_about(run).get(key)
    return {name: str(own) for name, own in found.items()} if isinstance(found, dict) else {}


def edits(changes: list[str], code: dict[str, str], other: dict[str, str]) -> list[str]:
    """The changes that are more than other values for the same code."""
    return [name for name in changes if name not in code or code[name] != other.get(name)]


def sources_of_run(
    run: Path,
    config: Config,
    ranks: Distributed,
    resume: bool,
    trust_code: bool,
    accept_edits: bool,
    classes: Sources | None,
) -> Sources:
    """What a run is about to train with. It is refused if it has trained with other code."""
    if accept_edits:  # A notebook means its mended class, and not the one that it handed in.
        for spec in _classes(config).values():
            take_latest(spec)
    with ranks.together():
        if not ranks.leads:
            return Sources({}, {}, [])
        sources = (classes or Sources.of_classes(config)).with_agents(config, trust_code)
        if resume and not accept_edits and (run / RUN_FILE).exists() and Run(run).moves:
            _check_resume(run, sources)
    return sources


def _check_resume(run: Path, sources: Sources) -> None:
    """The same code may go on with other values, as when its caller has turned a switch."""
    changes = [name for name in sources.changes(run) if name != _START]
    if edited := edits(changes, sources.code, recorded_sources(run, "code")):
        raise KozyriError(f"cannot resume {run}: {sources.describe(edited, run)}. {_ADVICE}")
    if changes:
        warn(
            f"{run} goes on as a setting of its own, since {' and '.join(changes)} reads new values"
        )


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


def _classes(config: Config) -> dict[str, str]:
    network = dict(config.learner).get("network", BUILT_IN_NETWORKS[0])
    return {
        what: spec
        for what, spec in {"algorithm": config.algorithm, "network": network}.items()
        if spec not in (*BUILT_IN, *BUILT_IN_NETWORKS) and not spec.startswith("kozyri.")
    }
