"""The inputs that a network reads, made from observations. None of this needs torch."""

from .batch import Encoded, Encoding, as_encoding, blank_encoded, encode, encode_batch, sizes
from .cards import encode_cards
from .fields import (
    CARD_ENCODINGS,
    LARGEST_INPUT,
    TRAIT_UNIT,
    TRAITS,
    input_names,
    part_edges,
    seat_slots,
)

__all__ = [
    "CARD_ENCODINGS",
    "LARGEST_INPUT",
    "TRAITS",
    "TRAIT_UNIT",
    "Encoded",
    "Encoding",
    "as_encoding",
    "blank_encoded",
    "encode",
    "encode_batch",
    "encode_cards",
    "input_names",
    "part_edges",
    "seat_slots",
    "sizes",
]
