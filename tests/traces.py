"""Seeded play through the public surface, boiled down to digests that a release has pinned."""

import functools
import hashlib
import itertools

import gymnasium
import numpy as np
from helpers import positions

import kozyri

TABLES = {
    "kryt-2": ("kryt", 2, {}),
    "kryt-5": ("kryt", 5, {"old_pile": "removed", "hand_size": 4, "max_moves": 150}),
    "svoi-3": ("svoi", 3, {"ranks": 4, "take": [2, 4, "all"]}),
    "svoi-4": ("svoi", 4, {"max_moves": 200}),
}


def digest(values):
    total = hashlib.sha256()
    for value in values:
        total.update(np.asarray(value, np.float64).tobytes())
    return total.hexdigest()[:16]


def choose(masks, step):
    """A legal action that varies with the step, and draws from no library's generator."""
    return (np.asarray(masks) * ((np.arange(37) * 7 + step) % 37 + 1)).argmax(axis=-1)


def aec(game, players, rules):
    env = kozyri.env(game, players, series=True, **rules)
    for seed in (3, None, None):
        env.reset(seed=seed)
        for step, name in enumerate(env.agent_iter()):
            seen, reward, over, _, _ = env.last()
            yield from (int(name[7:]), *seen.values(), reward, over)
            env.step(None if over else choose(seen["action_mask"], step))


def batch(game, players, rules):
    env = kozyri.batch_env(game, players, num_envs=6, seed=3, **rules)
    result = env.reset()
    for step in range(400):
        yield from result
        result = env.step(choose(result.action_mask, step))


def gym(game, players, rules):
    env = gymnasium.make(f"kozyri/{game.title()}-v0", players=players, opponents="random", **rules)
    for seed in (3, None, None):
        (seen, info), over, step = env.reset(seed=seed), False, 0
        while not over:
            seen, reward, over, _, info = env.step(choose(info["action_mask"], step := step + 1))
            yield from (seen, reward, info["seat"])


def vector(game, players, rules):
    opponents = [*itertools.islice(itertools.cycle(["random", "counter"]), players - 1)]
    options = {"players": players, "opponents": opponents, **rules}
    env = gymnasium.make_vec(f"kozyri/{game.title()}-v0", 6, **options)
    seen, info = env.reset(seed=3)
    for step in range(300):
        seen, rewards, done, _, info = env.step(choose(info["action_mask"], step))
        yield from (seen, rewards, done, info["seat"])
        yield from (info["final_obs"][row] for row in np.flatnonzero(done))


def sb3(game, players, rules):
    env = kozyri.sb3_env(game, players, num_envs=6, seed=3, **rules)
    yield env.reset()
    for step in range(300):
        yield from env.step(choose(env.action_masks(), step))[:3]


def ranking(game, players, rules):
    for agents, options in (
        (["random", "greedy", "counter"], {"deals": 12}),
        (["random", "counter"], {"vs": "greedy", "deals": 12, "series": 3, "keep_losses": 2}),
        (["ismcts:20"], {"vs": "counter", "deals": 3}),
    ):
        report = kozyri.rank(agents, game, players, seed=3, **options, **rules)
        for row in report.ranking:
            rates = row.loss_rate, row.draw_rate, row.unfinished_rate, row.games, *row.by_seat
            yield np.round(rates, 9)
            for record in report.lost_games[row.label]:
                yield [kozyri.ACTION_NAMES.index(name) for name in record.deck + record.moves]


def cards_encoding(game, players, rules, encoding="cards"):
    from kozyri.nn.encodings import encode_batch

    for seed in range(4):
        for position in positions(game, players, seed, **rules):
            for seat in range(players):
                seen = (array[None] for array in position.observe(seat).values())
                yield from encode_batch(encoding, position.rules, *seen)


TRACES = {
    f"{trace.__name__} {name}": functools.partial(trace, *table)
    for trace in (aec, batch, gym, vector, sb3, ranking, cards_encoding)
    for name, table in TABLES.items()
}
