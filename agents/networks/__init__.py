"""Networks: their contract, the built-in ones, their files, and the agent that plays from one."""

from .agent import NetworkAgent, consult, sample_slots
from .architecture import Architecture
from .checkpoint import Checkpoint, save_checkpoint
from .maskable import lift_policy, load_zip, lower_policy
from .modules import linear
from .network import Network, Outputs, precision_of

__all__ = [
    "Architecture",
    "Checkpoint",
    "Network",
    "NetworkAgent",
    "Outputs",
    "consult",
    "lift_policy",
    "linear",
    "load_zip",
    "lower_policy",
    "precision_of",
    "sample_slots",
    "save_checkpoint",
]
