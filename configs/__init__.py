"""The bundled training configs."""

from pathlib import Path


def bundled() -> dict[str, Path]:
    """Each config by name. The first line of its file is a comment that describes it."""
    paths = sorted(Path(__file__).parent.glob("*.yaml"), key=lambda path: path.stem)
    return {path.stem: path for path in paths}


def earlier() -> dict[str, Path]:
    """The configs that were retuned since, as they were. `kryt:1` is the first `kryt`."""
    paths = sorted(Path(__file__).parent.glob("*/*.yaml"))
    return {f"{path.stem}:{path.parent.name}": path for path in paths}
