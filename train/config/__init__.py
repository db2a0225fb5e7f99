"""Training configs: the schema, and reading and checking one. None of this needs torch."""

from .algorithms import BUILT_IN, algorithm_class, checked_options
from .options import DmcOptions, LearnerOptions, PpoOptions, Sb3Options
from .parents import find_parent, is_same_shape
from .resolve import CONFIG_FILE, Source, as_begun, dump_config, load_config, load_for_training
from .schema import PAST, SELF, Config, PoolConfig
from .values import Section

__all__ = [
    "BUILT_IN",
    "CONFIG_FILE",
    "PAST",
    "SELF",
    "Config",
    "DmcOptions",
    "LearnerOptions",
    "PoolConfig",
    "PpoOptions",
    "Sb3Options",
    "Section",
    "Source",
    "algorithm_class",
    "as_begun",
    "checked_options",
    "dump_config",
    "find_parent",
    "is_same_shape",
    "load_config",
    "load_for_training",
]
