"""A dry run: a config is checked and printed, and none of the code that it names is run."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...agents.specs import Spec
from ...nn.architecture import BUILT_IN_NETWORKS
from ...support.files import PathLike
from ...support.yaml_text import dump_yaml
from .algorithms import BUILT_IN, SECTIONS, StoredOptions
from .resolve import (
    Source,
    check_exploitability,
    load_config,
    load_for_training,
    taken_options,
    written,
)
from .schema import PAST, SELF, Config


def preview(
    source: Source, overrides: Mapping[str, Any], resumed: PathLike | None = None
) -> tuple[str, list[str]]:
    """The config as YAML that trains the same run, and what has not been checked, in words."""
    config = load_config(source, overrides)
    if config.algorithm in BUILT_IN:
        config = load_for_training(source, overrides, resumed)
        return dump_yaml(config.as_data()), [*_unchecked(config)]

    check_exploitability(config, source)
    # Only the class knows its section and its defaults, so all sections stay as they are written.
    given = written(source, overrides)
    data = config.as_data() | {name: given[name] for name in SECTIONS if given.get(name)}
    taken = taken_options(_with_our_defaults(config), source, overrides, resumed)
    data[config.section] = config.learner.model_dump(mode="json") | taken
    printed = {key: data[key] for key in Config.model_fields if key in data}
    return dump_yaml(printed), [*_unchecked(config)]


def _with_our_defaults(config: Config) -> Config:
    defaults = SECTIONS[config.section]().model_dump(mode="json")
    options = StoredOptions.model_validate(defaults | config.learner.model_dump(mode="json"))
    return config.model_copy(update={config.section: options, "learner": options})


def _unchecked(config: Config) -> Iterator[str]:
    section, options = config.section, dict(config.learner)
    if config.algorithm not in BUILT_IN:
        yield f"algorithm {config.algorithm}: its section, its defaults and its need of memory"
        for key in sorted(options.keys() - SECTIONS[section].model_fields.keys()):
            yield f"its own option {section}.{key}"
    if options.get("network", "mlp") not in BUILT_IN_NETWORKS:
        yield f"network {options['network']}, and its network_args"
    for spec in config.pool.opponents:
        members = [] if spec in (SELF, PAST) else Spec.parse(spec).members
        if any((each.network or each).kind in ("code", "saved", "llm") for each in members):
            yield f"the opponent {spec}"
    if config.start_from:
        yield f"start_from {config.start_from}"
