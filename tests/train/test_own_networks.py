import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from fake_gpu import fake_gpu
from helpers import TINY, weights_of

import kozyri
from kozyri.support.imports import handed_in, import_object
from kozyri.train.config.resolve import load_config
from kozyri.train.rollout import packed
from kozyri.train.trainer import Trainer

SOURCE = """
import pathlib
import torch
from torch import nn

pathlib.Path("imported").touch()

class Tiny(nn.Module):
    def __init__(self, inputs, players, width=64):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.Dropout(0.1))
        self.policy, self.value = nn.Linear(width, 37), nn.Linear(width, players)
        self.tied, self.unused = self.value, nn.Linear(64, 64)

    def forward(self, x):
        hidden = self.body(x).relu()
        return self.policy(hidden), self.tied(hidden)

class Counting(nn.Module):
    '''Its memory, and its value, is the number of decisions that it has made.'''
    memory_size = 1

    def __init__(self, inputs, players):
        super().__init__()
        self.policy, self.players = nn.Linear(inputs, 37), players

    def forward(self, x, memory):
        return self.policy(x), memory.expand(-1, self.players), memory + 1

class Narrow(Tiny):
    def forward(self, x):
        logits, values = super().forward(x)
        return logits[:, :36], values

class Raises(Tiny):
    def forward(self, x):
        return 1 / 0

class Detached(Tiny):
    def forward(self, x):
        return [part.detach() for part in super().forward(x)]

class Forgets(Counting):
    def forward(self, x, memory):
        return super().forward(x, memory)[:2]

class Sized(Tiny):
    def __init__(self, inputs, width=64): ...

class Mixing(Tiny):
    def __init__(self, players, inputs, heads=2):
        super().__init__(inputs, players)

    def forward(self, x):
        return super().forward(x + x.mean(dim=0))

class Normed(Counting):
    def __init__(self, inputs, players):
        super().__init__(inputs, players)
        self.norm = nn.BatchNorm1d(inputs)

    def forward(self, x, memory):
        return super().forward(self.norm(x), memory)

class Extra(Tiny):
    def get_extra_state(self):
        return {"calls": 1}

class Shuffled(Tiny):
    def __init__(self, inputs, players):
        super().__init__(inputs, players)
        self.order = torch.randperm(inputs)

    def forward(self, x):
        return super().forward(x[:, self.order])

class Warming(Tiny):
    heat = 1

    def forward(self, x):
        self.heat += self.training
        return super().forward(x * self.heat)

class Sparse(Tiny):
    def __init__(self, inputs, players):
        super().__init__(inputs, players)
        self.register_buffer("graph", torch.eye(3).to_sparse())

class Biased(Tiny):
    def hidden_matrices(self):
        return [self.policy.bias]

class Homebound(Tiny):
    def forward(self, x):
        return super().forward(x + torch.ones(x.shape))

class Plain:
    def __init__(self, inputs, players): ...
"""
POOL = {"opponents": {"self": 2, "past": 1}, "snapshot_every": 700}


@pytest.fixture(autouse=True)
def source():
    Path("nets.py").write_text(SOURCE)


def config(network, **more):
    return {**TINY, "ppo": {**TINY["ppo"], "network": network, **more}}


def trainer_of(network, players=3, **more):
    trainer = Trainer(load_config(config(network, **more), {"players": players}))
    trainer.deal()
    return trainer


def play(trainer):
    return trainer.games.play(
        trainer.learner.network, trainer.options.steps, trainer.learner.critic
    )


