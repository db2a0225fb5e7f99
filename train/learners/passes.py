"""An `mlp` and its critic in compiled code: forwards to play, and backwards from PPO's loss.

A few rows at a time go through all the layers, so that what lies between stays in the cache. The
tests hold every result to that of `ActorCritic`, `losses` and autograd.
"""

from typing import NamedTuple

import numpy as np

from ...agents.networks import add_to_logits, write_log_policy
from ...agents.networks.products import GROUP, Blocks, add_outer_products, product
from ...engine.bits import lowest
from ...engine.planes import read_mask
from ...engine.state import Array
from ...support.jit import jit
from .losses import OWN_VALUES, Terms

CHUNK = 256  # rows
# The last four of the layers. The hidden ones come before them.
HEAD, FROM_FEATURES, FROM_SECRETS, CORRECTION = range(-4, 0)
TURNED = FROM_FEATURES, FROM_SECRETS  # their gradients have more zeros than their inputs
Layers = tuple[Blocks, ...]


class Room(NamedTuple):
    """The working memory of one thread."""

    inputs: Array
    secrets: Array
    results: tuple[Array, ...]  # the critic's two first layers share one
    gradients: tuple[Array, ...]  # of those results
    sums: Layers  # the gradients of the weights; for `TURNED` layers, transposed
    log_probabilities: Array  # of one position
    metrics: Array
    bits: Array


@jit
def play(
    layers: Layers,
    room: Room,
    logits: int,
    seen: tuple[Array, Array, Array, Array],
    log_probabilities: Array,
    values: Array,
) -> None:
    inputs, traits, legal, secrets = seen
    head, correction = room.results[HEAD], room.results[CORRECTION]
    for first in range(0, len(inputs), CHUNK):
        _forward(layers, room, inputs[first : first + CHUNK], secrets[first : first + CHUNK])
        for at, row in enumerate(range(first, min(first + CHUNK, len(inputs)))):
            slots = read_mask(legal[row])
            write_log_policy(head[at], traits[row], slots, logits, log_probabilities[row])
            for seat in range(values.shape[1]):
                values[row, seat] = head[at, logits + seat] + correction[at, seat]


@jit
def learn(
    layers: Layers,
    transposes: Layers,
    room: Room,
    logits: int,
    seen: tuple[Array, Array, Array, Array],
    done: tuple[Array, Array, Array, Array],
    rows: Array,
    terms: Terms,
) -> None:
    """Add the gradient of the loss of these rows to `room.sums`, and their `METRICS` likewise."""
    inputs, traits, legal, secrets = seen
    slots, played, advantages, returns = done
    for first in range(0, len(rows), CHUNK):
        picked = rows[first : first + CHUNK]
        for at, row in enumerate(picked):
            _copy(inputs[row], room.inputs[at])
            _copy(secrets[row], room.secrets[at])
        _forward(layers, room, room.inputs[: len(picked)], room.secrets[: len(picked)])
        for at, row in enumerate(picked):
            move = slots[row], played[row], advantages[row]
            _policy_gradient(
                room, at, logits, traits[row], read_mask(legal[row]), move, terms, 1 / len(rows)
            )
            _value_gradient(room, at, logits, returns[row], terms.value_weight / len(rows))
        _backward(transposes, room, len(picked))


@jit
def _forward(layers: Layers, room: Room, inputs: Array, secrets: Array) -> None:
    x, results, bits = inputs, room.results, room.bits
    for depth in range(len(layers) + HEAD):
        product(x, layers[depth], results[depth], True, False, bits)
        x = results[depth][: len(inputs)]
    mixed = results[FROM_FEATURES][: len(inputs)]
    product(x, layers[HEAD], results[HEAD], False, False, bits)
    product(x, layers[FROM_FEATURES], mixed, False, False, bits)
    product(secrets, layers[FROM_SECRETS], mixed, True, True, bits)
    product(mixed, layers[CORRECTION], results[CORRECTION], False, False, bits)


