"""The convex program of one step, as a parametrised `cvxpy.Problem` that is compiled once for all steps."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.programs.emitter import Flows


class Convexified:
    """Maximise H + prior · m, less an exact penalty on ``matrix @ m + offsets``, where m are the expected counts.

    A row costs `shortfall` for each unit below 0, and `excess` for each unit above.
    """

    def __init__(self, circuit: Circuit, rows: int, scale: float) -> None:
        counts = circuit.counts.shape[1]
        self.prior, self.matrix = cp.Parameter(counts), cp.Parameter((rows, counts))
        self.offsets, self.shortfall, self.excess = (cp.Parameter(rows) for _ in range(3))
        flows, expected = Flows(circuit, scale), cp.Variable(counts)
        below, above = cp.Variable(rows, nonneg=True), cp.Variable(rows, nonneg=True)
        self._rows = self.matrix @ expected + scale * self.offsets == above - below
        gain = flows.entropy + self.prior @ expected - self.shortfall @ below - self.excess @ above
        constraints = [self._rows, expected == circuit.counts.T @ flows.p, *flows.conserved]
        self.problem = cp.Problem(cp.Maximize(gain), constraints)

    def multipliers(self) -> Floats | None:
        """The λ of the last solve, whose distribution has the weights ``prior + λ @ matrix``."""
        duals = self._rows.dual_value
        return None if duals is None or not np.isfinite(duals).all() else -np.ravel(duals)
