"""From a chunk of the last layers' results to what PPO needs, in compiled code.

A row of `head` has `logits` logits and then the network's values; one of `correction` has what the
critic adds to those. The tests hold the gradients here to those of `losses` by autograd.
"""

import numpy as np

from ...agents.networks import add_to_logits, write_log_policy
from ...engine.bits import lowest
from ...engine.planes import read_mask
from ...engine.state import Array
from ...support.jit import jit
from .losses import OWN_VALUES


@jit
def write_values(head: Array, correction: Array, logits: int, values: Array) -> None:
    for row in range(len(values)):
        for seat in range(values.shape[1]):
            values[row, seat] = head[row, logits + seat] + correction[row, seat]


@jit
def policy_gradient(
    head: Array,
    logits: int,
    rows: Array,
    columns: tuple[Array, ...],
    clip: float,
    entropy_weight: float,
    room: Array,
    out: Array,
) -> tuple[float, float, float, float]:
    """Write the gradient of the clipped loss less the entropy, for these rows of the batch.

    Returns the sums of that loss, the entropy, the approximate KL and the clipped rows.
    """
    (traits, legal, taken, played, advantages), logs, chances = columns, room[0], room[1]
    loss = entropies = divergence = clips = 0.0
    for at, row in enumerate(rows):
        slots, advantage = read_mask(legal[row]), advantages[row]
        write_log_policy(head[at], traits[row], slots, logits, logs)
        log_ratio = np.float64(logs[taken[row]] - played[row])  # as precise as `clipped` is
        ratio = np.exp(log_ratio)
        clipped = min(max(ratio, 1 - clip), 1 + clip)
        push = ratio * advantage if ratio * advantage <= clipped * advantage else 0.0

        entropy, left = 0.0, slots
        while left:
            slot = lowest(left)
            left &= left - 1
            chances[slot] = np.exp(logs[slot])
            entropy -= chances[slot] * logs[slot]
        while slots:
            slot = lowest(slots)
            slots &= slots - 1
            gradient = push * (chances[slot] - (slot == taken[row]))
            gradient += entropy_weight * chances[slot] * (logs[slot] + entropy)
            add_to_logits(gradient, slot, traits[row], logits, out[at])

        loss -= min(ratio * advantage, clipped * advantage)
        entropies += entropy
        divergence += ratio - 1 - log_ratio
        clips += ratio != clipped
    return loss, entropies, divergence, clips


@jit
def value_gradient(
    head: Array,
    correction: Array,
    logits: int,
    returns: Array,
    weight: float,
    of_head: Array,
    of_correction: Array,
) -> float:
    """Write the gradient of the weighted value loss, and return the sum of that loss."""
    loss, players = 0.0, returns.shape[1]
    for row in range(len(returns)):
        for seat in range(players):
            own = head[row, logits + seat] - returns[row, seat]
            corrected = own + correction[row, seat]
            of_correction[row, seat] = 2 * weight * corrected / players
            of_head[row, logits + seat] = 2 * weight * (corrected + OWN_VALUES * own) / players
            loss += (corrected * corrected + OWN_VALUES * own * own) / players
    return loss


@jit
def stress(weights: Array, rows: Array, of_head: Array, of_correction: Array) -> None:
    """Multiply the gradients of each row by its weight."""
    for at, row in enumerate(rows):
        for gradients in (of_head[at], of_correction[at]):
            for column in range(len(gradients)):
                gradients[column] *= weights[row]
