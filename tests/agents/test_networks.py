import itertools
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import positions
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import FlattenExtractor

import kozyri
from kozyri.agents.neural import NetworkAgent
from kozyri.nn.architecture import Architecture
from kozyri.nn.checkpoint import Checkpoint
from kozyri.nn.network import Network


@pytest.mark.parametrize("encoding", ["cards", "matchups", "rotated"])
def test_renaming_the_suits_renames_the_moves_and_nothing_else(encoding):
    renamed = str.maketrans("cdhs", "dhsc")
    *_, played = positions("svoi", 4, seed=0, max_moves=20)
    game = kozyri.Game("svoi", deck=played.deck)
    twin = kozyri.Game("svoi", deck=" ".join(game.deck).translate(renamed), trumps=list("chsd"))
    torch.manual_seed(0)
    args = {"hidden": [32], "traits": {"cards": 16, "matchups": 32}.get(encoding, 0)}
    network = Network(Architecture(encoding, args=args), 4)
    torch.nn.init.normal_(network.module.head.weight)
    agent = NetworkAgent(network, game.rules)
    for move in played.history:
        mine, theirs = (agent.assess(g.observe())[0] for g in (game, twin))
        assert np.roll(mine[:36], 9) == pytest.approx(theirs[:36], abs=1e-6)
        assert np.array_equal(mine > 0, game.observe()["action_mask"])
        game.play(move)
        twin.play(move.translate(renamed))


def test_network_samples_by_its_probabilities(tiny_run):
    agent, seen = kozyri.load_agent(tiny_run, seed=0), kozyri.Game("kryt", seed=0).observe()
    actions = agent.act_batch(*(np.tile(array, (4000, 1)) for array in seen.values()))
    assert np.bincount(actions, minlength=37) / 4000 == pytest.approx(
        agent.assess(seen)[0], abs=0.03
    )
    assert len(set(actions)) == 3


def test_checkpoint_is_refused_for_another_table_and_warns_of_other_rules(tiny_run):
    for table in (("svoi", 2), ("kryt", 3)):
        with pytest.raises(kozyri.KozyriError, match="trained for kryt, 2 players"):
            kozyri.load_agent(tiny_run, *table)
    with pytest.warns(UserWarning, match="other house rules.*max_moves=50"):
        kozyri.load_agent(tiny_run, max_moves=50)


@pytest.mark.parametrize("keep", [0, 5, 200, -10])
def test_truncated_checkpoint_is_refused(tiny_run, keep):
    Path("cut.safetensors").write_bytes(tiny_run.checkpoints[-1].read_bytes()[:keep])
    with pytest.raises(kozyri.KozyriError, match=r"cut\.safetensors is truncated"):
        kozyri.load_agent("cut.safetensors")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "format version 99"),
        ({"observation_version": 1}, "unknown version 1"),
        ({"architecture": {"encoding": "cards", "args": {"hidden": [10**9]}}}, "size mismatch"),
        ({"architecture": {"encoding": "os:system"}}, "unknown encoding"),
        ({"architecture": {"encoding": "cards", "temperature": 0}}, "temperature is not from"),
        ({"format": "other"}, "not a kozyri checkpoint"),
    ],
)
def test_checkpoint_with_a_strange_header_is_refused(tiny_run, change, message):
    source = tiny_run.checkpoints[-1]
    with safetensors.safe_open(source, "pt") as file:
        header = json.dumps(json.loads(file.metadata()["kozyri"]) | change)
    weights = Checkpoint.load(source).weights
    safetensors.torch.save_file(weights, "odd.safetensors", {"kozyri": header})
    with pytest.raises(kozyri.KozyriError, match=message):
        kozyri.load_agent("odd.safetensors")


def saved_model(**policy):
    model = MaskablePPO(
        "MlpPolicy", kozyri.sb3_env("kryt", num_envs=2), policy_kwargs=policy, seed=0
    )
    with torch.no_grad():
        model.policy.action_net.weight *= 200  # far from uniform, so that a mistake shows
    model.save("model.zip")
    return model


@pytest.mark.parametrize(
    "policy",
    [
        {},
        {"net_arch": {"pi": [8, 9, 10], "vf": [4]}, "activation_fn": torch.nn.ReLU},
        {"net_arch": []},
    ],
)
def test_maskable_zip_plays_as_sb3_does(policy, monkeypatch):
    model = saved_model(**policy)
    monkeypatch.setattr(pickle, "loads", None)
    monkeypatch.setattr("cloudpickle.loads", None)
    agent = kozyri.load_agent("model.zip", "kryt", 2)
    for game in itertools.islice(positions("kryt", 2, 0), 20):
        seen = game.observe()
        tensor = model.policy.obs_to_tensor(seen["observation"])[0]
        theirs = model.policy.get_distribution(tensor, seen["action_mask"]).distribution.probs
        assert agent.assess(seen)[0] == pytest.approx(theirs[0].detach().numpy(), abs=1e-5)
    with pytest.raises(kozyri.KozyriError, match="a table of 3 players needs"):
        kozyri.load_agent("model.zip", "kryt", 3)


class Doubling(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


@pytest.mark.parametrize(
    "policy", [{"features_extractor_class": Doubling}, {"activation_fn": torch.nn.Sigmoid}]
)
def test_maskable_zip_that_cannot_be_rebuilt_says_why(policy):
    saved_model(**policy)
    with pytest.raises(kozyri.KozyriError, match=r"without unpickling.*(Doubling|Sigmoid)"):
        kozyri.load_agent("model.zip")


def test_maskable_zip_cannot_run_code():
    torch.save({"weight": Trap()}, "policy.pth")
    data = {"policy_class": {"__module__": "sb3_contrib.common.maskable.policies"}}
    with zipfile.ZipFile("model.zip", "w") as archive:
        archive.writestr("data", json.dumps(data))
        archive.write("policy.pth")
    with pytest.raises(kozyri.KozyriError, match="more than tensors"):
        kozyri.load_agent("model.zip")
    assert not Path("sprung").exists()
