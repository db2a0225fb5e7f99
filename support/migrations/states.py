"""Old resume states. The data is the header, with the `tensors` and whether they are `intact`."""

import contextlib
import copy
import functools
import json
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype

from ..errors import KozyriError
from .runs import saved_config

Json = dict[str, Any]
Node = list[Any]  # a value in a learner's state of version 3, as `_OldLearner` describes it


def _row_type(fields: str) -> np.dtype[np.void]:
    return np.dtype([tuple(field.split(":")) for field in fields.split()], align=True)


_ROWS = {
    "games": _row_type(
        "random:u8 deck:i8 hands:11i8 known:i8 removed:i8 moves:i4 max_moves:i4 holding:i2 "
        "blamed:i2 players:i1 hand_size:i1 remove_old_pile:? take:3i1 trumps:11i1 dealer:i1 "
        "mover:i1 phase:i1 outcome:i1 turned:i1 pile_size:i1 stock_size:i1 pile:36i1 stock:36i1"
    ),
    "seating": _row_type(
        "learners:i8 seat:i8 fixed_seat:i8 decisions:i8 empty_deals:i8 moves:i8 outcomes:4i8 "
        "lengths:i8 last_seat:i8 last_decisions:i8 done:?"
    ),
}
# The layers of PPO's model and then of SB3's, in the order in which their optimisers held them.
_LAYERS = (
    *("network.layers", "network.head", "from_features", "from_secrets", "correction"),
    *("mlp_extractor.policy_net", "mlp_extractor.value_net", "action_net", "value_net"),
)
_CRITIC_MATRICES = {"from_features.weight": 0, "from_secrets.weight": 2}  # among its parameters
_OLD_CLASSES = {  # A user's class of one of these names has a prime.
    **{n: f"builtins:{n}" for n in ("list", "tuple", "set", "frozenset", "dict", "int", "float")},
    **{n: f"collections:{n}" for n in ("deque", "OrderedDict", "Counter", "defaultdict")},
    "SimpleNamespace": "types:SimpleNamespace",
    "Batch": "kozyri.train.rollout:Batch",
    "Played": "kozyri.train.rollout:Rollout",
    "Outputs": "kozyri.nn.network:Outputs",
    "Step": "kozyri.envs.batch:Step",
    "Encoded": "kozyri.nn.encodings:Encoded",
}


def name_fields_and_moments(state: Json, path: Path) -> None:
    """Version 1 stored games as raw rows and moments by position, with no checksum or config."""
    tensors = state["tensors"]
    finite = all(tensor.isfinite().all() for tensor in tensors.values())
    state["intact"] = "checksum" not in state and "moves" in tensors and finite
    for rank in _ranks(tensors):
        tensors[f"{rank}/memories"] = _as_tensor({})
        for part, row_type in _ROWS.items():
            rows = tensors.pop(f"{rank}/{part}").numpy().view(row_type)
            for field in rows.dtype.names:
                values = rows[field].astype(np.int64)
                tensors[f"{rank}/{part}/{field}"] = tensors["moves"].new_tensor(values)

    def place(name: str) -> tuple[int, list[int], bool]:
        layer = [*map(name.startswith, _LAYERS)].index(True)
        return layer, [*map(int, re.findall(r"\d+", name))], name.endswith("bias")

    model, moments = _take("model", tensors), _take("optimizer", tensors)
    names = sorted(model, key=place)
    hidden = [n for n in names if re.fullmatch(r".*(layers|policy_net)\.\d+\.weight", n)]
    muon = hidden if any(key.startswith("1/") for key in moments) else []
    new = {name: name.replace("network.", "network.module.") for name in names}
    tensors |= {f"model/{new[name]}": weight for name, weight in model.items()}
    for number, held in enumerate([[name for name in names if name not in muon], muon]):
        for at, name in enumerate(held):
            found = _take(f"{number}/{at}", moments)
            tensors |= {f"optimizer/{new[name]}/{key}": value for key, value in found.items()}

    # The folder's config may have been edited, so the tensors say what they can.
    state["config"] = config = saved_config(path.parent)
    options = {"hidden": [len(model[name]) for name in hidden]}
    if "action_net.bias" in model:
        config["sb3"] = config.get("sb3", {}) | options
    else:
        ppo = {
            "optimizer": "muon" if muon else "adam",
            "critic_sees_cards": "correction.bias" in model,
        }
        config["ppo"] = config.get("ppo", {}) | options | ppo


