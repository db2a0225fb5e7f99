"""The compiled layers and the compiled evaluator, against plain torch."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import positions, run_python

import kozyri
from kozyri import linalg
from kozyri.agents.neural import NetworkAgent
from kozyri.engine.observation import MOVES
from kozyri.engine.rules import Rules
from kozyri.nn.architecture import Architecture
from kozyri.nn.checkpoint import save_checkpoint
from kozyri.nn.compiled import CompiledNetwork
from kozyri.nn.layers import Linear, computing_in, dense_log_softmax, masked_log_softmax
from kozyri.nn.network import Network
from kozyri.support.errors import AgentError
from kozyri.support.randomness import torch_threads

NATIVE = pytest.mark.skipif(not linalg.HAS_BFLOAT16, reason="this CPU has no bfloat16")


@pytest.mark.parametrize("precision", [torch.float32, pytest.param(torch.bfloat16, marks=NATIVE)])
@pytest.mark.parametrize(
    ("rows", "size", "columns"),
    [(1, 2, 3), (7, 75, 130), (300, 269, 64), (33, 128, 256), (513, 16, 71), (0, 4, 4)],
)
@pytest.mark.parametrize("plus", [False, True])
def test_layer_of_any_shape_gives_what_torch_gives(rows, size, columns, plus, precision):
    torch.manual_seed(0)
    layer = Linear(size, columns, bias=not plus)
    x, weight, added, upstream = (  # whole numbers, which bfloat16 holds exactly
        torch.randint(-9, 9, shape).float()
        for shape in ((rows, size), (columns, size), (rows, columns)[not plus :], (rows, columns))
    )
    x = (x * (torch.rand(x.shape) < 0.3)).requires_grad_()
    layer.weight.data, added = weight, added.requires_grad_()
    if not plus:
        added = layer.bias = torch.nn.Parameter(added.detach())
    with torch_threads(1), computing_in(precision, x.device):
        ours = layer(x, relu=True, plus=added if plus else None)
    theirs = (x @ layer.weight.T + added).relu()
    assert "SparseLinear" in ours.grad_fn.name()
    assert torch.equal(ours, theirs)
    found = (torch.autograd.grad(y, (x, layer.weight, added), upstream) for y in (ours, theirs))
    torch.testing.assert_close(*found, atol=0, rtol=0)


@pytest.mark.parametrize("width", [37, 53, 69])
def test_policy_has_the_first_and_second_derivatives_of_the_dense_one(width):
    torch.manual_seed(0)
    legal = (torch.rand(9, 37) < 0.3).index_fill(1, torch.tensor(36), True)
    traits = torch.randint(-40, 90, (9, 37, 32), dtype=torch.int8)
    layer, x, upstream = Linear(5, width), torch.randn(9, 5), torch.randn(9, 37) * legal

    def derivatives(threads, log_softmax):
        with torch_threads(threads):
            logs = log_softmax(layer(x, relu=True), traits, legal)
        first = torch.autograd.grad(logs, layer.weight, upstream, retain_graph=True)
        (again,) = torch.autograd.grad(logs, layer.weight, upstream, create_graph=True)
        return logs, first, torch.autograd.grad(again.square().sum(), layer.weight)

    ours, theirs = derivatives(1, masked_log_softmax), derivatives(2, dense_log_softmax)
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


def test_wrong_shapes_never_reach_compiled_code():
    with torch_threads(1), pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        Linear(8, 4)(torch.zeros(2, 3))
    with pytest.raises(RuntimeError, match="size"):
        masked_log_softmax(
            torch.zeros(2, 69), torch.zeros(2, 37, 16).char(), torch.ones(2, 37).bool()
        )


@pytest.mark.parametrize(
    ("encoding", "name", "args", "more"),
    [
        ("cards", "mlp", {"hidden": [5, 130], "traits": True}, {"temperature": 0.3}),
        ("matchups", "mlp", {"hidden": [64], "traits": 32}, {"critic": False}),
        ("rotated", "mlp", {"hidden": [16], "traits": False}, {}),
        ("cards", "gru", {"hidden": [20], "traits": True, "memory_size": 7}, {}),
    ],
)
def test_compiled_network_plays_as_torch_does(encoding, name, args, more):
    torch.manual_seed(0)
    network = Network(Architecture(encoding, name, {**args, "activation": "relu"}, **more), 3)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    ours, theirs = (NetworkAgent(network, Rules.of("kryt", 3), 0, key) for key in "ab")
    theirs.network, seen = network, []
    assert isinstance(ours.network, CompiledNetwork)
    with torch_threads(2):
        for game in positions("kryt", 3, 0, max_moves=100):
            if not game.over:
                (chances, value), expected = (agent.assess(game.turn()) for agent in (ours, theirs))
                assert (*chances, value) == pytest.approx((*expected[0], expected[1]), abs=1e-5)
                assert ours.move(game.turn()) == theirs.move(game.turn())
                seen.append(game.observe().values())
    if name == "mlp":
        batch = [np.array(column * 5) for column in zip(*seen, strict=True)]
        assert np.array_equal(ours.act_batch(*batch), theirs.act_batch(*batch))


@pytest.mark.parametrize("played", [0.0, 0.9])  # of the move limit: late moves are warmer
def test_single_move_is_the_one_that_a_batch_gives(played):
    one, batch = (kozyri.load_agent("champion:3", seed=0) for _ in range(2))
    for game in positions("kryt", 2, 0, max_moves=100):
        if not game.over:
            seen = game.observe()
            seen["observation"][MOVES] = played
            assert [one.act(seen)] == batch.act_batch(*(row[None] for row in seen.values()))


def test_logits_that_overflow_are_reported_for_a_single_move_too():
    args = {"hidden": [8, 8], "traits": False, "activation": "relu"}
    network = Network(Architecture("cards", "mlp", args), 2)
    for weight in network.parameters():
        torch.nn.init.constant_(weight, 1e30)
    agent, seen = NetworkAgent(network, Rules.of("kryt", 2)), kozyri.Game("kryt", seed=0).observe()
    with pytest.raises(AgentError, match="not finite"):
        agent.act(seen)
    with pytest.raises(AgentError, match="not finite"):
        agent.act_batch(*(row[None] for row in seen.values()))


def test_built_in_networks_play_search_and_enter_a_league_without_torch():
    gru = Architecture("cards", "gru", {"hidden": [4], "traits": True, "activation": "relu"})
    save_checkpoint(Path("gru.safetensors"), Network(gru, 2), Rules.of("kryt"), 0)
    code = (
        "import sys, kozyri, kozyri.play.web.server\n"
        "agents = ['champion', 'search:2', 'gru.safetensors']\n"
        "kozyri.rank(agents, deals=1, max_moves=9).to_dict()\n"
        "kozyri.league('league', agents, deals=1, max_moves=9)\n"
        "print('torch' in sys.modules)"
    )
    assert run_python(code) == "False"
