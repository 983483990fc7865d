"""The convex entropy program that a step or a node solves, and the solvers for it."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.averaging.cases import Case, Iterate
from maxent_cvx.circuits.passes import Weighing
from maxent_cvx.errors import SolverError
from maxent_cvx.solvers import calls
from maxent_cvx.solvers.dual import Dual
from maxent_cvx.solvers.newton.iteration import advance, start

_MOST_ITERATIONS = 80
_HIGHEST_PENALTY = 1e4  # conic solvers lose the entropy beside a higher one
# A step needs far less accuracy than a final answer, and SCS pays dearly for each digit.
_STEP_OPTIONS = {"SCS": {"eps_abs": 1e-6, "eps_rel": 1e-6, "max_iters": 5000}}


@dataclass(frozen=True, eq=False)
class Subproblem:
    """Maximise H + prior · m, less an exact penalty on the rows ``matrix @ m + offsets``.

    The penalties bound the multipliers, from `lower` to `upper`. A row that may be positive has the lower bound 0.
    A solver may stop once the rows are met within `accuracy`, or once the dual value is below `cutoff`.
    """

    case: Case
    prior: Floats
    matrix: Floats
    offsets: Floats
    lower: Floats
    upper: Floats
    accuracy: float
    cutoff: float = -math.inf

    def within(self, multipliers: Floats) -> Floats:
        return np.minimum(np.maximum(multipliers, self.lower), self.upper)

    def at(self, multipliers: Floats, flow: Weighing | None = None) -> Solution:
        """The solution that some multipliers give. `flow` is their distribution, if already known."""
        point = Iterate(self.case, self.prior + multipliers @ self.matrix, flow)
        return Solution(multipliers, point, point.log_z + float(multipliers @ self.offsets))


@dataclass(frozen=True, eq=False)
class Solution:
    """Multipliers and their product form. However they were found, `bound` is at least the program's optimum."""

    multipliers: Floats
    point: Iterate
    bound: float


Method = Callable[[Subproblem, Floats], Solution]
"""Solves a subproblem, given a guess at its multipliers."""


def by_newton(problem: Subproblem, guess: Floats) -> Solution:
    """The package's own Newton method, on the subproblem's dual."""
    engine = problem.case.engine
    scores, cutoff = engine.log_size + problem.case.counts @ problem.prior, problem.cutoff - engine.offset
    dual = Dual(engine, problem.matrix, scores, problem.lower, problem.upper, problem.offsets, cutoff=cutoff)
    with calls.timed() as call:
        iteration = advance(start(dual, problem.within(guess), problem.accuracy), _MOST_ITERATIONS)
    call.iterations, call.failed = iteration.steps, iteration.status is None
    return problem.at(iteration.point.multipliers, iteration.point.flow)


class Conic:
    """A CVXPY solver. It sees one parametrised problem for each case and number of rows."""

    def __init__(self, solver: str, options: Mapping[str, Any]) -> None:
        from maxent_cvx.solvers import conic

        self.name = conic.installed(solver)
        self.options = options if "accuracy" in options else {**_STEP_OPTIONS.get(self.name, {}), **options}
        self._problems: dict[tuple[Case, int], Any] = {}

    def __call__(self, problem: Subproblem, guess: Floats) -> Solution:
        from maxent_cvx.averaging.convexified import Convexified
        from maxent_cvx.solvers import conic

        circuit, key = problem.case.face.circuit, (problem.case, len(guess))
        if key not in self._problems:
            self._problems[key] = Convexified(circuit, len(guess), circuit.root.stop - circuit.root.start)
        stated = self._problems[key]
        stated.prior.value, stated.matrix.value, stated.offsets.value = problem.prior, problem.matrix, problem.offsets
        stated.shortfall.value, stated.excess.value = np.minimum([problem.upper, -problem.lower], _HIGHEST_PENALTY)
        try:
            # SCS prints a warning for each rough step, even when it is told to be quiet.
            with nullcontext() if self.options.get("verbose") else redirect_stdout(io.StringIO()):
                conic.run(stated.problem, self.name, self.options)
        except SolverError as error:
            if error.status == "limit":
                raise
            return problem.at(problem.within(guess))  # a poor step, which the caller will reject or improve on
        multipliers = stated.multipliers()
        return problem.at(problem.within(guess if multipliers is None else multipliers))
