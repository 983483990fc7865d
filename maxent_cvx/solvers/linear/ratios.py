"""The highest value of E[V] / E[V + F] over all models, by linear programs: mostly Dinkelbach's sequence of them.

Floats find it fast, but cannot see a model in which the premise is very rare. So their answer stands only if a true
distribution attains it and the duals prove that none does better. Otherwise it is found in exact arithmetic.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.circuits.passes import Flow
from maxent_cvx.circuits.pricing import highest
from maxent_cvx.errors import SolverError
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.programs.system import System
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.linear.choice import proved
from maxent_cvx.solvers.linear.floats import FloatPolytope
from maxent_cvx.solvers.linear.highs import FlowPolytope, float_polytope, is_wide
from maxent_cvx.solvers.linear.interior import InteriorPolytope
from maxent_cvx.solvers.linear.simplex import MOST_EXACT_ROWS, ExactPolytope

_MOST_ROUNDS = 50
_LONG = 2000  # options: with more, the interior-point method is the faster
_MAGNIFICATIONS = (1e6, 1e12)  # of a point's errors, to correct it by another solve
_FEW_BINDING = 10  # so few rows are solved exactly sooner than floats bound the premise
_UNIT_ABOVE_FLOW = 1e3  # rescaled, an option's unit is so many times its flow in the maximum-entropy model
_SMALLEST_UNIT = 1e-250
_FINEST_SCALE = 100  # steps of a mean's range: with more, the error of floats is too large a part of one
_SHORT_FRACTION = 10**7


class Ratios:
    """The models of a system, on the circuit of their support. `flow` is the one of maximum entropy.

    The `hidden` rows nearly repeat each other. With any, floats take distributions for models that are none. Their
    duals still bound a ratio from outside, which is enough where the rules leave it just one value.
    """

    def __init__(self, system: System, flow: Flow, hidden: Bools) -> None:
        self.system, self.flow, self.circuit, self.hidden = system, flow, flow.circuit, np.flatnonzero(hidden)

    def interval(self, verifying: int, falsifying: int) -> tuple[Fraction | float, Fraction | float]:
        """The lowest and the highest ratio for the counts at these positions. One of them must occur."""
        lower, upper = 1 - self._highest(falsifying, verifying), self._highest(verifying, falsifying)
        return min(lower, upper), upper

    def _highest(self, verifying: int, falsifying: int) -> Fraction | float:
        occurring = self.circuit.occurring
        if not (occurring[verifying] and occurring[falsifying]):
            return float(occurring[verifying])

        def attempts() -> Iterator[Callable[[], Fraction | float | None]]:
            if self._total(verifying) > _FINEST_SCALE:
                return
            thin = not is_wide(self.circuit, len(self.system.rows))
            if thin and not len(self.hidden) and self.circuit.option_count > _LONG:
                yield lambda: self._in_floats(self._interior, verifying, falsifying)
            if not len(self.hidden) or len(self.system.rows) > MOST_EXACT_ROWS:
                yield lambda: self._in_floats(self._floats, verifying, falsifying)
            if thin and not len(self.hidden):
                yield lambda: self._in_floats(self._rescaled, verifying, falsifying)

        what = f"this bound to {tolerances.BOUND_ERROR:g}"
        return proved(what, len(self.system.rows), attempts(), lambda: _exactly(self._exact, verifying, falsifying))

    def _total(self, position: int) -> int:
        count = self.system.theory.counts[position]
        return count.total if isinstance(count, Count) else 1

    @cached_property
    def _exact(self) -> ExactPolytope:
        return ExactPolytope(self.circuit, self.system.rows)

    @cached_property
    def _floats(self) -> FloatPolytope:
        return float_polytope(self.circuit, self.system.rows)

    @cached_property
    def _interior(self) -> FloatPolytope:
        return InteriorPolytope(self.circuit, self.system.rows)

    @cached_property
    def _rescaled(self) -> FloatPolytope:
        units = np.clip(_UNIT_ABOVE_FLOW * self.flow.flows, _SMALLEST_UNIT, 1)
        return FlowPolytope(self.circuit, self.system.rows, units=units)

    def _in_floats(self, polytope: FloatPolytope, verifying: int, falsifying: int) -> Fraction | float | None:
        both = [verifying, falsifying]
        if not self.flow.expected[both].sum():
            return None
        ratio = self._attained(polytope, verifying, falsifying)
        if ratio > 1 - tolerances.NO_GAIN:
            return 1.0
        # In every model E[V] − ratio · E[V + F] is at most the ceiling, which proves little if the premise can be rare.
        ceiling, binding = polytope.ceiling, np.flatnonzero(np.abs(polytope.duals) > tolerances.BINDING_DUAL)
        lowest_premise = -highest(self.circuit, -np.isin(np.arange(len(self.flow.expected)), both).astype(float))
        if not lowest_premise and len(binding) > _FEW_BINDING:
            polytope.maximise(dict.fromkeys(both, -1))
            lowest_premise = -polytope.ceiling
        if ceiling + tolerances.CEILING_ROUNDING <= tolerances.BOUND_ERROR * lowest_premise:
            return ratio
        # Floats give no dual to a row that they cannot see.
        rare = np.flatnonzero(abs(self.system.coefficients) @ self.flow.expected < tolerances.BOUND_ERROR)
        binding = np.unique(np.concatenate([binding, self.hidden, rare]))
        if len(binding) > MOST_EXACT_ROWS:
            return None
        # The rows that have a dual give an outer bound by themselves.
        relaxed = ExactPolytope(self.circuit, [self.system.rows[at] for at in binding])
        below = Fraction(max(0, ratio - tolerances.HEAD_START)).limit_denominator(_SHORT_FRACTION)
        outer = _exactly(relaxed, verifying, falsifying, below)
        return outer if abs(outer - ratio) <= tolerances.BOUND_ERROR else None

    def _attained(self, polytope: FloatPolytope, verifying: int, falsifying: int) -> float:
        """The highest ratio that floats find a model for. The polytope is left with the duals of the try to beat it."""
        both, point = [verifying, falsifying], self.flow.expected
        total = self._total(verifying)
        if isinstance(polytope, InteriorPolytope):
            point = polytope.best_ratio(verifying, falsifying)
            if not self._is_model(point, point[both].sum() / total):
                raise SolverError("the interior point is no model", "inaccurate")
            ratio = float(point[verifying] / point[both].sum())
            return 1.0 if ratio > 1 - tolerances.BOUND_ERROR else ratio  # it never quite reaches the end
        for _ in range(_MOST_ROUNDS):
            ratio = float(point[verifying] / point[both].sum())
            if ratio > 1 - tolerances.NO_GAIN:
                break
            point = polytope.maximise({verifying: 1 - Fraction(ratio), falsifying: -Fraction(ratio)})
            if len(self.hidden):
                break
            for magnification in _MAGNIFICATIONS:
                better = point[verifying] > ratio * point[both].sum()
                if (
                    better
                    and isinstance(polytope, FlowPolytope)
                    and not self._is_model(point, point[both].sum() / total)
                ):
                    point = polytope.refined(magnification)
            premise = point[both].sum()
            if point[verifying] - ratio * premise <= tolerances.NO_GAIN * premise or not self._is_model(
                point, premise / total
            ):
                break
        return ratio

    def _is_model(self, point: Floats, premise: float) -> bool:
        """Whether the rows hold, measured against their own terms and against the query's premise."""
        system = self.system
        errors = system.coefficients @ point
        errors[system.inequalities & (errors > 0)] = 0
        sizes = abs(system.coefficients) @ (point + min(1.0, premise) * self.flow.expected)
        # Where exact arithmetic can take over, floats must do better.
        allowed = tolerances.BOUND_ERROR if len(system.rows) > MOST_EXACT_ROWS else tolerances.HIGHS_FEASIBILITY
        return premise > tolerances.FAINT and bool(np.all(np.abs(errors) <= allowed * sizes + tolerances.SMALLEST))


def _exactly(polytope: ExactPolytope, verifying: int, falsifying: int, ratio: Fraction = Fraction(0)) -> Fraction:
    """The highest ratio, or `ratio` if none is higher."""
    while ratio < 1:
        point = polytope.maximise({verifying: 1 - ratio, falsifying: -ratio})
        premise = point[verifying] + point[falsifying]
        if point[verifying] <= ratio * premise:
            break
        ratio = point[verifying] / premise
    return ratio
