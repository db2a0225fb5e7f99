import json
from pathlib import Path

import pytest
from helpers import positions

from kozyri import Game, KozyriError, Record


@pytest.fixture
def record():
    *_, game = positions("svoi", 3, 0, ranks=4, take=[2, 4, "all"])
    record = Record.of(game, ["Аня", "b", "c"])
    record.save("game.json")
    assert record.game().position() == game.position()
    return record


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_record_survives_saving_and_editors(record, encoding):
    text = json.dumps(json.loads(Path("game.json").read_text()), ensure_ascii=False, indent=4)
    Path("game.json").write_text(text, encoding, newline="\r\n")
    assert Record.load("game.json") == record
    assert len(list(record.positions())) == len(record.moves) + 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"moves": ["take"]}, "move 1: .*cannot take"),
        ({"moves": ["xx"]}, "move 1: .*'xx'"),
        ({"moves": "Td"}, "'moves' must be of type list"),
        ({"deck": []}, "missing"),
        ({"version": 2}, "format version 2"),
        ({"format": None}, "not a game record"),
        ({"rules": {"seed": 1}}, "no house rule 'seed'"),
        ({"names": ["a"]}, "one name for each seat"),
    ],
)
def test_damaged_record_is_refused(record, change, message):
    Path("game.json").write_text(json.dumps(json.loads(Path("game.json").read_text()) | change))
    with pytest.raises(KozyriError, match=f"game.json.*{message}"):
        Record.load("game.json")


def test_move_after_the_end_and_truncation_are_refused(record):
    text = Path("game.json").read_text()
    Path("game.json").write_text(text.replace('"]\n}', '", "take"]\n}'))
    with pytest.raises(KozyriError, match=f"move {len(record.moves) + 1}: .*game is over"):
        Record.load("game.json")
    Path("game.json").write_text(text[:100])
    with pytest.raises(KozyriError, match="bad JSON"):
        Record.load("game.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"moves": ["Ax"]}, "'Ax' names no move"), ({"version": "1"}, "with no quotes")],
)
def test_message_blames_the_real_cause(change, message):
    Record.of(Game("kryt", seed=0)).save("game.json")
    Path("game.json").write_text(json.dumps(json.loads(Path("game.json").read_text()) | change))
    with pytest.raises(KozyriError, match=message):
        Record.load("game.json")
