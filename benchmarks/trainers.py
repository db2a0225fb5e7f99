"""The built-in trainer and MaskablePPO on two-player `kryt`, with the same layers and epochs."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from strength import PLAIN
from timing import rate

import kozyri
from kozyri.agents.neural import NetworkAgent
from kozyri.nn.maskable import lift_policy
from kozyri.train.config.resolve import load_config
from kozyri.train.trainer import Trainer

CONFIG = load_config(PLAIN["kryt"], {"device": "cpu"})


def _built_in(**ppo: Any) -> tuple[Callable[[], int], Callable[[], Any], Any]:
    trainer = Trainer(load_config(CONFIG, {"ppo": ppo}))
    trainer.deal()

    def batch() -> int:
        trainer.train_batch(trainer.moves / CONFIG.total_moves)
        return CONFIG.ppo.games * CONFIG.ppo.steps

    return batch, trainer.policy, trainer.learner


def _maskable() -> tuple[Callable[[], int], Callable[[], Any]]:
    """It plays against `greedy`, the cheapest opponent and the one that it is measured on."""
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    ppo = CONFIG.ppo
    model = MaskablePPO(
        "MlpPolicy",
        DummyVecEnv([lambda: gymnasium.make("kozyri/Kryt-v0")] * 64),
        learning_rate=1.5e-3,
        n_steps=128,
        batch_size=1024,
        n_epochs=ppo.epochs,
        gamma=1.0,
        gae_lambda=0.9,
        ent_coef=0.01,
        policy_kwargs={"net_arch": list(ppo.hidden), "activation_fn": torch.nn.ReLU},
        seed=0,
        device="cpu",
    )

    def batch() -> int:
        model.learn(64 * 128, reset_num_timesteps=False)
        return 64 * 128

    return batch, lambda: lift_policy(model.policy.state_dict(), "relu", 2)


def built_in_rate(precision: str) -> tuple[float, float]:
    """Decisions learned from a second, and the share of this core's matrix-multiply rate.

    That counts the operations of dense layers, although the compiled ones skip zeros.
    """
    batch, _, learner = _built_in(precision=precision)
    for _ in range(20):  # a fresh network has fewer zeros than one in training
        batch()
    decisions = rate(batch, 3)
    layers = [
        m
        for m in (*learner.network.modules(), *learner.critic.modules())
        if isinstance(m, torch.nn.Linear)
    ]
    # A forward pass to play, then a forward and a backward one, which costs two, to learn.
    # Layers that read the input need no gradient for it.
    reading = learner.network.module.layers[0], learner.critic.from_secrets
    flops = sum(2 * m.weight.numel() * (3 if m in reading else 4) for m in layers)
    matrix = torch.randn(1024, 1024).to(learner.network.precision)
    peak = rate(lambda: 2 * (matrix @ matrix).numel() * 1024, 0.5)
    return decisions, decisions * flops / peak


def maskable_rate() -> float:
    return rate(_maskable()[0], 3)


def seconds_to_quarter(trainer: str, limit: float) -> tuple[float, float]:
    """Seconds of training until under 25% losses to `greedy`, or `limit`, and the last rate."""
    batch, policy = (_built_in() if trainer == "built-in" else _maskable())[:2]
    batch()  # loads compiled code
    spent, loss_rate = 0.0, 1.0
    while loss_rate >= 0.25 and spent < limit:
        start = time.perf_counter()
        while time.perf_counter() - start < max(2, spent / 6):
            batch()
        spent += time.perf_counter() - start
        agent = NetworkAgent(policy(), CONFIG.table)
        loss_rate = kozyri.rank([agent], vs="greedy", deals=500).ranking[0].loss_rate
    return spent, loss_rate


def command_rate(ranks: int, copies: int, *options: str) -> tuple[float, float]:
    """Moves a second of so many `kozyri train` at once, when under way, and the peak MB of one."""
    torchrun = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
    launcher = [*torchrun, f"--nproc-per-node={ranks}"] if ranks > 1 else []
    options = *options, f"total_moves={1_200_000 * ranks}", "evaluation.points=1"
    command = [sys.executable, *launcher, "-m", "kozyri", "train", *options, "--out"]
    with tempfile.TemporaryDirectory() as folder:
        outs = [f"{folder}/{copy}" for copy in range(copies)]
        jobs = [subprocess.Popen([*command, out], stdout=subprocess.DEVNULL) for out in outs]
        if sum(abs(job.wait()) for job in jobs):
            sys.exit("a run failed")
        logs = [kozyri.Run(out).metrics().loc[100_000:].iloc[:-1] for out in outs]
    speeds = (np.ptp(log.index) / np.ptp(log["time"].to_numpy()) for log in logs)
    return sum(speeds), logs[0]["process/memory_mb"].max()
