"""A game record as a GIF."""

import io
from pathlib import Path

from PIL import Image

from ..engine.errors import KozyriError
from ..engine.files import check_writable, write_atomically
from ..engine.record import Record
from .picture import draw

MAX_FRAMES = 2001  # Pillow holds every frame in memory
_MOVE_MS, _END_MS = 700, 3000


def save_gif(record: Record, path: Path, seat: int | None = None) -> None:
    """One frame for each position, as `seat` knows it or with all hands open."""
    if path.suffix.lower() != ".gif":
        raise KozyriError(f"the animation's name must end in .gif, not {path}")
    check_writable(path)
    if len(record.moves) >= MAX_FRAMES:
        raise KozyriError(f"a GIF holds up to {MAX_FRAMES - 1:,} moves, not {len(record.moves):,}")
    frames = (
        draw(game, seat, record.names).quantize(128, Image.Quantize.FASTOCTREE)
        for game in record.positions()
    )
    durations = [_MOVE_MS] * len(record.moves) + [_END_MS]
    stream = io.BytesIO()
    next(frames).save(
        stream,
        "GIF",
        save_all=True,
        append_images=frames,
        duration=durations if record.moves else _END_MS,
        loop=0,
    )
    write_atomically(path, stream.getvalue())
