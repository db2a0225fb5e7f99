import collections
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, ROOT

from kozyri import Game, KozyriError, Record
from kozyri.configs import bundled
from kozyri.train.config.resolve import dump_config, load_config, load_for_training
from kozyri.train.config.schema import Config, TableEntry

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
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
        f"# café\n{CLEAN}".encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.0003", "3e-4").replace("200000", "2e5").replace("500", "5e2"),
        CLEAN.replace("200000", "200_000"),
        CLEAN.replace("200000", '"200000"').replace("500", '"500"'),
        CLEAN.replace(": ", ":\u00a0"),
        *(CLEAN.replace("200000", n) for n in ("200k", "0.2M", "200 000", "200000.0")),
        CLEAN.replace("\n", "\t# why\n\t# and why not\n\t\n").replace(": ", ":\t"),
        CLEAN.replace("game", "Game").replace("max_moves", "MAX_MOVES"),
        CLEAN + "pool: {opponents: {Self: 1}}\nalgorithm: PPO",
        CLEAN + "  hidden: [128,128]\n  entropy: [0.05,0.01]\n  network: MLP",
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
        (CLEAN + "version: 99", "later release"),
        (CLEAN.replace("500", "0"), "rules: max_moves"),
        (CLEAN.replace("  max", "\tmax"), "spaces, not tabs"),
        (CLEAN + "  games: 1e9", r"about [\d,.]+ GB"),
        (CLEAN + "sb3: {games: 5, steps: 13, minibatch: 64}", "one sample left over"),
        (CLEAN.replace("200000", "500.000"), "total_moves: 500.000 is ambiguous.*500_000"),
        (CLEAN.replace("200000", "500,000"), "total_moves: 500,000 is ambiguous"),
        (CLEAN.replace("500", "1.000"), "max_moves: 1.000 is ambiguous"),
        (CLEAN + "  hidden: [1,024, 512]", "line 7: the comma in 1,024 is ambiguous.* 1024"),
        (CLEAN + "  hidden: [1,536]", "the comma in 1,536"),
        (CLEAN.replace("0.0003", "[0,001]"), r"the comma in 0,001.*write 0\.001"),
        (CLEAN.replace("0.0003", "0,001"), r"has a comma.*0\.001"),
        (CLEAN + "pool: {opponents: {self: 0,7}}", r"the comma in 0,7.*write 0\.7"),
        (CLEAN + "gamma: 0.99", "no discount"),
        (CLEAN + "  n_timesteps: 5", "called 'total_moves'"),
        (CLEAN + "ent_coef: 0", "called 'ppo.entropy'"),
        (CLEAN + "  seed: 0", "did you mean 'seed'"),
        (CLEAN + "learner: {games: 8}", "learner has no effect, since algorithm is ppo"),
        (CLEAN + "algorithm: dmc", "ppo has no effect, since algorithm is dmc"),
        ("game: kryt\ndmc: {games: 8}", "dmc has no effect, since algorithm is ppo"),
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
    config = load_for_training(name)
    assert dump_config(load(dump_config(config))) == dump_config(config)


def test_overrides_merge_into_sections():
    config = load_config(
        "Svoi Kozyri", {"ppo": {"games": 8}, "pool.opponents.a.py:B": 1, "players": 2}
    )
    assert (config.ppo.games, config.ppo.steps) == (8, load_config("svoi").ppo.steps)
    assert config.pool.opponents == {"self": 1, "a.py:B": 1}
    assert config.rules["trumps"] == ["s", "d"]


def test_widths_that_a_users_network_would_not_get_are_refused():
    with pytest.raises(KozyriError, match=r"ppo\.hidden has no effect.*network_args"):
        load_config("kryt", {"ppo.network": "nets.py:Net", "ppo.hidden": [8]})


def test_values_of_other_libraries_are_plain_data():
    plain = {"hidden": [8, 8], "learning_rate": [0.5, 0], "network_args": {"traits": False}}
    foreign = collections.UserDict(  # as OmegaConf's, these are neither dicts nor lists
        hidden=np.array([8, 8]),
        learning_rate=collections.UserList([np.float32(0.5), 0]),
        network_args={"traits": np.False_},
    )
    expected = load_config({"game": "kryt", "players": 3, "ppo": plain})
    assert load_config({"game": np.str_("kryt"), "players": np.int8(3), "ppo": foreign}) == expected
    tables = [{"players": np.arange(3, 4)}]
    assert load_config({"game": "kryt"}, {"ppo": foreign, "tables": tables}).ppo == expected.ppo


def bounds():
    """Each bound that a field of the schema states: the key, and a value just past it."""
    sections = {f"{n}.": type(f.default) for n, f in Config.model_fields.items()} | {"": Config}
    for prefix, section in sections.items():
        for name, field in getattr(section, "model_fields", {}).items():
            for kind, step in (("ge", -1), ("le", 1), ("gt", 0)):
                for limit in (getattr(m, kind) for m in field.metadata if hasattr(m, kind)):
                    yield prefix + name, limit + step


