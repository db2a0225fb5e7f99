"""A dry run: a config is checked and printed, and none of the code that it names is run."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...agents.specs import Spec
from ...nn.architecture import BUILT_IN_NETWORKS
from ...support.errors import KozyriError
from ...support.files import PathLike
from ...support.yaml_text import dump_yaml
from .algorithms import BUILT_IN, SECTIONS, StoredOptions
from .parents import built_in_shape, find_parent
from .resolve import (
    SHARED_KEYS,
    Source,
    check_needs,
    load_config,
    load_for_training,
    taken_options,
    written,
)
from .schema import PAST, SELF, Config


def preview(
    source: Source, overrides: Mapping[str, Any], resumed: PathLike | None = None
) -> tuple[str, list[str]]:
    """The config as YAML that trains the same run, and what could not be checked, in words.

    Only a user's class knows its section and its defaults, so its options stay as they are written.
    """
    config = load_config(source, overrides)
    if config.algorithm in BUILT_IN:
        config = load_for_training(source, overrides, resumed)
        return dump_yaml(config.as_data()), [*_unchecked(config, resumed)]

    section, given = config.section, written(source, overrides)
    ours = SECTIONS[section]().model_dump(mode="json")
    if section == "learner":
        ours |= config.ppo.model_dump(mode="json", include={*SHARED_KEYS})
    options = config.learner.model_dump(mode="json")
    taken = taken_options(_with(config, ours | options), source, overrides, resumed)
    check_needs(filled := _with(config, ours | options | taken), source)

    data = config.as_data() | {name: given[name] for name in SECTIONS if given.get(name)}
    data[section] = options | taken
    notes = [f"algorithm {config.algorithm}, its defaults, and that its section is {section}"]
    if own := sorted(options.keys() - ours.keys()):
        notes.append(f"its own options {', '.join(f'{section}.{key}' for key in own)}")
    printed = {key: data[key] for key in Config.model_fields if key in data}
    return dump_yaml(printed), [*notes, *_unchecked(filled, resumed)]


def _with(config: Config, options: dict[str, Any]) -> Config:
    stored = StoredOptions.model_validate(options)
    return config.model_copy(update={config.section: stored, "learner": stored})


def _unchecked(config: Config, resumed: PathLike | None) -> Iterator[str]:
    network = dict(config.learner).get("network", BUILT_IN_NETWORKS[0])
    if network not in BUILT_IN_NETWORKS:
        yield f"network {network}, and its network_args"
    for spec in (spec for spec in config.pool.opponents if spec not in (SELF, PAST)):
        parsed = Spec.parse(spec)
        if (parsed.network or parsed).kind in ("code", "saved", "llm"):
            yield f"the opponent {spec}"
    if config.start_from and resumed is None:
        cause = ""
        try:
            if shape := built_in_shape(config):
                find_parent(config, shape)
                return
        except KozyriError as error:  # A stranger's config may name a run that is not here.
            cause = f", where training would stop: {error}"
        yield f"start_from {config.start_from}{cause}"
