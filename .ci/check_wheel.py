"""Build the wheel, and use it from another folder, where the checkout cannot stand in for it."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = [path.parent.name for path in ROOT.glob("*/__init__.py")]

USE = """
import importlib, pkgutil, sys
import kozyri
from kozyri.cli.app import app

assert kozyri.__file__.startswith(sys.argv[1]), kozyri.__file__
for module in pkgutil.walk_packages(kozyri.__path__, "kozyri."):
    importlib.import_module(module.name)
for command in (
    "train quick total_moves=1 evaluation.deals=2 --out run",
    "rank run champion panel:dmc greedy --deals 5 --report report",
):
    app(command.split(), standalone_mode=False)
"""

with tempfile.TemporaryDirectory() as scratch:
    installed = Path(scratch, "installed")
    build = [sys.executable, "-m", "build", "--outdir", scratch, ROOT]
    subprocess.run(build, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
        wheel.extractall(installed)
        shipped = set(wheel.namelist())

    sources = (path for name in FOLDERS for path in (ROOT / name).rglob("*.*"))
    sources = (path for path in sources if path.name != "biome.json")
    expected = {f"kozyri/{p.relative_to(ROOT)}" for p in sources if "__pycache__" not in p.parts}
    if missing := expected - shipped:
        sys.exit(f"missing from the wheel: {sorted(missing)}")

    environment = {**os.environ, "PYTHONPATH": str(installed)}
    subprocess.run([sys.executable, "-c", USE, installed], cwd=scratch, env=environment, check=True)
