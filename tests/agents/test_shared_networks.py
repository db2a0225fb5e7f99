"""A checkpoint finds its network's class, however that was imported and wherever it is now."""

import importlib
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from helpers import DATA

import kozyri
from kozyri.support.imports import handed_in, import_object

NET = """
import torch
{imports}

class Net(torch.nn.Linear):
    def __init__(self, inputs, players):
        super().__init__(inputs, 37 + players)

    def forward(self, x):
        return super().forward(SCALE * x).split(37, dim=1)
"""
SAVING = """
import kozyri
open("ran", "a").write(".")
kozyri.save_network(Net(368, 2), "net.safetensors", "kryt")
"""


@pytest.fixture
def new_process(monkeypatch):
    """Forgets all that was imported from the folder of any test."""
    folder = str(Path.cwd().parent)
    path = [entry for entry in sys.path if not entry.startswith(folder)]
    monkeypatch.setattr(sys, "path", path.copy())

    def forget():
        sys.path[:] = path
        for spec in [spec for spec in handed_in if spec.endswith(":Net")]:
            del handed_in[spec]
        for name, module in sys.modules.copy().items():
            file = str(vars(module).get("__file__"))
            if name == "lab" or (file.startswith(folder) and not name.startswith("_kozyri")):
                del sys.modules[name]

    forget()
    yield forget
    forget()


def project(folder, how, scale=2):
    """Write a network and its helper, and save a checkpoint of it beside them."""
    package = Path(folder, "lab" if "package" in how else "")
    package.mkdir(parents=True)
    prefix = {"package": ".", "package file": ".", "bare package": "lab."}.get(how, "")
    text = NET.format(imports=f"from {prefix}scales import SCALE")
    (package / "nets.py").write_text(text + SAVING * (how == "script"))
    (package / "scales.py").write_text(f"SCALE = {scale}")
    if how.startswith("package"):
        (package / "__init__.py").touch()
    if "file" not in how:
        sys.path.insert(0, str(Path(folder).resolve()))
    if how == "script":
        runpy.run_path(str(package.resolve() / "nets.py"), run_name="__main__")
        return Path(shutil.move("net.safetensors", folder))
    if "file" in how:
        kind = import_object(f"{package}/nets.py:Net", "network")
    else:
        kind = importlib.import_module("lab.nets" if "package" in how else "nets").Net
    return kozyri.save_network(kind(368, 2), f"{folder}/net.safetensors", "kryt")


@pytest.mark.parametrize(
    "how", ["file", "module", "package", "package file", "bare package", "script"]
)
def test_checkpoint_loads_apart_from_its_file_and_when_both_have_moved(how, new_process):
    shutil.copy(project("mine", how), "apart.safetensors")
    new_process()
    assert kozyri.load_agent("apart.safetensors", trust_code=True)
    new_process()
    shutil.move("mine", "theirs")
    with pytest.raises(kozyri.KozyriError, match=r"Put nets\.py beside the checkpoint"):
        kozyri.load_agent("apart.safetensors", trust_code=True)
    with pytest.raises(kozyri.KozyriError, match="--trust-code"):
        kozyri.load_agent("theirs/net.safetensors")
    assert "scales" not in sys.modules
    assert kozyri.load_agent("theirs/net.safetensors", trust_code=True)
    assert how != "script" or Path("ran").read_text() == "."


def test_two_peoples_files_of_the_same_names_are_kept_apart(new_process):
    first = project("ann", "module", 2)
    new_process()
    second = project("bob", "module", 5)
    board = kozyri.league("l", [first, second], deals=1, trust_code=True)
    new_process()
    again = kozyri.league("l", deals=2, trust_code=True)
    assert (len(board.ranking), again.games_played) == (2, 4)


def test_checkpoint_of_version_5_finds_the_class_of_its_script():
    agent = kozyri.load_agent(DATA / "checkpoint-5" / "net.safetensors", trust_code=True)
    assert agent.network.architecture.network.endswith("script.py:__main__.Net")
