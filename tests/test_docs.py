"""The docs' examples run, and their tables match the code."""

import re

import pytest
import typer.main
from helpers import ROOT

import kozyri
from kozyri.cli.app import app
from kozyri.engine.observation import layout
from kozyri.engine.rules import GAMES, Rules
from kozyri.support.yaml_text import parse_yaml
from kozyri.train.config.algorithms import BUILT_IN
from kozyri.train.config.resolve import load_config
from kozyri.train.config.schema import Config

PAGES = {path.stem: path for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


def text(page):
    return PAGES[page].read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)


def rows(page, heading):
    """The cells of each table row in a section, under its first cell."""
    section = text(page).split(f"\n## {heading}\n")[1].split("\n## ")[0]
    found = (line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `"))
    return {first.strip(" `"): [cell.strip(" `") for cell in rest] for first, *rest in found}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, capsys):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(block, names)
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES)
def test_links_and_configs(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text(page)):
        assert (PAGES[page].parent / target).exists(), target
    for block in blocks(page, "yaml"):
        assert load_config(parse_yaml(block, page)).game in GAMES


@pytest.mark.parametrize("game", GAMES)
def test_game_page_has_the_options_and_the_observation(game):
    rules, options = Rules.of(game), rows("games", "Options")
    for option, default in {"players": rules.players, **rules.house}.items():
        assert parse_yaml(options[option][game == "svoi"], option) == default
    fields = rows("games", "Observation")
    for name, field in layout(2).fields.items():
        place, shape = f"{field.start} to {field.stop - 1}", " x ".join(map(str, field.shape))
        assert fields[name] == [place, shape, field.meaning.strip("`")]
    assert layout(rules.players).size == 185 + 42 * rules.players


def test_every_config_key_is_listed_with_its_default():
    table, defaults = rows("training", "Config"), Config(game="kryt").model_dump(mode="json")
    table |= rows("training", "Keys that few need")
    for key, default in defaults.items():
        if key in BUILT_IN:
            for name, value in default.items():
                assert parse_yaml(table[name][list(BUILT_IN).index(key)], name) == value, (
                    key,
                    name,
                )
        elif key in ("pool", "evaluation"):
            for name, value in default.items():
                assert parse_yaml(table[f"{key}.{name}"][0], name) == value
        elif key not in ("game", "players", "learner"):
            assert parse_yaml(table[key][0], key) == default


def test_every_option_and_public_name_is_documented():
    sections = dict(
        re.findall(r"## `kozyri (\w+)(.*?)(?=\n## |\Z)", text("command-line"), re.DOTALL)
    )
    shared = text("command-line").partition("\n## ")[0]
    for name, command in typer.main.get_command(app).commands.items():
        options = {flag for p in command.params for flag in p.opts if flag.startswith("--")}
        assert options <= set(re.findall(r"--[\w-]+", shared + sections[name])), name
    assert all(f"`{name}" in text("architecture") for name in kozyri.__all__)