def split_the_model(state: Json, path: Path) -> None:
    """Version 2 held one model for all ranks. Its parts become attributes of each rank's learner.

    It does not record the order of a network's weights, so the moments stay by name.
    """
    tensors, moments = state["tensors"], _take("optimizer", state["tensors"])
    model, ranks, pairs = _take("model", tensors), _ranks(tensors), dict[str, list[Node]]()
    for old, weight in model.items():
        if old.startswith(("network.", "module.")):
            attribute, name = "network", old.removeprefix("network.")
        else:
            attribute, name = "policy" if "action_net.bias" in model else "critic", old
        place = f"{attribute}/{name}"
        pairs.setdefault(attribute, []).append([name, ["tensor", place, None, True, False]])
        tensors |= {f"{rank}/learner/{place}": weight for rank in ranks}
        for key, moment in _take(old, moments).items():
            if moment.shape != (() if key == "step" else weight.shape):
                raise ValueError(f"the {key} of {old} has another shape than the weight")
            tensors[f"moments/{place}/{key}"] = moment
    nodes = {
        n: ["state", n, n, True, _mapping(f"{n}/state", own), None] for n, own in pairs.items()
    }
    layout = {"nodes": nodes, "faults": {}, "alive": [*nodes], "bindings": {}}
    tensors |= {f"{rank}/layout": _as_tensor(layout) for rank in ranks}


def move_the_critic(state: Json, path: Path) -> None:
    """The critic's matrices follow the option `optimizer`. `restore_old_learner` does the rest.

    Adam's first moment is the same running mean as Muon's momentum, so Muon goes on from it.
    Adam also needs a second moment, so it starts afresh on a matrix that Muon trained.
    """
    tensors, to_muon = state["tensors"], state["config"].get("ppo", {}).get("optimizer") != "adam"
    for rank in _ranks(tensors):
        layout = json.loads(tensors[f"{rank}/layout"].numpy().tobytes())
        _move_critic(layout, to_muon)
        tensors[f"{rank}/layout"] = _as_tensor(layout)
    for name in _CRITIC_MATRICES:
        moments = _take(prefix := f"moments/critic/{name}", tensors)
        if to_muon and moments:
            mean = moments.get("exp_avg", moments.get("momentum_buffer"))
            tensors[f"{prefix}/momentum_buffer"] = mean
        elif "exp_avg" in moments:
            tensors |= {f"{prefix}/{key}": moment for key, moment in moments.items()}


def _move_critic(layout: Json, to_muon: bool) -> None:
    """Between PPO's own two optimisers, which hold their weights' moments by position."""
    nodes, bindings = layout["nodes"], layout["bindings"]
    misplaced = ["critic", 0] in bindings.get("optimizers/0" if to_muon else "optimizers/1", ())
    if not misplaced or not _CRITIC_MATRICES.keys() <= _fields(nodes["critic"][4]).keys():
        return  # It is in place already, or the critic or the optimisers are a user's.

    optimizers = nodes["optimizers"][4]
    if len(optimizers) == 1:
        group = [["lr", 1e-3], ["scheduled", True], ["params", _list("muon/params", [])]]
        groups = _list("muon/groups", [_mapping("muon/group", group)])
        saved = _mapping("muon", [["state", _mapping("muon/state", [])], ["param_groups", groups]])
        optimizers.append(["state", "optimizers/1", "optimizers/1", True, saved, None])
    adam, muon = held = [
        [
            (place, _fields(_fields(node[4])["state"]).get(at))
            for at, place in enumerate(bindings.pop(node[1], []))
        ]
        for node in optimizers
    ]
    for number in _CRITIC_MATRICES.values():
        place, source = ["critic", number], adam if to_muon else muon
        _, moments = source.pop([each for each, _ in source].index(place))
        if not to_muon:
            adam.insert([each for each, _ in adam].index(["critic", number + 1]), (place, None))
        elif moments:
            mean = _fields(moments)["exp_avg"]
            muon.append((place, _mapping(moments[1], [["momentum_buffer", mean]])))
        else:
            muon.append((place, None))

    del optimizers[2 if muon else 1 :]
    for node, weights in zip(optimizers, held, strict=False):
        fields, bindings[node[1]] = _fields(node[4]), [place for place, _ in weights]
        fields["state"][4] = [[at, moments] for at, (_, moments) in enumerate(weights) if moments]
        _fields(fields["param_groups"][4][0])["params"][4] = [*range(len(weights))]


