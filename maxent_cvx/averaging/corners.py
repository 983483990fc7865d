"""A second bound on a box: the Lagrangian relaxation of vᵢ = xᵢ·dᵢ, which is convex in x and so highest at a corner.

McCormick's envelopes let each premise's mass stray for free; here straying costs entropy, so the bound is far lower on
small boxes. Any multipliers give a valid bound. Good ones come from the first-order program at the box's centre.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.averaging.envelopes import Box
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.passes import log_sum
from maxent_cvx.logic.worlds import grid

_MOST_CELLS = 2**20  # corners × options
_LEAST_MASS = 1e-6  # any positive mass gives a valid bound, and a smaller one a useless one


class Expansion:
    """The rows of a box's sides, and those of each rule's sum of xᵢ ≈ cᵢ + (vᵢ − cᵢ·dᵢ)/massᵢ, at the centre c."""

    def __init__(self, box: Box, masses: Floats) -> None:
        instances, centre = box.instances, (box.lower + box.upper) / 2
        self.box, self._masses = box, np.maximum(masses, _LEAST_MASS)
        sums = instances.members @ (
            (instances.verifying - centre[:, None] * instances.supposing) / self._masses[:, None]
        )
        self.matrix: Floats = np.concatenate([*box.sides, sums, -sums])
        totals = instances.members @ centre
        self.offsets: Floats = np.concatenate(
            [np.zeros(2 * len(centre)), totals - instances.least, instances.most - totals]
        )

    def _prices(self, multipliers: Floats) -> Floats:
        """For each instance, the multiplier of its rule's sum. These rows' own multipliers come last."""
        rules = len(self.box.instances.members)
        return (multipliers[-2 * rules : -rules] - multipliers[-rules:])[self.box.instances.rules]

    def excess(self, weights: Floats, multipliers: Floats) -> float:
        """What the worst corner adds to the program's dual value, given the `weights` of its product form.

        The expansion misses xᵢ by (xᵢ − cᵢ)·(massᵢ − dᵢ)/massᵢ, which at a corner is linear in the counts.
        """
        box, case = self.box, self.box.instances.case
        strays = self._prices(multipliers) * (box.upper - box.lower) / 2
        chosen = np.flatnonzero(strays)
        if 2 ** len(chosen) * case.engine.option_count > _MOST_CELLS or not isinstance(case.engine, Circuit):
            return math.inf
        shifts = _corners(len(chosen)) * strays[chosen, None]
        changes = case.counts @ (box.instances.supposing[chosen] / self._masses[chosen, None]).T
        scores = (case.engine.log_size + case.counts @ weights)[:, None] - changes @ shifts
        totals = log_sum(case.engine, scores)[1][-1] + shifts.sum(axis=0)
        return float(totals[1:].max() - totals[0])


@functools.cache
def _corners(size: int) -> Floats:
    """A column for the centre of the cube from −1 to 1, and one for each corner."""
    return np.column_stack([np.zeros(size), np.where(grid((2,) * size), 1, -1)])
