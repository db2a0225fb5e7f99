"""Networks in torch: their contract, the built-in ones, and those that were trained elsewhere."""

from .building import architecture_of, load_network, save_network, try_out
from .growth import can_grow, grown
from .layers import Linear, computing_in
from .maskable import lift_policy, load_zip
from .network import Network, Outputs

__all__ = [
    "Linear",
    "Network",
    "Outputs",
    "architecture_of",
    "can_grow",
    "computing_in",
    "grown",
    "lift_policy",
    "load_network",
    "load_zip",
    "save_network",
    "try_out",
]
