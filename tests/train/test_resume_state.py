import re
import shutil
from pathlib import Path

import pytest
import safetensors
import safetensors.numpy
from helpers import DATA, TINY

import kozyri
from kozyri.engine.state import is_playable
from kozyri.support.migrations.memories import old_opponents
from kozyri.support.migrations.states import _ROWS
from kozyri.train.resume_state import load_state


@pytest.fixture(params=[1, 2, 3, 4])
def run(request):
    shutil.copytree(DATA / f"format-{request.param}" / "run", "run")
    return Path("run")


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("ranks: 9", "ranks: 6", "rules.ranks"),
        ("max_moves: 200", "max_moves: 300", "rules.max_moves"),
        ("players: 3", "players: 4", "players"),
        (r"(?s)game: kryt(.*)  hand_size: 3\n", r"game: svoi\1", "game"),
        ("optimizer: muon", "optimizer: adam", "ppo.optimizer"),
        ("games: 8", "games: 4", "ppo.games"),
        (r"hidden: \[4\]", "hidden: [5]", "ppo.hidden"),
        ("self: 1.0", "self: 9.0", "pool.opponents"),
    ],
)
def test_edited_config_is_refused_by_its_key(run, old, new, key):
    edited = re.sub(old, new, (run / "config.yaml").read_text())
    (run / "config.yaml").write_text(edited)
    state = (run / "resume.state").read_bytes()
    with pytest.raises(kozyri.KozyriError, match=f"cannot resume.* {key}"):
        kozyri.fit(run, resume=True, total_moves=1000)
    assert ((run / "config.yaml").read_text(), (run / "resume.state").read_bytes()) == (
        edited,
        state,
    )


def test_any_changed_byte_is_noticed():
    path = kozyri.fit(TINY, "run", total_moves=1).path / "resume.state"
    content = path.read_bytes()
    header = 8 + int.from_bytes(content[:8], "little")
    release = content.index(b"kozyri_version")  # which is a note, and decides nothing
    for place in [*range(0, header - 8, 97), *range(header, len(content), 4999)]:
        if not release <= place < release + 30:
            path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
            with pytest.raises(kozyri.KozyriError, match=r"resume\.state"):
                load_state(path.parent)


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        *(("games", field, 100) for field in ("mover", "pile_size", "stock_size", "dealer")),
        *(("games", field, -1) for field in ("hands", "trumps", "stock", "turned", "moves")),
        ("games", "holding", 0),
        ("games", "phase", 3),
        ("seating", "seat", 7),
        ("seating", "fixed_seat", 2**40),
    ],
)
def test_impossible_game_in_version_1_never_reaches_compiled_code(part, field, value):
    shutil.copytree(DATA / "format-1" / "run", "run")
    with safetensors.safe_open("run/resume.state", "np") as file:
        metadata = file.metadata()
    state = {k: v.copy() for k, v in safetensors.numpy.load_file("run/resume.state").items()}
    state[f"rank/0/{part}"].view(_ROWS[part])[field][3] = value
    safetensors.numpy.save_file(state, "run/resume.state", metadata)
    with pytest.raises(kozyri.KozyriError, match="damaged"):
        kozyri.fit("run", resume=True, total_moves=1000)


@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 11), ("svoi", 4)])
@pytest.mark.parametrize("old_pile", ["stays", "removed"])
def test_every_real_game_counts_as_playable(table, old_pile):
    batch = kozyri.batch_env(*table, num_envs=8, seed=0, old_pile=old_pile)
    step = batch.reset()
    for _ in range(200):
        assert all(is_playable(batch.rules, state) for state in batch._games._states)
        step = batch.step(step.action_mask.argmax(axis=1))


def test_opponents_memories_of_version_3_are_read():
    """Release 0.4 wrote this for a list that has two names, a set and an array."""
    pairs = [
        ["tuple", "a", ["list", 1]],
        ["tuple", "b", ["same", 2]],
        ["tuple", "c", ["set", "Kc"]],
    ]
    series = ["dict", ["tuple", 0, ["array", "|i1", [2], "AQI="]]]
    saved = {"3": ["dict", ["tuple", 1, ["dict", *pairs]], ["tuple", -2, series]], "4": None}
    with pytest.warns(UserWarning, match="1 games"):
        held, lost = old_opponents(saved)
    memory, series = held[3, 1]
    assert (memory, series[0].tolist(), lost) == ({"a": [1], "b": [1], "c": {"Kc"}}, [1, 2], [4])
    assert memory["a"] is memory["b"]
