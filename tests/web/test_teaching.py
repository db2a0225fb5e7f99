"""The odd rules are explained where they apply, and nowhere else."""

import re

import pytest
from helpers import positions

import kozyri
from kozyri.engine.rules import Rules
from kozyri.play.teaching import lessons, rulebook
from kozyri.play.web.views import seen


def goes_out(game, move):
    seat, game = game.mover, game.copy()
    game.play(move)
    return not game.hands[seat]


@pytest.mark.parametrize(
    ("game", "players", "rules"),
    [
        ("kryt", 3, {"ranks": 4}),
        ("svoi", 3, {"ranks": 3}),
        ("svoi", 4, {"ranks": 3, "old_pile": "removed", "take": [2, 4, 6]}),
    ],
)
def test_lessons_agree_with_what_the_engine_then_does(game, players, rules):
    met = set()
    for seed in range(12):
        for table in positions(game, players, seed, max_moves=60, **rules):
            position = seen(table, table.mover)
            told = " ".join(lessons(position, table.history, table.movers))
            top = position.pile[-1] if position.pile else None
            players_of = dict(zip(table.history, table.movers, strict=True))
            rivals = (hand for seat, hand in enumerate(position.hands) if seat != table.mover)
            expected = {
                "Nothing beats": table.phase == "respond"
                and top == f"A{position.trumps[table.mover]}",
                "old pile": table.phase == "lead"
                and bool(table.history)
                and table.history[-1] != "take",
                "higher": table.phase == "respond" and top[0] != "A",
                "your own card": table.phase == "respond" and players_of[top] == table.mover,
                "last card, so you go out": table.phase in ("lead", "load")
                and goes_out(table, table.legal_moves[0]),
                "face up": not table.over and any(rivals),
            }
            assert {words: words in told for words in expected} == expected
            met |= {words for words in expected if words in told}
            if amounts := re.search(r"picks up (.*?)\.", told):
                assert int(re.findall(r"\d+", amounts[1])[-1]) == position.take_size
            if table.phase == "respond":
                for reason in filter(None, map(table.why_not, table.hands[table.mover])):
                    assert ("higher" in reason) == expected["higher"]
                    assert ("nothing beats" in reason) == expected["Nothing beats"]
            if "old pile" in told:
                assert ("has left the game" in told) == ("old_pile" in rules)
    assert met == set(expected)


def test_draw_names_the_card_that_made_it():
    games = (game for seed in range(200) for game in positions("svoi", 2, seed, ranks=2))
    game = next(game for game in games if game.outcome == "draw")
    (last,) = sum(game.hands, ())
    assert f"{last}, beats {game.pile[-1]}" in lessons(seen(game, 0), game.history, game.movers)[-1]


def test_face_up_cards_are_given_their_own_reason():
    game = kozyri.Game("svoi", 2, seed=0)
    assert "handed over" in lessons(game.position(0), game.history, game.movers)[-1]
    assert "taken" not in lessons(game.position(0), game.history, game.movers)[-1]
    for move in (game.legal_moves[0], "take"):
        game.play(move)
    assert (
        "from the pile or handed over" in lessons(game.position(0), game.history, game.movers)[-1]
    )


def test_rulebook_states_the_house_rules_and_shows_only_cards_of_the_deck():
    rules = Rules.of("kryt", ranks=4, hand_size=5, take=[2, "all", 7], max_moves=1234)
    sections = rulebook(rules, "d")
    text = " ".join(section.text for section in sections)
    assert re.search("16 cards.*jack.*gets 5.*diamonds.*2 cards.*whole pile.*7 cards.*1,234", text)
    shown = {card for section in sections for card in section.cards}
    assert "Ad" in shown <= {kozyri.ACTION_NAMES[card] for card in rules.cards}
