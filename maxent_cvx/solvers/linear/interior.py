"""Linear programs on long thin circuits, by Clarabel's interior-point method.

It takes a dozen steps of linear cost. The simplex method takes a step for each row, and each of them is long too.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array, eye_array, vstack

from maxent_cvx import limits
from maxent_cvx.arrays import Floats
from maxent_cvx.errors import SolverError
from maxent_cvx.programs.flows import conservation
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.linear.floats import FloatPolytope

_SETTINGS = {
    "verbose": False,
    "max_iter": 60,
    "equilibrate_enable": False,
    **dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tolerances.INTERIOR_ACCURACY),
    # Degenerate programs need more regularisation than usual, and refinement must then take it out again.
    "static_regularization_constant": 1e-7,
    "iterative_refinement_stop_ratio": 1.5,
    **dict.fromkeys(("iterative_refinement_abstol", "iterative_refinement_reltol"), tolerances.INTERIOR_ACCURACY / 10),
}


class InteriorPolytope(FloatPolytope):
    """A variable for each option, and no extras."""

    def best_ratio(self, verifying: int, falsifying: int) -> Floats:
        """The point of the highest E[V] / E[V + F], with the duals of a try to beat it.

        Flows may be scaled so that the premise is 1, which leaves one linear program (Charnes and Cooper).
        """
        gain, premise = np.zeros((2, self._counts))
        gain[verifying] = premise[[verifying, falsifying]] = 1
        point = self._solved(gain, self.circuit.scoring @ premise)
        self._costs = gain - premise * point[verifying] / max(premise @ point, tolerances.SMALLEST)
        return point

    def _optimum(self) -> Floats:
        in_root = self.circuit.owner == self.circuit.choice_count - 1
        return self._solved(self._costs, in_root.astype(float))

    @cached_property
    def _homogeneous(self) -> csr_array:
        """The rows over options, and the conservation of flow below the root."""
        return vstack([self.matrix @ self.circuit.counts.T, conservation(self.circuit)[0][:-1]], "csr")

    def _solved(self, costs: Floats, unit: Floats) -> Floats:
        """The best flows whose product with `unit` is 1. Clarabel gets the dual program, which is smaller."""
        import clarabel

        equations = vstack([self._homogeneous, csr_array(unit[None])], "csr")
        size, signed = equations.shape[0], np.flatnonzero(self.signed)
        matrix = vstack([equations.T, -eye_array(size, format="csr")[signed]], "csc")
        limit = np.pad(-(self.circuit.scoring @ costs), (0, len(signed)))
        objective = np.zeros(size)
        objective[-1] = -1
        settings = clarabel.DefaultSettings()
        for name, value in {**_SETTINGS, "time_limit": max(limits.seconds_left(), 0)}.items():
            setattr(settings, name, value)
        cones = [clarabel.NonnegativeConeT(len(limit))]
        solution = clarabel.DefaultSolver(csc_array((size, size)), objective, matrix, limit, cones, settings).solve()
        limits.checkpoint("solving a linear program")
        if str(solution.status) not in ("Solved", "AlmostSolved"):
            raise SolverError(f"Clarabel stopped with the status '{solution.status}'", "inaccurate")
        self.duals = self._signed(solution.x)
        return self._expected_of(np.array(solution.z[: self.circuit.option_count]))
