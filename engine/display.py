"""How a game shows itself in a notebook. Pictures belong to a later folder, so the package plugs
the function in, and the engine imports nothing that comes after it.
"""

from collections.abc import Callable
from typing import Any

to_png: Callable[[Any], bytes]  # of a `Position`
