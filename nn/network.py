"""The one place that calls a module, built-in or a user's, and holds it to the contract.

A module is built as `Module(inputs, players, **args)`, and `forward(x)` returns logits
(batch, 37) and values (batch, players). These attributes extend that, and all are optional:

    memory_size = n        `forward(x, memory)` also returns the next memory, (batch, n)
    weighs_traits = True   16 more logits say how much each trait of a card counts here;
                           32 in place of True weighs all those of the `matchups` encoding
    critic_features = n    the last result is (batch, n), for the critic that sees the cards
    reads = ("cards",)     `forward` also gets `cards`, (batch, 36, card_features), by name, and
                           the constructor gets `card_features`
    reads = ("history",)   `forward` also gets `history`, (batch, history_size, 3), by name
    hidden_matrices()      the weights that Muon should train

A network's *fingerprint* is its outputs on fixed inputs, under a fixed seed. A checkpoint keeps
it, to show that the module is the same when it is loaded.
"""

import contextlib
import copy
import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..engine.cards import ACTIONS
from ..engine.state import Array
from ..linalg.matrices import BFLOAT16, FLOAT32
from ..linalg.simd import HAS_BFLOAT16
from ..support.arguments import one_of, whole
from ..support.errors import KozyriError, brief
from ..support.imports import import_object, naming_errors
from ..support.randomness import seeded_globals
from .architecture import COLDEST, Architecture, Evaluation, Fingerprint, Playable, weighed
from .compiled import CompiledNetwork
from .encodings import card_features, sizes
from .encodings.fields import TRAITS, seat_slots
from .encodings.tokens import card_tokens, trial_history
from .layers import computing_in, is_hooked, masked_log_softmax, slot_scores
from .modules import BUILT_IN

_NARROWEST_HIDDEN = 64  # Every head is narrower than this.
_HISTORY_SIZE = 32  # for a module that reads the history, and does not say how much
_FINGERPRINT_ROWS = 4
_TOLERANCE = 5e-3  # Other CPUs round otherwise, and a module may compute in bfloat16.
_MASKED = 1e4  # A logit this far from 0 is a module's own mask, and says nothing of their scale.


class _Unpacked(NamedTuple):
    log_probabilities: Tensor
    values: Tensor
    memory: Tensor
    features: Tensor


class Outputs(_Unpacked):
    """A network's outputs for a batch. Actions and seats are in the encoding's slots.

    It is a named tuple of these four, and has `logits` beside them.

    Attributes:
        log_probabilities: (rows, 37). An illegal slot has about -1e9, so that sums stay finite.
        values: (rows, players): the reward that each seat can expect, the mover first.
        memory: (rows, memory size), after each decision.
        features: (rows, feature size): the module's last hidden layer, or else its inputs.
    """

    _scored_from: tuple[Tensor, Tensor] | None = None  # the module's logits, and the traits

    @functools.cached_property
    def logits(self) -> Tensor:
        """(rows, 37): each slot's score, weighed traits included, before the mask and softmax."""
        if self._scored_from is None:
            raise KozyriError(
                "these outputs have no logits: only those straight from self.network(batch) do, "
                "and a critic's in games.play do not"
            )
        with torch.enable_grad():  # The first to ask may only be logging them.
            return slot_scores(*self._scored_from)

    def _replace(self, **fields: Any) -> Self:
        """A copy with some of the four replaced. It keeps the network's `logits`."""
        changed = super()._replace(**fields)
        vars(changed).update(vars(self))
        return changed


