"""Training configs: the schema, and reading and checking one. None of this needs torch."""

from .resolve import CONFIG_FILE, Source, as_begun, dump_config, load_config, load_for_training
from .schema import LEARNERS, PAST, SELF, Config, LearnerConfig, PoolConfig, PpoConfig
from .values import scheduled

__all__ = [
    "CONFIG_FILE",
    "LEARNERS",
    "PAST",
    "SELF",
    "Config",
    "LearnerConfig",
    "PoolConfig",
    "PpoConfig",
    "Source",
    "as_begun",
    "dump_config",
    "load_config",
    "load_for_training",
    "scheduled",
]
