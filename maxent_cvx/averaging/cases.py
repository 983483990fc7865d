"""A case says which premises vanish. Within one, the constraints are smooth functions of the expected counts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.averaging.system import NonlinearSystem, premises
from maxent_cvx.circuits.engines import weigh
from maxent_cvx.circuits.passes import Flow, Weighing
from maxent_cvx.circuits.support import avoiding
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.errors import InconsistentError
from maxent_cvx.solvers.certificate import row_errors
from maxent_cvx.solvers.support.computed import folded
from maxent_cvx.solvers.support.faces import Face
from maxent_cvx.solvers.support.wide import support

_DENSE_CELLS = 2**16
_BATCH_CELLS = 2**22
_LEAST_MASS = 1e-100  # second derivatives divide by its square
_LEAST_SCALE = 1e-120
_ONE_PASS_ROWS = 64
_FADING = 1e-7  # of the mass that the linear rules alone give a premise


class Case:
    """The worlds of a theory that the linear rules leave possible, which are those of the `face`.

    Its constraints are rows g(m) = 0, or g(m) ≥ 0 where `signed`: first the linear ones, then the others.
    """

    def __init__(self, system: NonlinearSystem, theory: Theory, face: Face) -> None:
        self.system, self.face = system, face
        self.theory = replace(theory, cuts=theory.cuts + face.cuts)
        self.engine = self.face.engine
        dense = self.engine.option_count * system.size <= _DENSE_CELLS
        self.counts: Any = self.engine.counts.toarray() if dense else self.engine.counts
        self.counts_transposed = self.counts.T
        self.possible: Bools = premises(self.engine.occurring) > 0
        self.multipliers = folded(face.survey.point.multipliers, face.system, system.linear)
        self.relaxed = Iterate(self, system.linear.transposed @ self.multipliers)
        # Each row of a non-linear rule is sign · (one of the semantics' probabilities − bound).
        self.spans: list[slice] = []
        rows = []
        for reading in system.readings:
            start = self.spans[-1].stop if self.spans else 0
            count = len(system.semantics.probabilities(reading.masses(self.engine.occurring.astype(float))))
            self.spans.append(slice(start, start + count))
            lower, upper = reading.rule.bounds
            sides = []
            if lower == upper or lower > 0:
                sides.append((1, lower))
            if lower < upper < 1:
                sides.append((-1, upper))
            rows += [(at, sign, float(x), lower != upper) for at in range(start, start + count) for sign, x in sides]
        sources, self.signs, self.bounds, signed = np.array(rows, float).reshape(-1, 4).T
        self.sources: Ints = sources.astype(int)
        self.signed: Bools = np.concatenate([system.linear.inequalities, signed > 0])

    @property
    def bound(self) -> float:
        """No model of this case, or of one with more vanishing premises, has a higher entropy."""
        return float(self.face.survey.point.value) + self.engine.offset

    @property
    def key(self) -> bytes:
        return self.engine.occurring.tobytes()  # type: ignore[no-any-return]

    def without(self, counts: Iterable[int]) -> Case | None:
        """The case in which these counts are 0 as well, unless the linear rules forbid that."""
        chosen = list(counts)
        weights = np.zeros(self.system.size)
        weights[chosen] = 1
        theory = self.theory.forbidding(self.theory.counts[count] for count in chosen)
        linear = replace(self.system.linear, theory=theory, guess=self.multipliers if self.face.ordinary else None)
        try:
            return Case(self.system, theory, support(linear, avoiding(self.engine, weights)))
        except InconsistentError:
            return None

    def without_premises(self, pairs: Iterable[int]) -> Case | None:
        return self.without(2 * pair + side for pair in pairs for side in (0, 1))


class Iterate:
    """The distribution with P(ω) ∝ exp(weights · counts(ω)). Every maximum of a case has this form, or is its limit."""

    def __init__(self, case: Case, weights: Floats, flow: Weighing | None = None) -> None:
        self.case, self.weights = case, weights
        self.flow = flow or weigh(case.engine, case.engine.log_size + case.counts @ weights)
        self.expected: Floats = case.counts_transposed @ self.flow.flows

    @property
    def log_z(self) -> float:
        return float(self.flow.log_total) + self.case.engine.offset

    @property
    def entropy(self) -> float:
        return self.flow.entropy

    @cached_property
    def premises(self) -> Floats:
        return premises(self.expected)

    @cached_property
    def lost(self) -> bool:
        """Whether a premise is possible, but too rare to compute with."""
        return not (self.premises[self.case.possible] > _LEAST_MASS).all()

    def fading(self, share: float = _FADING) -> Ints:
        """The pairs whose premises seem to be on their way to 0."""
        return np.flatnonzero(self.case.possible & ~(self.premises > share * self.case.relaxed.premises + _LEAST_MASS))

    @cached_property
    def _masses(self) -> list[Any]:
        return [reading.masses(self.expected) for reading in self.case.system.readings]

    @cached_property
    def values(self) -> Floats:
        """g(m). It is defined while no premise is `lost`."""
        case, system = self.case, self.case.system
        probabilities = np.concatenate([system.semantics.probabilities(masses) for masses in self._masses])
        errors = case.signs * (probabilities[case.sources] - case.bounds)
        return np.concatenate([system.coefficients @ self.expected, errors])

    @cached_property
    def violations(self) -> Floats:
        return violations(self.values, self.case.signed)

    @cached_property
    def scales(self) -> Floats:
        """What each row's value is small beside, so that a rare premise or a tiny probability weighs as much as any."""
        linear, bounds = np.abs(self.case.system.coefficients) @ self.expected, self.case.bounds
        return np.concatenate([np.where(linear > 0, np.maximum(linear, _LEAST_SCALE), 1), np.minimum(1, 10 * bounds)])

    @cached_property
    def residual(self) -> float:
        """The largest error in a rule's probability."""
        case = self.case
        errors = np.concatenate(
            [row_errors(case.system.linear, self.flow), self.values[len(case.system.linear.rows) :]]
        )
        return float(violations(errors, case.signed).max(initial=0))

    @cached_property
    def jacobian(self) -> Floats:
        case, system = self.case, self.case.system
        gradients = np.zeros((case.spans[-1].stop, system.size))
        for reading, span, masses in zip(system.readings, case.spans, self._masses, strict=True):
            gradients[span, reading.counts] = system.semantics.gradients(masses)
        rows = np.concatenate([system.coefficients, case.signs[:, None] * gradients[case.sources]])
        return np.where(case.engine.occurring, rows, 0)

    def hessian(self, multipliers: Floats) -> Floats:
        """The second derivatives of ``multipliers @ values``."""
        case, system = self.case, self.case.system
        own = np.bincount(case.sources, case.signs * multipliers[len(system.linear.rows) :], case.spans[-1].stop)
        hessian = np.zeros((system.size, system.size))
        for reading, span, masses in zip(system.readings, case.spans, self._masses, strict=True):
            hessian[reading.counts, reading.counts] = system.semantics.hessian(masses, own[span].astype(float))
        return hessian

    def covariance(self, rows: Floats) -> Floats:
        """The covariance matrix of some weighted sums of counts."""
        flow, counts, width = self.flow, self.case.counts, max(1, _BATCH_CELLS // self.case.engine.option_count)
        if len(rows) > min(width, _ONE_PASS_ROWS) or not isinstance(flow, Flow):
            batches = (rows[start : start + width].T for start in range(0, len(rows), width))
            return np.asarray(rows @ np.hstack([rows.T[:, :0], *map(flow.covariance, batches)]))
        if flow.circuit.choice_count == 1:
            changes = counts @ rows.T - rows @ self.expected
        else:
            changes = flow.centred(counts @ rows.T)
        return (changes.T * flow.flows) @ changes  # type: ignore[no-any-return]


def violations(values: Floats, signed: Bools) -> Floats:
    return np.where(signed, np.maximum(-values, 0), np.abs(values))
