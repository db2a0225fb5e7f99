"""The bundled training configs."""

from pathlib import Path


def bundled() -> dict[str, Path]:
    """Each config by name. The first line of its file is a comment that describes it."""
    paths = sorted(Path(__file__).parent.glob("*.yaml"), key=lambda path: path.stem)
    return {path.stem: path for path in paths}
