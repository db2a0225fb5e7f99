"""What a subclass's loss is made of, as autograd has recorded it."""

import collections
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge

from ..support.errors import KozyriError, brief


def checked_loss(loss: object) -> Tensor:
    if isinstance(loss, Tensor) and loss.numel() != 1:
        raise KozyriError(f"loss must return a scalar, and it gave the shape {tuple(loss.shape)}")
    if not (isinstance(loss, Tensor) and loss.requires_grad):
        raise KozyriError(f"loss must return a scalar tensor with a gradient, not {brief(loss)}")
    return loss


def trains(loss: Tensor, tensors: Iterable[Tensor]) -> bool:
    """Whether the gradient of a loss reaches any of these tensors."""
    wanted = {get_gradient_edge(tensor)[:2] for tensor in tensors if tensor.requires_grad}
    edges, seen = collections.deque[Any]([get_gradient_edge(loss)[:2]]), set()
    while wanted and edges:
        node, _ = edge = edges.popleft()
        if edge in wanted:
            return True
        if node is not None and node not in seen:
            seen.add(node)
            edges.extend(node.next_functions)
    return False


def fix_weight(term: Tensor, weight: float) -> None:
    """Make a scalar count with this weight in the gradient, whatever it was multiplied by."""
    term.register_hook(lambda gradient: torch.full_like(gradient, weight))


@contextlib.contextmanager
def results_of(module: Any) -> Iterator[list[Tensor]]:
    """A list of what a module returns within the block."""
    results: list[Tensor] = []
    with contextlib.ExitStack() as held:
        if isinstance(module, nn.Module):
            held.enter_context(module.register_forward_hook(lambda *call: results.append(call[2])))
        yield results
