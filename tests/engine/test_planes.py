"""The vector instructions check no bounds, so these watch the values on either side too."""

import numpy as np
import pytest

from kozyri.engine.bits import read_mask, read_plane, write_plane
from kozyri.support.jit import jit

SETS = [0, 2**36 - 1, *(1 << card for card in range(36)), 0x9_3C5A_F017]


@jit
def write_and_read(values, start, cards):
    write_plane(values, start, cards)
    return read_plane(values, start)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool_])
@pytest.mark.parametrize("start", [0, 3])
def test_a_plane_holds_its_cards_and_leaves_its_neighbours(dtype, start):
    for cards in SETS:
        values = np.ones(48, dtype)
        assert write_and_read(values, start, cards) == cards
        plane = [cards >> card & 1 for card in range(36)]
        assert values.tolist() == [1] * start + plane + [1] * (12 - start)


@pytest.mark.parametrize("value", [np.float32(1 / 36), np.int8(2), np.int8(-1), np.True_])
def test_any_value_but_zero_counts(value):
    for action in range(37):
        mask = np.zeros(37, value.dtype)
        mask[action] = value
        assert read_mask(mask) == 1 << action
