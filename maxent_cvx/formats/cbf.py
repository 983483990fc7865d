"""The Conic Benchmark Format, for solvers outside Python.

CBF asks that A·x + b lie in a product of cones. Its exponential cone holds (x₁, x₂, x₃) with x₁ ≥ x₂·exp(x₃/x₂), so
(inflow, q, t) lies in it just where t ≤ −q·log(q / inflow): the entropy of one option.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx import limits
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.passes import Flow
from maxent_cvx.errors import InputError
from maxent_cvx.programs.flows import conservation
from maxent_cvx.reasoning.program import Program

_VERSION = 2  # the first with exponential cones
_BATCH = 2**18


def write(program: Any) -> str:
    """The program, whose optimal value is the entropy. The first variables are its p, in the same order."""
    circuit = require_program(program, "cbf").circuit
    options, signed = circuit.option_count, program.system.inequalities
    at_root, coned = np.arange(options) >= circuit.root.start, _coned(circuit)
    flows, inflow = conservation(circuit)
    stated = np.diff(program.A.indptr) > 0
    equations, bounds = sparse.vstack([program.A[stated & ~signed], flows]), program.A[stated & signed]
    cones = sparse.block_array(
        [
            [circuit.children.T.tocsr()[circuit.owner[coned]], None],
            [sparse.eye_array(options, format="csr")[coned], None],
            [None, sparse.eye_array(len(coned))],
        ],
        format="csr",
    )[np.arange(3 * len(coned)).reshape(3, -1).T.ravel()]
    linear = sparse.vstack([equations, bounds], format="csr")
    linear.resize((linear.shape[0], cones.shape[1]))
    matrix = sparse.vstack([linear, cones], format="csr")
    matrix.sum_duplicates()  # the format forbids a coordinate twice
    matrix.eliminate_zeros()
    constants = np.zeros(matrix.shape[0])
    constants[equations.shape[0] - len(inflow) : equations.shape[0]] = -inflow
    constants[linear.shape[0] :: 3] = at_root[coned]
    domains = [f"L= {equations.shape[0]}"]
    if bounds.shape[0]:
        domains.append(f"L+ {bounds.shape[0]}")
    domains += ["EXP 3"] * len(coned)
    objective, entries = np.concatenate([circuit.log_weight, np.ones(len(coned))]), matrix.tocoo()
    items = [
        f"# Maximum entropy, formulation {program.formulation}. The first {options} variables are p.\n"
        f"VER\n{_VERSION}\n",
        "OBJSENSE\nMAX\n",
        f"VAR\n{len(objective)} 1\nF {len(objective)}\n",
        f"CON\n{len(constants)} {len(domains)}\n" + "\n".join(domains) + "\n",
        "".join(_coordinates("OBJACOORD", np.flatnonzero(objective), objective[objective != 0])),
        *([f"OBJBCOORD\n{float(circuit.offset)!r}\n"] if circuit.offset else []),
        "".join(_coordinates("ACOORD", entries.row, entries.col, entries.data)),
        "".join(_coordinates("BCOORD", np.flatnonzero(constants), constants[constants != 0])),
    ]
    return "\n".join(items)


def solution(program: Program, flow: Flow, multipliers: Floats | None) -> dict[str, Any]:
    """The `objective`, the variables `x` and the duals `y` of the program's file, from its optimum.

    For the file's objective c and matrix A, c + Aᵀy = 0, and y lies in the dual cones.
    Without `multipliers`, y is None.
    """
    circuit, coned = program.circuit, _coned(program.circuit)
    log_shares = np.where(flow.flows > 0, flow.log_shares, 0)[coned]
    entropies = -flow.flows[coned] * log_shares
    objective = float(circuit.log_weight @ flow.flows + entropies.sum() + circuit.offset)
    found = {"objective": objective, "x": np.concatenate([flow.flows, entropies]).tolist(), "y": None}
    if multipliers is None:
        return found
    stated, signed = np.diff(program.A.indptr) > 0, program.system.inequalities
    of_rows = multipliers / program.system.widths
    of_choices: Floats = np.isin(np.arange(circuit.choice_count), circuit.owner[coned]) - flow.log_totals
    of_cones = np.column_stack([flow.shares[coned], -1 - flow.log_shares[coned], -np.ones(len(coned))])
    duals = [of_rows[stated & ~signed], of_choices, of_rows[stated & signed], of_cones.ravel()]
    return found | {"y": np.concatenate(duals).tolist()}


def _coned(circuit: Circuit) -> Ints:
    """The options with a cone. A choice with one option has no entropy, and its cone would have no interior."""
    at_root = np.arange(circuit.option_count) >= circuit.root.start
    return np.flatnonzero(at_root | (np.diff(circuit.starts)[circuit.owner] > 1))


def _coordinates(keyword: str, *columns: Any) -> Iterator[str]:
    size = len(columns[0])
    yield f"{keyword}\n{size}\n"
    for start in range(0, size, _BATCH):
        limits.checkpoint("writing %s: %d of %d", keyword, start, size)
        *indices, values = (column[start : start + _BATCH] for column in columns)
        # Few values are distinct, and printing a float costs far more than printing its text.
        distinct, positions = np.unique(values, return_inverse=True)
        texts = np.array(list(map(repr, distinct.astype(float).tolist())), object)[positions]
        cells = np.column_stack([*indices, texts])
        yield ("%d " * len(indices) + "%s\n") * len(values) % tuple(cells.ravel())


def require_program(value: Any, extension: str) -> Program:
    """The value that a writer of programs was given."""
    if not isinstance(value, Program):
        raise InputError(
            f"a .{extension} file holds the entropy program of a base, which a {type(value).__name__} is not; "
            "mx.compile(kb) makes one"
        )
    return value
