"""Hidden constraints on a circuit that is too large for more digits, solved in floats after a change of rows.

``(rain)[0.3]`` and ``(rain | someone_ill)[0.3]`` are one row to floats, if nearly always someone is ill. Their
difference is the rule ``(rain | !someone_ill)[0.3]``, which floats solve as well as any.

To *rebase* a row is to replace it by its *remainder*: what is left of it after a regression on the other rows. Only the
remainder is computed in many digits. Rounded option by option, it becomes a count of its own, whose rounding errors are
relative to its own small size.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from maxent_cvx import limits
from maxent_cvx.arrays import Bools, Floats, Numbers
from maxent_cvx.circuits.arithmetic import digits, fractions, midpoints, product, reals
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.engines import listed
from maxent_cvx.circuits.passes import Flow
from maxent_cvx.circuits.support import weighted_counts
from maxent_cvx.circuits.theory import Doubt
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.dual import Dual, Point
from maxent_cvx.solvers.newton.curvature import Curvature
from maxent_cvx.solvers.newton.iteration import advance, start
from maxent_cvx.solvers.newton.precision import in_reals, rounded_if_small
from maxent_cvx.solvers.newton.survey import ROUNDING_CAUSE, Survey
from maxent_cvx.solvers.result import Result

MOST_OPTIONS = 500_000
_DIGITS = 400  # enough for a remainder as small as floats can hold
_LOST_DIGITS = 30  # a remainder within so many digits of the rounding is noise
_MOST_ROUNDS = 40  # each rebases one row
_MOST_STEPS = 100  # of Newton's method in a round
_MOST_REGRESSIONS = 40
_SHRINKING = 1e-2  # a regression that leaves more of a row's size has found all there is
_SMALLEST_ERROR = 1e-9  # a rebased row whose multiplier is less certain is rebased again
_VANISHING_ROUNDS, _VANISHING_MASS, _MASS_MARGIN = 2, 1e-18, 100
_SMALLEST_UNIT = 1e-100
_FEW_STEPS = 2  # a round with no more has hardly changed the distribution
_FAINT_CAUSE = "its premise is all but impossible, and too many rules are tied together to go on in more digits"


@dataclass(frozen=True, eq=False)
class _Remainder:
    """A combination of the system's rows, in reals, and what it adds in each option, in floats, which is at most 1.

    Counts are mostly 0 or 1, so a row's variance is judged by their means. `unit` is the size of a typical score here.
    """

    combination: Numbers
    scores: Floats
    unit: float


def rebased(survey: Survey) -> Result | None:
    """Carry a run on until no row is hidden, with the bounds that are tight now as equations. None if that fails."""
    if not isinstance(survey.engine, Circuit) or survey.engine.option_count > MOST_OPTIONS:
        return None
    if not survey.iteration.curvature.can_be_direct:
        return None
    with digits(_DIGITS):
        return _Rebasing(survey).result()


class _Rebasing:
    """`multipliers` are those of the system's rows so far, in reals. Only the `active` rows are solved for."""

    def __init__(self, survey: Survey) -> None:
        assert survey.system is not None
        self.first, self.system, self.circuit = survey, survey.system, listed(survey.engine)
        self.transposed = in_reals(self.system).T
        self.multipliers = reals(survey.point.multipliers)
        self.active, self.error = survey.independent, 0.0
        self._set_aside(survey.point.faint)
        self.times_rebased: Counter[int] = Counter()
        self.remainders: dict[int, _Remainder] = {}
        self.fresh: set[int] = set()  # the rows that were rebased under the present distribution
        self.history = list(survey.iteration.history)

    def result(self) -> Result | None:
        survey = Survey(None, start(self._dual()))
        for _ in range(_MOST_ROUNDS):
            if (row := self._row_to_rebase(survey)) is not None:
                if row in self.fresh or not self._rebase(row, survey.point):
                    return None
            elif survey.iteration.status is not None:
                return self._finished(survey) if survey.point.converged else None
            survey = Survey(None, advance(start(self._dual()), _MOST_STEPS))
            if survey.iteration.status == "unbounded":
                return None
            self.multipliers = midpoints(self.multipliers + self._combination(survey.point.multipliers))
            self.history += survey.iteration.history[1:]
            self._set_aside(survey.point.faint)
            if survey.iteration.steps > _FEW_STEPS:
                self.fresh.clear()
        return None

    def _set_aside(self, rows: Bools, error: float = tolerances.FAINT_ERROR) -> None:
        """Leave rows unmet that only negligible worlds have a part in. That moves a probability by `error` at most."""
        if rows.any():
            self.error, self.active = max(self.error, error), self.active & ~rows

    def _weights(self, multipliers: Numbers) -> Numbers:
        return fractions(self.transposed @ multipliers)  # type: ignore[no-any-return]

    def _dual(self) -> Dual:
        """The dual from the multipliers so far. A remainder is the difference of two counts, its two signs."""
        circuit, size, rows = self.circuit, len(self.system.rows), list(self.remainders)
        scores = circuit.log_weight + weighted_counts(circuit, self._weights(self.multipliers))
        coefficients = diags_array((~np.isin(np.arange(size), rows)).astype(float)) @ self.system.coefficients
        if rows:
            units = np.array([remainder.unit for remainder in self.remainders.values()])
            columns = np.column_stack([remainder.scores for remainder in self.remainders.values()]) / units
            signs = csr_array(np.maximum(np.hstack([columns, -columns]), 0))
            circuit = replace(circuit, counts=hstack([circuit.counts, signs], format="csr"))
            own = csr_array((units, (rows, range(len(rows)))), (size, len(rows)))
            coefficients = hstack([coefficients, own, -own])
        coefficients = csr_array(diags_array(self.active.astype(float)) @ coefficients)
        return Dual(circuit, coefficients, scores, np.full(size, -np.inf), np.full(size, np.inf))

    def _combination(self, amounts: Floats) -> Numbers:
        """Amounts of the rebased rows as a combination of the system's."""
        combination = reals(np.where(np.isin(np.arange(len(amounts)), list(self.remainders)), 0, amounts))
        for row, remainder in self.remainders.items():
            combination += remainder.combination * float(amounts[row])
        return midpoints(combination)

    def _row_to_rebase(self, survey: Survey) -> int | None:
        """The weightiest row of a flat direction, or else a remainder that has lost its accuracy."""
        if survey.hidden.any():
            return int(np.argmax(survey.hidden * np.abs(survey.flat) * np.sqrt(survey.iteration.curvature.scales)))
        if survey.iteration.status is None:
            return None
        stale = (row for row in self.remainders if row not in self.fresh)
        return next((row for row in stale if abs(survey.error[row]) > _SMALLEST_ERROR), None)

    def _rebase(self, row: int, point: Point) -> bool:
        """Regress a row on the others until its size settles. False if nothing but rounding is left of it."""
        curvature, others = Curvature(point, direct=True), self.active & (np.arange(len(self.active)) != row)
        precise = Flow(self.circuit, reals(point.flow.log_shares))
        combination, size = self._combination(np.arange(len(others)) == row), np.inf
        for _ in range(_MOST_REGRESSIONS):
            limits.checkpoint("separating rules that nearly repeat each other")
            weights = midpoints(self.transposed @ combination)
            centred = precise.centred(product(self.circuit.counts, weights))
            centred[self.circuit.root] += weights @ precise.expected
            magnitudes = midpoints(np.abs(centred))
            largest = magnitudes.max()
            if not largest > np.abs(weights).max() * reals(10) ** (_LOST_DIGITS - _DIGITS):
                return False
            combination, scores = midpoints(combination / largest), np.array(centred / largest, float)
            # Sizes are compared before scaling, since a remainder that is small everywhere also shrinks.
            left = precise.flows @ magnitudes
            settled, size = left > _SHRINKING * size, left / largest
            if settled or size < tolerances.FAINT:
                unit = max(_SMALLEST_UNIT, float(precise.flows @ magnitudes**2 / (left * largest)))
                self.remainders[row] = _Remainder(combination, scores, unit)
                self.fresh.add(row)
                self.times_rebased[row] += 1
                # Worlds that keep vanishing are most likely null, which no number of rounds would reach.
                mass = float(size) / unit
                if size < tolerances.FAINT or (self.times_rebased[row] >= _VANISHING_ROUNDS and mass < _VANISHING_MASS):
                    self._set_aside(np.arange(len(others)) == row, max(tolerances.FAINT_ERROR, _MASS_MARGIN * mass))
                return True
            covariances = point.dual.coefficients @ point.flow.covariance_with(scores)
            combination = midpoints(combination - self._combination(curvature.solve(covariances, others, 0)))
        return False

    def _finished(self, survey: Survey) -> Result | None:
        """The result, if the bounds were rightly taken as tight and as slack."""
        weights, multipliers = self._weights(self.multipliers), np.array(self.multipliers, float)
        if (self.system.inequalities & (multipliers < 0)).any():
            return None
        scores = self.circuit.log_weight + weighted_counts(self.circuit, weights)
        slack = Point(replace(Dual.of(self.system, self.circuit), scores=scores), np.zeros(len(multipliers)))
        if (slack.tight & ~self.first.point.tight).any():
            return None
        shift = dict(enumerate(self._weights(self._combination(survey.error))))
        doubts = [Doubt(shift, ROUNDING_CAUSE, survey.error_spread)]
        if self.error:
            doubts.append(Doubt(dict.fromkeys(shift, 0.0), _FAINT_CAUSE, log_error=math.log(self.error)))
        result = replace(survey.iteration, history=tuple(self.history)).result()
        return replace(result, multipliers=multipliers, weights=rounded_if_small(weights), doubts=tuple(doubts))
