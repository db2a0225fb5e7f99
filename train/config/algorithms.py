"""The class that `algorithm` names, and its options. Only a config that is to train needs these."""

import importlib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from ...support.errors import KozyriError, brief, suggest
from ...support.imports import CODE_SPEC, blaming, import_object, spec_of
from .options import SECTIONS, BatchOptions

BUILT_IN = {
    "ppo": "kozyri.train.learners.ppo:Ppo",
    "sb3": "kozyri.train.learners.sb3:Maskable",
    "dmc": "kozyri.train.learners.dmc:Dmc",
}


def algorithm_spec(value: object) -> str:
    """A built-in name, or else the spec of a user's class. This runs no code."""
    spec = spec_of(value) if isinstance(value, type) else value
    for name, ours in BUILT_IN.items():
        if isinstance(spec, str) and (spec.lower() == name or spec == ours):
            return name
    if isinstance(spec, str) and CODE_SPEC.fullmatch(spec):
        return spec
    raise KozyriError(
        f"unknown algorithm {brief(value)}. Give a class, file.py:Name or package.module:Name, or "
        f"a built-in one; {suggest(value, BUILT_IN)}"
    )


def algorithm_class(spec: str) -> Any:
    """This runs the user's code."""
    if spec in BUILT_IN:
        module, _, name = BUILT_IN[spec].partition(":")
        return getattr(importlib.import_module(module), name)
    kind = import_object(spec, "algorithm")
    options = getattr(kind, "Options", None) if isinstance(kind, type) else None
    if not (isinstance(options, type) and issubclass(options, BatchOptions)):
        raise KozyriError(f"algorithm {spec} is no subclass of kozyri.Ppo or kozyri.Learner")
    return kind


def section_of(options: type[BatchOptions]) -> str:
    return next(name for name, ours in SECTIONS.items() if issubclass(options, ours))


def checked_options(spec: str, kind: type[BatchOptions], data: Mapping[str, Any]) -> Any:
    """Raises pydantic's error. A config's keys are in lower case, and a user's names may not be."""
    names, ours = {name.lower(): name for name in kind.model_fields}, SECTIONS[section_of(kind)]
    with blaming(f"the Options of algorithm {spec} failed", passing=ValidationError):
        options = kind.model_validate({names.get(key, key): value for key, value in data.items()})
    # A new default for one of our keys replaces its bounds too, and compiled code relies on them.
    kept = ours.model_validate({name: getattr(options, name) for name in ours.model_fields})
    return options.model_copy(update=dict(kept))
