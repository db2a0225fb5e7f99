"""Cutting a batch into minibatches: of single decisions, or of whole sequences."""

import math

import numpy as np

from ..engine.state import Array

Minibatches = list[tuple[Array, list[int] | None]]  # rows, and their widths if they are packed
_FLOOR = 0.2  # of the mean advantage: entropy has a gradient where that is 0
_FOR_VALUES = 0.15  # and the values have one where the move was sure


def largest(sizes: Array, share: float, minibatch: int) -> Array:
    """The rows of the largest sizes: this share of all, in whole minibatches."""
    number = math.ceil(share * len(sizes) / minibatch) * minibatch
    if number >= len(sizes):
        return np.arange(len(sizes))
    return np.sort(np.argpartition(-sizes, number)[:number])


def priority_sample(
    sizes: Array, chances: Array, share: float, minibatch: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """As many rows by importance sampling, and a sample weight for each row of the batch.

    `sizes` are absolute advantages. A move that was sure to be made teaches the policy nothing,
    whatever its advantage. A weighted mean over the rows drawn estimates the batch's without bias.
    """
    sizes = (sizes + _FLOOR * sizes.mean() + 1e-12) * (1 - chances + _FOR_VALUES)
    priorities = sizes / (1 - random.random(len(sizes)))
    rows = largest(priorities, share, minibatch)
    threshold = np.delete(priorities, rows).max(initial=0)
    return rows, (np.maximum(1, threshold / sizes) * len(rows) / len(sizes)).astype(np.float32)


def shuffled(rows: Array, size: int, random: np.random.Generator) -> Minibatches:
    """Each minibatch is in order, so that it is read from memory in one sweep."""
    order = random.permutation(rows)
    return [(np.sort(order[start : start + size]), None) for start in range(0, len(rows), size)]


def packed(sequences: Array, number: int, random: np.random.Generator) -> Minibatches:
    """So many minibatches of whole sequences, packed as `Network.forward` takes them.

    `sequences` names the sequence of each decision, in order of time.
    """
    _, owner, lengths = np.unique(sequences, return_inverse=True, return_counts=True)
    depth = np.empty_like(owner)
    firsts = np.repeat(np.cumsum(lengths) - lengths, lengths)
    depth[np.argsort(owner, kind="stable")] = np.arange(len(owner)) - firsts
    minibatch = (random.permutation(len(lengths)) % number)[owner]
    order = np.lexsort((owner, -lengths[owner], depth, minibatch))
    parts = np.split(order, np.cumsum(np.bincount(minibatch))[:-1])
    return [(rows, np.bincount(depth[rows]).tolist()) for rows in parts]