@pytest.mark.parametrize("network", ["nets.py:Tiny", "gru"])
@pytest.mark.filterwarnings("ignore:.*other house rules")
def test_network_resumes_exactly_and_serves_everywhere(network):
    settings = {**config(network), "pool": POOL}
    whole = kozyri.fit(settings, "whole")
    kozyri.fit(settings, "halved", callback=lambda row: row["moves"] < 2000)
    assert not np.array_equal(weights_of("halved"), weights_of(whole))
    assert np.array_equal(weights_of(kozyri.fit("halved", resume=True)), weights_of(whole))

    trusted = {"trust_code": True}
    kozyri.fit(settings, start_from="whole", pool={"opponents": {"whole": 1}}, **trusted)
    turn = kozyri.Game("kryt", seed=0).turn()
    probabilities, value = kozyri.load_agent(whole, **trusted).assess(turn)
    assert (probabilities > 0).tolist() == turn.action_mask.tolist()
    assert isinstance(value, float)
    assert kozyri.exploit(whole, moves=1, deals=2, max_moves=50, **trusted).response.games == 4


@pytest.mark.filterwarnings("ignore:.*other house rules")
def test_checkpoint_runs_its_class_only_when_trusted(cli, monkeypatch):
    Path("tiny.yaml").write_text(json.dumps(TINY))
    cli(
        "train", "tiny.yaml", "ppo.network=nets.py:Tiny", "ppo.network_args.width=8", "--out", "run"
    )
    Path("imported").unlink()
    Path("nets.py").write_text(SOURCE + "# edited, so that it would be imported again")
    kozyri.Record.of(kozyri.Game("kryt")).save("game.json")
    for command in (
        "rank run greedy",
        "rank greedy --vs run",
        "exploit run",
        "play kryt --vs run",
        "replay game.json --agent run",
        "train tiny.yaml pool.opponents.run=1",
    ):
        message = cli(*command.split(), status=2).err
        assert "nets.py:Tiny" in message
        assert "--trust-code" in message
    assert not Path("imported").exists()

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert "greedy" in cli("rank", "../run", "greedy", "--deals", 2, "--trust-code").out
    shutil.move("../nets.py", "nets.py")
    assert kozyri.load_agent("../run", trust_code=True).network.module.policy.in_features == 8


def test_class_from_a_notebook_trains_and_reaches_the_workers():
    class Local(torch.nn.Linear):
        def __init__(self, inputs, players):
            super().__init__(inputs, 37 + players)

        def forward(self, x):
            return super().forward(x).split(37, dim=1)

    run = kozyri.fit(config(Local))
    options = {"vs": "greedy", "deals": 2100, "max_moves": 100, "trust_code": True}
    assert kozyri.rank([run], workers=2, **options) == kozyri.rank([run], **options)


@pytest.mark.parametrize(
    ("network", "more", "message"),
    [
        ("nets.py:Narrow", {}, r"Narrow has the wrong shapes.*\(3, 37\).*\(3, 36\)"),
        ("nets.py:Forgets", {}, r"Forgets has the wrong shapes.*memory \(3, 1\)"),
        ("nets.py:Raises", {}, r"Raises failed: ZeroDivisionError.*nets\.py, line"),
        ("nets.py:Detached", {"critic_sees_cards": False}, "Detached cannot be trained"),
        ("nets.py:Normed", {}, r"Normed failed.*nets\.py, line.*LayerNorm"),
        ("nets.py:Extra", {}, "Extra cannot be saved: the entry '_extra_state'.* is a dict"),
        ("nets.py:Shuffled", {}, "Shuffled gives other outputs.*register_buffer"),
        ("nets.py:Warming", {}, "Warming gives other outputs"),
        ("nets.py:Sparse", {}, "Sparse cannot be saved"),
        ("nets.py:Biased", {}, "Biased failed in hidden_matrices.*two dimensions"),
        ("gru", {"network_args": {"hidden": []}}, "hidden of gru must list layer widths"),
        ("gru", {"network_args": {"memory_size": 0}}, "memory_size must be a whole number"),
        ("gru", {"network_args": {"memory_size": 10**12}}, "GB of memory.*ppo.network_args"),
        ("mlp", {"network_args": {"hidden": [10**12]}}, "GB of memory.*ppo.network_args"),
        ("mlp", {"network_args": {"hidden": [0]}}, "each width in hidden"),
        ("mlp", {"network_args": {"hidden": 8}}, "must list layer widths"),
        ("mlp", {"network_args": {"traits": 1.0}}, "traits must be a whole number"),
        ("nets.py:Sized", {}, "second argument is width"),
        ("nets.py:Plain", {}, "Plain is not a torch.nn.Module"),
        ("nets.py:Tini", {}, "has no 'Tini'"),
        ("absent.py:Tiny", {}, "no file .*absent.py"),
        ("nets.py:Tiny", {"network_args": {"depth": 2}}, "Tiny could not be built.*depth"),
        ("gruu", {}, "did you mean 'gru'"),
    ],
)
def test_bad_module_is_named_before_a_folder_is_made(network, more, message):
    with pytest.raises(kozyri.KozyriError, match=message):
        kozyri.fit(config(network, **more), "run")
    assert not Path("run").exists()


