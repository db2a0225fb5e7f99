from pathlib import Path

from PIL import Image

import kozyri

PLAY = ["play", "kryt", "--vs", "greedy", "--seed", 1, "--rule", "ranks=3", "--record", "game.json"]


def script(games):
    """What a person would type to play as `greedy` does, and the games that result."""
    greedy, game = kozyri.load_agent("greedy", ranks=3), kozyri.Game("kryt", seed=1, ranks=3)
    lines, played = [], []
    for _ in range(games):
        while not game.over:
            move = kozyri.ACTION_NAMES[greedy.act(game.observe())]
            lines += [move.upper().replace("H", "♥")] * (game.mover == 0)
            game.play(move)
        lines.append("y")
        played.append(game)
        game = game.next_game()
    return "\n".join([*lines[:-1], "n\n"]), played


def test_series_is_played_tallied_and_recorded(cli):
    typed, games = script(3)
    shown = cli(*PLAY, stdin=typed).out
    losers = [game.loser for game in games]
    assert f"Losses: you {losers.count(0)}, greedy {losers.count(1)}." in shown
    assert shown.isascii()
    assert "\x1b" not in shown
    for name, game in zip(("game.json", "game-2.json", "game-3.json"), games, strict=True):
        assert kozyri.Record.load(name) == kozyri.Record.of(game, ["you", "greedy"])
    assert "never overwritten" in cli(*PLAY, status=2).err


def test_mistakes_hints_and_the_end_of_input(cli):
    game = kozyri.Game("kryt", seed=1)
    hidden, mine = game.hands[1], game.hands[0][0]
    typed = f"take\n{game.stock[0]}\nxyz\nhint\nrules\n"
    shown = cli("play", "kryt", "--seed", 1, stdin=typed).out
    for expected in (
        "cannot take",
        "is not in the hand",
        "'xyz'?",
        "Search would play ",
        "You may always take",
    ):
        assert expected in shown
    assert f"[{mine}]" in shown
    assert not any(card in shown.split() for card in hidden)
    assert "champion" in cli("play", "kryt", stdin="").out
    assert "champion (4)" in cli("play", "kryt", "--players", 5, stdin="q\n").out


def test_replay_shows_every_move_and_writes_a_gif(cli):
    (game,) = script(1)[1]
    kozyri.Record.of(game, ["\x1b[2J", "absent.py:Name"]).save("game.json")
    shown = cli("replay", "game.json", "--agent", "champion").out
    assert shown.count("; value ") == shown.count("\nMove ") == len(game.history)
    assert "\x1b" not in shown
    assert "unseen" in cli("replay", "game.json", "--seat", 0).out
    cli("replay", "game.json", "--gif", "game.gif")
    with Image.open(Path("game.gif")) as gif:
        assert gif.n_frames == len(game.history) + 1
