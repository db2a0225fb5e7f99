import nbformat
import pytest
from helpers import ROOT
from nbclient import NotebookClient


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_notebook_runs_from_another_folder_and_draws(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:  # train for a moment instead of a minute
        cell.source = cell.source.replace("MOVES = 4_000_000", "MOVES = 400_000")
        cell.source = cell.source.replace("MOVES = 2_000_000", "MOVES = 20_000")
        cell.source = cell.source.replace("1_000_000, 2000, 300", "1000, 20, 3")
    NotebookClient(notebook, timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.get("data", {}) for output in outputs]
    assert (
        sum(("image/png" in data) + data.get("text/html", "").count("<img") for data in shown) >= 2
    )
