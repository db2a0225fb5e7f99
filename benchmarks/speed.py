"""Speed, beside the peers in the same run: python benchmarks/speed.py [SECTION ...] [--rounds N]

Each measurement has a fresh process on one core. Run nothing else meanwhile.
"""

import argparse
import itertools
import tempfile

import first_minute
import releases
from timing import isolated, ratio, spread

TWO_CORE_REPEATS = 3  # times the rounds: ratios across cores vary most

ENVIRONMENTS = {
    "kozyri.env, kryt": ("kozyri_aec", "kryt"),
    "PettingZoo, Leduc": ("pettingzoo_classic", "classic/leduc_holdem-v4"),
    "kozyri.env, svoi": ("kozyri_aec", "svoi"),
    "RLCard, Uno": ("rlcard_game", "uno"),
    "OpenSpiel, Crazy Eights": ("open_spiel", "crazy_eights"),
    "batch_env, kryt": ("kozyri_batch", "kryt", 1024),
    "Pgx, Leduc": ("pgx_game", "leduc_holdem", 1024),
    "batch_env, svoi": ("kozyri_batch", "svoi", 1024),
}


def peers(rounds: int) -> None:
    rates: dict[str, list[float]] = {name: [] for name in ENVIRONMENTS}
    sizes = {}
    for _ in range(rounds):
        for name, (function, *arguments) in ENVIRONMENTS.items():
            speed, sizes[name] = isolated(f"environments.{function}", *arguments)
            rates[name].append(speed)
    for name in ENVIRONMENTS:
        print(f"{name}: {spread(rates[name])} moves/s, {sizes[name]} values observed")
    for ours, theirs, target in (
        ("kozyri.env, kryt", "PettingZoo, Leduc", 15),
        ("batch_env, kryt", "OpenSpiel, Crazy Eights", 40),
        ("batch_env, kryt", "Pgx, Leduc", 3),
    ):
        ratio(f"{ours} / {theirs}", rates[ours], rates[theirs], target)


def scaling(rounds: int) -> None:
    from kozyri.envs.batch import batch_env

    cases = [(1000, 1), (10_000, 1), (100_000, 1), (100_000, 2)]
    rates: list[list[float]] = [[] for _ in cases]
    for _ in range(rounds * TWO_CORE_REPEATS):
        for found, (games, threads) in zip(rates, cases, strict=True):
            arguments = "kryt", games, threads, False
            found.append(isolated("environments.kozyri_batch", *arguments, cores=threads)[0])
    for found, (games, threads) in zip(rates, cases, strict=True):
        print(f"{games:,} games, {threads} threads: {spread([1e9 / r for r in found])} ns a move")
    ratio("two threads / one", rates[3], rates[2], 1.6)
    batch = batch_env("kryt", num_envs=1)
    state, results = batch._games._states.nbytes + batch._games._legal.nbytes, batch.reset()
    print(f"bytes a game: {state} of state, {sum(array.nbytes for array in results)} of results")


def game_batch(rounds: int) -> None:
    for game in ("kryt", "svoi"):
        own, environment = isolated("environments.stepping", game, 30 * rounds)
        print(f"{game}: GameBatch {spread(own)} moves/s, batch_env {spread(environment)}")
        ratio("GameBatch / batch_env", own, environment, 0.7)
    with releases.checkout(releases.LATEST) as folder:
        for game, *case in itertools.product(("kryt", "svoi"), (64, 1), (False, True)):
            now, then = releases.side_by_side(folder, releases.SAMPLING % (case,), game, 8 * rounds)
            was = f"sample_game {spread(then)} at {releases.LATEST}"
            print(f"{game}, worlds={case[0]}, weights={case[1]}: {spread(now)} worlds/s; {was}")
            ratio("now / then", now, then, 200)


def exact(rounds: int) -> None:
    """The exact best response to each network after the first, at the tiny table."""
    own = {"network": "own.py:Own"}
    with releases.checkout(releases.LATEST) as folder:
        for ppo in ({}, own, {**own, "encoding": "raw"}):
            now, then = releases.side_by_side(folder, releases.EXACT % ppo, "kryt", rounds)
            took, was = (spread([1 / rate for rate in each], ".2f") for each in (now, then))
            print(f"ppo={ppo}: {took} s a network, and {was} at {releases.LATEST}")
            ratio("now / then", now, then, 5)


