"""Networks: their contract, the built-in ones, their files, and the agent that plays from one."""

from .agent import NetworkAgent, consult, sample_slots
from .architecture import Architecture
from .checkpoint import Checkpoint, pack_checkpoint, save_checkpoint
from .growth import can_grow, grown
from .maskable import lift_policy, load_zip, lower_policy
from .modules import Mlp, linear
from .network import Network, Outputs, precision_of
from .policy import add_to_logits, legal_log_softmax, write_log_policy

__all__ = [
    "Architecture",
    "Checkpoint",
    "Mlp",
    "Network",
    "NetworkAgent",
    "Outputs",
    "add_to_logits",
    "can_grow",
    "consult",
    "grown",
    "legal_log_softmax",
    "lift_policy",
    "linear",
    "load_zip",
    "lower_policy",
    "pack_checkpoint",
    "precision_of",
    "sample_slots",
    "save_checkpoint",
    "write_log_policy",
]