@pytest.mark.parametrize(("key", "bad"), list(bounds()))
def test_every_stated_bound_holds(key, bad):
    with pytest.raises(KozyriError, match=f"{key}[: ]"):
        load_config("kryt-sb3" if key.startswith("sb3") else "kryt", {key: bad})


def test_the_bounds_are_those_of_the_fields():
    expected = {"ppo.epochs": 101, "threads": 1025, "ppo.minibatch": 1, "keep_checkpoints": 1}
    assert {*expected.items(), ("evaluation.deals", 10**6 + 1)} <= set(bounds())


@pytest.mark.filterwarnings("ignore:.*out of bounds")
def test_config_that_was_saved_out_of_bounds_still_opens():
    saved = (DATA / "format-1/run/config.yaml").read_text()
    saved = saved.replace("epochs: 1", "epochs: 200").replace("checkpoints: 10", "checkpoints: 1")
    with pytest.warns(UserWarning, match="out of bounds"):
        config = load(saved)
    assert (config.ppo.epochs, config.keep_checkpoints) == (100, 2)
    with pytest.raises(KozyriError, match=r"ppo\.epochs"):
        load_config("my.yaml", {"ppo.epochs": 300})
    with pytest.raises(KozyriError, match=r"ppo\.epochs"):
        load(saved.replace("version: 1", "version: 2"))


@pytest.mark.parametrize(
    ("key", "kept", "other"),
    [
        ("overlap", 0, 7),
        ("choose_by", "Gradient", "advantage"),
        ("critic_optimizer", "muon", "adam"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_removed_key_opens_in_a_file_and_is_refused_elsewhere(key, kept, other):
    assert load(f"{CLEAN}  {key}: {kept}") == load(CLEAN)
    with pytest.warns(UserWarning, match=f"my.yaml: ppo.{key} is no longer a key"):
        assert load(f"{CLEAN}  {key}: {other}") == load(CLEAN)
    assert load_config({"game": "kryt", "version": 3, "ppo": {key: kept}})
    for refused in (
        lambda: load(f"{CLEAN}  {key}: {kept}\nversion: 4"),
        lambda: load_config("kryt", {f"ppo.{key}": kept}),
        lambda: load_config({"game": "kryt", "ppo": {key: kept}}),
    ):
        with pytest.raises(KozyriError, match=f"ppo.{key}'; it is gone; remove the key"):
            refused()


@pytest.mark.parametrize("name", ["kryt:1", "champion-svoi-4:1", "champion-kryt-11"])
def test_name_of_an_earlier_recipe_is_refused_with_its_file(name):
    with pytest.raises(KozyriError, match="benchmarks/recipes") as refusal:
        load_config(name)
    assert (ROOT / re.search(r"benchmarks\S+", str(refusal.value))[0]).is_file()


@pytest.mark.filterwarnings("error")
def test_recipes_of_the_earlier_generations_are_sound():
    recipes = [*ROOT.glob("benchmarks/recipes/*/*.yaml")]
    assert len([load_for_training(recipe) for recipe in recipes]) == 21


def test_bundled_name_comes_before_a_path():
    Path("svoi").write_text(CLEAN)
    games = [load_config(source).game for source in ("svoi", "./svoi", Path("svoi"))]
    assert games == ["svoi", "kryt", "kryt"]


def test_every_key_has_a_description():
    sections = {type(field.default) for field in Config.model_fields.values()}
    for section in (Config, TableEntry, *sections):
        for name, field in getattr(section, "model_fields", {}).items():
            assert field.description.endswith("."), name


@pytest.mark.parametrize(
    "count", ["1e6", "1M", "1000k", "1_000_000", "1,000,000", "1.000.000", 1e6]
)
def test_count_is_written_the_same_way_everywhere(count):
    assert load(f"game: kryt\ntotal_moves: {count}").total_moves == 10**6
    assert load_config("kryt", {"rules.max_moves": count}).rules["max_moves"] == 10**6
    assert Game("kryt", max_moves=count).rules.max_moves == 10**6


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1251") for name in ("Иван", "Мария Петровна", "бот-2", "Пётр", "Ян")),
        *(("Иван", encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
    ],
)
def test_names_survive_the_encoding(name, encoding):
    assert load(f"{CLEAN}start_from: runs/{name}\n".encode(encoding)).start_from == f"runs/{name}"
    Record.of(Game("kryt", seed=0), ["NAME", "greedy"]).save("game.json")
    Path("game.json").write_bytes(
        Path("game.json").read_text().replace("NAME", name).encode(encoding)
    )
    assert Record.load("game.json").names == (name, "greedy")
