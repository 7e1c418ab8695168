"""The example notebook, and a cell that is interrupted, in a real Jupyter kernel."""

import re
import subprocess
import threading
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLE = Path(__file__).parents[3] / "docs" / "example.ipynb"


def client_in(folder, notebook, **options):
    return NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder.path}}, **options)


def printed(notebook):
    return "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))


def test_the_example_has_under_30_lines():
    cells = [cell for cell in nbformat.read(EXAMPLE, 4).cells if cell.cell_type == "code"]
    assert sum(len(cell.source.splitlines()) for cell in cells) < 30


@pytest.mark.slow
def test_the_example_makes_a_figure_one_column_wide_and_a_table_that_compiles(folder, require):
    require("pdflatex")
    notebook = client_in(folder, nbformat.read(EXAMPLE, 4)).execute(env=folder.env)
    assert printed(notebook).count(", 0 failed.") == 2
    assert "█" in printed(notebook)
    assert any(
        "image/png" in out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])
    )
    width = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", (folder.path / "phases.pdf").read_bytes())[1]
    assert float(width) == pytest.approx(3.4 * 72)
    folder.write(
        "paper.tex",
        r"""\documentclass[twocolumn]{article} \usepackage{graphicx}
        \begin{document} \includegraphics{phases} \par \input{brackets} \end{document}""",
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=folder.path, check=True, capture_output=True)
    assert (folder.path / "results/mlflow.db").is_file()
    folder.wait_until(lambda: not folder.processes())


@pytest.mark.slow
def test_an_interrupted_cell_resumes_and_a_redefined_helper_gives_new_numbers(folder):
    define = """
import ctypes, time, sweeps
def helper(): return 1
def f(point):
    if point.n == 100 and ctypes.CDLL(None).mkdir(b"WAITING".lower(), 0o700) == 0:  # the first time, unseen
        time.sleep(3000)
    return {"x": helper()}
off = {"cluster": "serial", "report": {"enabled": False}, "tracking": {"enabled": False}}
"""
    run = 'print(sweeps.sweep(measures=[f], grid={"size": 1, "n": [10, 100]}, **off)["x"][1])'
    cells = map(nbformat.v4.new_code_cell, [define, run, define, run, "def helper(): return 2", run])
    client = client_in(folder, nbformat.v4.new_notebook(cells=list(cells)), allow_errors=True)

    def interrupt():
        folder.wait_until((folder.path / "waiting").exists)
        client.km.provisioner.process.send_signal(2)

    threading.Thread(target=interrupt, daemon=True).start()
    notebook = client.execute(env=folder.env)
    errors = [out.ename for cell in notebook.cells for out in cell.outputs if out.output_type == "error"]
    assert errors == ["KeyboardInterrupt"]
    assert re.findall(r"(\d) reused.*?^(\d)$", printed(notebook), re.DOTALL | re.MULTILINE) == [
        ("1", "1"),
        ("0", "2"),
    ]
