"""The Hessian as estimated from sampled worlds. Where its products are costly, that saves most of them."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.circuits.contraction import DenseFlow
from maxent_cvx.solvers.dual import Point

_WORLDS_A_ROW = 100  # the eigenvalues are then right to within about a fifth
_FEWEST_WORLDS = 4000
_OFTEN = 100  # a row whose terms are expected less often among the worlds is not estimated
_RIDGE = 1e-2
_CLEARLY_CURVED = 2e-2  # worlds that are drawn show so much variance only along a direction that is far from flat


class Estimate:
    """The covariance of the rows in some worlds. It steers conjugate gradients, and can rule out flat directions."""

    def __init__(self, point: Point, flow: DenseFlow, size: int) -> None:
        dual = point.dual
        increments = csr_array(flow.engine.counts @ dual.transposed)
        values = (flow.sampled_options(size, np.random.default_rng(0)) @ increments).toarray()
        values -= values.mean(axis=0)
        self.matrix: Floats = values.T @ values / size + dual.penalty * np.eye(dual.size)
        # By Cauchy and Schwarz, this is about the probability that a row's terms are not all 0.
        self.seen: Bools = size * point.sizes**2 > _OFTEN * (dual.squares @ flow.expected) * dual.totals

    @classmethod
    def at(cls, point: Point) -> Estimate | None:
        """None unless drawing the worlds costs less than a few products."""
        if not isinstance(flow := point.flow, DenseFlow):
            return None
        schedule, size = flow.engine.schedule, max(_FEWEST_WORLDS, _WORLDS_A_ROW * point.dual.size)
        return cls(point, flow, size) if size * len(schedule.steps) < 2 * schedule.stored else None

    def _scaled(self, rows: Bools, scale: Floats) -> Floats:
        """The matrix of some rows, in which those that are seldom seen have variance 1 and no covariance."""
        seen = self.seen[rows]
        return np.where(seen & seen[:, None], self.matrix[rows][:, rows] * scale * scale[:, None], np.eye(len(scale)))

    def inverse(self, rows: Bools, scale: Floats) -> Floats:
        return np.asarray(np.linalg.inv(self._scaled(rows, scale) + _RIDGE * np.eye(len(scale))), float)

    def is_clearly_curved(self, rows: Bools, scale: Floats) -> bool:
        return bool(
            self.seen[rows].all() and np.linalg.eigvalsh(self._scaled(rows, scale)).min(initial=1) > _CLEARLY_CURVED
        )
