"""What an agent spec names. Nothing here loads weights or runs a user's code."""

import contextlib
import os
from pathlib import Path
from typing import Any

from ..engine.rules import Rules
from ..support.errors import KozyriError, brief, suggest
from ..support.files import PathLike
from ..support.imports import CODE_SPEC, is_importable
from .catalogue import BUILT_IN, LEVELS
from .chat import Settings
from .locate import checkpoints_in, find_champion, find_checkpoint
from .search.agent import DEFAULT_BUDGET, as_budget


def is_spec(agent: Any) -> bool:
    """Whether an agent is given by text, and so can be built again in another process."""
    return isinstance(agent, str | os.PathLike)


def spec_name(agent: Any) -> str:
    if is_spec(agent):
        return str(os.fspath(agent))
    name = getattr(agent, "name", None)
    return name if isinstance(name, str) else getattr(agent, "__name__", type(agent).__name__)


def check_spec(spec: PathLike) -> None:
    """Refuse a spec that names nothing, without loading weights or running a user's code."""
    text = os.fspath(spec)
    if parts := search_parts(spec):
        check_spec(parts[1])
    elif (path := saved_path(spec)) is not None:
        find_checkpoint(path)
    elif arguments_of(spec, "level") is not None:
        level_of(text)
    elif (model := model_of(spec)) is not None:
        Settings.parse(model)
    elif text.endswith(".py"):
        raise KozyriError(f"name the class or factory in the file, as in {text}:MyAgent")
    elif not (
        text.lower() in BUILT_IN
        or text.lower().startswith(("ismcts:", "champion:"))
        or CODE_SPEC.fullmatch(text)
    ):
        raise KozyriError(
            f"unknown agent {brief(text)}: no built-in agent, run folder or checkpoint has that "
            f"name; {suggest(text, BUILT_IN)}"
        )


def saved_path(spec: Any) -> Path | None:
    """The run folder or file of weights that a spec names. Built-in names come first."""
    if not is_spec(spec):
        return None
    if any(arguments_of(spec, name) is not None for name in ("search", "champion")):
        return None
    if model_of(spec) is not None:
        return None
    if isinstance(spec, str) and (not spec or spec.lower() in BUILT_IN.keys() - {"search"}):
        return None
    path = Path(os.path.expanduser(spec))  # noqa: PTH111 (Path.expanduser raises for ~nobody)
    if path.suffix == ".py":
        return None
    for place in (path, Path(f"{path}.zip")):  # SB3 adds the suffix, in saving and in loading
        if os.path.exists(place):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            return place
    is_path = len(path.parts) > 1 or path.suffix in (".safetensors", ".zip")
    return path if is_path and not CODE_SPEC.fullmatch(os.fspath(spec)) else None


def champion_path(spec: str, rules: Rules) -> Path | None:
    """The bundled checkpoint that a spec names, if it names one."""
    rest = arguments_of(spec, "champion")
    return None if rest is None else find_champion(rules, ":".join(rest) if rest else None)


def level_of(spec: str) -> int | None:
    """The number of the level that a spec names, if it names one."""
    if arguments_of(spec, "level") is None:
        return None
    if spec.lower() not in LEVELS:
        raise KozyriError(
            f"there is no {brief(spec)}; the levels are level:1 to level:{len(LEVELS)}"
        )
    return int(spec.partition(":")[2])


def model_of(spec: Any) -> str | None:
    """What follows `llm:`, if the spec names a language model."""
    return ":".join(rest) if (rest := arguments_of(spec, "llm")) else None


def search_parts(spec: Any) -> tuple[int, str] | None:
    """The budget and the network's spec, if this is a spec of `search`."""
    if (rest := arguments_of(spec, "search")) is None:
        return None
    return as_budget(rest[0]) if rest else DEFAULT_BUDGET, ":".join(rest[1:]) or "champion"


def pinned(spec: Any) -> Any:
    """A run folder as its newest checkpoint, which stays the same while the run goes on."""
    if (parts := search_parts(spec)) and (inner := pinned(parts[1])) != parts[1]:
        return f"search:{parts[0]}:{inner}"
    path = saved_path(spec)
    return find_checkpoint(path) if path is not None and path.is_dir() else spec


def with_every_checkpoint(specs: list[str]) -> list[str]:
    """The specs, with each run folder replaced by all its checkpoints."""
    expanded = []
    for spec in specs:
        path = saved_path(spec)
        files = checkpoints_in(path) if path is not None else []
        expanded += [str(file) for file in files] or [spec]
    return expanded


def arguments_of(spec: Any, name: str) -> list[str] | None:
    """What follows `name` between colons, unless the spec is a saved agent or a user's module."""
    if not isinstance(spec, str) or spec.lower().partition(":")[0] != name:
        return None
    first, *rest = spec.split(":")
    if name == "search" or rest:  # these names came later than some users' folders and modules
        if os.path.isfile(spec) or os.path.isfile(f"{spec}.zip") or _is_run(spec):  # noqa: PTH113
            return None
        if len(rest) == 1 and CODE_SPEC.fullmatch(spec) and is_importable(first):
            return None
    return rest


def _is_run(text: str) -> bool:
    return os.path.isdir(text) and bool(checkpoints_in(Path(text)))  # noqa: PTH112


def is_zip(path: Path) -> bool:
    """By content, because SB3 adds no suffix to a name that has a dot."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(4) == b"PK\3\4" or path.suffix == ".zip"
    return False
