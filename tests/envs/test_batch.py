import copy
import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from helpers import first_legal, posix_only

import kozyri


def course(steps=250, **options):
    batch = kozyri.batch_env("kryt", 3, seed=5, **options)
    step, history = batch.reset(), []
    for _ in range(steps):
        step = batch.step(first_legal(step.action_mask))
        assert step.action_mask.any(axis=1).all()
        assert not step.rewards[~step.done].any()
        history.append(np.column_stack(step)[:5])
    batch.close()
    return np.array(history)


def test_a_game_depends_on_neither_batch_size_nor_threads():
    small = course(num_envs=5)
    assert small[:, :, -1].any()
    assert np.array_equal(small, course(num_envs=40))
    assert np.array_equal(small, course(num_envs=7, threads=3))
    assert np.array_equal(small[:3], course(3, num_envs=3000))


def test_threads_that_take_several_shares_each_play_every_game_once(monkeypatch):
    alone = course(num_envs=5)
    monkeypatch.setattr("kozyri.envs.batch._SHARE", 1)
    assert np.array_equal(alone, course(num_envs=5, threads=2))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("bad", [36, -1, 64, 2**70, 1.5, None])
def test_one_bad_action_names_its_row_and_changes_no_game(bad, threads):
    batch = kozyri.batch_env("svoi", num_envs=8, seed=0, threads=threads)
    actions = first_legal(batch.reset().action_mask).tolist()
    before = batch._games._states.copy()
    actions[6] = bad
    with pytest.raises(kozyri.IllegalActionError, match="row 6"):
        batch.step(actions)
    assert np.array_equal(batch._games._states, before)


def test_writing_to_the_returned_mask_does_not_change_what_is_legal():
    batch = kozyri.batch_env("kryt", num_envs=8, seed=0)
    step = batch.reset()
    for _ in range(150):
        legal, illegal = first_legal(step.action_mask), step.action_mask.argmin(axis=1)
        step.action_mask[:] = 1 - step.action_mask
        with pytest.raises(kozyri.IllegalActionError, match="row 7"):
            batch.step([*legal[:7], illegal[7]])
        step = batch.step(legal)


KEEPERS = {
    "step": lambda batch, step: step,
    "one array": lambda batch, step: [step.seat],
    "slices": lambda batch, step: [step.observation[1:].T[::2], step.action_mask.view(bool)[0]],
    "tensors": lambda batch, step: [torch.from_numpy(array)[2] for array in step],
    "encoded": lambda batch, step: batch.encoded or [memoryview(step.observation)],
}


@pytest.mark.parametrize("keep", KEEPERS)
@pytest.mark.parametrize(("encoding", "threads"), [("raw", 1), ("cards", 2)])
def test_arrays_that_are_kept_stay_as_they_were(keep, encoding, threads):
    batch = kozyri.batch_env("kryt", num_envs=8, seed=0, encoding=encoding, threads=threads)
    batch = pickle.loads(pickle.dumps(batch, protocol=5))
    step, kept, copies = batch.reset(), [], []
    for number in range(20):
        if number % 5 < 3:
            kept += KEEPERS[keep](batch, step)
            copies += [np.asarray(array).copy() for array in kept[len(copies) :]]
        step = batch.reset() if number == 11 else batch.step(first_legal(step.action_mask))
    assert all(map(np.array_equal, kept, copies))


def test_loop_that_keeps_nothing_uses_its_memory_again(monkeypatch):
    batch = kozyri.batch_env("kryt", num_envs=8, seed=0)
    step = batch.reset()
    monkeypatch.setattr(np, "empty_like", None)
    for _ in range(5):
        step = batch.step(first_legal(step.action_mask))


@pytest.mark.parametrize("encoding", ["raw", "cards"])
def test_writing_to_the_results_changes_no_game(encoding):
    batch = kozyri.batch_env("kryt", num_envs=8, seed=0, encoding=encoding)
    step = batch.reset()
    twin = copy.deepcopy(batch)
    for _ in range(10):
        actions = first_legal(step.action_mask)
        for array in (*step, *(batch.encoded or ())):
            array[:] = 1
            array.flags.writeable = False
        step = batch.step(actions)
        assert all(map(np.array_equal, step, twin.step(actions)))


def test_wrong_shape_and_step_before_reset_are_refused():
    batch = kozyri.batch_env("kryt", num_envs=4)
    with pytest.raises(kozyri.KozyriError, match="reset"):
        batch.step([0] * 4)
    batch.reset()
    with pytest.raises(kozyri.IllegalActionError, match="expected 4 actions"):
        batch.step([0] * 3)