def restore_old_learner(learner: Any, named: Callable[[str], Any], tensors: Json) -> None:
    """Fill a fresh learner from one rank's state of version 3, which takes the learner to read."""
    layout = json.loads(tensors["layout"].numpy().tobytes())
    reader, values = _OldLearner(learner, named, tensors, layout), {}
    for name, node in layout["nodes"].items():
        try:
            values[name] = reader.read(node)
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
            raise KozyriError(f"self.{name} does not fit what was saved: {cause}") from None
    vars(learner).update(values)
    reader.bind(layout["bindings"])
    learner.random.bit_generator.state = json.loads(tensors["random"].numpy().tobytes())
    for name in layout["faults"].keys() - {*learner.unsaved}:
        warnings.warn(
            f"an earlier release did not save self.{name}: it starts afresh", stacklevel=2
        )

    moments = _take("moments", tensors)  # Versions 1 and 2 have them by the name of the weight.
    modules = ((n, m) for n, m in vars(learner).items() if hasattr(m, "named_parameters"))
    names = {w: f"{attribute}/{n}" for attribute, m in modules for n, w in m.named_parameters()}
    for optimizer in learner.optimizers if moments else ():
        weights = (weight for group in optimizer.param_groups for weight in group["params"])
        found = (_take(names[weight], moments) for weight in weights)
        state = {at: own for at, own in enumerate(found) if own}
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})