class Network(nn.Module):
    """A built-in or a user's module, as an algorithm sees it: `network(batch)` gives `Outputs`.

    Attributes:
        module: The torch module itself.
        players: The width of its values.
        feature_size: The width of its features.
        memory_size: The width of its memory, or 0 if it is not recurrent.
        history_size: How many of the latest moves it reads, or 0.
    """

    reads: tuple[str, ...] = ()
    history_size = 0

    def __init__(self, architecture: Architecture, players: int) -> None:
        super().__init__()
        players = seat_slots(architecture.encoding, players)
        self.architecture, self.players, self.name = architecture, players, architecture.network
        self.precision = torch.float32  # Products use this. Inputs and outputs are always float32.
        self.input_size, self.trait_count = sizes(architecture.encoding, players)
        kind = BUILT_IN.get(self.name) or import_object(self.name, "network")
        values = players * architecture.critic
        with naming_errors(
            f"network {self.name} could not be built as (inputs, players, **network_args)"
        ):
            args = copy.deepcopy(architecture.args)
            if parameter := _card_parameter(kind):
                args.setdefault(parameter, card_features(architecture.encoding, players))
            self.module = _build(kind, self.input_size, values, args)
        if not isinstance(self.module, nn.Module):
            raise KozyriError(f"network {self.name} is not a torch.nn.Module")

        self.weighs_traits = weighed(getattr(self.module, "weighs_traits", False))
        if self.weighs_traits and not self.trait_count:
            raise KozyriError(f"network {self.name} weighs traits, which need the cards encoding")
        if self.weighs_traits not in (0, TRAITS, self.trait_count):
            raise KozyriError(
                f"weighs_traits of network {self.name} must be True, or {self.trait_count} for all "
                f"the traits of the {architecture.encoding} encoding"
            )
        self.memory_size, shared = (
            whole(f"{name} of network {self.name}", getattr(self.module, name, 0))
            for name in ("memory_size", "critic_features")
        )
        for name in _reads_of(self.module):
            self.reads += (one_of(f"reads of network {self.name}", name, ("cards", "history")),)
        if "history" in self.reads:
            size = getattr(self.module, "history_size", _HISTORY_SIZE)
            self.history_size = whole(f"history_size of network {self.name}", size, 1)
        self.feature_size = shared or self.input_size
        self._widths = {"logits": ACTIONS + self.weighs_traits, "values": values}
        self._widths |= {k: n for k, n in (("memory", self.memory_size), ("features", shared)) if n}
        self.eval()

    @classmethod
    def around(
        cls, architecture: Architecture, players: int, weights: Mapping[str, Any]
    ) -> "Network":
        """Build a network with weights from a file. Even their sizes are checked before use."""
        if not architecture.built_in:
            with seeded_globals(0):  # so that the caller's generators are left alone
                network = cls(architecture, players)
                network.take(weights)
            return network
        with torch.device("meta"):
            network = cls(architecture, players)
        network.take({name: weight.float() for name, weight in weights.items()}, assign=True)
        return network

    @property
    def temperature(self) -> float:
        """What its checkpoints and snapshots divide their logits by. It has no effect here."""
        return self.architecture.temperature

    @temperature.setter
    def temperature(self, value: float) -> None:
        if not COLDEST <= value <= 1:
            raise KozyriError(f"a temperature is from {COLDEST} to 1, not {brief(value)}")
        self.architecture = dataclasses.replace(self.architecture, temperature=float(value))

    def take(self, weights: Mapping[str, Any], assign: bool = False) -> None:
        """Load weights, as tensors or arrays, if they fit and are finite."""
        given = {
            n: torch.from_numpy(w) if isinstance(w, np.ndarray) else w for n, w in weights.items()
        }
        try:
            self.module.load_state_dict(given, assign=assign)
        except RuntimeError as error:
            fault = str(error).splitlines()[:2][-1].strip()
            hint = "" if self.architecture.built_in else ", whose code may have changed"
            raise KozyriError(
                f"the weights do not fit network {self.name}{hint}: {fault}"
            ) from None
        if not all(weight.isfinite().all() for weight in self.parameters()):
            raise KozyriError("some weights are not finite")

    def weights(self) -> dict[str, Tensor]:
        return tensors_of(self.module, self.name)

    def fingerprint(self) -> Fingerprint | None:
        return None if self.architecture.built_in else fingerprint_of(self)

    def hooks(self) -> list[Any]:
        return [getattr(hook, "__self__", None) for hook in self.module._forward_pre_hooks.values()]

    def uncompiled(self) -> "Network":
        """Itself. The wrapper from `torch.compile` passes this call on to the network in it."""
        return self

    def frozen(self) -> "Network":
        """A float32 copy on the CPU that training does not touch."""
        with self._naming_errors("cannot be copied"):
            twin = copy.deepcopy(self).cpu().requires_grad_(False).eval()
        twin.precision = torch.float32
        for module in twin.modules() if self.architecture.built_in else ():
            module._forward_hooks.clear()  # They are an algorithm's, and no checkpoint has them.
        return twin

    def for_play(self) -> Playable:
        if self.architecture.built_in and not any(map(is_hooked, self.modules())):
            arrays = {name: w.cpu().numpy().copy() for name, w in self.weights().items()}
            dtype = BFLOAT16 if self.precision == torch.bfloat16 and HAS_BFLOAT16 else FLOAT32
            if compiled := CompiledNetwork.of(self.architecture, self.players, arrays, dtype):
                return compiled
        return self

    def evaluate(
        self, inputs: Array, memory: Array, traits: Array, history: Array | None = None
    ) -> Evaluation:
        arguments = [*map(torch.from_numpy, (inputs, memory)[: 1 + bool(self.memory_size)])]
        with torch.no_grad():
            results = self._call(*arguments, **self._read(arguments[0], traits, history))
        found = {name: tensor.float().contiguous().numpy() for name, tensor in results.items()}
        return Evaluation(**{"memory": memory, "features": inputs} | found)

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that Muon may train: those that the module names, or else its wide ones."""
        if own := getattr(self.module, "hidden_matrices", None):
            with self._naming_errors("failed in hidden_matrices"):
                chosen, allowed = list(own()), {id(p) for p in self.parameters() if p.dim() == 2}
                if not allowed.issuperset(map(id, chosen)):
                    raise KozyriError("it must return parameters of the module with two dimensions")
            return chosen
        matrices = (p for p in self.parameters() if p.dim() == 2 and p.requires_grad)
        return [matrix for matrix in matrices if min(matrix.shape) >= _NARROWEST_HIDDEN]

    def forward(self, batch: Any) -> Outputs:
        """The outputs for each row of a batch, which has `inputs`, `traits` and `legal`.

        A network that reads the moves needs its `history` too, and a recurrent one its `memory`.
        If it has `widths`, the rows are packed sequences: the first decisions of `widths[0]`
        sequences, then the second ones of the first `widths[1]`, and so on. Each starts from the
        memory of its first row.
        """
        if isinstance(batch, Tensor):
            raise KozyriError("a network takes a whole batch, as in self.network(batch)")
        inputs, traits, legal = map(torch.as_tensor, (batch.inputs, batch.traits, batch.legal))
        if (memory := getattr(batch, "memory", None)) is None:
            if self.memory_size:
                raise KozyriError(
                    f"network {self.name} is recurrent, and this batch has no memory. Those of "
                    "games.play have it; elsewhere set batch.memory to each seat's last "
                    "outputs.memory, or to zeros in a new game"
                )
            memory = inputs.new_zeros(len(inputs), 0)
        history = getattr(batch, "history", None) if self.history_size else None
        read = self._read(inputs, traits, history)
        if self.memory_size:
            has_choice = legal.sum(dim=1, keepdim=True) > 1
            results = self._unroll(inputs, read, has_choice, memory, getattr(batch, "widths", None))
        else:
            results = self._call(inputs, **read)
        logits = results["logits"].float()
        outputs = Outputs(
            masked_log_softmax(logits, traits, legal),
            results["values"].float(),
            results.get("memory", memory),
            results.get("features", inputs).float(),
        )
        outputs._scored_from = logits, traits
        return outputs

    def _read(self, inputs: Tensor, traits: Any, history: Any) -> dict[str, Tensor]:
        """What the module `reads` beside its inputs, by name."""
        read = {}
        if "cards" in self.reads:
            # `torch.compile` cannot follow NumPy's records, which say where the planes are.
            is_compiling = torch.compiler.is_compiling()
            tokens = torch.compiler.disable(card_tokens) if is_compiling else card_tokens
            read["cards"] = tokens(torch, self.architecture.encoding, self.players, inputs, traits)
        if self.history_size:
            if getattr(history, "shape", None) != (len(inputs), self.history_size, 3):
                raise KozyriError(
                    f"network {self.name} reads the moves, and this batch has no history of the "
                    f"shape (rows, {self.history_size}, 3). Those of self.games have the one that "
                    'self.network reads; keep it, as in batch.only("inputs", "history", ...)'
                )
            read["history"] = torch.as_tensor(history)
        return read

    def _unroll(
        self,
        inputs: Tensor,
        read: dict[str, Tensor],
        has_choice: Tensor,
        memory: Tensor,
        widths: Sequence[int] | None,
    ) -> dict[str, Tensor]:
        """Run packed sequences step by step. A forced move leaves the memory as it was."""
        steps, widths = [], list(widths or [len(inputs)])
        by_step = (column.split(widths) for column in (inputs, has_choice, *read.values()))
        for x, choosing, *read_now in zip(*by_step, strict=True):
            before = memory[: len(x)]
            step = self._call(x, before, **dict(zip(read, read_now, strict=True)))
            memory = step["memory"] = torch.where(choosing, step["memory"].float(), before)
            steps.append(step)
        return {name: torch.cat([step[name] for step in steps]) for name in self._widths}

    def _call(self, *arguments: Tensor, **read: Tensor) -> dict[str, Tensor]:
        if not self.architecture.built_in:  # a module may write into what it is given
            arguments = tuple(argument.clone() for argument in arguments)
            read = {name: tensor.clone() for name, tensor in read.items()}
        what = (
            "failed in forward(x, memory), which memory_size asks for"
            if self.memory_size
            else "failed"
        )
        with self._naming_errors(what), computing_in(self.precision, arguments[0].device):
            results = self.module(*arguments, **read)
        shapes = [(len(arguments[0]), width) for width in self._widths.values()]
        if not isinstance(results, tuple | list) or [*map(_shape, results)] != shapes:
            wanted = ", ".join(
                f"{n} {shape}" for n, shape in zip(self._widths, shapes, strict=True)
            )
            found = (
                [*map(_shape, results)] if isinstance(results, tuple | list) else _shape(results)
            )
            raise KozyriError(
                f"network {self.name} has the wrong shapes: for inputs {_shape(arguments[0])}, "
                f"forward must return {wanted}, and it returned {found}"
            )
        return dict(zip(self._widths, results, strict=True))

    def _naming_errors(self, what: str) -> contextlib.AbstractContextManager[None]:
        return naming_errors(f"network {self.name} {what}")


def tensors_of(module: nn.Module, name: str) -> dict[str, Tensor]:
    with naming_errors(f"network {name} cannot be saved"):
        state = dict(module.state_dict())
        for key in (key for key, value in state.items() if not isinstance(value, Tensor)):
            raise KozyriError(
                f"the entry {key!r} of its state_dict is a {type(state[key]).__name__}, and a "
                "checkpoint holds tensors alone; keep it in a buffer, or return a tensor from "
                "get_extra_state"
            )
    return state


def _reads_of(module: Any) -> Sequence[str]:
    """The names in a module's or a class's `reads`. A layer or a number of that name has none."""
    reads = getattr(module, "reads", ())
    if isinstance(reads, str):
        return [reads]
    return [*reads] if isinstance(reads, tuple | list | set | frozenset) else []


def _card_parameter(kind: Any) -> str | None:
    """The parameter of a constructor that is to get the size of a card's token, if any."""
    parameters = inspect.signature(kind).parameters
    if "card_features" in parameters:
        return "card_features"
    if "cards" not in _reads_of(kind):
        return None
    for third in list(parameters.values())[2:3]:
        if third.kind is third.POSITIONAL_OR_KEYWORD and third.default is third.empty:
            return third.name
    return "card_features" if any(p.kind is p.VAR_KEYWORD for p in parameters.values()) else None


