"""`human` rendering: a window, a notebook cell that updates, or text where there is neither."""

import sys
import time
from typing import Any

from ..engine.position import Position
from ..engine.text import describe
from .picture import picture, pixels


class Window:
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
