"""Linear programs in floats, by the simplex method of HiGHS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.sparse import block_array, csc_array, diags_array, eye_array, hstack

from maxent_cvx import limits
from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.pricing import best_world
from maxent_cvx.errors import SolverError
from maxent_cvx.programs.flows import conservation
from maxent_cvx.programs.system import Row
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.linear.columns import generate_worlds
from maxent_cvx.solvers.linear.floats import FloatPolytope

OPTIONS = {
    "output_flag": False,
    "simplex_strategy": 4,  # the primal method, which starts warm after a change of objective
    "primal_feasibility_tolerance": tolerances.HIGHS_FEASIBILITY,
    "dual_feasibility_tolerance": tolerances.HIGHS_FEASIBILITY,
    "small_matrix_value": tolerances.HIGHS_SMALLEST_ENTRY,
}
_SMOOTHINGS = (0.8, 0.4, 0.0)  # the weight of the best duals so far in the prices, in the order of trial
_FIRST_PENALTY, _PENALTY_GROWTH, _HIGHEST_PENALTY = 4.0, 16, 1e6  # for missing a row
_WIDE_OPTIONS = 3000  # and twice the square of the rows
_ROOM = 1e5  # how far a correction may move a variable


def _solver() -> Any:
    import highspy

    highs = highspy.Highs()
    for name, value in OPTIONS.items():
        highs.setOptionValue(name, value)
    return highs


def _add_columns(highs: Any, columns: Any) -> None:
    """Variables from 0 up."""
    columns = csc_array(columns)
    zeros = np.zeros(size := columns.shape[1])
    highs.addCols(size, zeros, zeros, zeros + np.inf, columns.nnz, columns.indptr, columns.indices, columns.data)


class _HighsPolytope(FloatPolytope):
    def __init__(self, circuit: Circuit, rows: Sequence[Row], extras: int) -> None:
        super().__init__(circuit, rows, extras)
        self._highs = _solver()

    def _add_rows(self, inflows: Floats) -> None:
        lower = np.concatenate([np.zeros(len(self.signed)), inflows])
        upper = np.concatenate([np.where(self.signed, np.inf, 0), inflows])
        self._row_bounds = lower, upper
        self._highs.addRows(len(lower), lower, upper, 0, [], [], [])

    def _set_costs(self, costs: Floats) -> None:
        """HiGHS minimises the negated costs, so that the multipliers of inequalities are not positive."""
        self._highs.changeColsCost(len(costs), np.arange(len(costs)), -costs)

    def _run(self) -> Any:
        self._highs.setOptionValue("time_limit", self._highs.getRunTime() + max(limits.seconds_left(), 0))
        self._highs.run()
        limits.checkpoint("solving a linear program")
        if (status := self._highs.modelStatusToString(self._highs.getModelStatus())) != "Optimal":
            raise SolverError(f"HiGHS stopped with the status '{status}'", "inaccurate")
        return self._highs.getSolution()


class FlowPolytope(_HighsPolytope):
    """A variable for each option. With `units`, the flows are measured in these, which helps with rare events."""

    def __init__(self, circuit: Circuit, rows: Sequence[Row], extras: int = 0, units: Floats | None = None) -> None:
        super().__init__(circuit, rows, extras)
        flows, inflows = conservation(circuit)
        stated = self.matrix[:, : self._counts] @ circuit.counts.T
        self._units = np.concatenate([np.ones(circuit.option_count) if units is None else units, np.ones(extras)])
        matrix = block_array([[stated, self.matrix[:, self._counts :]], [flows, None]]) @ diags_array(self._units)
        self._scales = np.ones(matrix.shape[0])
        if units is not None:
            self._scales /= np.maximum(abs(matrix).max(axis=1).toarray(), tolerances.SMALLEST)
        self._add_rows(inflows * self._scales[len(rows) :])
        self._scaled = diags_array(self._scales) @ matrix
        _add_columns(self._highs, self._scaled)

    def _optimum(self) -> Floats:
        circuit, own, extras = self.circuit, *np.split(self._costs, [self._counts])
        costs = np.concatenate([circuit.counts @ own, extras]) * self._units
        largest = np.max(np.abs(costs)) or 1.0
        self._set_costs(costs / largest)
        solution = self._run()
        self.duals = self._signed(largest * self._scales * solution.row_dual)
        self._values = np.maximum(solution.col_value, 0)
        return self._expected()

    def refined(self, magnification: float) -> Floats:
        """The last point, corrected by solving for its magnified errors (Gleixner, Steffy and Wolter)."""
        (lower, upper), reached, values = self._row_bounds, self._scaled @ self._values, self._values
        try:
            self._set_bounds(
                magnification * (lower - reached), magnification * (upper - reached), magnification * values
            )
            self._values = np.maximum(values + np.array(self._run().col_value) / magnification, 0)
        finally:
            self._set_bounds(lower, upper, np.zeros(len(values)))
        return self._expected()

    def _set_bounds(self, lower: Floats, upper: Floats, room: Floats) -> None:
        self._highs.changeRowsBounds(len(lower), np.arange(len(lower)), np.maximum(lower, -_ROOM), upper)
        self._highs.changeColsBounds(len(room), np.arange(len(room)), -np.minimum(room, _ROOM), room + np.inf)

    def _expected(self) -> Floats:
        flows, extras = np.split(self._values * self._units, [self.circuit.option_count])
        return np.concatenate([self._expected_of(flows), extras])


class WorldPolytope(_HighsPolytope):
    """A variable for each of a few worlds, which max passes add as they are needed (Dantzig and Wolfe)."""

    def __init__(self, circuit: Circuit, rows: Sequence[Row], extras: int = 0) -> None:
        super().__init__(circuit, rows, extras)
        self._own = self.matrix[:, : self._counts].toarray()
        self._worlds: list[Floats] = []
        self._known: set[bytes] = set()
        self._penalty = _FIRST_PENALTY
        # Until there are enough worlds, the rows may be missed at a price.
        misses = eye_array(len(rows))
        self._add_rows(np.ones(1))
        _add_columns(self._highs, hstack([self.matrix[:, self._counts :], misses, -misses]))
        self._add_world(best_world(circuit, np.zeros(self._counts)), 0.0)

    def _add_world(self, counts: Floats, cost: float) -> None:
        column = np.append(self._own @ counts, 1)
        self._highs.addCol(-cost, 0, np.inf, len(column), np.arange(len(column)), column)
        self._worlds.append(counts)
        self._known.add(counts.tobytes())

    def _optimum(self) -> Floats:
        own, extras = np.split(self._costs, [self._counts])
        misses = 2 * len(self.signed)
        while True:
            self._set_costs(np.concatenate([extras, np.full(misses, -self._penalty), self._worlds @ own]))
            self._solution = self._run()
            self._centre, self._lowest = np.zeros(len(self.signed)), np.inf
            generate_worlds(self.circuit, self, "solving a linear program")
            amounts = np.maximum(self._solution.col_value, 0)
            values, missed, masses = np.split(amounts, [len(extras), len(extras) + misses])
            if missed.sum() < tolerances.ROWS_MET or self._penalty > _HIGHEST_PENALTY:
                return np.concatenate([masses / masses.sum() @ self._worlds, values])
            self._penalty *= _PENALTY_GROWTH

    def prices(self) -> Iterator[Floats]:
        """Worlds are sought near the `_centre`, the duals with the lowest ceiling so far. That damps their swings."""
        self.duals, self._value = self._signed(self._solution.row_dual), -self._highs.getObjectiveValue()
        for smoothing in _SMOOTHINGS:
            self._trial = smoothing * self._centre + (1 - smoothing) * self.duals
            yield self._gains(self._trial)
            if self._gap_is_closed:
                self.duals = self._centre
                return

    @property
    def _gap_is_closed(self) -> bool:
        return bool(self._lowest - self._value <= tolerances.OPTIMALITY_GAP * (1 + abs(self._value)))

    def admit(self, world: Floats) -> bool:
        if (ceiling := float(self._gains(self._trial) @ world)) < self._lowest:
            self._centre, self._lowest = self._trial, ceiling
        improves = self._gains(self.duals) @ world > self._value + tolerances.OPTIMALITY_GAP
        if self._gap_is_closed or not improves or world.tobytes() in self._known:
            return False
        self._add_world(world, float(self._costs[: self._counts] @ world))
        self._solution = self._run()
        return True


def is_wide(circuit: Circuit, rows: int) -> bool:
    """Whether generating worlds is likely to be faster than a variable for each option."""
    return circuit.option_count > _WIDE_OPTIONS + 2 * rows**2


def float_polytope(circuit: Circuit, rows: Sequence[Row], extras: int = 0) -> FloatPolytope:
    return (WorldPolytope if is_wide(circuit, len(rows)) else FlowPolytope)(circuit, rows, extras)
