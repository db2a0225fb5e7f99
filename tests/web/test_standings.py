"""The level that the page suggests, and the person's rating."""

import functools
import itertools

import pytest
from helpers import positions

import kozyri
from kozyri.arena.panel import rate
from kozyri.engine.rules import Rules
from kozyri.play.series import Series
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
    ("level", "losers", "suggested"),
    [
        (3, [WON, WON], 3),
        (3, [LOST, LOST, WON, LOST, WON], 4),
        (3, [WON, LOST, LOST], 3),
        (3, [WON, LOST, LOST, LOST], 2),
        (1, [LOST] * 3, 1),
        (8, [WON] * 3, 8),
    ],
)
def test_suggestion_follows_the_latest_games_at_the_latest_level(level, losers, suggested):
    earlier = series(WON, WON, WON, rivals=["level:6"])
    (standing,) = standings([series(*losers, rivals=[f"level:{level}"]), earlier])
    assert standing["suggested"] == f"level:{suggested}"


def test_rating_is_the_benchmarks_and_counts_only_fair_games():
    left_out = [
        series(WON, hinted=True),
        series(WON, undos=1),
        series(WON, inherited=("greedy",)),
        series(WON, rules={"ranks": 3}),
        series(WON, rivals=["greedy"]),
    ]
    fair = [series(WON, WON, LOST, WON, rivals=["level:2"]), series(LOST, LOST, WON, LOST, WON)]
    (standing,) = standings([*left_out, *fair])
    assert (standing["rated"], standing["rating"]) == (9, None)
    (standing,) = standings([*left_out, *fair, series(LOST)])
    expected = rate(Rules.of("kryt"), {2: [0, 0, 1, 0], 3: [1, 1, 0, 1, 0, 1]})
    assert standing["rating"] == expected._asdict()


def test_mixed_rivals_give_no_standing_and_a_table_off_the_scale_no_rating():
    assert standings([series(WON, rivals=["level:1", "level:2"])]) == []
    (standing,) = standings([series(*[WON] * 10, rivals=["level:1"] * 4)])
    assert (standing["suggested"], standing["needed"], standing["rating"]) == (
        "level:2",
        None,
        None,
    )
