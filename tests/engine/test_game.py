import pytest
from helpers import positions
from reference import DECK

import kozyri
from kozyri import Game, IllegalActionError, KozyriError
from kozyri.engine.observation import FIELDS, PER_SEAT


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": "krit"}, "did you mean 'kryt'"),
        ({"players": 1}, "from 2 to 11"),
        ({"players": 12, "hand_size": 2}, "from 2 to 11"),
        ({"game": "svoi", "players": 5}, "from 2 to 4"),
        ({"players": 2.0}, "whole number"),
        ({"players": 4, "ranks": 3}, "no card to turn"),
        ({"hand_size": 1}, "hand_size"),
        ({"game": "svoi", "hand_size": 3}, "belongs to kryt"),
        ({"game": "svoi", "players": 2, "trumps": ["s", "s"]}, "cannot share"),
        ({"game": "svoi", "trumps": ["s", "h"]}, "each of the 4 seats"),
        ({"take": [1, 0, "all"]}, "three counts"),
        ({"take": "all"}, "three counts"),
        ({"max_move": 5}, "did you mean 'max_moves'"),
        ({"max_moves": True}, "max_moves"),
        ({"old_pile": "gone"}, "'stays' or 'removed'"),
        ({"seed": -1}, "seed"),
        ({"dealer": 2}, "dealer"),
        ({"deck": DECK[1:]}, "missing: 6c"),
        ({"deck": ["7c", *DECK[1:]]}, "repeated: 7c; missing: 6c"),
        ({"deck": ["5c", *DECK[1:]]}, "unknown card '5c'"),
        ({"deck": DECK, "ranks": 8}, "not in use with ranks=8: 6c"),
    ],
)
def test_impossible_game_is_refused_with_the_reason(arguments, message):
    with pytest.raises(KozyriError, match=message):
        Game(**{"game": "kryt", **arguments})


def test_names_are_read_as_people_type_them():
    typed = [card.replace("T", "10").upper().replace("H", "♥") for card in DECK]
    assert Game("Kryt\u2019-navalivat\u2019", deck=typed).deck == tuple(DECK)
    assert Game("SVOI KOZYRI").rules.game == "svoi"


def test_illegal_move_names_the_rule_and_changes_nothing():
    game = Game("kryt", deck=DECK)
    assert "cannot take" in game.why_not("take")
    game.play("Tc")
    before = game.position()
    with pytest.raises(IllegalActionError, match=r"7c does not beat Tc.*5 \(Jc\), 36 \(take\)"):
        game.play("7c")
    assert game.why_not("As") == "As is not in the hand"
    assert game.why_not("Jc") is None
    assert (game.position(), game.history) == (before, ("Tc",))


def test_copy_is_independent():
    game = Game("kryt", seed=1)
    twin = game.copy()
    twin.play(twin.legal_moves[0])
    assert (game.history, game.pile) == ((), ())
    assert twin.pile == twin.history != ()


def test_loser_deals_next_and_otherwise_the_dealer_stays():
    outcomes = set()
    for seed in range(150):
        *_, game = positions("kryt", 3, seed, ranks=4, max_moves=35)
        assert game.next_game().dealer == (game.loser if game.outcome == "loss" else game.dealer)
        outcomes.add(game.outcome)
    assert outcomes == {"loss", "draw", "unfinished"}


def test_public_names_all_load():
    assert all(getattr(kozyri, name) is not None for name in kozyri.__all__)


def test_decode_documents_each_field_as_the_layout_has_it():
    for name, (shape, meaning) in FIELDS.items():
        shown = str(shape).replace(str(PER_SEAT), "players")
        assert f"| `{name}` | {shown} | {meaning} |" in kozyri.decode.__doc__
