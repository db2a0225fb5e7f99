"""Networks in torch: their contract, the built-in ones, and those that were trained elsewhere."""

from .building import architecture_of, load_network, save_network, warn_if_changed
from .growth import grown
from .layers import Linear, computing_in
from .maskable import lift_policy, load_zip
from .network import Network, Outputs
from .trial import try_out

__all__ = [
    "Linear",
    "Network",
    "Outputs",
    "architecture_of",
    "computing_in",
    "grown",
    "lift_policy",
    "load_network",
    "load_zip",
    "save_network",
    "try_out",
    "warn_if_changed",
]
