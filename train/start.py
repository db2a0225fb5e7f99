"""`start_from`: the weights that a new run begins with."""

from ..agents.modules import Network, grown, load_network, warn_if_changed
from .config import Config, find_parent, is_same_shape


def start_from(ours: Network, config: Config) -> None:
    """Take over a network of the same shape, or grow a smaller one into ours."""
    parent = find_parent(config, ours.architecture)
    if is_same_shape(parent, ours.architecture, config):
        ours.take(parent.weights)
        warn_if_changed(ours, parent)
    else:
        ours.take(grown(load_network(parent), ours))