def test_tensor_that_is_made_on_the_cpu_is_named_before_a_run_on_a_gpu():
    with fake_gpu("cuda"), pytest.raises(kozyri.KozyriError, match=r"Homebound.*not on cuda:0"):
        kozyri.fit(config("nets.py:Homebound"), "run", device="cuda")
    assert not Path("run").exists()


def test_mlp_with_no_hidden_layer_trains_plays_and_starts_a_run():
    run = kozyri.fit(config("mlp", network_args={"hidden": []}), total_moves=1, pool=POOL)
    child = kozyri.fit(TINY, start_from=run, total_moves=1)
    weights = kozyri.load_agent(child, max_moves=100).network.weights()
    assert sorted(weights) == ["head.bias", "head.weight"]


def test_run_starts_from_an_edited_class_only_once_that_is_saved_anew():
    run = kozyri.fit(config("nets.py:Tiny"), "run", total_moves=1)
    Path("nets.py").write_text(SOURCE.replace("relu()", "tanh()"))
    with pytest.raises(kozyri.KozyriError, match=r"Tiny no longer gives.*save_network"):
        kozyri.fit(config("nets.py:Tiny"), start_from=run, total_moves=1)
    module = import_object("nets.py:Tiny", "network")(368, 2)
    module.load_state_dict(safetensors.torch.load_file(run.checkpoints[-1]))
    file = kozyri.save_network(module, "new.safetensors", "kryt", max_moves=100)
    kozyri.fit(config("nets.py:Tiny"), start_from=file, total_moves=1)


def test_run_from_another_system_resumes_when_its_class_is_named_again(monkeypatch):
    there = r"C:\Users\ann\nets.py:Tiny"
    with monkeypatch.context() as patch:
        patch.setitem(handed_in, there, import_object("nets.py:Tiny", "network"))
        patch.setattr("kozyri.nn.building.Path.resolve", lambda path: path)
        run = kozyri.fit(config(there), "run", total_moves=1)
    before = run.moves
    kozyri.fit(run, resume=True, total_moves=before + 1, ppo={"network": "nets.py:Tiny"})
    assert run.moves > before


def test_module_that_mixes_the_games_of_a_batch_is_refused():
    with pytest.raises(kozyri.KozyriError, match=r"Mixing mixes the games.*batch_first"):
        trainer_of("nets.py:Mixing")


def test_recurrent_network_is_never_asked_without_its_memory():
    trainer = trainer_of("gru")
    network, seen = trainer.policy(), trainer.games.observe()
    trainer.games.step(seen.actions[range(len(seen)), seen.legal.byte().argmax(dim=1)])
    for batch in seen.only("inputs", "traits", "legal"), trainer.games.observe():
        with pytest.raises(kozyri.KozyriError, match="this batch has no memory"):
            network(batch)
        batch.memory = network(seen).memory
        network(batch)


def test_callback_sees_every_point_and_its_failure_costs_nothing():
    seen = []
    run = kozyri.fit(TINY, callback=seen.append)
    assert [row["moves"] for row in seen] == run.metrics().index.tolist()
    with pytest.raises(ZeroDivisionError):
        kozyri.fit(TINY, "run", callback=lambda row: 1 / 0, checkpoint_every=10**6)
    assert int(kozyri.Run("run").checkpoints[-1].stem) == seen[0]["moves"]


