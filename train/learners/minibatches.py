"""Cutting a batch into minibatches: of single decisions, or of whole sequences."""

import math

import numpy as np

from ...engine.state import Array

Minibatches = list[tuple[Array, list[int] | None]]  # rows, and their widths if they are packed


def most_surprising(advantages: Array, share: float, size: int) -> Array:
    """The rows with the advantages furthest from 0: this share, in whole minibatches."""
    number = math.ceil(share * len(advantages) / size) * size
    if number >= len(advantages):
        return np.arange(len(advantages))
    return np.sort(np.argpartition(-np.abs(advantages), number)[:number])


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