@jit
def _policy_gradient(
    room: Room,
    at: int,
    logits: int,
    traits: Array,
    legal: int,
    move: tuple[int, float, float],
    terms: Terms,
    share: float,
) -> None:
    (taken, played, advantage), logs, out = move, room.log_probabilities, room.gradients[HEAD][at]
    write_log_policy(room.results[HEAD][at], traits, legal, logits, logs)
    log_ratio = logs[taken] - played
    ratio = np.exp(log_ratio)
    clipped = min(max(ratio, 1 - terms.clip), 1 + terms.clip)
    push = ratio * advantage if ratio * advantage <= clipped * advantage else 0.0

    entropy, left = 0.0, legal
    while left:
        entropy -= np.exp(logs[lowest(left)]) * logs[lowest(left)]
        left &= left - 1
    for column in range(len(out)):
        out[column] = 0
    while legal:
        slot = lowest(legal)
        legal &= legal - 1
        chance = np.exp(logs[slot])
        gradient = push * (chance - (slot == taken))
        gradient += terms.entropy_weight * chance * (logs[slot] + entropy)
        add_to_logits(share * gradient, slot, traits, logits, out)

    room.metrics[0] -= min(ratio * advantage, clipped * advantage)
    room.metrics[2] += entropy
    room.metrics[3] += ratio - 1 - log_ratio
    room.metrics[4] += ratio != clipped


@jit
def _value_gradient(room: Room, at: int, logits: int, returns: Array, weight: float) -> None:
    for seat in range(len(returns)):
        own = room.results[HEAD][at, logits + seat] - returns[seat]
        corrected = own + room.results[CORRECTION][at, seat]
        room.gradients[CORRECTION][at, seat] = 2 * weight * corrected / len(returns)
        room.gradients[HEAD][at, logits + seat] = (
            2 * weight * (corrected + OWN_VALUES * own) / len(returns)
        )
        room.metrics[1] += (corrected**2 + OWN_VALUES * own**2) / len(returns)


@jit
def _backward(transposes: Layers, room: Room, rows: int) -> None:
    results, gradients, sums, bits = room.results, room.gradients, room.sums, room.bits
    last = len(sums) + HEAD - 1
    while rows % GROUP:
        gradients[HEAD][rows] = gradients[CORRECTION][rows] = 0
        rows += 1
    features, mixed = results[last][:rows], results[FROM_FEATURES][:rows]
    of_head, of_mixed = gradients[HEAD][:rows], gradients[FROM_FEATURES][:rows]
    of_correction = gradients[CORRECTION][:rows]

    add_outer_products(mixed, of_correction, sums[CORRECTION].weights, bits)
    product(of_correction, transposes[CORRECTION], of_mixed, False, False, bits)
    _through_relu(of_mixed, mixed)
    add_outer_products(of_mixed, room.secrets, sums[FROM_SECRETS].weights, bits)
    add_outer_products(of_mixed, features, sums[FROM_FEATURES].weights, bits)
    add_outer_products(features, of_head, sums[HEAD].weights, bits)
    product(of_head, transposes[HEAD], gradients[last], False, False, bits)
    product(of_mixed, transposes[FROM_FEATURES], gradients[last], False, True, bits)
    for depth in range(last, -1, -1):
        gradient, x = gradients[depth][:rows], results[depth - 1] if depth else room.inputs
        _through_relu(gradient, results[depth])
        add_outer_products(x[:rows], gradient, sums[depth].weights, bits)
        _add_rows(gradient, sums[depth].bias[0])
        if depth:
            product(gradient, transposes[depth], gradients[depth - 1], False, False, bits)
    for layer in (HEAD, FROM_FEATURES, CORRECTION):
        _add_rows(gradients[layer][:rows], sums[layer].bias[0])


@jit
def _add_rows(gradient: Array, total: Array) -> None:
    for row in range(len(gradient)):
        for column in range(len(total)):
            total[column] += gradient[row, column]


@jit
def _through_relu(gradient: Array, results: Array) -> None:
    for row in range(len(gradient)):
        values, kept = gradient[row], results[row]
        for column in range(len(values)):
            values[column] = values[column] if kept[column] > 0 else np.float32(0)


@jit
def _copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]
