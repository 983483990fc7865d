"""Writing the programs of a suite, with their exact solutions, for solvers outside Python."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from maxent_cvx import limits
from maxent_cvx.bench import suites
from maxent_cvx.bench.exact import Exact
from maxent_cvx.bench.runs import Row, Run
from maxent_cvx.bench.solving import base_of, semantics_of
from maxent_cvx.bench.worker import MissingError
from maxent_cvx.errors import Error, InconsistentError, InputError
from maxent_cvx.formats import cbf
from maxent_cvx.formats.files import write_atomically
from maxent_cvx.reasoning.program import Program
from maxent_cvx.reasoning.stages import Settings
from maxent_cvx.semantics import LinearlyStructured
from maxent_cvx.tables import Table

FORMAT = "maxent-cvx-solution/1"
_LABELS = ("instance", "family", "semantics", "formulation", "presolve")
_COLUMNS = (*_LABELS, "status", "file", "solution", "objective", "residual", "columns", "rows", "message")
_LONGEST_NAME = 80


def export(suite: str | Path | Mapping[str, Any], out: str | Path) -> list[Row]:
    """Write each program of a suite as a CBF file beside its exact solution. Returns the lines of `index.csv`.

    Parameters
    ----------
    suite
        As for `run`. Its solvers and jobs play no part.
    out
        The directory of the files.
    """
    programs = suites.load(suite, programs=True).runs
    try:
        Path(out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write programs to '{out}': {error.strerror}") from None
    index = []
    for number, run in enumerate(programs, 1):
        stem = "-".join([f"{number:03}", *re.findall(r"[A-Za-z0-9]+", run.labels["instance"])])
        line, files = _exported(run, stem[:_LONGEST_NAME])
        for file, content in files.items():
            write_atomically(Path(out, file), content)
        index.append(dict.fromkeys(_COLUMNS) | {label: run.labels[label] for label in _LABELS} | line)
    write_atomically(Path(out, "index.csv"), Table("Index", _COLUMNS, [list(line.values()) for line in index]).csv())
    return index


def _exported(run: Run, stem: str) -> tuple[Row, dict[str, str]]:
    """What the index says of a program, and its files by name. One that cannot be made does not stop the others."""
    line: Row = {}
    files = {}
    try:
        with limits.limit(**run.task["limits"]), suites.importable(Path(run.directory)):
            program = _program(run.task)
            files[f"{stem}.cbf"] = cbf.write(program)
            line |= {"file": f"{stem}.cbf", "formulation": program.formulation, "presolve": program.settings.presolve}
            line |= {"columns": program.circuit.option_count, "rows": len(program.rows)}
            exact = Exact(program)
    except InconsistentError:
        return line | {"status": "infeasible"}, files
    except (Error, MissingError) as error:
        return line | {"status": error.status, "message": str(error)}, files
    has_duals = len(exact.support) == program.circuit.option_count
    solution = cbf.solution(program, exact.flow, exact.model.result.multipliers if has_duals else None)
    files[f"{stem}.json"] = json.dumps({"format": FORMAT, **solution})
    line |= {"status": "optimal", "solution": f"{stem}.json", "objective": solution["objective"]}
    return line | {"residual": exact.model.certificate.residual}, files


def _program(task: Mapping[str, Any]) -> Program:
    kb, semantics = base_of(task), semantics_of(task)
    if not isinstance(semantics, LinearlyStructured):
        raise InputError(f"the {semantics.name} semantics has no convex program")
    program = Program.of(kb, semantics, Settings(task["formulation"], task["presolve"]))
    try:
        _ = program.circuit
    except InconsistentError:  # the presolve leaves nothing to write
        return Program.of(kb, semantics, Settings(task["formulation"], "none"))
    return program
