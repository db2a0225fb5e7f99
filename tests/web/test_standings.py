"""The level that the page suggests, and the person's rating."""

import functools
import itertools

import numpy as np
import pytest
from helpers import positions

import kozyri
from kozyri.arena.panel import load_panel
from kozyri.engine.rules import Rules
from kozyri.play.series import Series
from kozyri.play.web.rating import Progress
from kozyri.play.web.saved import Entry, KeptGame
from kozyri.play.web.standings import standings

WON, LOST = 1, 0
DATES = itertools.count()


@functools.cache
def ended(loser, players=2, **rules):
    ends = ([*positions("kryt", players, seed, **rules)][-1] for seed in range(99))
    return next(game for game in ends if game.loser == loser)


def series(*losers, rivals=("level:3",), rules=None, **helped):
    games = [ended(loser, len(rivals) + 1, **rules or {}) for loser in losers]
    kept = [KeptGame(kozyri.Record.of(game), next(DATES), **helped) for game in games]
    return Entry("0", kept, Series(games[-1], [None, *rivals]))


@pytest.mark.parametrize(
    ("runs", "suggested"),
    [
        ([(1, [WON] * 2)], 1),
        ([(1, [WON] * 3)], 2),
        ([(1, [LOST] * 3)], 1),
        ([(8, [LOST])], 1),
        ([(8, [WON] * 3)], 8),
        ([(5, [WON, LOST])], 5),
        ([(8, [WON] * 10), (1, [WON, LOST, WON])], 8),
        ([(3, [WON, LOST] * 10), (8, [LOST])], 3),
        ([(2, [WON] * 6), (3, [LOST] * 3), (2, [LOST])], 2),
        ([(6, [WON, LOST] * 10), (2, [LOST])], 2),
        ([(5, [WON, LOST] * 50 + [LOST] * 8)], 4),
    ],
)
def test_suggestion_follows_the_results_in_the_order_of_play(runs, suggested):
    played = [series(*losers, rivals=[f"level:{level}"]) for level, losers in runs]
    (standing,) = standings(reversed(played))
    assert standing["suggested"] == f"level:{suggested}"


@pytest.mark.parametrize("table", [("kryt", 2), ("svoi", 4), ("kryt", 11)])
def test_escape_never_lowers_the_rating_nor_a_loss_raises_it_and_the_advice_goes_with_them(table):
    random = np.random.default_rng(0)
    for chance in (0.02, 0.2, 0.5, 0.98) * 3:
        progress, level = Progress(Rules.of(*table)), 1
        for _ in range(80):
            level = int(random.choice([level, progress.advised, random.integers(1, 9)]))
            before, lost = (progress.rating.rating, progress.advised), random.random() < chance
            progress.add(level, float(lost))
            rating, low, high = progress.rating
            assert 1 <= low <= rating <= high <= 8
            if lost:
                assert rating <= before[0] and progress.advised <= level
            else:
                assert rating >= before[0]
                assert progress.advised >= level or level != before[1]


@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 3), ("svoi", 2), ("svoi", 4)])
def test_advice_leads_players_of_known_strength_to_their_level_and_stays_there(table):
    """Each loses as often as its level was measured to. `benchmarks/advice.py` plays real games."""
    rules, random = Rules.of(*table), np.random.default_rng(0)
    for strength, losses in enumerate(load_panel(1).scale[str(rules)], 1):
        misses, held = [], []
        for _ in range(10):
            progress, advice = Progress(rules), []
            for _ in range(120):
                level = progress.advised
                progress.add(level, float(random.random() < losses[level - 1]))
                advice.append(progress.advised - strength)
            misses.append(advice[50:])
            held.append(progress.rating.low <= strength <= progress.rating.high)
        assert abs(np.mean(misses)) < 0.6 and np.mean(np.abs(misses) <= 1) > 0.9
        assert np.mean(np.diff(misses) != 0) < 0.05 and np.mean(held) >= 0.8


def test_only_fair_games_move_the_advice_or_the_rating():
    left_out = [
        series(*[WON] * 5, rivals=["level:7"], hinted=True),
        series(*[WON] * 5, undos=1),
        series(*[WON] * 5, played_on=True),
        series(*[WON] * 5, rules={"ranks": 3}),
        series(*[WON] * 5, rivals=["greedy"]),
        series(*[WON] * 5, rivals=["level:1", "level:2"]),
    ]
    assert standings(left_out) == []
    fair = [series(WON, WON, LOST, WON, rivals=["level:2"]), series(LOST, LOST, WON, LOST, WON)]
    (standing,) = standings([*left_out, *fair])
    assert [standing] == standings(fair)
    assert [standing[key] for key in ("rated", "rating", "recent", "lost")] == [9, None, 5, 3]
    assert 2 < standings([*fair, series(LOST)])[0]["rating"]["rating"] < 3
