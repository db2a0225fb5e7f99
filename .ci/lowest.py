"""Install the lowest version of each dependency that is allowed, and run the main job."""

import re
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / "build" / "lowest"  # kept, since torch takes long to install
project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
bounds = (re.match(r"([\w.-]+)>=([\w.]+)", line).groups() for line in project["dependencies"])
pins = [f"{name}=={version}" for name, version in bounds]

with tempfile.TemporaryDirectory() as scratch:
    venv.create(VENV, with_pip=True)

    def run(program, *arguments, status=0):
        command = [VENV / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=scratch, stderr=subprocess.PIPE, text=True)
        if done.returncode != status or "Traceback" in done.stderr:
            sys.exit(f"{program} {' '.join(map(str, arguments))} failed:\n{done.stderr}")

    run("pip", "install", "--quiet", "--upgrade", "setuptools", *pins, ROOT)
    run("kozyri", "train", "quick", "total_moves=200k", "--out", "run")
    run("kozyri", "train", "kryt-sb3", "total_moves=1", "evaluation.deals=2", "--out", "sb3")
    run("kozyri", "rank", "run", "sb3", "greedy", "--workers", "2", "--report", "report")
    run("kozyri", "rank", "search:50", "greedy", "--deals", "2", "--save-losses", "lost")
    run("kozyri", "review", "lost", "--agent", "search:50", "--report", "review")
    run("kozyri", "replay", min(Path(scratch, "lost").iterdir()), "--gif", "game.gif")
    run("kozyri", "rank", status=2)
    run("tensorboard", "--version")
