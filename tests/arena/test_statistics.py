import numpy as np
import pytest

import kozyri
from kozyri.arena.statistics import anytime_interval, cycles, difference_interval, rate_interval


def sums(samples):
    return np.array(samples.shape[1]), samples.sum(axis=1), (samples**2).sum(axis=1)


@pytest.mark.parametrize("deals", [1, 5, 20, 200])
@pytest.mark.parametrize("rate", [0.002, 0.05, 0.25, 0.5])
def test_coverage_even_when_the_games_of_a_deal_all_agree(deals, rate):
    random = np.random.default_rng(0)
    for games in (1, 4):
        first, second = (random.binomial(games, p, (4000, deals)) / games for p in (rate, rate / 2))
        low, high = rate_interval(*sums(first))
        assert np.mean((low <= rate) & (rate <= high)) > 0.925
        low, high = difference_interval(*sums(first - second))
        assert np.mean((low <= rate / 2) & (rate / 2 <= high)) > 0.925


def test_intervals_are_not_wider_than_they_need_to_be():
    samples = np.random.default_rng(0).binomial(4, 0.25, (1, 10_000)) / 4
    low, high = rate_interval(*sums(samples))
    assert high - low == pytest.approx(2 * 1.96 * samples.std() / 100, rel=0.01)


def test_no_losses_leave_room_for_some():
    low, high = rate_interval(*sums(np.zeros((1, 100))))
    assert low == 0
    assert 0.028 < high < 0.04


@pytest.mark.parametrize("agreement", [0.01, 0.4])
def test_rare_losses_in_deals_of_many_games_get_a_tight_interval_that_covers(agreement):
    random, rate = np.random.default_rng(0), 0.014
    odds = random.beta(*(np.array([rate, 1 - rate]) * (1 / agreement - 1)), (4000, 100))
    low, high = rate_interval(*sums(random.binomial(16, odds) / 16))
    assert np.mean((low <= rate) & (rate <= high)) > 0.94
    assert np.median(high - low) < (0.025 if agreement < 0.1 else 0.045)


@pytest.mark.parametrize("rate", [0.01, 0.5])
def test_looking_after_every_deal_misleads_the_usual_interval_and_not_the_anytime_one(rate):
    first, second = np.random.default_rng(0).random((2, 400, 3000)) < rate
    gaps = first.astype(float) - second
    running = np.arange(1, 3001), gaps.cumsum(axis=1), (gaps**2).cumsum(axis=1)
    usual, anytime = (
        np.mean(((low > 0) | (high < 0)).any(axis=1))
        for low, high in (difference_interval(*running), anytime_interval(*running))
    )
    assert anytime < 0.05 < 0.15 < usual


def test_ranking_stops_when_its_order_is_clear_and_not_before(cli):
    agents = ["counter", "greedy", "random"]
    report = kozyri.rank(agents, deals=10**6, until_distinct=True)
    assert report.deals < 2000
    assert [gap.distinct for gap in report.gaps] == [True, True]
    assert not report.interrupted
    out = cli(
        "rank", "random", "random", "--until-distinct", "--deals", 600, "--rule", "ranks=3"
    ).out
    assert "600 deals" in out
    assert "cannot be told apart" in out


@pytest.mark.parametrize("series", [1, 4])
def test_coverage_in_real_games(series):
    options = {"game": "kryt", "vs": "greedy", "ranks": 4, "max_moves": 100, "series": series}
    truth = kozyri.rank(["counter"], deals=20_000, seed=999, **options).ranking[0].loss_rate
    rows = [kozyri.rank(["counter"], deals=80, seed=s, **options).ranking[0] for s in range(80)]
    assert sum(row.low <= truth <= row.high for row in rows) >= 72


def test_cycles():
    beats = np.zeros((4, 4), bool)
    beats[[0, 1, 0], [1, 2, 3]] = True
    assert cycles(beats) == []
    beats[2, 0] = True
    assert cycles(beats) == [[0, 1, 2]]
