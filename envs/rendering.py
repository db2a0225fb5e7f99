"""The render modes that the environments share: `ansi`, `rgb_array` and `human`."""

import sys
import time
import warnings
from typing import Any

from ..engine.position import Position, describe
from ..engine.state import Array
from ..report.picture import picture, pixels
from ..support.arguments import one_of

MODES = ["ansi", "rgb_array", "human"]
FPS = 2


class Window:
    """The `human` mode: a window, a notebook cell that updates, or text where there is neither."""

    def __init__(self, pause: float) -> None:
        self._pause = pause
        self._cell: Any = None
        self._image: Any = None

    def show(self, position: Position) -> None:
        if "ipykernel" in sys.modules and sys.modules["IPython"].get_ipython():
            self._show_in_cell(position)
            return
        from matplotlib import pyplot

        if self._image is None:
            axes = pyplot.figure("Kozyri", figsize=(9.6, 6.4)).add_axes((0, 0, 1, 1))
            axes.set_axis_off()
            self._image = axes.imshow(pixels(position))
        if self._image.figure.canvas.required_interactive_framework is None:
            print(describe(position), end="\n\n")
        else:
            self._image.set_data(pixels(position))
            pyplot.pause(self._pause)

    def _show_in_cell(self, position: Position) -> None:
        if self._cell is None:
            self._cell = sys.modules["IPython"].display.display(picture(position), display_id=True)
        else:
            self._cell.update(picture(position))
        time.sleep(self._pause)

    def close(self) -> None:
        if self._image is not None:
            from matplotlib import pyplot

            pyplot.close(self._image.figure)


class Renderer:
    """Shows positions in one mode. Matplotlib is loaded only when a window is first needed."""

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
            return pixels(position)
        if self._window is None:
            self._window = Window(1 / FPS)
        self._window.show(position)
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
        self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_window": None}