class _OldLearner:
    """Reads nodes, which are [kind, path, home, parts...], with a method for each kind.

    A path is where the value was, as in `replay/0/inputs`. A home is the path at which `setup`
    leaves the object to fill, or None.
    """

    def __init__(self, learner: Any, named: Any, tensors: Json, layout: Json) -> None:
        self._named, self._tensors, self._device = named, tensors, learner.device
        self._taken, self._read = set(layout["alive"]), dict[str, Any]()
        self._homes = {"fixed 0": learner, "fixed 1": learner.games, "fixed 2": learner.random}
        for name, node in layout["nodes"].items():  # All are found before any has been filled.
            self._find(learner, [name, node])

    def _find(self, learner: Any, node: Any) -> None:
        if isinstance(node, list):
            if len(node) > 2 and isinstance(home := node[2], str) and isinstance(node[0], str):
                with contextlib.suppress(LookupError, TypeError, ValueError):
                    self._homes.setdefault(home, functools.reduce(_part, home.split("/"), learner))
            for part in node:
                self._find(learner, part)

    def read(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        kind, path, home, *parts = node
        if kind == "same":
            return self._read[path]
        old = self._homes[home] if kind in ("constant", "state") else self._homes.get(home)
        if kind == "state":
            old = old if parts.pop(0) or home not in self._taken else copy.deepcopy(old)
            self._taken.add(home)
        readers: Json = {"tensor": self._tensor, "array": self._array, "state": self._state}
        if kind in ("sequence", "mapping", "object"):
            old = self._container(kind, path, old, *parts)
        elif kind != "constant":
            member = kind == "member"
            old = self._class(parts[0])[parts[1]] if member else readers[kind](path, old, *parts)
        self._read[path] = old
        return old

    def bind(self, bindings: dict[str, list[Any]]) -> None:
        """Point each optimiser at its weights, whose modules may now be other objects."""
        for path, places in bindings.items():
            optimizer, left = self._read[path], iter(places)
            state = dict(optimizer.state)
            optimizer.state.clear()
            for weights in (group["params"] for group in optimizer.param_groups):
                for at, (old, place) in enumerate(zip(weights, left, strict=False)):
                    weights[at] = [*self._read[place[0]].parameters()][place[1]] if place else old
                    optimizer.state.update({weights[at]: state[old]} if old in state else {})

    def _class(self, name: str) -> Any:
        ours = name.rstrip("'") in _OLD_CLASSES
        found = self._named(_OLD_CLASSES.get(name, name[:-1] if ours else name))
        return found or {"bytes": bytes, "Size": tuple}[name]

    def _tensor(self, path: str, old: Any, on_cpu: bool, trains: bool) -> Any:
        saved = self._tensors[f"learner/{path}"].to("cpu" if on_cpu else self._device, copy=True)
        if old is None:
            return saved.requires_grad_(trains)
        if old.shape != saved.shape:
            raise ValueError(f"its shape was {tuple(saved.shape)}, and is {tuple(old.shape)}")
        if not old.equal(saved):
            old.detach().copy_(saved)
        return old

    def _array(self, path: str, old: Any, dtype: Any, shape: list[int] | None) -> Any:
        saved = self._tensors[f"learner/{path}"].numpy().copy().view(descr_to_dtype(dtype))
        if shape is None or old is None:
            return saved[0] if shape is None else saved.reshape(shape)
        if old.flags.writeable:
            np.copyto(old, saved.reshape(old.shape))
        return old

    def _state(self, _: str, target: Any, node: Node, switches: Any) -> Any:
        state = self.read(node)
        if setters := [
            n for n in ("load_state_dict", "setstate", "set_state") if hasattr(target, n)
        ]:
            getattr(target, setters[0])(state)
        else:  # NumPy's generator, or one of our agents, which has one.
            (
                target if hasattr(target, "bit_generator") else target.random
            ).bit_generator.state = state
        if switches:
            plain, trains, of_network = switches
            for module, numbers in zip(target.modules(), plain, strict=True):
                vars(module).update(numbers)
            for weight, flag in zip(target.parameters(), trains, strict=True):
                weight.requires_grad_(flag)
            if of_network:
                target.temperature, halved = of_network
                target.precision = target.precision if halved else sys.modules["torch"].float32
        return target

    def _container(
        self, kind: str, path: str, old: Any, name: str, items: Any, more: Any = None
    ) -> Any:
        is_ours = type(old).__module__.startswith("kozyri.") and name not in _OLD_CLASSES
        if kind == "object" and is_ours:
            # One of our environments has lost some buffers since, and has gained others.
            self._read[path] = old
            fields = {key: self.read(value) for key, value in items}
            vars(old).update({key: fields[key] for key in fields.keys() & vars(old).keys()})
            if name == "BatchEnv":  # It held its games' arrays itself.
                old._games._states[:], old._games._legal = fields["_states"], fields["_legal"]
            return old
        made = self._class(name)
        if kind == "sequence" and not hasattr(made, "clear"):
            return getattr(made, "_make", made)(map(self.read, items))
        if old is None and kind == "object":
            old = made.__new__(made)
        elif old is None and kind == "mapping":
            old = made(*[self._class(more)] if more else [])
        elif old is None:
            old = made() if more is None else made(maxlen=more)
        self._read[path] = old
        target = vars(old) if kind == "object" else old
        if kind == "sequence":
            values: Any = [*map(self.read, items)]
        else:
            values = {self.read(key): self.read(value) for key, value in items}
        target.clear()
        (getattr(target, "extend", None) or target.update)(values)
        return old


def _part(value: Any, step: str) -> Any:
    """One step of a path: a key, a place, an attribute, or an object's state dict."""
    if isinstance(value, Mapping):
        return [*value.values()][int(step)] if step.isdigit() else dict(value)[step]
    if step == "state" and hasattr(value, "state_dict"):
        return value.state_dict()
    return [*value][int(step)] if step.isdigit() else vars(value)[step]


def _mapping(path: str, pairs: list[Any]) -> Node:
    return ["mapping", path, None, "dict", pairs, None]


def _list(path: str, items: list[Any]) -> Node:
    return ["sequence", path, None, "list", items, None]


def _fields(mapping: Node) -> dict[Any, Any]:
    return dict(mapping[4])


def _ranks(tensors: Json) -> set[str]:
    return {found[0] for name in tensors if (found := re.match(r"rank/\d+", name))}


def _take(prefix: str, tensors: Json) -> Json:
    """Remove the tensors under a prefix, and return them without it."""
    names = [name for name in tensors if name.startswith(f"{prefix}/")]
    return {name.removeprefix(f"{prefix}/"): tensors.pop(name) for name in names}


def _as_tensor(data: Any) -> Any:
    import torch  # Loading a checkpoint or a record must not wait for it.

    return torch.frombuffer(bytearray(json.dumps(data).encode()), dtype=torch.uint8)
