"""Reinforcement learning on two Russian shedding games: Kryt'-navalivat' and Svoi Kozyri.

Importing this package registers its environments. Each name below loads its module on first
use, so Numba, torch and Stable-Baselines3 are imported only by the code that needs them.
"""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from .engine.cards import ACTION_NAMES
from .engine.errors import AgentError, IllegalActionError, KozyriError
from .engine.rules import GAMES as _GAMES

if TYPE_CHECKING:
    from .agents.specs import load_agent
    from .arena.ranking import rank
    from .engine.game import Game
    from .engine.observation import decode
    from .engine.record import Record
    from .engine.sampling import sample_game
    from .envs.aec import env
    from .envs.batch import batch_env
    from .envs.sb3 import sb3_env
    from .render.picture import draw
    from .train.exploit import exploit
    from .train.fit import fit
    from .train.run import Run

__version__ = "0.1.0"

__all__ = [
    "ACTION_NAMES",
    "AgentError",
    "Game",
    "IllegalActionError",
    "KozyriError",
    "Record",
    "Run",
    "__version__",
    "batch_env",
    "decode",
    "draw",
    "env",
    "exploit",
    "fit",
    "load_agent",
    "rank",
    "sample_game",
    "sb3_env",
]

_MODULES = {
    "Game": "engine.game",
    "Record": "engine.record",
    "Run": "train.run",
    "batch_env": "envs.batch",
    "decode": "engine.observation",
    "draw": "render.picture",
    "env": "envs.aec",
    "exploit": "train.exploit",
    "fit": "train.fit",
    "load_agent": "agents.specs",
    "rank": "arena.ranking",
    "sample_game": "engine.sampling",
    "sb3_env": "envs.sb3",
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
        kwargs={"game": _game},
    )
