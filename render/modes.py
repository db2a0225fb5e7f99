"""The render modes that the environments share."""

import warnings
from typing import Any

from ..engine.position import Position
from ..engine.state import Array
from ..engine.text import describe
from ..support.errors import one_of

MODES = ["ansi", "rgb_array", "human"]
FPS = 2


class Renderer:
    """Shows positions in one mode. The drawing libraries load when they are first needed."""

    def __init__(self, mode: str | None) -> None:
        self.mode = None if mode is None else one_of("render_mode", mode, MODES)
        self._window: Any = None

    def render(self, position: Position) -> str | Array | None:
        if self.mode is None:
            warnings.warn(f"nothing is rendered without a render_mode: {MODES}", stacklevel=3)
            return None
        if self.mode == "ansi":
            return describe(position)
        if self.mode == "rgb_array":
            from .picture import pixels

            return pixels(position)
        if self._window is None:
            from .window import Window

            self._window = Window(1 / FPS)
        self._window.show(position)
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
        self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_window": None}
