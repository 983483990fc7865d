"""Linear systems in the Hessian of the dual, which is the covariance of the rows."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array

from maxent_cvx import limits
from maxent_cvx.arrays import Bools, Floats, Numbers
from maxent_cvx.circuits.arithmetic import dense_product, dense_solution, midpoints
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.passes import Flow
from maxent_cvx.circuits.pricing import highest
from maxent_cvx.errors import SolverError
from maxent_cvx.programs.flows import conservation
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.dual import Point
from maxent_cvx.solvers.newton.estimate import Estimate

# Which method is the fastest.
_ALWAYS_DIRECT = 8  # rows: conjugate gradients would take as many passes as the whole matrix
_CHEAP_ROWS, _CHEAP_CELLS = 16, 3e7  # so few rows, with so many options × rows, are worth one pass for all
_ONE_PASS_ROWS, _ONE_PASS_CELLS = 400, 1e6  # and so are these
_THIN_CHOICES, _THIN_OPTIONS = 50, 200  # for each row: with no more, a sparse factorisation stays sparse
_MOST_MATRIX_ROWS = 3000
_BATCH_CELLS, _BYTES_A_CELL = 2**22, 24
# How many steps conjugate gradients get where a sparse factorisation can take over, and where nothing can.
_PATIENCE_IF_THIN, _PATIENCE_AT_MOST = 300, 5000
_SAME_DISTRIBUTION = 1e-5  # a step that changes no log weight by more changes no variance by a larger share
_NEAR_THE_SOLUTION = 0.1
_RIDGE_GROWTH = 100.0 ** np.arange(8)

# Until it has freed one large block, glibc returns each mid-sized array to the system. The page faults that follow
# double the time of a small solve.
np.empty(2**23, np.uint8)


def _affordable(cells: float) -> int:
    """Large work spaces only save time, so they take no more than half of the limit `memory`."""
    return int(min(cells, limits.maximum("memory") / (2 * _BYTES_A_CELL)))


class Curvature:
    """The Hessian H at a point.

    Small systems are solved directly. Large ones get conjugate gradients, until those fail once: then `direct` is set,
    and H is formed in batches, or, on a thin circuit, kept implicit in a sparse factorisation. Reals are always solved
    directly.
    """

    def __init__(self, point: Point, direct: bool = False) -> None:
        self.point, self._precision = point, point.dual.precision
        rows, engine = point.dual.size, point.dual.engine
        self._in_one_pass = self._thin = False
        if isinstance(engine, Circuit):
            most_cells = _CHEAP_CELLS if rows <= _CHEAP_ROWS else _ONE_PASS_CELLS if rows <= _ONE_PASS_ROWS else 0
            self._in_one_pass = (
                rows * engine.option_count <= _affordable(most_cells) or point.multipliers.dtype == object
            )
            thin = engine.choice_count <= _THIN_CHOICES * rows and engine.option_count <= _THIN_OPTIONS * rows
            self._thin = thin and rows > _ONE_PASS_ROWS and not self._in_one_pass
        self.direct = direct or self._in_one_pass or rows <= _ALWAYS_DIRECT
        self._factored: tuple[bytes, Callable[[Floats], Floats]] | None = None

    def moved_to(self, point: Point) -> Curvature:
        """The Hessian at another point. After the last short step, the matrix is still the same."""
        moved = Curvature(point, self.direct)
        if vars(self).get("_estimate"):
            moved._estimate = self._estimate
        if "_matrix" in vars(self) and point.error <= tolerances.TARGET and point.multipliers.dtype != object:
            step = point.dual.transposed @ (point.multipliers - self.point.multipliers)
            if highest(point.dual.engine, np.abs(step)) < _SAME_DISTRIBUTION:
                moved._matrix = self._matrix
        return moved

    @property
    def can_be_direct(self) -> bool:
        return self._thin or self.point.dual.size <= _MOST_MATRIX_ROWS

    @property
    def _explicit(self) -> bool:
        return self.direct and not self._thin

    @cached_property
    def _estimate(self) -> Estimate | None:
        """It is made near the solution, where the Hessian hardly changes any more."""
        return Estimate.at(self.point) if self.point.error < _NEAR_THE_SOLUTION else None

    @cached_property
    def _matrix(self) -> Numbers:
        dual, flow = self.point.dual, self.point.flow
        if self._in_one_pass and isinstance(flow, Flow):
            changes = flow.centred(dual.option_rows)
            changes *= np.sqrt(flow.flows)[:, None]
            matrix = dense_product(changes.T, changes)
        else:
            width = max(1, _affordable(_BATCH_CELLS) // dual.engine.option_count)
            matrix = np.empty((dual.size, dual.size))
            for batch in (slice(start, start + width) for start in range(0, dual.size, width)):
                matrix[:, batch] = self._covariance(dual.columns(batch))
        return matrix + dual.penalty * np.eye(dual.size) if dual.penalty else matrix

    def _covariance(self, weights: Floats) -> Floats:
        limits.checkpoint("Newton's method: solving for a step, error %.1e", self.point.error)
        return self.point.dual.coefficients @ self.point.flow.covariance(weights)  # type: ignore[no-any-return]

    def times(self, vector: Numbers) -> Numbers:
        if self._explicit:
            return self._matrix @ vector
        return self._covariance(self.point.dual.transposed @ vector) + self.point.dual.penalty * vector

    @cached_property
    def scales(self) -> Numbers:
        """For each row, the size of its second moment. It is 0 where the premise is impossible."""
        dual = self.point.dual
        moments: Numbers = dual.squares @ self.point.flow.expected * dual.totals + dual.penalty
        if dual.offsets is not None:
            moments += dual.offsets**2
        return np.maximum(moments, self._matrix.diagonal()) if self._explicit else moments

    def least(self, rows: Bools) -> float:
        """The least curvature among some rows, relative to their scales. It is 0 where that is costly to know."""
        if not self._explicit or np.count_nonzero(rows) > _ONE_PASS_ROWS:
            return 0.0
        rows = rows & (self.scales > self._precision.smallest)
        scale = 1 / np.sqrt(self.scales[rows])
        return float(np.linalg.eigvalsh(self._matrix[rows][:, rows] * scale * scale[:, None]).min(initial=1))

    def solve(self, right: Numbers, rows: Bools, accuracy: float) -> Numbers:
        """The x, zero outside `rows`, for which (H + ridge)·x = right within them."""
        rows = rows & (self.scales > self._precision.smallest)
        solution = np.zeros(len(rows), right.dtype)
        if not rows.any():
            return solution
        scale = 1 / np.sqrt(self.scales[rows])
        found: Numbers | None
        if self._explicit:
            matrix = self._matrix if rows.all() else self._matrix[rows][:, rows]
            found = self._with_ridge(matrix * scale * scale[:, None], scale * right[rows])
        elif self.direct:
            if self._factored is None or self._factored[0] != rows.tobytes():
                self._factored = rows.tobytes(), self._sparse_factors(rows, scale)
            found = self._factored[1](scale * right[rows])
        else:
            found = self._by_conjugate_gradients(scale * right[rows], rows, scale, accuracy)
        if found is None:
            self.direct = True
            del self.scales
            return self.solve(right, rows, accuracy)
        solution[rows] = scale * found
        return midpoints(solution)

    def _with_ridge(self, matrix: Numbers, right: Numbers) -> Numbers:
        """Rounding can make the matrix indefinite. Then the ridge grows until the solution points downhill."""
        diagonal = matrix.diagonal().copy()
        for growth in _RIDGE_GROWTH:
            np.fill_diagonal(matrix, diagonal + self._precision.ridge * growth)
            solution = dense_solution(matrix, right)
            if solution is not None and not solution @ right < 0 and not np.isnan(float(solution[0])):
                return solution
        return np.zeros_like(right)

    def _by_conjugate_gradients(self, right: Floats, rows: Bools, scale: Floats, accuracy: float) -> Floats | None:
        """The solution, or None if a direct method is now the better way."""
        from scipy.sparse.linalg import LinearOperator, cg

        whole, size = np.zeros(len(rows)), len(scale)

        def product(vector: Floats) -> Any:
            whole[rows] = scale * vector
            return scale * self.times(whole)[rows] + self._precision.ridge * vector

        patience = 2 * size + 50 if self.can_be_direct else _PATIENCE_AT_MOST  # twice what the matrix would cost
        if self._thin:
            patience = _PATIENCE_IF_THIN
        operator = LinearOperator((size, size), product, dtype=float)
        inverse = self._estimate.inverse(rows, scale) if self._estimate else None
        found, unfinished = cg(operator, right, rtol=accuracy, maxiter=patience, M=inverse)
        return None if unfinished and self.can_be_direct else found

    def _sparse_factors(self, rows: Bools, scale: Floats) -> Callable[[Floats], Floats]:
        """Factor the system in which the choices' mean scores, and the changes of their inflows, are unknowns too."""
        from scipy.sparse.linalg import splu

        dual, flow = self.point.dual, self.point.flow
        assert isinstance(flow, Flow)
        circuit = flow.circuit
        # What all options of the root add changes no covariance, and a constant in every row would fill the matrix.
        in_root = csr_array((circuit.owner == circuit.choice_count - 1)[:, None].astype(float))
        counts = circuit.counts - in_root @ circuit.counts[[circuit.root.start]]
        scores = counts @ csr_array(dual.coefficients)[rows].T @ diags_array(scale)
        changes = block_array([[scores, -conservation(circuit)[0].T]], format="csr")
        means = csr_array((flow.shares, np.arange(circuit.option_count), circuit.starts)) @ changes
        ridge = np.pad(self._precision.ridge + dual.penalty * scale**2, (0, circuit.choice_count))
        variance = changes.T @ diags_array(flow.flows) @ changes
        for growth in _RIDGE_GROWTH:
            with suppress(RuntimeError):  # rounding has made it singular
                factors = splu(
                    block_array([[variance + diags_array(growth * ridge), means.T], [means, None]], format="csc")
                )
                break
        else:
            raise SolverError("Newton's method cannot solve for a step in floats", "inaccurate")
        return lambda right: factors.solve(np.pad(right, (0, 2 * circuit.choice_count)))[: len(right)]

    def flat_part(self, vector: Numbers, rows: Bools) -> Numbers:
        """What is left of a vector in the directions along which the arithmetic sees no curvature."""
        rows = rows & (self.scales > self._precision.smallest)
        if (
            not self.direct
            and (fresh := Estimate.at(self.point))
            and fresh.is_clearly_curved(rows, self.scales[rows] ** -0.5)
        ):
            return np.zeros_like(vector)
        vector = np.where(rows, vector, 0)
        for _ in range(2):
            if not self.direct and np.max(np.abs(vector), initial=0) > tolerances.FLAT_IF_ITERATIVE:
                vector = vector - self.solve(self.times(vector), rows, tolerances.PROBE_ACCURACY)
                # Conjugate gradients overlook rows with a rare premise, which then look flat. A factorisation does not.
                if self._thin and np.max(np.abs(vector)) > tolerances.FLAT_IF_ITERATIVE:
                    self.direct = True
        for _ in range(2 if self.direct else 0):
            vector = self.solve(self._precision.ridge * self.scales * vector, rows, 0)
        return vector
