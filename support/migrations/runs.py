"""Old configs and run folders."""

import re
import warnings
from pathlib import Path
from typing import Any

from ..files import read_text

Json = dict[str, Any]

# Configs. The data is the parsed YAML, with its keys in lower case.

_ALWAYS_SAVED = {"game", "players", "rules", "algorithm", "seed", "start_from", "pool", "device"}
_BOUNDS = {
    "keep_checkpoints": (2, 10**15),
    "threads": (1, 1024),
    "epochs": (1, 100),
    "minibatch": (2, 10**15),
    "snapshots": (1, 1000),
    "points": (1, 10_000),
    "deals": (1, 10**6),
}
_REMOVED_KEYS = "overlap", "choose_by", "critic_optimizer"
_OLD_CLASS = re.compile(r"kozyri\.train\.learners(?:\.\w+)?:(\w+)")
_NEW_MODULES = {"Ppo": "ppo", "Dmc": "dmc", "Kickstart": "kickstart", "Maskable": "maskable_ppo"}


def clamp_counts(config: Json, path: Path) -> None:
    """The first release did not enforce these bounds, so its runs may have saved any count."""
    if not config.keys() >= _ALWAYS_SAVED:
        return
    for section in (config, *(value for value in config.values() if isinstance(value, dict))):
        for key in _BOUNDS.keys() & section.keys():
            value, (low, high) = section[key], _BOUNDS[key]
            if type(value) is int and value > 0 and not low <= value <= high:
                section[key] = min(max(value, low), high)
                _tell(path, f"{key}={value} is out of bounds, and is read as {section[key]}")


def keep_one_method(config: Json, path: Path) -> None:
    """Drop the keys that chose between methods, and follow algorithms and opponents by name."""
    if isinstance(ppo := config.get("ppo"), dict):
        for key, value, method in _removed_methods(ppo):
            _tell(path, f"ppo.{key} is no longer a key; it trains as {method} did, not {value}")
        for key in _REMOVED_KEYS:
            ppo.pop(key, None)
    old = _OLD_CLASS.fullmatch(str(config.get("algorithm")))
    if old and old[1] in _NEW_MODULES:
        config["algorithm"] = f"kozyri.train.{_NEW_MODULES[old[1]]}:{old[1]}"
    if config.keys() >= _ALWAYS_SAVED and "opponents" in (pool := config["pool"] or {}):
        pool["opponents"] = {_unshadowed(spec): share for spec, share in pool["opponents"].items()}


def _unshadowed(spec: str) -> str:
    """An opponent with a built-in name used to mean a user's run or module, if there was one."""
    if spec.lower() == "search" and Path(spec, "checkpoints").is_dir():
        return f"./{spec}"
    found = re.fullmatch(r"(search|champion|level|ismcts|llm):([^\W\d][\w.]*)", spec)
    return f"{found[1]}.py:{found[2]}" if found and Path(f"{found[1]}.py").is_file() else spec


def _removed_methods(ppo: Json) -> list[tuple[str, Any, Any]]:
    """Each removed key that names another method than the kept one, its value, and the kept one."""
    kept = zip(_REMOVED_KEYS, (0, "gradient", ppo.get("optimizer") or "muon"), strict=True)
    had_effect = {"choose_by": ppo.get("learn_from") != 1}
    had_effect["critic_optimizer"] = ppo.get("critic_sees_cards") is not False
    return [
        (key, ppo[key], method)
        for key, method in kept
        if ppo.get(key) is not None
        and had_effect.get(key, True)
        and str(ppo[key]).lower() != str(method).lower()
    ]


def _tell(path: Path, message: str) -> None:
    """Warn of a file that its author can mend. A run folder is read too often for that."""
    if not (path.parent / "run.json").exists():
        warnings.warn(f"{path}: {message}", stacklevel=2)


def saved_config(run: Path) -> Json:
    from ..yaml_text import MAX_BYTES, parse_yaml

    file = run / "config.yaml"
    return dict(parse_yaml(read_text(file, MAX_BYTES), str(file)) or {})


# Run folders. The data has the content of run.json as `about`, and the logged rows as `metrics`.

NO_COPY = "(no copy)"  # It follows the digest of a source that an earlier release did not copy.
UNKNOWN = "unknown"  # It stands for a digest that was not noted, and is equal to none.
_FIXED_AGENT = re.compile(
    r"self|past|random|greedy|counter|solver|ismcts(:\d.*)?|(level|champion):\d+", re.IGNORECASE
)


def note_methods_and_add_up_time(run: Json, path: Path) -> None:
    """Note the run's removed methods, and that it has no copy of the user's code.

    The first release also logged the clock of the process, which began again at each resume.
    The names of the tables' metrics had signs that MLflow refuses.
    """
    if path.with_name("config.yaml").exists():
        config, about = saved_config(path.parent), run["about"]
        is_ppo = config.get("algorithm") not in ("sb3", "dmc") and config.get("ppo")
        # Before there was a key for it, Adam trained the critic.
        ppo = {"critic_optimizer": "adam", **config["ppo"]} if is_ppo else {}
        about["removed_methods"] = [f"ppo.{key}={value}" for key, value, _ in _removed_methods(ppo)]
        about["sources"] = _known_sources(config, about.get("sources", {}))
    earlier = previous = 0.0
    for row in run["metrics"]:
        for name in [name for name in row if name.startswith("loss_rate_vs_greedy/")]:
            row[" ".join(re.findall(r"[\w/]+", name))] = row.pop(name)
        if (clock := row.get("process/cpu_seconds")) is not None:
            earlier += previous if clock < previous else 0
            row["process/cpu_seconds"], previous = earlier + clock, clock


def _known_sources(config: Json, recorded: Json) -> Json:
    """Release 0.4 noted digests of code, but they missed edits. Earlier ones noted nothing."""
    known = {}
    for old_name, digest in recorded.items():
        name = re.sub(r"^the code of (?=the opponent)| \(Python .*\)$", "", old_name)
        is_exact = name == old_name and not re.match("declared:(?!llm:|level:)|unrep", str(digest))
        known[name] = digest if is_exact else f"{digest} {NO_COPY}"
    networks = [("network", v.get("network", "")) for v in config.values() if isinstance(v, dict)]
    names = []
    for what, spec in [("algorithm", config.get("algorithm", "")), *networks]:
        if spec.startswith("kozyri."):
            known.pop(f"the code of the {what}", None)
        elif ":" in spec:
            names.append(f"the code of the {what}")
    if (start := config.get("start_from")) and not _FIXED_AGENT.fullmatch(start):
        names.append("the weights of start_from")
    for spec, share in ((config.get("pool") or {}).get("opponents") or {}).items():
        if share and not _FIXED_AGENT.fullmatch(_unshadowed(spec)):
            names.append(f"the opponent {_unshadowed(spec)}")
    return dict.fromkeys(names, f"{UNKNOWN} {NO_COPY}") | known
