"""`kozyri list`."""

from ..agents.catalogue import BUILT_IN
from ..configs import bundled
from ..engine.rules import GAMES

_OTHER_SPECS = {
    "level:N": "a ladder that never changes, from a beginner's level:1 to level:8",
    "llm:MODEL": "a language model at OPENAI_BASE_URL, with OPENAI_API_KEY; needs the extra llm",
    "PATH": "a run folder, a checkpoint or a MaskablePPO .zip",
    "file.py:Name": "your own class or factory; also package.module:Name",
}


def listing() -> str:
    sections = {
        "Games": {
            name: f"{game.title}: 2 to {game.max_players} players, usually {game.default_players}"
            for name, game in GAMES.items()
        },
        "Agents": {**BUILT_IN, **_OTHER_SPECS},
        "Configs": {
            name: path.read_text("utf-8").splitlines()[0].removeprefix("# ")
            for name, path in bundled().items()
        },
    }
    width = max(len(name) for entries in sections.values() for name in entries)
    return "\n\n".join(
        "\n".join([title, *(f"  {name:{width}}  {text}" for name, text in entries.items())])
        for title, entries in sections.items()
    )