@pytest.mark.parametrize("skip_forced", [True, False])
def test_memory_in_training_is_a_seats_own_and_blank_in_a_new_game(skip_forced):
    trainer, counts = trainer_of("nets.py:Counting", skip_forced=skip_forced), {}
    for _ in range(12):
        batch = play(trainer)
        for key, memory, legal in zip(
            batch.sequences.tolist(), batch.memory, batch.legal, strict=True
        ):
            assert memory.item() == counts.get(key, 0)
            counts[key] = counts.get(key, 0) + (legal.sum().item() > 1)
    assert len(counts) > 2 * 3 * TINY["ppo"]["games"]


def test_memory_in_play_is_a_seats_own_and_assessing_does_not_advance_it():
    run = kozyri.fit(config("nets.py:Counting"), total_moves=1)
    agent = kozyri.load_agent(run, trust_code=True, max_moves=100)
    for seed in range(2):
        game, decisions = kozyri.Game("kryt", seed=seed, max_moves=100), [0, 0]
        while not game.over:
            assert agent.assess(game.turn())[1] == decisions[game.mover]
            decisions[game.mover] += len(game.legal_moves) > 1
            game.play(agent.move(game.turn()))
    game = kozyri.Game("kryt", seed=0, max_moves=100)
    seen = game.observe()
    rows = [array[None] for array in seen.values()]
    for ask, given in (
        (agent.act, [seen]),
        (agent.assess, [seen]),
        (agent.act_batch, rows),
        (agent.probabilities, rows),
    ):
        with pytest.raises(kozyri.KozyriError, match=r"is recurrent.*give it turns"):
            ask(*given)
    assert seen["action_mask"][agent.act(game.turn())]


def test_packed_sequences_give_what_was_played():
    trainer = trainer_of("gru", precision="float32")
    for _ in range(8):
        batch = play(trainer)
    minibatches = packed(batch.sequences.numpy(), 3, trainer.random)
    assert sorted(np.concatenate([rows for rows, _ in minibatches])) == [*range(len(batch.slots))]
    for rows, widths in minibatches:
        part = batch[rows]
        part.widths = widths
        outputs = trainer.policy()(part)
        values = trainer.learner.critic(part, outputs)
        torch.testing.assert_close(values, part.values, atol=1e-6, rtol=0)
        assert outputs.memory.abs().mean() > 0.01


@pytest.mark.parametrize(("network", "low", "high"), [("gru", 0.9, 1), ("mlp", 0.4, 0.6)])
def test_only_a_recurrent_network_learns_to_recall_a_cue(network, low, high):
    """Two seats take turns. Each sees a cue of its own, and is asked for it two decisions later."""
    options = {"encoding": "raw", "games": 64, "steps": 12, "learning_rate": 0.02, "move_cost": 0}
    trainer = trainer_of(network, 2, entropy=0.001, **options)
    games, random, clock, recalled = trainer.practice, np.random.default_rng(0), [0], []
    cues = random.integers(2, size=(2, 64))

    def observe(_):
        observations, masks = np.zeros((64, 269), np.float32), np.zeros((64, 37), np.int8)
        observations[:, 2 + clock[0] // 2] = masks[:, :2] = 1
        observations[games.rows, cues[clock[0] % 2]] = clock[0] < 2
        games.states["mover"] = clock[0] % 2
        return observations, masks

    def step(actions, _):
        games.rewards[:], games.done[:] = 0, clock[0] == 5
        if clock[0] >= 4:
            recalled.append(actions == cues[clock[0] % 2])
            games.rewards[:, clock[0] % 2] = recalled[-1]
        clock[0] = (clock[0] + 1) % 6
        games.seating["moves"] += 1
        if not clock[0]:
            games.deals += 1
            cues[:] = random.integers(2, size=(2, 64))

    games.observe, trainer.games._play = observe, step
    for _ in range(50):
        trainer.train_batch(0)
    assert low <= np.mean(recalled[-20:]) <= high
