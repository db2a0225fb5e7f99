"""The runs of a sweep, each with its config and its folder. Nothing here trains."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..support.arguments import as_count
from ..support.errors import KozyriError, brief
from ..support.outputs import check_writable
from ..support.plain import as_plain
from ..train.config.resolve import CONFIG_FILE, Source, load_config, load_for_training
from ..train.config.schema import Config
from ..train.folder import check_compatible
from ..train.run import RUN_FILE, Run
from ..train.setting import Setting, keys_of

MAX_RUNS = 1000
_LONGEST_NAME = 100  # bytes


class Planned(NamedTuple):
    path: Path
    config: Config
    values: dict[str, Any]  # of the varied keys

    @property
    def finished(self) -> bool:
        return Run(self.path).moves >= self.config.total_moves


def plan_runs(
    source: Source,
    out: Path,
    vary: Mapping[str, Any],
    seeds: object,
    fixed: Mapping[str, Any],
    trust_code: bool,
) -> list[Planned]:
    """Seed by seed, so that a sweep that is cut short has tried every setting."""
    vary, fixed = as_plain(vary), as_plain(fixed)
    _check_keys(vary, fixed)
    seeds = as_count("seeds", seeds, 1)
    if (size := seeds * math.prod(map(len, vary.values()))) > MAX_RUNS:
        raise KozyriError(f"this sweep has {brief(size)} runs, and the limit is {MAX_RUNS:,}")
    check_writable(out, folder=True)
    if (out / RUN_FILE).exists():
        raise KozyriError(f"{out} is a single run; choose another --out for a sweep")

    settings = [
        dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())
    ]
    configs = [_checked(source, fixed, values, out) for values in settings]
    seen: dict[str, dict[str, Any]] = {}
    for values, config in zip(settings, configs, strict=True):
        if (twin := seen.setdefault(_text_of(config), values)) is not values:
            raise KozyriError(f"{label(twin)} and {label(values)} are the same config")

    folders = list(_folders(out, settings, configs))
    planned = list(zip(folders, configs, settings, strict=True))
    runs = [with_seed(*setting, offset) for offset in range(seeds) for setting in planned]
    for first in range(len(planned)):
        _check_earlier(runs[first :: len(planned)], trust_code)
    return runs


def with_seed(folder: Path, config: Config, values: dict[str, Any], offset: int) -> Planned:
    seed = config.seed + offset
    return Planned(folder / f"seed-{seed}", load_config(config, {"seed": seed}), values)


def label(values: Mapping[str, Any]) -> str:
    texts = {k: v.__name__ if isinstance(v, type) else v for k, v in values.items()}
    return ", ".join(f"{key}={value}" for key, value in texts.items()) or "base"


def _check_keys(vary: Mapping[str, Any], fixed: Mapping[str, Any]) -> None:
    if not isinstance(vary, Mapping):
        raise KozyriError(f"vary is a dict of a list of values for each key, not {brief(vary)}")
    for key, values in vary.items():
        if str(key).lower() == "seed":
            raise KozyriError("give the number of seeds with --seeds, and the first with seed=N")
        if not isinstance(values, Sequence) or isinstance(values, str) or not values:
            raise KozyriError(
                f"{key} needs a list of values, as in '{key}=[A, B]', not {brief(values)}"
            )
        if str(key).lower() in map(str.lower, fixed):
            raise KozyriError(f"{key} is both varied and set; give one of them")


def _checked(source: Source, fixed: Mapping[str, Any], values: dict[str, Any], out: Path) -> Config:
    try:
        return load_for_training(source, {**fixed, **values}, out)
    except KozyriError as error:
        raise KozyriError(f"with {label(values)}: {error}" if values else str(error)) from None


def _check_earlier(seeds: list[Planned], trust_code: bool) -> None:
    """Refuse to go on with runs that are not of this setting, though they are in its folder."""
    begun = [run for run in seeds if (run.path / CONFIG_FILE).exists()]
    earlier = [Setting.of_run(Run(run.path)) for run in begun]
    now = Setting(keys_of(seeds[0].config), {})
    if any(setting.sources for setting in earlier):
        now = Setting.of_config(seeds[0].config, trust_code)
    for run, then in zip(begun, earlier, strict=True):
        # One that failed before it saved anything may try again with mended code.
        then = then if Run(run.path).moves else then._replace(sources={})
        changes = [
            f"{key} changed"
            if key in now.sources
            else f"{key} was {then.keys.get(key)} and is now {now.keys.get(key)}"
            for key in then.differences(now)
            if key != "algorithm"  # whose class may have moved
        ]
        if changes:
            raise KozyriError(
                f"{run.path} is a run of another setting: {'; '.join(changes)}. Choose another "
                "--out, or move the earlier runs away"
            )
        check_compatible(run.path, Run(run.path).config, run.config)


def _text_of(config: Config) -> str:
    return json.dumps(keys_of(config), sort_keys=True)


def _folders(out: Path, settings: list[dict[str, Any]], configs: list[Config]) -> Iterator[Path]:
    """The folder that holds a setting already, whatever was varied then, or else a new name."""
    earlier = sorted(out.glob(f"*/seed-*/{CONFIG_FILE}"))
    one_each = {file.parent.parent: file.parent for file in earlier}
    known = {_text_of(Run(run).config): folder for folder, run in one_each.items()}
    taken = {known[key].name.lower() for key in map(_text_of, configs) if key in known}
    for values, config in zip(settings, configs, strict=True):
        if _text_of(config) in known:
            yield known[_text_of(config)]
            continue
        stem = _folder_name(values)
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if name.lower() not in taken)
        taken.add(name.lower())
        yield out / name


def _folder_name(values: Mapping[str, Any]) -> str:
    parts = (
        re.sub(r"[^\w.=+-]+", "_", label({key: value})).replace("=_", "=").strip("_")
        for key, value in values.items()
    )
    name = ",".join(parts).rstrip(".").encode()  # Windows drops a final dot
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME - 9] + b"-" + hashlib.sha256(name).hexdigest()[:8].encode()
    return name.decode(errors="ignore") or "base"
