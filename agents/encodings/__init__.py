"""The inputs that a network reads, made from observations. None of this needs torch."""

from .batch import Encoded, Encoding, as_encoding, blank_encoded, encode, encode_batch, sizes
from .fields import CARD_ENCODINGS, LARGEST_INPUT, TRAIT_UNIT, TRAITS, input_names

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
    "input_names",
    "sizes",
]
