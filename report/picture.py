"""A position as a picture, drawn from shapes and the font that Matplotlib ships.

Its size depends on the number of players alone.
"""

import functools
import importlib.resources
import io
from collections.abc import Collection, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..engine.cards import SUIT_NAMES, SUIT_SIGNS
from ..engine.game import Game
from ..engine.position import Position, heading, seat_names, status
from ..engine.state import Array

WIDTH, HEIGHT = 54, 76
INK, RED, GOLD = "#1d2430", "#c2182b", "#f2b632"
_OVERSAMPLE = 4

_WIDTH, _MARGIN, _CARDS_LEFT = 1056, 16, 212
_HEADER, _ROW, _TABLE = 56, 96, 152
_FELT, _PANEL, _ACTIVE, _MUTED = "#1f6b4a", "#f1f3f5", "#dff0e6", "#5c6673"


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


def draw(game: Game, seat: int | None = None, names: Sequence[str] = ()) -> Image.Image:
    """A picture of a game as `seat` knows it, or with all hands open.

    Args:
        game: The game to draw.
        seat: Show only what this seat knows.
        names: Labels for the seats.

    Returns:
        A Pillow image. Its size depends on the number of players alone.
    """
    return picture(game.position(seat), names)


def pixels(position: Position) -> Array:
    return np.array(picture(position))


def png(position: Position, names: Sequence[str] = ()) -> bytes:
    stream = io.BytesIO()
    picture(position, names).save(stream, "PNG")
    return stream.getvalue()


def picture(position: Position, names: Sequence[str] = ()) -> Image.Image:
    players = len(position.hands)
    names = [_shortened(name, _CARDS_LEFT - 48) for name in seat_names(position, names)]
    image = Image.new("RGB", (_WIDTH, _HEADER + players * _ROW + _TABLE + _MARGIN), "white")
    pen = ImageDraw.Draw(image)
    pen.text((_MARGIN, 36), heading(position), _MUTED, font(19), "ls")
    pen.text((_WIDTH - _MARGIN, 36), status(position, names), INK, font(19, bold=True), "rs")

    top = _HEADER
    for seat in range(players):
        if seat == (players + 1) // 2:
            _draw_table(image, position, top)
            top += _TABLE
        _draw_seat(image, position, seat, names[seat], top)
        top += _ROW
    return image


def _draw_seat(image: Image.Image, position: Position, seat: int, name: str, top: int) -> None:
    pen, moving = ImageDraw.Draw(image), seat == position.mover
    box = _MARGIN, top, _WIDTH - _MARGIN, top + _ROW - 8
    pen.rounded_rectangle(box, 10, _ACTIVE if moving else _PANEL, _FELT if moving else None, 2)
    left, size, trump = _MARGIN + 16, position.hand_sizes[seat], position.trumps[seat]
    pen.text((left, top + 27), name, INK, font(17, bold=True), "ls")
    pen.text((left, top + 51), "trump", _MUTED, font(15), "ls")
    pen.text((left + 52, top + 53), sign(trump), colour(trump), font(22), "ls")
    held = f"{size} card{'s' * (size > 1)}" if size else "out"
    pen.text((left + 84, top + 51), held, _MUTED, font(15), "ls")
    if moving:
        pen.text((left, top + 74), f"to {position.phase}", _FELT, font(15, bold=True), "ls")
    elif seat in position.blamed:
        verdict = "loses" if position.outcome == "loss" else str(position.outcome)
        pen.text((left, top + 74), verdict, RED, font(15, bold=True), "ls")

    hand = position.hands[seat]
    playable = position.legal if moving and position.phase == "respond" else ()
    _fan(image, [*hand, *[None] * (size - len(hand))], top + 6, playable)


def _draw_table(image: Image.Image, position: Position, top: int) -> None:
    pen, left, cards_top = ImageDraw.Draw(image), _MARGIN + 16, top + 34
    pen.rounded_rectangle((_MARGIN, top, _WIDTH - _MARGIN, top + _TABLE - 8), 10, _FELT)
    caption = font(15)
    if position.turned:
        pen.text((left, top + 24), f"stock: {position.stock_size}", "white", caption, "ls")
        if position.stock_size:
            _put(image, face(position.turned), left, cards_top)
        for depth in range(min(position.stock_size - 1, 4)):
            _put(image, face(None), left + 62 + 4 * depth, cards_top)
        note = "turned card" if position.stock_size else f"turned: {_short(position.turned)}"
        pen.text((left, top + 131), note, "white", caption, "ls")

    label = f"pile: {len(position.pile)}, top card on the right" if position.pile else "pile: empty"
    pen.text((_CARDS_LEFT, top + 24), label, "white", caption, "ls")
    if position.removed:
        gone = "removed: " + " ".join(map(_short, position.removed))
        gone = gone if len(position.removed) <= 14 else f"removed: {len(position.removed)} cards"
        pen.text((_WIDTH - 2 * _MARGIN, top + 24), gone, "white", caption, "rs")
    lefts = _fan(image, position.pile, cards_top, position.would_take)
    if position.take_size:
        start, end = lefts[-position.take_size], lefts[-1] + WIDTH
        pen.line((start, top + 115, end, top + 115), GOLD, 3)
        text = f"a take picks up {position.take_size}"
        end = max(end, _CARDS_LEFT + round(caption.getlength(text)))
        pen.text((end, top + 134), text, GOLD, caption, "rs")


def _fan(
    image: Image.Image, cards: Sequence[str | None], top: int, marked: Collection[str]
) -> list[int]:
    """Lay cards in a row, overlapping if they must. Returns the left edge of each."""
    room = _WIDTH - _MARGIN - 10 - _CARDS_LEFT - WIDTH
    step = min(WIDTH + 6, room / max(len(cards) - 1, 1))
    lefts = [_CARDS_LEFT + round(index * step) for index in range(len(cards))]
    for card, left in zip(cards, lefts, strict=True):
        _put(image, face(card, card in marked), left, top)
    return lefts


def _put(image: Image.Image, card: Image.Image, left: int, top: int) -> None:
    image.paste(card, (left, top), card)


def _short(card: str) -> str:
    return card[0].replace("T", "10") + sign(card[1])


def _shortened(name: str, width: int) -> str:
    """Cut from the left, since paths differ at their ends."""
    name = name[-60:]
    while font(17, bold=True).getlength(name) > width:
        name = "…" + name[2:]
    return name
