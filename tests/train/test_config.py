import re
from pathlib import Path

import pytest

from kozyri import KozyriError
from kozyri.configs import bundled
from kozyri.train.resolve import dump_config, load_config, load_for_training

CLEAN = "game: kryt\ntotal_moves: 200000\nrules:\n  max_moves: 500\nppo:\n  learning_rate: 0.0003\n"
BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


def load(content):
    Path("my.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_for_training("my.yaml")


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        f"# café\n{CLEAN}".encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.0003", "3e-4").replace("200000", "2e5").replace("500", "5e2"),
        CLEAN.replace("200000", "200_000"),
        CLEAN.replace("200000", '"200000"').replace("500", '"500"'),
        CLEAN.replace(": ", ":\u00a0"),
        CLEAN + "pool:\nevaluation:\n  # nothing yet\n",
        f"---\n{CLEAN}---\n",
        *(
            CLEAN.replace("kryt", n)
            for n in ("KRYT", "Kryt'-navalivat'", "Kryt\u2019-navalivat\u2019")
        ),
    ],
)
def test_file_as_people_save_it_equals_the_clean_one(content):
    assert load(content) == load(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "total_move: 5", "unknown key 'total_move'; did you mean 'total_moves'"),
        (CLEAN + "  entrpy: 0", "unknown key 'ppo.entrpy'; did you mean 'entropy'"),
        (CLEAN + "max_moves: 5", "did you mean 'rules.max_moves'"),
        (CLEAN + "game: svoi", "line 7: duplicate key 'game'"),
        (CLEAN + "seed: !!python/object/apply:os.getpid []", "line 7: seed: the tag"),
        (CLEAN + "  gae_lambda: 1.5", "ppo.gae_lambda: should be less than or equal to 1"),
        (CLEAN + "  clip: .nan", "ppo.clip"),
        (CLEAN + "seed: true", "seed: must be a number"),
        (CLEAN + "threads: 1.5", "threads"),
        (CLEAN + "players: 12", "players in kryt"),
        (CLEAN + "pool: 3", "pool is a section"),
        (CLEAN + "version: 2", "version"),
        (CLEAN.replace("500", "0"), "rules: max_moves"),
        (CLEAN.replace("  max", "\tmax"), "spaces, not tabs"),
        (CLEAN + "  games: 1e9", r"about [\d,.]+ GB"),
        (CLEAN + "sb3: {games: 5, steps: 13, minibatch: 64}", "one sample left over"),
        ("", "the key 'game' is missing"),
        ("- kryt", "key: value"),
        ("#" * 70_000, "larger than the limit"),
        ("a: " + "[" * 50 + "]" * 50, "nesting is deeper"),
        (BOMB, "aliases expanded"),
        ("a: &a [*a]", "aliases expanded"),
    ],
    ids=lambda value: re.sub(r"\W+", "-", value)[-30:],
)
def test_bad_file_is_refused_with_its_name_and_the_key(content, message):
    with pytest.raises(KozyriError, match=rf"my\.yaml.*{message}"):
        load(content)


@pytest.mark.parametrize("name", bundled())
def test_bundled_config_survives_being_resolved_and_saved(name):
    config = load_config(name)
    assert dump_config(load(dump_config(config))) == dump_config(config)


def test_overrides_merge_into_sections():
    config = load_config(
        "Svoi Kozyri", {"ppo": {"games": 8}, "pool.opponents.a.py:B": 1, "players": 2}
    )
    assert (config.ppo.games, config.ppo.steps) == (8, load_config("svoi").ppo.steps)
    assert config.pool.opponents == {"self": 1, "a.py:B": 1}
    assert config.rules["trumps"] == ["s", "d"]
