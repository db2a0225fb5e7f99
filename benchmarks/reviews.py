"""CPU time of a review by the length of the game, to which it should be proportional.

python benchmarks/reviews.py
"""

import random
import time

import kozyri


def long_game(moves: int) -> kozyri.Game:
    """Each seat takes while its hand is small, so nobody goes out."""
    game, rng = kozyri.Game("svoi", 2, seed=0, max_moves=10**6), random.Random(0)
    for _ in range(moves):
        cards = [move for move in game.legal_moves if move != "take"]
        takes = game.phase == "respond" and (len(game.hands[game.mover]) <= 18 or not cards)
        game.play("take" if takes else rng.choice(cards))
    return game


def seconds(moves: int) -> float:
    """With the smallest budget, so that search does not hide the rest."""
    game, start = long_game(moves), time.process_time()
    kozyri.review(game, agent="search:1")
    return time.process_time() - start


if __name__ == "__main__":
    seconds(10)
    for length in (500, 5000):
        print(f"{length:5,} moves: {seconds(length):.2f} s")
