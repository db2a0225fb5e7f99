"""What users of Gymnasium and Stable-Baselines3 expect of any environment."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from helpers import first_legal
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import VecNormalize

import kozyri


def vector(games=4, **options):
    return gymnasium.make_vec("kozyri/Kryt-v0", games, **{"max_moves": 30, **options})


def test_made_environment_has_action_masks():
    env = gymnasium.make("kozyri/Kryt-v0")
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    info = env.reset(seed=0)[1]
    assert np.array_equal(env.action_masks(), info["action_mask"])


def test_reset_mask_deals_those_games_alone():
    env = vector()
    env.reset(seed=0)
    before = env.step(first_legal(env.action_masks()))[0]
    mask = np.array([True, False, False, True])
    after = env.reset(options={"reset_mask": mask})[0]
    assert (before != after).any(axis=1).tolist() == mask.tolist()
    with pytest.raises(kozyri.KozyriError, match="4 booleans"):
        env.reset(options={"reset_mask": np.array([True])})


def test_list_of_seeds_deals_what_single_environments_would():
    single = gymnasium.make("kozyri/Kryt-v0", max_moves=30)
    expected = [single.reset(seed=seed)[0] for seed in (5, 9, 5)]
    assert np.array_equal(vector(3).reset(seed=[5, 9, 5])[0], expected)
    with pytest.raises(kozyri.KozyriError, match="needs 3"):
        vector(3).reset(seed=[1])


@pytest.mark.parametrize("encoding", ["raw", "cards", "matchups"])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, "Disabled"])
def test_other_autoreset_modes_show_the_last_observation(mode, encoding):
    usual, env = (vector(1, encoding=encoding, **m) for m in ({}, {"autoreset_mode": mode}))
    for each in (usual, env):
        each.reset(seed=0)
    done = [False]
    while not done[0]:
        actions = first_legal(usual.action_masks())
        fresh, expected, done, _, info = usual.step(actions)
        seen, rewards, ended, *_ = env.step(actions)
        assert (rewards, ended) == (expected, done)
    assert np.array_equal(seen[0], info["final_obs"][0])
    if mode == "Disabled":
        with pytest.raises(kozyri.KozyriError, match="reset_mask"):
            env.step([0])
        assert not np.array_equal(env.reset(options={"reset_mask": ended})[0], seen)
    else:
        seen, rewards, ended, *_ = env.step([0])
        assert np.array_equal(seen, fresh)
        assert (rewards, ended) == (0, False)


def test_observation_wrappers_take_the_next_step_mode():
    env = gymnasium.wrappers.vector.NormalizeObservation(vector(autoreset_mode="next_step"))
    info, ended = env.reset(seed=0)[1], 0
    for _ in range(60):
        *_, done, _, info = env.step(first_legal(info["action_mask"]))
        ended += done.sum()
    assert ended > 4


def test_sb3_options_attributes_and_pictures_are_each_games_own():
    env = kozyri.sb3_env("kryt", num_envs=3, seat=0, render_mode="rgb_array")
    games = [kozyri.Game("kryt", seed=seed) for seed in range(2)]
    env.set_options([{"deck": games[0].deck}, {}, {"deck": games[1].deck}])
    first, middle, last = env.reset()
    assert np.array_equal([first, last], [game.observe()["observation"] for game in games])
    assert not np.array_equal(first, middle)
    env.set_attr("tag", "all")
    env.set_attr("tag", "one", indices=[1])
    assert env.get_attr("tag") == ["all", "one", "all"]
    assert env.render().shape[0] == 2 * env.get_images()[0].shape[0]


@pytest.mark.parametrize("table", [("kryt", 2), ("svoi", 4)])
def test_cards_encoding_is_the_same_game_in_the_trainers_terms(table):
    raw, cards = (kozyri.sb3_env(*table, num_envs=8, seed=0, encoding=e) for e in ("raw", "Cards"))
    plain, seen = raw.reset(), cards.reset()
    for _ in range(120):
        view = kozyri.encode(plain, raw.action_masks(), *table)
        assert np.array_equal(seen, view.inputs)
        assert np.array_equal(cards.action_masks(), view.legal)
        slots = first_legal(view.legal)
        plain, expected, *_ = raw.step(view.actions[range(8), slots])
        seen, rewards, _, infos = cards.step(slots)
        assert np.array_equal(rewards, expected)
        endings = [info["terminal_observation"] for info in infos if info]
        assert all(map(cards.observation_space.contains, [*seen, *endings]))


def assert_plays_as(agent, model, env, raw):
    seen, plain = env.reset(), raw.reset()
    distribution = model.policy.get_distribution(torch.tensor(seen), env.action_masks())
    for row, theirs in enumerate(distribution.distribution.probs.detach().numpy()):
        ours = agent.assess({"observation": plain[row], "action_mask": raw.action_masks()[row]})[0]
        assert np.sort(ours) == pytest.approx(np.sort(theirs), abs=1e-4)


def trained(env):
    model = MaskablePPO("MlpPolicy", env, n_steps=16, n_epochs=1, seed=0).learn(256)
    with torch.no_grad():
        model.policy.action_net.weight *= 100  # far from uniform, so that a mistake shows
    env.seed(1)
    return model


@pytest.mark.parametrize("name", ["mine", "ppo_lr0.001"])
def test_model_on_cards_is_loaded_by_the_name_it_was_saved_under(name):
    env = kozyri.sb3_env("kryt", num_envs=8, encoding="cards")
    model = trained(env)
    model.save(name)
    assert_plays_as(kozyri.load_agent(name), model, env, kozyri.sb3_env("kryt", num_envs=8, seed=1))


@pytest.mark.parametrize("encoding", ["rotated", "matchups", "general"])
def test_model_is_loaded_at_the_table_and_with_the_encoding_of_its_environment(encoding):
    table = {"game": "svoi", "players": 2, "ranks": 4, "num_envs": 8}
    env = kozyri.sb3_env(**table, encoding=encoding)
    (model := trained(env)).save("model.zip")
    agent = kozyri.load_agent("model.zip")
    assert agent.rules == env.solo.rules
    assert_plays_as(agent, model, env, kozyri.sb3_env(**table, seed=1))


@pytest.fixture(scope="module")
def normalised():
    env = VecNormalize(kozyri.sb3_env("kryt", num_envs=8, seed=2), clip_obs=4.0)
    model, env.training = trained(env), False
    return model, env


@pytest.mark.parametrize(
    ("name", "statistics", "spec"),
    [
        ("a.zip", "a.pkl", "a"),
        ("a.zip", "a_vecnormalize.pkl", "a.zip"),
        ("zoo/Kryt-v0.zip", "zoo/Kryt-v0/vecnormalize.pkl", "zoo/Kryt-v0.zip"),
        ("a.zip", "vec_normalize.pkl", "a.zip"),
        ("a.zip", "stats.pkl", "a.zip"),
        ("a+b.zip", "far/c+d.pkl", "a+b.zip+far/c+d.pkl"),
    ],
)
def test_normalised_model_gets_its_statistics_or_is_refused(normalised, name, statistics, spec):
    model, env = normalised
    Path(statistics).parent.mkdir(parents=True, exist_ok=True)
    model.save(name)
    env.save("unnamed.pkl")
    with pytest.raises(kozyri.KozyriError, match=r"trained under VecNormalize.*env\.save"):
        kozyri.load_agent(name)
    other = VecNormalize(kozyri.sb3_env("kryt", num_envs=8, seed=0))
    other.reset()
    other.save(statistics)
    with pytest.raises(kozyri.KozyriError, match="statistics"):
        kozyri.load_agent(spec)
    env.save(statistics)
    env.seed(1)
    assert_plays_as(kozyri.load_agent(spec), model, env, kozyri.sb3_env("kryt", num_envs=8, seed=1))
    assert kozyri.load_agent(f"search:2:{spec}").network.hooks()


def test_each_checkpoint_of_sb3s_callback_finds_its_statistics():
    env = VecNormalize(kozyri.sb3_env("kryt", num_envs=8, seed=0))
    callback = CheckpointCallback(8, "logs", save_vecnormalize=True)
    MaskablePPO("MlpPolicy", env, n_steps=16, n_epochs=1, seed=0).learn(128, callback)
    for steps in 64, 128:
        (found,) = kozyri.load_agent(f"logs/rl_model_{steps}_steps").network.hooks()
        saved = VecNormalize.load(f"logs/rl_model_vecnormalize_{steps}_steps.pkl", env.venv)
        assert found.mean.numpy() == pytest.approx(saved.obs_rms.mean)


def test_model_that_saw_raw_inputs_needs_no_statistics_and_takes_none(normalised, tiny_run):
    env = VecNormalize(kozyri.sb3_env("kryt", num_envs=8), norm_obs=False)
    trained(env).save("a.zip")
    env.save("rewards.pkl")
    normalised[1].save("a.pkl")
    for spec in "a.zip", "a.zip+rewards.pkl":
        assert not kozyri.load_agent(spec).network.hooks()
    for spec, message in {
        "a.zip+a.pkl": "not trained with the statistics",
        "a.zip+a.zip": "not what VecNormalize.save writes",
        "a.zip+absent.pkl": "two files that exist",
        f"{tiny_run.checkpoints[-1]}+a.pkl": "only a MaskablePPO model",
    }.items():
        with pytest.raises(kozyri.KozyriError, match=message):
            kozyri.load_agent(spec)


def test_model_whose_inputs_another_wrapper_changed_is_refused():
    env = gymnasium.wrappers.NormalizeObservation(gymnasium.make("kozyri/Kryt-v0"))
    MaskablePPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1).learn(8).save("a.zip")
    with pytest.raises(kozyri.KozyriError, match="changed by a wrapper"):
        kozyri.load_agent("a.zip")
