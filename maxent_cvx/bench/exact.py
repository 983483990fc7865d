"""The exact solution of a program, and how far a solver's points are from it."""

from __future__ import annotations

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.circuits.passes import Flow
from maxent_cvx.circuits.support import surviving, weighted_counts
from maxent_cvx.reasoning.checking import checked_reference
from maxent_cvx.reasoning.model import Model
from maxent_cvx.reasoning.program import Program
from maxent_cvx.reasoning.solving import weights_of
from maxent_cvx.solvers.result import Result
from maxent_cvx.solvers.tolerances import LARGEST_MULTIPLIER

EXACT_TOL = 1e-10  # the certificate that a solution must pass to be called exact


class Exact:
    """The solution by Newton's method on the true support, which no solver's options or presolve level can change.

    `flow` is on the circuit that solvers see, and is 0 outside the options of the `support`. Making one raises
    `InconsistentError` if there is no solution, and `SolverError` if it is not known to `EXACT_TOL`.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.model = Model(program, checked_reference(program.system, program.bundles, EXACT_TOL))
        cuts = [
            {bundle.part.counts[at]: weight for at, weight in cut.items()}
            for bundle in program.bundles
            for cut in bundle.face.cuts
        ]
        self.support: Ints = surviving(program.circuit, cuts)
        scores = np.full(program.circuit.option_count, -np.inf)
        scores[self.support] = self._scores(self.model.result)[self.support]
        self.flow = Flow(program.circuit, scores)

    def errors(self, result: Result) -> dict[str, float]:
        """Those of the points that a solver gave. Multipliers need not be unique, so their distribution is judged."""
        errors = {}
        if result.primal is not None:
            errors["primal_error"] = self._distance(result.primal)
        if result.multipliers is not None and np.all(np.abs(result.multipliers) < LARGEST_MULTIPLIER):
            errors["dual_error"] = self._distance(Flow(self.program.circuit, self._scores(result)).flows)
        return errors

    def _scores(self, result: Result) -> Floats:
        circuit = self.program.circuit
        return circuit.log_weight + weighted_counts(circuit, weights_of(result, self.program.system))

    def _distance(self, flows: Floats) -> float:
        return float(np.abs(flows - self.flow.flows).sum() / self.flow.flows.sum())
