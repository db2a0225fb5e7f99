"""A game record as a GIF."""

from collections.abc import Iterator
from pathlib import Path

from PIL import GifImagePlugin, Image, ImageChops

from ..engine.record import Record
from ..support.errors import KozyriError
from ..support.outputs import Kind, check_outputs, write_output
from .picture import draw

MAX_FRAMES = 2001
_SIGNATURE = b"kozyri replay"
_KIND = Kind("animation", _SIGNATURE)
_MOVE_MS, _END_MS = 700, 3000


def save_gif(record: Record, path: Path, seat: int | None = None) -> None:
    """One frame for each position, as `seat` knows it or with all hands open."""
    if path.suffix.lower() != ".gif":
        raise KozyriError(f"the animation's name must end in .gif, not {path}")
    check_outputs([(path, _KIND)])
    if len(record.moves) >= MAX_FRAMES:
        raise KozyriError(f"a GIF holds up to {MAX_FRAMES - 1:,} moves, not {len(record.moves):,}")
    write_output(path, _KIND, b"".join(_blocks(record, seat)))


def _blocks(record: Record, seat: int | None) -> Iterator[bytes]:
    """Frame by frame, since `Image.save` would hold them all. Each has only what has changed."""
    before = None
    for number, game in enumerate(record.replay()):
        picture = draw(game, seat, record.names)
        box = before and ImageChops.difference(before, picture).getbbox()
        frame = picture.crop(box).quantize(128, Image.Quantize.FASTOCTREE)
        if before is None:
            yield from GifImagePlugin.getheader(frame, info={"loop": 0, "comment": _SIGNATURE})[0]
        duration = _END_MS if number == len(record.moves) else _MOVE_MS
        corner = box[:2] if box else (0, 0)
        yield from GifImagePlugin.getdata(
            frame, corner, duration=duration, include_color_table=True
        )
        before = picture
    yield b";"
