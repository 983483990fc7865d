"""A notebook can be read without running it."""

import itertools
import json
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb")), ids=lambda file: file.stem
)
def test_each_cell_is_introduced_and_has_its_outputs(file):
    cells = json.loads(file.read_text("utf-8"))["cells"]
    for before, cell in itertools.pairwise(cells):
        if cell["cell_type"] == "code":
            assert before["cell_type"] == "markdown" and cell["execution_count"]
            assert not [out for out in cell["outputs"] if out["output_type"] == "error" or out.get("name") == "stderr"]
    assert any(cell.get("outputs") for cell in cells)
