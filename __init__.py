"""Reinforcement learning on two Russian shedding games: Kryt'-navalivat' and Svoi Kozyri.

Importing this package registers its environments. Each name below loads its module on first
use, so Numba, torch and Stable-Baselines3 are imported only by the code that needs them.
"""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from .engine.cards import ACTION_NAMES
from .engine.rules import GAMES as _GAMES
from .support import __version__
from .support.errors import AgentError, IllegalActionError, KozyriError

if TYPE_CHECKING:
    from .agents.loading import load_agent, mixture
    from .agents.search.race import Analysis
    from .arena.bench import bench
    from .arena.collect import collect
    from .arena.league import league
    from .arena.rank import rank
    from .engine.batch import GameBatch, sample_game
    from .engine.game import Game
    from .engine.observation import decode
    from .engine.record import Record
    from .engine.text import rules_text
    from .engine.turn import Ending, Turn
    from .envs import openspiel_game
    from .envs.aec import env
    from .envs.batch import batch_env
    from .envs.sb3 import sb3_env
    from .nn.building import save_network
    from .nn.encodings import encode
    from .nn.network import Outputs
    from .report.picture import draw
    from .study.compare import compare
    from .study.exploit import exploit
    from .study.review import review
    from .study.sweep import sweep
    from .train.fit import fit
    from .train.learner import Learner
    from .train.ppo import Ppo
    from .train.rollout import Batch
    from .train.run import Run

__all__ = [
    "ACTION_NAMES",
    "AgentError",
    "Analysis",
    "Batch",
    "Ending",
    "Game",
    "GameBatch",
    "IllegalActionError",
    "KozyriError",
    "Learner",
    "Outputs",
    "Ppo",
    "Record",
    "Run",
    "Turn",
    "__version__",
    "batch_env",
    "bench",
    "collect",
    "compare",
    "decode",
    "draw",
    "encode",
    "env",
    "exploit",
    "fit",
    "league",
    "load_agent",
    "mixture",
    "openspiel_game",
    "rank",
    "review",
    "rules_text",
    "sample_game",
    "save_network",
    "sb3_env",
    "sweep",
]

_MODULES = {
    "Analysis": "agents.search.race",
    "Batch": "train.rollout",
    "Ending": "engine.turn",
    "Game": "engine.game",
    "GameBatch": "engine.batch",
    "Learner": "train.learner",
    "Outputs": "nn.network",
    "Ppo": "train.ppo",
    "Record": "engine.record",
    "Run": "train.run",
    "Turn": "engine.turn",
    "batch_env": "envs.batch",
    "bench": "arena.bench",
    "collect": "arena.collect",
    "compare": "study.compare",
    "decode": "engine.observation",
    "draw": "report.picture",
    "encode": "nn.encodings",
    "env": "envs.aec",
    "exploit": "study.exploit",
    "fit": "train.fit",
    "league": "arena.league",
    "load_agent": "agents.loading",
    "mixture": "agents.loading",
    "openspiel_game": "envs",
    "rank": "arena.rank",
    "review": "study.review",
    "rules_text": "engine.text",
    "sample_game": "engine.batch",
    "save_network": "nn.building",
    "sb3_env": "envs.sb3",
    "sweep": "study.sweep",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__


for _game in _GAMES:
    pettingzoo.register("aec", f"kozyri/{_game}-v0", "kozyri.envs.aec:env", kwargs={"game": _game})
    gymnasium.register(
        f"kozyri/{_game.title()}-v0",
        entry_point="kozyri.envs.gym:SoloEnv",
        vector_entry_point="kozyri.envs.gym:SoloVectorEnv",
        # With no wrapper around it, `action_masks` can be called. It checks the order itself.
        order_enforce=False,
        disable_env_checker=True,
        kwargs={"game": _game},
    )
