"""What a subclass's loss is made of, as autograd has recorded it."""

import collections
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from torch.overrides import TorchFunctionMode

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


def reweighted(loss: Tensor, outputs: Iterable[Tensor], weights: Tensor) -> Tensor:
    """A plain mean over rows, with the gradient of the weighted mean in these (rows, n) outputs."""
    for output in (output for output in outputs if trains(loss, [output])):
        (gradient,) = torch.autograd.grad(loss, output, retain_graph=True)
        loss = loss + ((weights[:, None] - 1) * gradient * (output - output.detach())).sum()
    return loss


class Watch(TorchFunctionMode):
    """A block that notes whether torch has `used` a tensor."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__()
        self.tensor, self.used = tensor, False

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.used = self.used or self._is_among([*args, *kwargs.values()])
        return function(*args, **kwargs)

    def _is_among(self, values: Iterable[Any]) -> bool:
        return any(
            self._is_among(v) if isinstance(v, list | tuple) else v is self.tensor for v in values
        )


@contextlib.contextmanager
def results_of(module: Any) -> Iterator[list[Tensor]]:
    """A list of what a module returns within the block."""
    results: list[Tensor] = []
    with contextlib.ExitStack() as held:
        if isinstance(module, nn.Module):
            held.enter_context(module.register_forward_hook(lambda *call: results.append(call[2])))
        yield results
