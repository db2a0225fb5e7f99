"""Playing from a network: its file, the compiled evaluator, and the agent. None imports torch."""

from .agent import NetworkAgent
from .architecture import (
    Architecture,
    Evaluation,
    Fingerprint,
    Playable,
    built_in_architecture,
    weighed,
)
from .checkpoint import Checkpoint, pack_checkpoint, save_checkpoint
from .compiled import CompiledNetwork
from .policy import ILLEGAL, log_policy, log_policy_gradient, sample_slots

__all__ = [
    "ILLEGAL",
    "Architecture",
    "Checkpoint",
    "CompiledNetwork",
    "Evaluation",
    "Fingerprint",
    "NetworkAgent",
    "Playable",
    "built_in_architecture",
    "log_policy",
    "log_policy_gradient",
    "pack_checkpoint",
    "sample_slots",
    "save_checkpoint",
    "weighed",
]
