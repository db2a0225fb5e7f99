"""The `matchups` encoding against its definitions, and networks that grow into it."""

import itertools

import numpy as np
import pytest
import torch
from helpers import TINY, positions
from reference import RANKS

import kozyri
from kozyri.agents.neural import NetworkAgent
from kozyri.nn.architecture import Architecture
from kozyri.nn.encodings import encode_batch, fields
from kozyri.nn.encodings.fields import TRAIT_UNIT
from kozyri.nn.growth import grown
from kozyri.nn.network import Network

pytestmark = pytest.mark.filterwarnings("ignore:.*other house rules")


def seen(table, encoding="matchups", seeds=3):
    """Each position of a few games, and its encoding."""
    for seed in range(seeds):
        for game in itertools.takewhile(
            lambda g: not g.over, positions(*table, seed, max_moves=150)
        ):
            yield (
                game,
                encode_batch(encoding, game.rules, *(a[None] for a in game.observe().values())),
            )


def named_parts(inputs, encoding, players):
    """The inputs as (rows, records) of each kind."""
    kinds = fields.TABLE, fields.PILE_CARD, fields.PROGRESS, fields.SEAT, fields.MATCHUP
    parts = np.split(inputs, fields.part_edges(encoding, players), axis=1)
    return [part.view(kind) for part, kind in zip(parts, kinds, strict=False)]


def above(cards, card):
    return [c for c in cards if c[1] == card[1] and RANKS.index(c[0]) > RANKS.index(card[0])]


def unmatched(hand, theirs):
    left, free = [], sorted(hand, key=lambda card: RANKS.index(card[0]))
    for card in sorted(theirs, key=lambda card: RANKS.index(card[0])):
        if answers := above(free, card):
            free.remove(answers[0])
        else:
            left.append(card)
    return left


def test_matchups_are_what_their_names_say():
    for game, view in seen(("svoi", 2)):  # both hands are known
        records = named_parts(view.inputs, "matchups", 2)[-1][0]
        for seat, record in zip((game.mover, 1 - game.mover), records, strict=True):
            hand, theirs, trump = (
                game.hands[seat],
                game.hands[1 - seat],
                game.position().trumps[seat],
            )
            left = unmatched(hand, theirs)
            beyond = [card for card in theirs if not above(hand, card)]
            masters = [card for card in hand if not above(theirs, card)]
            suits = [kozyri.ACTION_NAMES[action][1] for action in view.actions[0, :36:9]]
            for name, cards in (("unmatched", left), ("unanswered", beyond)):
                assert list(2 * record[name]) == [sum(c[1] == s for c in cards) for s in suits]
            assert 2 * record["trump_masters"] == sum(card[1] == trump for card in masters)
            assert 4 * record["plain_masters"] == sum(card[1] != trump for card in masters)
            held = [r + trump in hand for r in RANKS[::-1] if r + trump in (*hand, *theirs)]
            assert list(record["holds_trump"]) == [*held, *[0] * 6][:6]


def test_traits_of_the_largest_hands_fit_their_bytes():
    game = kozyri.Game("svoi", 2, seed=0)
    ace_and_plain, other_trumps = 1 << 35 | (1 << 27) - 1, (1 << 35) - (1 << 27)
    game._states["hands"][0, :2], game._states["known"] = (ace_and_plain, other_trumps), 0
    view = encode_batch("matchups", game.rules, *(array[None] for array in game.observe().values()))
    choices = (view.traits[0, :, 16:] / TRAIT_UNIT).astype("f4").view(fields.CHOICE)
    assert all(choices[name].min() >= 0 for name in fields.CHOICE.names[:-1])
    assert (choices["gives_up"].max(), choices["cheaper_cards"].max()) == (3.5, 3.75)


def network(encoding, hidden, players, traits=True):
    built = Network(Architecture(encoding, args={"hidden": hidden, "traits": traits}), players)
    for weight in built.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    return built


@pytest.mark.parametrize("encoding", ["cards", "matchups"])
def test_grown_network_plays_as_it_did(encoding):
    torch.manual_seed(0)
    small, large = network(encoding, [20, 12], 3), network("matchups", [24, 12, 16], 3, 32)
    assert small.architecture.grows_into(large.architecture)
    assert not large.architecture.grows_into(small.architecture)
    large.take(grown(small, large))
    for game, _ in seen(("kryt", 3), seeds=1):
        before, after = (NetworkAgent(n, game.rules).assess(game.observe()) for n in (small, large))
        assert np.append(*after) == pytest.approx(np.append(*before), abs=1e-5)


def test_network_for_two_plays_the_same_ending_at_a_larger_table():
    torch.manual_seed(0)
    small, large = network("matchups", [20], 2, 32), network("matchups", [20], 3, 32)
    large.take(grown(small, large))
    endings = [view for game, view in seen(("kryt", 3), seeds=8) if not all(game.hands)]
    assert endings
    for view in endings:
        parts = named_parts(view.inputs, "matchups", 3)
        kept = [*parts[:3], parts[3][:, :2], parts[4][:, :2]]
        inputs = np.concatenate([np.ascontiguousarray(part).view("f4") for part in kept], axis=1)
        inputs = np.pad(inputs, [(0, 0), (0, small.input_size - inputs.shape[1])])
        torch.testing.assert_close(large(view)[0], small(view._replace(inputs=inputs))[0])


def test_run_starts_from_another_table_only_when_it_says_so(tiny_run):
    settings = {"players": 3, "total_moves": 1, "start_from": tiny_run}
    with pytest.raises(kozyri.KozyriError, match="trained for kryt, 2 players"):
        kozyri.fit(TINY, **settings)
    ppo = {"encoding": "matchups", "hidden": [32, 32], "learning_rate": 0}
    run = kozyri.fit(TINY, start_players=2, ppo=ppo, **settings)
    old, new = (kozyri.load_agent(r).network.weights()["layers.0.bias"] for r in (tiny_run, run))
    assert np.array_equal(new[:16], old)
    with pytest.raises(kozyri.KozyriError, match="cannot grow into"):
        kozyri.fit(TINY, start_players=2, ppo={"network": "gru"}, **settings)
    with pytest.raises(kozyri.KozyriError, match="start_players"):
        kozyri.fit(TINY, start_players=12, **settings)


def test_plain_champion_is_the_latest_that_fits_the_config():
    ppo = {"hidden": [256] * 3, "learning_rate": 0}
    with pytest.warns(UserWarning, match="starts from champion:1"):
        run = kozyri.fit(TINY, start_from="champion", total_moves=1, ppo=ppo)
    ours, first = (kozyri.load_agent(spec).network.weights() for spec in (run, "champion:1"))
    torch.testing.assert_close(ours, first, atol=0, rtol=0)
