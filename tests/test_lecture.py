from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


def test_the_lecture_runs_and_shows_each_picture_once(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(ROOT / "examples" / "lecture.ipynb", as_version=4)
    NotebookClient(notebook, timeout=200, resources={"metadata": {"path": ROOT}}).execute()
    for cell in notebook.cells:
        shown = [kind for output in cell.get("outputs", ()) for kind in output.get("data", ())]
        if cell.cell_type == "code":
            assert shown.count("image/png") == ("plot" in cell.source), cell.source
            assert not [each for each in cell.outputs if each.get("name") == "stderr"]
        if cell.source.startswith(("qpsvm.explain", "qpsvm.HardMargin()")):
            assert "text/latex" in shown
