"""Pictures of single cards, drawn from shapes and the font that Matplotlib ships."""

import functools
import importlib.resources

from PIL import Image, ImageDraw, ImageFont

from ..engine.cards import SUIT_NAMES, SUIT_SIGNS

WIDTH, HEIGHT = 54, 76
INK, RED, GOLD = "#1d2430", "#c2182b", "#f2b632"
_OVERSAMPLE = 4


@functools.cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    path = importlib.resources.files("matplotlib") / "mpl-data" / "fonts" / "ttf" / name
    return ImageFont.truetype(str(path), size)


def sign(suit: str) -> str:
    return SUIT_SIGNS[SUIT_NAMES.index(suit)]


def colour(suit: str) -> str:
    return RED if suit in "dh" else INK


@functools.cache
def face(card: str | None, marked: bool = False) -> Image.Image:
    """A card, or its back for None. Rank and suit sit at the left edge, so cards can overlap."""
    k = _OVERSAMPLE
    image = Image.new("RGBA", (WIDTH * k, HEIGHT * k))
    pen = ImageDraw.Draw(image)
    box = 0, 0, WIDTH * k - 1, HEIGHT * k - 1
    paper, edge = ("#fff3cf", "#c98a00") if marked else ("white", "#7d8591")
    pen.rounded_rectangle(box, 6 * k, paper, edge, 2 * k if marked else k)
    if card is None:
        pen.rounded_rectangle((4 * k, 4 * k, box[2] - 4 * k, box[3] - 4 * k), 3 * k, "#35508a")
        for x in range(12, WIDTH - 8, 10):
            for y in range(13, HEIGHT - 8, 10):
                pen.regular_polygon((x * k, y * k, 3 * k), 4, rotation=45, fill="#7f97c9")
    else:
        rank, suit = card[0], card[1]
        rank, size = ("10", 14) if rank == "T" else (rank, 18)
        pen.text((12 * k, 21 * k), rank, colour(suit), font(size * k, bold=True), "ms")
        pen.text((12 * k, 40 * k), sign(suit), colour(suit), font(19 * k), "ms")
        pen.text((37 * k, 68 * k), sign(suit), colour(suit), font(28 * k), "ms")
    return image.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
