"""Reinforcement learning on two Russian shedding games: Kryt'-navalivat' and Svoi Kozyri.

Importing this package registers its environments. Each name below loads its module on first
use, so Numba, torch and Stable-Baselines3 are imported only by the code that needs them.
"""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from .engine import display as _display
from .engine.cards import ACTION_NAMES
from .engine.rules import GAMES as _GAMES
from .support.errors import AgentError, IllegalActionError, KozyriError
from .support.version import __version__

if TYPE_CHECKING:
    from .agents.encodings import encode
    from .agents.loading import load_agent
    from .agents.modules import save_network
    from .agents.search import Analysis
    from .analysis.exploit import exploit
    from .analysis.review import review
    from .arena.bench import bench
    from .arena.dataset import collect
    from .arena.league import league
    from .arena.ranking import rank
    from .engine.game import Game
    from .engine.observation import decode
    from .engine.record import Record
    from .engine.sampling import sample_game
    from .engine.story import rules_text
    from .engine.turn import Ending, Turn
    from .envs.aec import env
    from .envs.batch import batch_env
    from .envs.extras import openspiel_game
    from .envs.sb3 import sb3_env
    from .render.picture import draw
    from .study.comparing import compare
    from .study.sweeps import sweep
    from .train.fit import fit
    from .train.learners import Learner, Ppo
    from .train.run import Run

__all__ = [
    "ACTION_NAMES",
    "AgentError",
    "Analysis",
    "Ending",
    "Game",
    "IllegalActionError",
    "KozyriError",
    "Learner",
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
    "Analysis": "agents.search",
    "Ending": "engine.turn",
    "Game": "engine.game",
    "Learner": "train.learners",
    "Ppo": "train.learners",
    "Record": "engine.record",
    "Run": "train.run",
    "Turn": "engine.turn",
    "batch_env": "envs.batch",
    "bench": "arena.bench",
    "collect": "arena.dataset",
    "compare": "study.comparing",
    "decode": "engine.observation",
    "draw": "render.picture",
    "encode": "agents.encodings",
    "env": "envs.aec",
    "exploit": "analysis.exploit",
    "fit": "train.fit",
    "league": "arena.league",
    "load_agent": "agents.loading",
    "openspiel_game": "envs.extras",
    "rank": "arena.ranking",
    "review": "analysis.review",
    "rules_text": "engine.story",
    "sample_game": "engine.sampling",
    "save_network": "agents.modules",
    "sb3_env": "envs.sb3",
    "sweep": "study.sweeps",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__


_display.to_png = lambda position: importlib.import_module(f"{__name__}.render.picture").png(
    position
)

for _game in _GAMES:
    pettingzoo.register("aec", f"kozyri/{_game}-v0", "kozyri.envs.aec:env", kwargs={"game": _game})
    gymnasium.register(
        f"kozyri/{_game.title()}-v0",
        entry_point="kozyri.envs.gym:SoloEnv",
        vector_entry_point="kozyri.envs.vector:SoloVectorEnv",
        # With no wrapper around it, `action_masks` can be called. It checks the order itself.
        order_enforce=False,
        disable_env_checker=True,
        kwargs={"game": _game},
    )
