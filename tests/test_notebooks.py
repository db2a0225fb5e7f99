import pytest
from helpers import ROOT
from warm import Process

SHORTER = {  # train and rank for a moment instead of a minute
    "MOVES = 4_000_000": "MOVES = 50_000",
    "MOVES = 2_000_000": "MOVES = 1000",
    "1_000_000, 2000, 300": "1000, 20, 3",
    "deals=60": "deals=2",
    "deals=100": "deals=2",
    "deals=300": "deals=2",
    '\\"points\\": 2': '\\"points\\": 1, \\"deals\\": 2',
}
# As a Jupyter kernel does it, less the messages between two processes.
RUN = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

class Shell(InteractiveShell):
    def enable_gui(self, gui=None): ...

shell = Shell.instance()
shell.enable_matplotlib("inline")
with capture_output() as shown:
    shell.display_trap.hook = sys.displayhook
    for cell in json.load(open("notebook.json", encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            shell.run_cell("".join(cell["source"])).raise_error()
data = [output.data for output in shown.outputs]
print(sum(("image/png" in d) + d.get("text/html", "").count("<img") for d in data))
"""


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_notebook_runs_from_another_folder_and_draws(path, tmp_path):
    text = path.read_text("utf-8")
    for long, short in SHORTER.items():
        text = text.replace(long, short)
    (tmp_path / "notebook.json").write_text(text, "utf-8")
    done = Process(RUN, IPYTHONDIR=str(tmp_path)).finish()
    assert done.status == 0, done.err
    assert int(done.out) >= 2