def _build(kind: Any, inputs: int, players: int, args: dict[str, Any]) -> Any:
    parameters = inspect.signature(kind).parameters
    if {"inputs", "players"} <= parameters.keys():
        return kind(inputs=inputs, players=players, **args)
    for parameter in list(parameters.values())[1:2]:
        if parameter.default is not parameter.empty and "player" not in parameter.name:
            raise TypeError(f"its second argument is {parameter.name}, and must be players")
    return kind(inputs, players, **args)


def _shape(result: Any) -> Any:
    return tuple(result.shape) if isinstance(result, Tensor) else brief(result)


def fits(network: Network, fingerprint: Fingerprint | None) -> bool:
    """Whether the network gives the outputs in a fingerprint. Old checkpoints may have none."""
    return fingerprint is None or _agree(fingerprint, fingerprint_of(network))


def fingerprint_of(network: Network) -> Fingerprint:
    """The inputs are part of the checkpoint format, so no library's generator makes them."""
    twin, size = network.frozen(), network.input_size  # a module may change as it is called
    noise = np.frombuffer(
        hashlib.shake_128(b"kozyri").digest(2 * _FINGERPRINT_ROWS * size), np.uint8
    )
    memory = np.zeros((_FINGERPRINT_ROWS, network.memory_size), np.float32)
    traits = np.resize(noise // 8, (_FINGERPRINT_ROWS, ACTIONS, network.trait_count))
    read = traits.astype(np.int8), trial_history(_FINGERPRINT_ROWS, network.history_size)
    with seeded_globals(0):
        # The second call uses the memory of the first.
        for inputs in (noise < 64).astype(np.float32).reshape(2, _FINGERPRINT_ROWS, size):
            logits, values, memory, _ = twin.evaluate(inputs, memory, *read)
    return {
        name: [[float(f"{number:.5g}") for number in row] for row in np.nan_to_num(part)]
        for name, part in (("logits", logits), ("values", values))
    }


def _agree(then: Fingerprint, now: Fingerprint) -> bool:
    return all(_close(np.array(then[name]), np.array(now[name])) for name in now)


def _close(then: Any, now: Any) -> bool:
    sizes = np.abs(now[np.abs(now) < _MASKED])
    usual = np.median(sizes) if sizes.size else 0
    return then.shape == now.shape and np.allclose(then, now, _TOLERANCE, _TOLERANCE * usual + 1e-6)