def training(rounds: int) -> None:
    results = [
        (
            *isolated("trainers.built_in_rate", "auto"),
            isolated("trainers.maskable_rate"),
            isolated("trainers.built_in_rate", "float32")[0],
        )
        for _ in range(rounds)
    ]
    ours, share, theirs, plain = zip(*results, strict=True)
    print(f"built-in: {spread(ours)} decisions/s, {spread(share, '.0%')} of the matmul rate")
    print(f"built-in, float32: {spread(plain)} decisions/s")
    print(f"MaskablePPO: {spread(theirs)} decisions/s")
    ratio("built-in, float32 / MaskablePPO", plain, theirs, 6)


def release(rounds: int) -> None:
    """What today's code must keep of earlier releases' speed."""
    with releases.checkout(releases.LATEST) as folder:
        for name, script, unit, laps in (
            ("batch_env", releases.BATCH, "moves", 30),
            ("kozyri.env", releases.PETTINGZOO, "moves", 30),
            ("training", releases.TRAINING, "moves", 12),
            ("two champions", releases.RANKING, "games", 4),
        ):
            for game in ("kryt", "svoi"):
                now, then = releases.side_by_side(folder, script, game, laps * rounds)
                was = f"{spread(then)} at {releases.LATEST}"
                print(f"{name}, {game}: {spread(now)} {unit}/s, and {was}")
                ratio("now / then", now, then, 0.95)
    moves = [isolated("rankings.one_move", False) for _ in range(rounds)]
    counter, champion = zip(*moves, strict=True)
    print(f"act: counter {spread(counter, '.1f')} us, champion {spread(champion, '.1f')} us")
    ratio("counter / champion", counter, champion, 1 / 8)
    first_minute.compare(rounds)


def move(rounds: int) -> None:
    found = [
        [
            *isolated("rankings.one_move", False, cores=2),
            isolated("rankings.one_move", True, cores=2)[1],
        ]
        for _ in range(3 * rounds)
    ]
    counter, champion, disturbed = zip(*found, strict=True)
    print(f"act: counter {spread(counter)} us, champion {spread(champion)} us")
    print(f"champion beside a busy core: {spread(disturbed)} us")
    ratio("counter / champion", counter, champion, 1 / 8)
    ratio("champion alone / beside a busy core", champion, disturbed, 0.5)


def cores(rounds: int) -> None:
    ways = {"one run": (1, 1), "two runs": (1, 2), "two ranks": (2, 1)}
    rates: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds):
        for name, (ranks, copies) in ways.items():
            speed, memory = isolated("trainers.command_rate", ranks, copies, "kryt", cores=2)
            print(f"{name}: {speed:,.0f} moves/s, {memory:,.0f} MB", flush=True)
            rates[name].append(speed)
    ratio("two ranks / two runs", rates["two ranks"], rates["two runs"], 0.9)


def datasets(_: int) -> None:
    for wanted in (10**6, 10**7):
        moves, seconds, memory, size = isolated("rankings.dataset", wanted)
        print(f"{moves:,} moves: {seconds:.0f} s, {memory:,.0f} MB of memory, {size:,.0f} MB file")


def learning(_: int) -> None:
    for trainer in ("built-in", "MaskablePPO"):
        seconds, loss_rate = isolated("trainers.seconds_to_quarter", trainer, 900)
        print(f"{trainer}: {loss_rate:.1%} losses to greedy after {seconds:.0f} s")


def arena(_: int) -> None:
    for specs, games, target in (
        (["greedy", "counter"], 10_000, "none"),
        (["greedy", "counter"], 100_000, "5 s"),
        (["baselines/kryt-five-minute.safetensors"] * 2, 20_000, "30 s"),
        (["champion", "champion"], 20_000, "30 s"),
    ):
        seconds, memory = isolated("rankings.arena", specs, games)
        print(f"{games:,} games of {specs}: {seconds:.2f} s (target: {target}), {memory:,.0f} MB")
    for game in ("kryt", "svoi"):
        print(f"ismcts:1000, {game}: {isolated('rankings.search_ms', game):.2f} ms a choice")


def startup(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (
            isolated("rankings.first_move", NUMBA_CACHE_DIR=cache) for _ in range(rounds + 1)
        )
    print(f"import to first move: {spread(warm, '.2f')} s (target 1.5); cold {cold:.1f} s (30)")


if __name__ == "__main__":
    every = [peers, scaling, game_batch, training, release, move, cores, learning, arena]
    every += [exact, datasets, startup]
    sections = {section.__name__: section for section in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: {' '.join(sections)}")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for section in options.sections or sections:
        print(f"\n# {section}", flush=True)
        sections[section](options.rounds)
