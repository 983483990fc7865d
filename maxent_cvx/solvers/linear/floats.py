"""Linear programs over all distributions, in floats. Callers check the answers with `ceiling`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.passes import Flow
from maxent_cvx.circuits.pricing import highest
from maxent_cvx.programs.system import Row, Terms
from maxent_cvx.solvers import tolerances


class FloatPolytope:
    """Like `ExactPolytope`. After `maximise`, `duals` has a multiplier for each row."""

    def __init__(self, circuit: Circuit, rows: Sequence[Row], extras: int = 0) -> None:
        self.circuit, self._counts = circuit, circuit.counts.shape[1]
        entries = [(float(c), at, count) for at, row in enumerate(rows) for count, c in row.terms.items()]
        data, *places = np.array(entries).reshape(-1, 3).T
        self.matrix = csr_array((data, np.array(places, int)), (len(rows), self._counts + extras))
        self.signed = np.array([row.bound is not None for row in rows], bool)
        self.duals = np.zeros(len(rows))

    def maximise(self, objective: Terms) -> Floats:
        """The expected counts of a true distribution, which may miss the rows a little, and the extras."""
        self._costs = np.zeros(self.matrix.shape[1])
        self._costs[list(objective)] = list(objective.values())
        return self._optimum()

    def _optimum(self) -> Floats:
        raise NotImplementedError

    @property
    def ceiling(self) -> float:
        """What the duals prove about the last maximum. Their error in the extras is not counted."""
        return highest(self.circuit, self._gains(self.duals))

    def _gains(self, duals: Floats) -> Floats:
        return (self._costs + duals @ self.matrix)[: self._counts]  # type: ignore[no-any-return]

    def _signed(self, duals: Sequence[float] | Floats) -> Floats:
        found = np.array(duals[: len(self.signed)])
        return np.where(self.signed, np.maximum(found, 0), found)

    def _expected_of(self, flows: Floats) -> Floats:
        """The flows' shares are a distribution, even where the flows are not quite conserved."""
        circuit, flows = self.circuit, np.maximum(flows, 0) + tolerances.SMALLEST
        shares = flows / np.add.reduceat(flows, circuit.starts[:-1])[circuit.owner]
        return Flow(circuit, np.log(shares)).expected
