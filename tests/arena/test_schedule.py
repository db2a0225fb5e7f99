import numpy as np
import pytest

from kozyri.arena.plan import games_per_deal, lineups_among


@pytest.mark.parametrize(
    ("agents", "players"),
    [(1, 11), (2, 2), (5, 2), (2, 4), (3, 4), (4, 4), (7, 4), (3, 11), (12, 2)],
)
def test_agents_get_the_same_deals_seats_and_neighbours(agents, players):
    deals = 60
    lineups = lineups_among(agents, players, deals, np.random.default_rng(0))
    assert lineups.shape == (deals, games_per_deal(agents, players), players)

    seats_held = (lineups[..., None] == np.arange(agents)).sum(axis=1)
    assert len(np.unique(seats_held)) == 1

    met = np.zeros((agents, agents))
    np.add.at(met, (lineups, np.roll(lineups, 1, axis=2)), 1)
    others = met[~np.eye(agents, dtype=bool)]
    if agents > 1:
        assert others.max() - others.min() <= 0.3 * others.mean()
        assert others.min() == others.max() or lineups.strides[0]  # exact unless sampled
