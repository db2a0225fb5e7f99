import io
import random

import numpy as np
import pytest
from helpers import positions
from PIL import Image
from reference import DECK

import kozyri
from kozyri.report import picture as faces


def test_a_seats_picture_hides_exactly_what_it_does_not_know():
    game = next(g for g in positions("kryt", 3, seed=0) if len(g.history) == 12)
    twin = kozyri.sample_game(game.observe(1), "kryt", seat=1, seed=0)
    assert kozyri.draw(game, 1) == kozyri.draw(twin, 1)
    assert kozyri.draw(game, 0) != kozyri.draw(twin, 0)
    assert kozyri.draw(game) != kozyri.draw(twin)


@pytest.mark.parametrize("table", [("kryt", 11), ("svoi", 2)])
def test_frames_keep_their_size_and_follow_the_game(table):
    env = kozyri.env(*table, render_mode="rgb_array", max_moves=4)
    env.reset(seed=0)
    frames = [env.render()]
    while not env.game.over:
        env.step(int(env.last()[0]["action_mask"].argmax()))
        frames.append(env.render())
    assert len({frame.shape for frame in frames}) == 1
    assert len({frame.tobytes() for frame in frames}) == 5


def test_every_card_can_be_told_from_its_left_edge_in_a_full_hand():
    assert len({np.array(faces.face(card))[:, :21].tobytes() for card in DECK}) == 36


def test_game_shows_itself():
    game = kozyri.Game("svoi", seed=0)
    game.play(random.Random(0).choice(game.legal_moves))
    assert Image.open(io.BytesIO(game._repr_png_())).size == kozyri.draw(game).size
    assert f"A take picks up: {game.pile[0]}\nplayer_1 to respond" in str(game)
