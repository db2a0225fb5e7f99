"""The inputs that a network reads, made from observations. None of this needs torch."""

from .batch import Encoded, Encoding, encode, sizes
from .fields import LARGEST_INPUT, TRAIT_UNIT, TRAITS

__all__ = ["LARGEST_INPUT", "TRAITS", "TRAIT_UNIT", "Encoded", "Encoding", "encode", "sizes"]
