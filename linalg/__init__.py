"""Matrix products for small networks on one CPU core, in compiled code.

What this buys over torch:

- It skips zeros. Most inputs of a network are 0, and so are most results of a ReLU and most of
  their gradients, so a layer takes a fraction of the time of a dense product.
- A call costs a few microseconds and starts no threads, so one move is quick beside a busy core.
- A row's result does not depend on the batch that it is in.
- It loads in a moment, so playing a network need not import torch.

Nothing here checks its arguments.
"""

from .matrices import (
    BFLOAT16,
    FLOAT32,
    matmul,
    pack,
    pack_transposed,
    padded,
    transposed,
    transposed_matmul,
)
from .rows import add_scaled, clear, dot, record, store_bytes
from .simd import HAS_BFLOAT16

__all__ = [
    "BFLOAT16",
    "FLOAT32",
    "HAS_BFLOAT16",
    "add_scaled",
    "clear",
    "dot",
    "matmul",
    "pack",
    "pack_transposed",
    "padded",
    "record",
    "store_bytes",
    "transposed",
    "transposed_matmul",
]
