"""A position as a picture. Its size depends on the number of players alone."""

import io
from collections.abc import Collection, Sequence

import numpy as np
from PIL import Image, ImageDraw

from ..engine.game import Game
from ..engine.position import Position
from ..engine.state import Array
from ..engine.text import heading, seat_names, status
from . import faces
from .faces import GOLD, INK, font

_WIDTH, _MARGIN, _CARDS_LEFT = 1056, 16, 212
_HEADER, _ROW, _TABLE = 56, 96, 152
_FELT, _PANEL, _ACTIVE, _MUTED = "#1f6b4a", "#f1f3f5", "#dff0e6", "#5c6673"


def draw(game: Game, seat: int | None = None, names: Sequence[str] = ()) -> Image.Image:
    """A picture of a game as `seat` knows it, or with all hands open. `names` label the seats."""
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
    pen.text((left + 52, top + 53), faces.sign(trump), faces.colour(trump), font(22), "ls")
    held = f"{size} card{'s' * (size > 1)}" if size else "out"
    pen.text((left + 84, top + 51), held, _MUTED, font(15), "ls")
    if moving:
        pen.text((left, top + 74), f"to {position.phase}", _FELT, font(15, bold=True), "ls")
    elif seat in position.blamed:
        verdict = "loses" if position.outcome == "loss" else str(position.outcome)
        pen.text((left, top + 74), verdict, faces.RED, font(15, bold=True), "ls")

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
            _put(image, faces.face(position.turned), left, cards_top)
        for depth in range(min(position.stock_size - 1, 4)):
            _put(image, faces.face(None), left + 62 + 4 * depth, cards_top)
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
        start, end = lefts[-position.take_size], lefts[-1] + faces.WIDTH
        pen.line((start, top + 115, end, top + 115), GOLD, 3)
        text = f"a take picks up {position.take_size}"
        end = max(end, _CARDS_LEFT + round(caption.getlength(text)))
        pen.text((end, top + 134), text, GOLD, caption, "rs")


def _fan(
    image: Image.Image, cards: Sequence[str | None], top: int, marked: Collection[str]
) -> list[int]:
    """Lay cards in a row, overlapping if they must. Returns the left edge of each."""
    room = _WIDTH - _MARGIN - 10 - _CARDS_LEFT - faces.WIDTH
    step = min(faces.WIDTH + 6, room / max(len(cards) - 1, 1))
    lefts = [_CARDS_LEFT + round(index * step) for index in range(len(cards))]
    for card, left in zip(cards, lefts, strict=True):
        _put(image, faces.face(card, card in marked), left, top)
    return lefts


def _put(image: Image.Image, card: Image.Image, left: int, top: int) -> None:
    image.paste(card, (left, top), card)


def _short(card: str) -> str:
    return card[0].replace("T", "10") + faces.sign(card[1])


def _shortened(name: str, width: int) -> str:
    """Cut from the left, since paths differ at their ends."""
    name = name[-60:]
    while font(17, bold=True).getlength(name) > width:
        name = "…" + name[2:]
    return name