def test_reshaping_the_results_does_not_reach_compiled_code():
    batch, twin = (kozyri.batch_env("kryt", num_envs=64, seed=0) for _ in range(2))
    step, actions = batch.reset(), first_legal(twin.reset().action_mask)
    for array in step:
        array.shape = (1, -1)
    assert all(map(np.array_equal, batch.step(actions), twin.step(actions)))
    with pytest.raises(kozyri.KozyriError, match="shapes"):
        kozyri.load_agent("counter").act_batch(np.zeros((1, 3)), np.ones((9999, 37)))


@posix_only
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_threads_work_in_a_forked_child():
    batch = kozyri.batch_env("kryt", num_envs=8, seed=0, threads=2)
    actions = first_legal(batch.reset().action_mask)
    child = multiprocessing.get_context("fork").Process(target=batch.step, args=[actions])
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("make", [kozyri.batch_env, kozyri.sb3_env])
def test_size_is_a_count_with_a_limit(make):
    assert make("kryt", num_envs="1k").num_envs == make("kryt", num_envs=1e3).num_envs == 1000
    with pytest.raises(kozyri.KozyriError, match="num_envs"):
        make("kryt", num_envs=10**9)


@pytest.mark.parametrize("encoding", ["cards", "Matchups", "rotated"])
@pytest.mark.parametrize("threads", [1, 2])
def test_encoded_batch_is_the_same_games_in_a_networks_terms(encoding, threads):
    table = {"game": "svoi", "players": 3, "ranks": 4}
    raw = kozyri.batch_env(**table, num_envs=8, seed=0)
    batch = kozyri.batch_env(**table, num_envs=8, seed=0, encoding=encoding, threads=threads)
    plain, step, ended = raw.reset(), batch.reset(), 0
    for _ in range(100):
        view = kozyri.encode(plain.observation, plain.action_mask, **table, encoding=encoding)
        assert all(map(np.array_equal, view, batch.encoded))
        assert all(map(np.array_equal, step, (view.inputs, view.legal, *plain[2:])))
        slots, ended = step.action_mask.argmax(axis=1), ended + step.done.sum()
        plain, step = raw.step(view.actions[range(8), slots]), batch.step(slots)
    assert ended
    with pytest.raises(kozyri.IllegalActionError):
        batch.step(step.action_mask.argmin(axis=1))


def test_encode_takes_one_observation_and_refuses_the_wrong_table():
    seen = kozyri.Game("kryt", seed=0).observe().values()
    assert kozyri.encode(*seen, "kryt").inputs.shape == (1, 368)
    with pytest.raises(kozyri.KozyriError, match="3 players has observations of 311"):
        kozyri.encode(*seen, "kryt", 3)
    with pytest.raises(kozyri.KozyriError, match="did you mean 'cards'"):
        kozyri.encode(*seen, "kryt", encoding="card")


def arrays_in(value):
    if isinstance(value, dict | tuple | list):
        parts = value.values() if isinstance(value, dict) else value
        return [array for part in parts for array in arrays_in(part)]
    return [value] if isinstance(value, np.ndarray) and value.dtype != object else []


@pytest.mark.parametrize("encoding", ["raw", "cards"])
@pytest.mark.parametrize("kind", ["single", "vector", "sb3"])
def test_other_environments_give_their_arrays_away_too(kind, encoding):
    options = {"encoding": encoding, "max_moves": 12}
    make = {
        "single": lambda: gymnasium.make("kozyri/Kryt-v0", **options).unwrapped,
        "vector": lambda: gymnasium.make_vec("kozyri/Kryt-v0", 3, **options),
        "sb3": lambda: kozyri.sb3_env("kryt", num_envs=3, seed=0, **options),
    }[kind]
    env, spoilt, kept, copies = make(), make(), [], []
    for each in (env, spoilt):
        each.reset() if kind == "sb3" else each.reset(seed=0)
    for _ in range(3 if kind == "single" else 15):
        actions = env.action_masks().argmax(axis=-1)
        ours, theirs = (arrays_in([e.step(actions), e.action_masks()]) for e in (env, spoilt))
        assert all(map(np.array_equal, ours, theirs))
        kept, copies = kept + ours, copies + [array.copy() for array in ours]
        for array in theirs:
            array[...] = 1
    assert all(map(np.array_equal, kept, copies))
