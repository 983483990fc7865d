"""What an arithmetic can tell of the point at which Newton's method stopped.

A small gradient g does not bound an answer: the multipliers are off by H⁻¹g, and the Hessian H may be almost flat. A
flat direction is an exact redundancy, which does no harm, or else a *hidden* constraint, which the run has not met.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Numbers
from maxent_cvx.circuits.circuit import Engine
from maxent_cvx.circuits.pricing import highest
from maxent_cvx.programs.system import System
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.dual import Point
from maxent_cvx.solvers.newton.iteration import Iteration
from maxent_cvx.solvers.redundancy import MOST_ROWS, repeated_in_tables, repeated_in_worlds

ROUNDING_CAUSE = "rounding leaves the weights of the rules too uncertain"


@lru_cache(maxsize=8)
def _noise(size: int) -> Floats:
    return np.random.default_rng(0).standard_normal(size)


@dataclass(frozen=True, eq=False)
class Survey:
    """Each finding is made on first use. Redundancies are sought only with the `system` of the iteration's rows."""

    system: System | None
    iteration: Iteration

    @property
    def point(self) -> Point:
        return self.iteration.point

    @property
    def engine(self) -> Engine:
        return self.point.dual.engine

    @property
    def _random(self) -> Floats:
        return _noise(self.point.dual.size)

    def _probe(self, rows: Bools) -> Floats:
        """The flat part of a random vector. It is 0 just where these rows are clearly independent."""
        return np.array(self.iteration.curvature.flat_part(self._random, rows), float)

    def involved(self, probe: Floats) -> Bools:
        """The rows that take part in a flat direction."""
        direct = self.iteration.curvature.direct
        return np.abs(probe) > (tolerances.FLAT_IF_DIRECT if direct else tolerances.FLAT_IF_ITERATIVE)

    @cached_property
    def flat(self) -> Floats:
        """A random flat direction among the tight rows."""
        return self._probe(self.point.tight)

    @cached_property
    def _without_repeats(self) -> tuple[Bools, Floats]:
        """The tight rows but for those that repeat others exactly, and a random flat direction among them."""
        system, rows, probe = self.system, self.point.tight.copy(), self.flat
        if system is None:
            return rows, probe

        def drop(search: Callable[[System, Engine, Sequence[int]], list[int]], groups: Sequence[Ints]) -> bool:
            nonlocal probe
            # Of dependent rows the last goes. It should be the weightiest: the others are then clearly independent.
            weight = np.abs(probe) * np.sqrt(np.array(self.iteration.curvature.scales, float))
            ordered = (sorted(group.tolist(), key=weight.__getitem__) for group in groups)
            repeated = [row for group in ordered for row in search(system, self.engine, group)]
            if repeated:
                rows[repeated] = False
                probe = self._probe(rows)
            return bool(repeated)

        if self.involved(probe).any():
            drop(repeated_in_tables, [np.flatnonzero(self.involved(probe))])
        while self.involved(probe).any() and drop(repeated_in_worlds, self._neighbourhoods(self.involved(probe))):
            pass
        if self.involved(probe).any():
            # A row's part in a redundancy can be too small for the probe to show.
            drop(repeated_in_worlds, [np.flatnonzero(rows)])
        return rows, probe

    def _neighbourhoods(self, rows: Bools) -> list[Ints]:
        """Some rows in groups that one elimination can take. Those of a group are near each other in the circuit."""
        positions = np.flatnonzero(rows)
        if len(positions) > MOST_ROWS:
            first_options = (abs(self.point.dual.coefficients[positions]) @ self.engine.counts.T != 0).argmax(axis=1)
            positions = positions[np.argsort(first_options, kind="stable")]
        return np.array_split(positions, -(-len(positions) // MOST_ROWS))

    @property
    def independent(self) -> Bools:
        """The tight rows, less those that repeat others exactly."""
        return self._without_repeats[0]

    @property
    def hidden(self) -> Bools:
        """The rows that take part in a flat direction that is no redundancy."""
        return self.involved(self._without_repeats[1])

    @cached_property
    def blind(self) -> bool:
        """Whether some hidden direction is so flat that a step in floats says nothing of the error along it."""
        return bool(self.hidden.any()) and self.iteration.curvature.least(self.independent) < tolerances.RESOLVED

    def _step(self, rows: Bools) -> Numbers:
        point = self.point
        noise = tolerances.NOISE * point.dual.precision.rounding * point.sizes * self._random
        return self.iteration.curvature.solve(noise - point.gradient, rows, tolerances.STEP_ACCURACY)

    @cached_property
    def drift(self) -> Floats:
        """One more Newton step, for a gradient with as much noise as rounding may have left in it."""
        return np.array(self._step(self.point.tight), float)

    @cached_property
    def error(self) -> Floats:
        """The same step among the independent rows: to first order, the error of the multipliers."""
        if (self.independent == self.point.tight).all():
            return self.drift
        return np.array(self._step(self.independent), float)

    def depth(self, direction: Floats) -> float:
        """How far below its expected value a combination of rows falls in the worst world."""
        expected = float(direction @ self.point.gradient)
        return expected + highest(self.engine, -(self.point.dual.transposed @ direction))

    @cached_property
    def drift_spread(self) -> float:
        return self._spread(self.drift)

    @cached_property
    def error_spread(self) -> float:
        return self.drift_spread if self.error is self.drift else self._spread(self.error)

    def _spread(self, direction: Floats) -> float:
        """A bound on how much a change of the multipliers changes any log probability, conditional ones too."""
        return 2 * highest(self.engine, np.array(np.abs(self.point.dual.transposed @ direction), float))

    @cached_property
    def plain(self) -> bool:
        """Whether floats have done all that more digits could: the run converged, and nothing is hidden or faint."""
        point = self.point
        if not point.converged or point.faint.any():
            return False
        return np.max(np.abs(point.multipliers), initial=0) <= tolerances.LARGE_MULTIPLIER and not self.hidden.any()
