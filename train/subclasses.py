"""Checks on a user's algorithm, for mistakes that would let it train, but not as it was written."""

import collections
import contextlib
import difflib
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from torch import Tensor, nn
from torch.autograd import grad
from torch.autograd.graph import get_gradient_edge
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode

from ..nn.network import Outputs
from ..support.errors import KozyriError, brief
from ..support.syntax import nested
from .learner_state import holders
from .optimizers import listed, trainable_in, weights_of
from .rollout import Batch

_HOOKS = "setup", "learn", "after_batch", "loss", "rewards", "new_network", "Options"


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("kozyri.")


def check_spelling(algorithm: type) -> None:
    """Refuse a method that nothing calls, if its name is nearly that of a hook which it lacks."""
    own = dict(_members(algorithm))
    used = {*_names_used(algorithm), *_HOOKS}
    missing = {h.lower(): h for h in _HOOKS if hasattr(algorithm, h) and h not in own}
    for name, member in own.items():
        if name in used or name.startswith("_") or not callable(member):
            continue
        close = difflib.get_close_matches(name.lower(), missing, 1, 0.85)
        for meant in close or [hook for hook in missing if name.lower().endswith(hook)]:
            raise KozyriError(
                f"{algorithm.__name__}.{name} is never used in training; did you mean "
                f"{missing[meant]}? If not, call it _{name}"
            )


def check_stepped(learner: Any) -> None:
    """Refuse an optimiser that is not in `optimizers`, if no later method mentions it."""
    used = _names_used(type(learner), outside=("setup", "__init__"))
    for name, value in vars(learner).items():
        if not isinstance(value, Optimizer) or name in used or value in listed(learner.optimizers):
            continue
        has_network = set(weights_of(value)) & set(learner.network.parameters())
        advice = f" = [self.{name}]" if has_network else f".append(self.{name})"
        raise KozyriError(
            f"nothing steps self.{name} of {type(learner).__name__}; in setup, write "
            f"self.optimizers{advice}, or step it yourself with self.update"
        )


def check_heads(learner: Any, critic: Any) -> None:
    """Refuse a head, other than the critic, that reads features which the network lacks."""
    network, used = learner.network, _names_used(type(learner))
    if getattr(network.module, "critic_features", 0) or "features" not in used:
        return
    weights = {each for each in holders(learner) if isinstance(each, nn.Parameter)}
    heads = weights.difference(network.parameters(), trainable_in(critic))
    if any(head.requires_grad and head.shape[1:] == (network.feature_size,) for head in heads):
        raise KozyriError(
            f"network {network.name} sets no critic_features, so outputs.features are its "
            "inputs, and a head that reads them would teach it nothing; return its last hidden "
            "layer and set critic_features, or read batch.inputs"
        )


def _members(algorithm: type) -> list[tuple[str, Any]]:
    """What the user wrote in a class and in its bases, by name."""
    bases = [base for base in algorithm.__mro__[:-1] if not is_ours(base)]
    return [member for base in bases for member in vars(base).items()]


def _names_used(algorithm: type, outside: Iterable[str] = ()) -> set[str]:
    """The attributes and globals that the user's methods mention, `outside` some of them."""
    members = [member for name, member in _members(algorithm) if name not in outside]
    methods = [inspect.unwrap(m.fget if isinstance(m, property) else m) for m in members]  # type: ignore[arg-type]
    codes = (code for m in methods if inspect.isfunction(m) for code in nested(m.__code__))
    return {name for code in codes for name in code.co_names}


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


@contextlib.contextmanager
def results_of(module: object) -> Iterator[list[Tensor]]:
    """A list of what a module returns within the block."""
    results: list[Tensor] = []
    with contextlib.ExitStack() as held:
        if isinstance(module, nn.Module):
            held.enter_context(module.register_forward_hook(lambda *call: results.append(call[2])))
        yield results


def checked_loss(loss: object) -> Tensor:
    if isinstance(loss, Tensor) and loss.numel() != 1:
        raise KozyriError(f"loss must return a scalar, and it gave the shape {tuple(loss.shape)}")
    if not (isinstance(loss, Tensor) and loss.requires_grad):
        raise KozyriError(f"loss must return a scalar tensor with a gradient, not {brief(loss)}")
    return loss


def weighted_loss(loss_of: Callable[..., Tensor], batch: Batch, outputs: Outputs) -> Tensor:
    """Call a loss. If it never uses the batch's weights, weigh its gradient in the outputs."""
    with (watch := _Watch(batch.weights)):
        loss = checked_loss(loss_of(batch, outputs))
    if watch.used:
        return loss
    logits = [outputs.logits] if "logits" in vars(outputs) else []  # if the loss has read them
    for output in (outputs.log_probabilities, *logits, outputs.values):
        if trains(loss, [output]):
            missing = (batch.weights[:, None] - 1) * grad(loss, output, retain_graph=True)[0]
            loss = loss + (missing * (output - output.detach())).sum()  # The value stays the same.
    return loss


class _Watch(TorchFunctionMode):
    """A block that notes whether torch has `used` a tensor."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.used = tensor, False

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        for given in (*args, *(kwargs or {}).values()):
            items = given if isinstance(given, list | tuple) else [given]
            self.used |= any(item is self.tensor for item in items)
        return function(*args, **(kwargs or {}))
