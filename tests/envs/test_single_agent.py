import functools

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import first_legal
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common import env_checker
from stable_baselines3.common.vec_env import SubprocVecEnv

import kozyri

KRYT, SVOI = "kozyri:kozyri/Kryt-v0", "kozyri:kozyri/Svoi-v0"


def episode(env, **reset):
    observation, info = env.reset(**reset)
    seen, done = [observation], False
    while not done:
        assert np.array_equal(info["action_mask"], env.unwrapped.action_masks())
        observation, reward, done, truncated, info = env.step(first_legal(info["action_mask"]))
        assert not truncated
        seen.append(observation)
    return np.array(seen), reward, info["seat"]


@pytest.mark.parametrize(
    ("game", "players", "seed"), [("kryt", 2, 0), ("svoi", 4, 1), ("kryt", 5, 2)]
)
def test_every_adapter_plays_the_same_game(game, players, seed):
    seat, greedy = 1, kozyri.load_agent("greedy", game, players)
    aec, batch = kozyri.env(game, players), kozyri.batch_env(game, players, num_envs=1, seed=seed)
    aec.reset(seed=seed)
    step, turns = batch.reset(), []
    while not step.done[0]:
        observation = aec.last()[0]
        assert aec.agent_selection == f"player_{step.seat[0]}"
        assert np.array_equal(observation["observation"], step.observation[0])
        assert np.array_equal(observation["action_mask"], step.action_mask[0])
        action = greedy.act(observation)
        if step.seat[0] == seat:
            turns.append((observation, action))
        aec.step(action)
        step = batch.step([action])
    assert step.rewards[0] == pytest.approx(list(aec.rewards.values()))

    name, options = f"kozyri/{game.title()}-v0", {"players": players, "seat": seat}
    single, vector = gymnasium.make(name, **options), gymnasium.make_vec(name, 1, **options)
    sb3 = kozyri.sb3_env(game, num_envs=1, seed=seed, **options)
    results = [single.reset(seed=seed), vector.reset(seed=seed), (sb3.reset(),)]
    for observation, action in turns:
        for env, result in zip((single, vector, sb3), results, strict=True):
            assert np.array_equal(result[0].ravel(), observation["observation"])
            assert np.array_equal(env.unwrapped.action_masks().ravel(), observation["action_mask"])
        results = [single.step(action), vector.step([action]), sb3.step([action])]
    for result in results:
        assert np.all(result[2])
        assert result[1] == pytest.approx(step.rewards[0, seat])
    assert np.array_equal(results[0][0], results[1][4]["final_obs"][0])
    assert np.array_equal(results[0][0], results[2][3][0]["terminal_observation"])
    assert results[2][3][0]["episode"]["l"] == len(turns)
    assert vector.metadata["autoreset_mode"] is gymnasium.vector.AutoresetMode.SAME_STEP


@pytest.mark.parametrize("name", [KRYT, SVOI])
def test_checkers_pass_in_lenient_mode_alone(name):
    check_env(gymnasium.make(name, lenient=True, opponents="random").unwrapped)
    env_checker.check_env(gymnasium.make(name, lenient=True))
    env = gymnasium.make(name, seat=0)
    env.reset(seed=0)
    with pytest.raises(kozyri.IllegalActionError, match="cannot take"):
        env.step(36)


def test_reset_seed_decides_seat_deal_and_opponents():
    env = gymnasium.make(SVOI, opponents=["random", "greedy", "random"], max_moves=80)
    first = episode(env, seed=3)
    assert {episode(env)[2] for _ in range(30)} == {0, 1, 2, 3}
    assert np.array_equal(episode(env, seed=3)[0], first[0])


def test_episode_ends_when_the_learner_is_out():
    env = gymnasium.make(SVOI)
    endings = [episode(env, seed=seed) for seed in range(10)]
    early = [
        (seen[-1], reward) for seen, reward, _ in endings if kozyri.decode(seen[-1])["mover"].any()
    ]
    assert early
    for last, reward in early:
        assert not kozyri.decode(last)["hand"].any()
        assert reward == pytest.approx(1 / 3)


def test_game_that_ends_before_the_learner_moves_is_dealt_again():
    env = gymnasium.make(KRYT, players=4, max_moves=1)
    assert {episode(env, seed=seed)[2] for seed in range(10)} == {0}
    with pytest.raises(kozyri.KozyriError, match="before the learner"):
        gymnasium.make(KRYT, players=4, max_moves=1, seat=3).reset()


@pytest.mark.filterwarnings("error::UserWarning")
def test_stock_maskable_ppo_and_its_callback():
    envs = [kozyri.sb3_env("kryt", num_envs=4, seed=seed, max_moves=40) for seed in (0, 1)]
    callback = MaskableEvalCallback(envs[1], eval_freq=32, n_eval_episodes=4, verbose=0)
    model = MaskablePPO("MlpPolicy", envs[0], n_steps=32, n_epochs=1, seed=0, device="cpu")
    model.learn(256, callback=callback)
    assert len(model.ep_info_buffer) >= 4
    assert -1 <= callback.last_mean_reward <= 1


def test_single_environment_in_a_spawned_process():
    env = SubprocVecEnv([functools.partial(gymnasium.make, KRYT)], start_method="spawn")
    env.seed(7)
    assert np.array_equal(env.reset()[0], gymnasium.make(KRYT).reset(seed=7)[0])
    assert env.step(first_legal(env.env_method("action_masks")))[0].any()
    env.close()
