"""The manual's examples run, and its tables match the code. `make docs` checks its anchors."""

import pkgutil
import re
import shlex

import pytest
import typer.main
from helpers import ROOT

import kozyri
from kozyri.cli.app import app
from kozyri.engine.observation import layout
from kozyri.engine.rules import GAMES, Rules
from kozyri.support.yaml_text import parse_yaml
from kozyri.train.config.algorithms import SECTIONS
from kozyri.train.config.resolve import load_config
from kozyri.train.config.schema import Config, EvaluationConfig, PoolConfig, TableEntry

PAGES = {path.stem: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
COMMANDS = typer.main.get_command(app).commands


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


def test_shell_examples_name_real_commands_and_options():
    scripts = "".join(block for page in PAGES for block in blocks(page, "sh"))
    lines = re.findall(r"(?:^ *|-m )kozyri (.*)", scripts, re.MULTILINE)
    assert len(lines) > 30
    for line in lines:
        name, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
        COMMANDS[name].make_context(name, arguments)  # parses them, and runs nothing


@pytest.mark.parametrize("game", GAMES)
def test_game_page_has_the_options_and_the_size_of_an_observation(game):
    rules, options = Rules.of(game), rows("games", "Options")
    for option, default in {"players": rules.players, **rules.house}.items():
        assert parse_yaml(options[option][game == "svoi"], option) == default
    assert "`185 + 42 * n`" in text("games")
    assert layout(rules.players).size == 185 + 42 * rules.players


def test_decode_lists_the_fields_of_an_observation_in_order():
    listed = re.findall(r"\| `(\w+)` \| (\(.*?\)) \|", kozyri.decode.__doc__)
    fields = sorted(layout(2).fields.items(), key=lambda item: item[1].start)
    assert [(name, shape.replace("players", "2")) for name, shape in listed] == [
        (name, str(field.shape)) for name, field in fields
    ]


def test_every_public_name_is_in_the_reference():
    assert set(kozyri.__all__) <= set(re.findall(r"`kozyri\.(\w+)[`(]", text("python")))
    for name, members in re.findall(r"^- `([\w.]+).*?`(.*)", text("python"), re.MULTILINE):
        found = pkgutil.resolve_name(name)
        assert found.__doc__, name
        assert all(hasattr(found, member) for member in re.findall(r"\w+", members)), name


def test_every_option_and_config_key_has_text_for_the_reference():
    for name, command in COMMANDS.items():
        assert all(part.help for part in (command, *command.params)), name
    for model in (Config, TableEntry, PoolConfig, EvaluationConfig, *SECTIONS.values()):
        assert all(field.description for field in model.model_fields.values()), model
