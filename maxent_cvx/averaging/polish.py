"""Second-order steps along the set of models, which reach full precision and leave saddles.

With Σ = R·Rᵀ the covariance of the counts, a change dθ of the weights moves the expected counts by R·z, z = Rᵀ·dθ.
In z the entropy has the Hessian −I, and the Lagrangian −I + Rᵀ·W·R, where W is that of the constraints. No step
inverts Σ, so counts that are dependent, or too rare for floats, do no harm.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dposv, dpstrf

from maxent_cvx import limits
from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.averaging.cases import Iterate
from maxent_cvx.averaging.steps import LEAST_KEPT, Step
from maxent_cvx.circuits.passes import Flow
from maxent_cvx.solvers.tolerances import SMALLEST

# A row's error, relative to its scale.
_EXACT = 1e-14  # restoring stops here
FEASIBLE = 1e-11  # a point with no larger one is a model
_TIGHT = 1e-9  # a bound with no more slack may be pressed on

# Restoring.
_PATIENCE, _PATIENCE_IN_A_STEP = 60, 30
_MOST_SLOW_STEPS, _SLOW = 5, 0.8  # a slow step leaves this share of the error
_VANISHED = 1e-12  # of its mass at the start: a premise that falls so far is on its way to 0
_LONGEST_CHANGE = 30  # of a weight, beyond its own size
_RESTORING_TRIALS = 8
_BACKTRACKING = 3

# The tangent.
_LEAST_VARIANCE = 1e-200
_DEPENDENT_COUNTS = 1e-13  # a smaller pivot of the scaled covariance is rounding
_DEPENDENT_ROWS = 1e-9  # so is a smaller singular value of the scaled constraints
_NEARLY_DEPENDENT_ROWS = 1e-4
_VISIBLE_SPREAD = 1e-3  # a combination of scaled constraints that varies by less over all options is all but 0
_RANK = 1e-6  # an eigenvalue that counts, when ranks are compared
_FLAT = 1e-7  # curvature below this is noise
PROBE_MASS = 0.01  # given to a count, to see whether the constraints hold it down
_MOST_PROBES = 20
_ESCAPE_REACH, _LONGEST_REACH = 0.5, 1.5  # of a step: the change of a count, relative to its premise

# The climb.
_MOST_STEPS = 150
_ENTROPY_NOISE = 1e-13
_ARRIVED, _TRAVELLING = 1e-12, 1e-4  # the length of a step
_SHRINKING = 0.7  # a final step is at most this share of the one before
_TRIALS, _FINAL_TRIALS = 14, 3


def restored(point: Iterate, held: Bools, patience: int = _PATIENCE) -> Iterate:
    """A model nearby, if Gauss-Newton steps find one, with the rows `held` at 0. Else the point where they stop."""
    slow, floor = 0, _VANISHED * point.premises
    for _ in range(patience):
        if point.lost or (point.premises < floor).any():
            break
        held = held | (point.values < 0)
        scales = point.scales[held]
        errors = point.values[held] / scales
        error = float(np.linalg.norm(errors))
        if error <= _EXACT:
            break
        rows = point.jacobian[held] / scales[:, None]
        norms = np.sqrt(rows**2 @ point.expected + _LEAST_VARIANCE)
        rows /= norms[:, None]
        step = np.linalg.solve(point.covariance(rows) + _EXACT * np.eye(len(rows)), -errors / norms) @ rows
        size = 1 / max(1.0, float((np.abs(step) / (_LONGEST_CHANGE + np.abs(point.weights))).max()))
        for _ in range(1 if error < FEASIBLE else _RESTORING_TRIALS):
            trial = Iterate(point.case, point.weights + size * step)
            kept = (trial.premises >= LEAST_KEPT * point.premises).all()
            if kept and (trial.lost or (left := np.linalg.norm(trial.values[held] / scales)) < error):
                break
            size /= _BACKTRACKING
        else:
            break
        point = trial
        if not point.lost and left > _SLOW * error:
            slow += 1
        if slow > _MOST_SLOW_STEPS:
            break
    return point


def feasible(point: Iterate) -> bool:
    return not point.lost and bool(np.all(point.violations <= FEASIBLE * point.scales))


class Tangent:
    """The models near one, to second order. `held` are its equations, and the bounds that the entropy presses on."""

    def __init__(self, point: Iterate) -> None:
        self.point, signed = point, point.case.signed
        scale = np.sqrt(np.maximum(point.expected, _LEAST_VARIANCE))
        covariance = point.covariance(np.diag(1 / scale))
        factor, order, rank, _ = dpstrf(
            covariance, tol=_DEPENDENT_COUNTS * max(1.0, covariance.diagonal().max()), lower=1
        )
        self.root: Floats = np.empty((len(scale), rank))
        self.root[order - 1] = np.tril(factor)[:, :rank] * scale[order - 1, None]
        self.tight: Bools = ~signed | (point.values <= _TIGHT * point.scales)
        self.held = self.tight.copy()
        while True:
            self._hold()
            self.multipliers = np.zeros(len(signed))
            self.multipliers[self.held] = self._fit @ (point.weights @ self.root)
            pulling = np.where(signed, self.multipliers * point.scales, 0)
            if pulling.min(initial=0) >= 0:
                break
            self.held[pulling.argmin()] = False
        self.ascent: Floats = self.multipliers @ point.jacobian - point.weights

    def _hold(self) -> None:
        self._rows = self.point.jacobian[self.held]
        norms = np.sqrt(self._rows**2 @ self.point.expected + _LEAST_VARIANCE)
        left, values, right = np.linalg.svd(self._rows @ self.root / norms[:, None], full_matrices=False)
        kept = values > _DEPENDENT_ROWS
        self._normals = right[kept]
        self._scaled = self._rows / norms[:, None]
        self._fit = (left[:, kept] / values[kept] / norms[:, None]) @ self._normals

    @property
    def restoring(self) -> Floats:
        """The change of the weights that would meet the held rows exactly."""
        return -(self._fit @ (self.point.values[self.held] @ self._fit)) @ self._rows  # type: ignore[no-any-return]

    @cached_property
    def _flat_rows(self) -> Floats:
        """The combinations of the held rows that hardly vary among the probable worlds, as weights of counts."""
        rows = self._scaled[self._scaled.any(axis=1)]
        curvatures, axes = np.linalg.eigh(self.point.covariance(rows)) if len(rows) else (np.zeros(0), np.zeros((0, 0)))
        return axes[:, curvatures < _NEARLY_DEPENDENT_ROWS**2].T @ rows

    @property
    def degenerate(self) -> bool:
        """Whether the held rows are dependent, or nearly so."""
        return len(self._flat_rows) > 0

    @property
    def hides_a_rule(self) -> bool:
        """Whether a combination of the held rows is all but 0 in every world, as where rules differ in far digits."""
        flow = self.point.flow
        if not self.degenerate or not isinstance(flow, Flow):
            return self.degenerate  # dense tables cannot rule it out
        changes = flow.centred(self.point.case.counts @ self._flat_rows.T)
        return bool(np.linalg.matrix_rank(changes, _VISIBLE_SPREAD) < len(self._flat_rows))

    @cached_property
    def gap(self) -> float:
        """What a convex step could still gain. It is 0 just where the KKT conditions hold."""
        point = self.point
        best = Iterate(point.case, point.weights + self.ascent)
        return abs(best.log_z - point.log_z - float(self.ascent @ point.expected))

    def holds_down(self, counts: Sequence[int], mass: float) -> bool:
        """Whether a combination of the constraints has no gradient but along these counts, and so holds them at 0.

        Then the constraints gain in rank once the counts are given some `mass`.
        """
        point, weights = self.point, self.point.weights.copy()
        increments = point.case.engine.counts[:, counts].tocoo()
        weights[counts] += np.log(mass) - point.flow.log_mass(increments.row, increments.data)
        rows, ranks = point.jacobian[self.tight] / point.scales[self.tight, None], []
        for at in (point, Iterate(point.case, weights)):
            scaled = rows / np.sqrt(np.maximum(rows**2 @ at.expected, 1))[:, None]
            ranks.append(np.linalg.matrix_rank(at.covariance(scaled), _RANK) if len(rows) else 0)
        return bool(ranks[1] > ranks[0])

    @cached_property
    def holds_down_a_premise(self) -> bool:
        """Without this, a rare premise has a positive mass at the maximum, since entropy rises steeply from 0."""
        return any(
            self.holds_down([2 * pair, 2 * pair + 1], PROBE_MASS)
            for pair in self.point.fading().tolist()[:_MOST_PROBES]
        )

    def length(self, step: Floats) -> float:
        """The largest change of a weight, relative to it where it is large."""
        return float(np.max(np.abs(step) / (1 + np.abs(self.point.weights))))

    def step(self) -> tuple[Floats, float, bool]:
        """A change of the weights, the entropy that it promises, and whether it follows negative curvature."""
        root, normals = self.root, self._normals
        along = root - (root @ normals.T) @ normals
        bent = self.point.hessian(self.multipliers) @ along
        reduced, slope = np.eye(root.shape[1]) - along.T @ bent, self.ascent @ along
        _, move, saddle = dposv(reduced, slope) if len(slope) else (None, slope, False)
        promise = float(slope @ move) / 2
        if saddle:
            curvatures, axes = np.linalg.eigh(reduced)
            slopes, saddle = slope @ axes, curvatures[0] < -_FLAT
            lengths = slopes / np.maximum(np.abs(curvatures), _FLAT)
            if saddle:
                lengths[0] = np.copysign(
                    max(abs(lengths[0]), _ESCAPE_REACH / self._reach(along @ axes[:, 0])), lengths[0]
                )
            promise = float(slopes @ lengths - curvatures @ lengths**2 / 2)
            # For an axis y of curvature κ, the weights bent·y move z by (1 − κ)·y.
            move = axes @ np.where(
                curvatures > _FLAT, lengths, (lengths - slopes) / (1 - np.minimum(curvatures, _FLAT))
            )
        turn = bent @ move
        step = self.ascent + turn - (self._fit @ (turn @ root)) @ self._rows
        return step / max(1.0, self._reach(root @ (step @ root)) / _LONGEST_REACH), promise, bool(saddle)

    def _reach(self, change: Floats) -> float:
        """The largest change of a count, relative to its premise."""
        return float(np.max(np.abs(change) / np.repeat(self.point.premises + SMALLEST, 2))) + SMALLEST


def polish(point: Iterate, trace: list[Step]) -> Iterate:
    """Climb from a model to a maximum, or until a premise vanishes."""
    size, last = 1.0, np.inf
    for _ in range(_MOST_STEPS):
        limits.checkpoint("polishing: step %d, entropy %.9f", len(trace), point.entropy)
        tangent = Tangent(point)
        step, promise, saddle = tangent.step()
        noise = _ENTROPY_NOISE * (1 + point.entropy) + 2 * float(np.abs(tangent.multipliers * point.values).sum())
        length = tangent.length(step)
        # The entropy cannot tell the last steps apart, so these go on while they shrink.
        final = promise <= 10 * noise
        # A very rare premise may have many orders of magnitude still to go.
        travelling = length > _TRAVELLING and len(point.fading()) and not tangent.holds_down_a_premise
        if length <= _ARRIVED or (final and length > _SHRINKING * last and not travelling):
            break
        size, last = (1.0, length) if final else (min(1.0, _BACKTRACKING * size), np.inf)
        for _ in range(_FINAL_TRIALS if final else _TRIALS):
            trial = restored(Iterate(point.case, point.weights + size * step), tangent.held, _PATIENCE_IN_A_STEP)
            if feasible(trial) and trial.entropy >= point.entropy + (-10 * noise if final else noise):
                break
            size /= _BACKTRACKING
        else:
            break
        point = trial
        trace.append(Step.to("escape" if saddle else "polish", point))
    return point
