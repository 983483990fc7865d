"""The dual function log Z(λ) of the product form P(ω) ∝ Π α_c^(V_c(ω)(1 − x) − F_c(ω)x), with λ = log α.

Every entropy program here is solved as such a dual: a base, a convex step under averaging, and learning weights.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx.arrays import Bools, Floats, Numbers
from maxent_cvx.circuits.arithmetic import Sparse, midpoints, product
from maxent_cvx.circuits.circuit import SMALL_MATRIX, Engine
from maxent_cvx.circuits.engines import ceiling, weigh
from maxent_cvx.circuits.passes import LOWEST_LOG
from maxent_cvx.programs.system import System
from maxent_cvx.solvers import tolerances


@dataclass(frozen=True)
class Precision:
    """What an arithmetic can tell. The defaults are those of floats, which `tolerances` explains."""

    rounding: Any = tolerances.ROUNDING
    smallest: Any = tolerances.SMALLEST
    faint: Any = tolerances.FAINT
    ridge: Any = tolerances.RIDGE


@dataclass(frozen=True, eq=False)
class Dual:
    """Minimise log Z(λ) + offsets · λ + penalty · |λ|² / 2, for λ from `lower` to `upper`.

    An option has the log weight ``scores + counts @ coefficients.T @ λ``. The coefficients, rows × counts, are an array
    or a sparse matrix. A row's error is relative to its terms, or to `floor` if that is larger. A value below `cutoff`
    ends the search; None stands for the value that proves the rows inconsistent.
    """

    engine: Engine
    coefficients: Any
    scores: Numbers
    lower: Floats
    upper: Floats
    offsets: Floats | None = None
    penalty: float = 0.0
    floor: float = 0.0
    cutoff: float | None = None
    precision: Precision = Precision()
    totals: Floats | float = 1.0  # for each row, the most that an instance adds to one of its counts

    @classmethod
    def of(cls, system: System, engine: Engine, **fields: Any) -> Dual:
        """The dual of a system, in which the bounds of intervals have multipliers of at least 0."""
        lower = np.where(system.inequalities, 0.0, -np.inf)
        upper = np.full(len(lower), np.inf)
        matrix = system.coefficients
        coefficients = matrix.toarray() if math.prod(matrix.shape) <= SMALL_MATRIX else matrix
        return cls(engine, coefficients, engine.log_weight, lower, upper, totals=system.totals, **fields)

    @property
    def size(self) -> int:
        return len(self.lower)

    @cached_property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    @cached_property
    def transposed(self) -> Any:
        return self.coefficients.T

    @cached_property
    def sides(self) -> tuple[Any, Any]:
        """The positive and the negative coefficients, both as magnitudes."""
        return self._entrywise(lambda c: np.maximum(c, 0)), self._entrywise(lambda c: np.maximum(-c, 0))

    @cached_property
    def squares(self) -> Any:
        return self._entrywise(lambda c: c * c)

    def _entrywise(self, function: Callable[[Any], Any]) -> Any:
        matrix = self.coefficients
        if isinstance(matrix, np.ndarray):
            return function(matrix)
        if isinstance(matrix, Sparse):
            return replace(matrix, data=function(matrix.data))
        return csr_array((function(matrix.data), matrix.indices, matrix.indptr), matrix.shape)

    def columns(self, rows: slice) -> Numbers:
        """The coefficients of some rows as an array, counts × rows."""
        if isinstance(self.coefficients, np.ndarray):
            return self.transposed[:, rows]  # type: ignore[no-any-return]
        if rows == slice(None):
            return self.transposed.toarray()  # type: ignore[no-any-return]
        return self.transposed[:, rows].toarray()  # type: ignore[no-any-return]

    @cached_property
    def option_rows(self) -> Numbers:
        """What each option adds to each row."""
        return product(self.engine.counts, self.columns(slice(None)))  # type: ignore[no-any-return]

    def option_scores(self, multipliers: Numbers) -> Numbers:
        return product(self.engine.scoring, self.transposed @ multipliers)  # type: ignore[no-any-return]

    def is_below_cutoff(self, value: Any) -> bool:
        if self.cutoff is not None:
            return bool(value < self.cutoff)
        return bool(value < -self.engine.offset and value < self._least_value)

    @cached_property
    def _least_value(self) -> float:
        """If a model exists, log Z is at least its entropy plus its expected log prior, and so above this."""
        log_prior = np.array(self.scores, float) - np.maximum(self.engine.log_size, LOWEST_LOG)
        return -ceiling(self.engine, -log_prior) - self.engine.offset - 1


class Point:
    """The dual at some multipliers, with the distribution that they give."""

    def __init__(self, dual: Dual, multipliers: Numbers) -> None:
        self.dual, self.multipliers = dual, midpoints(multipliers)
        self.flow = weigh(dual.engine, dual.scores + dual.option_scores(self.multipliers))

    @cached_property
    def value(self) -> Any:
        """The dual function, but for the engine's offset."""
        dual, value = self.dual, self.flow.log_total
        if dual.offsets is not None:
            value = value + dual.offsets @ self.multipliers
        return value + dual.penalty * (self.multipliers @ self.multipliers) / 2 if dual.penalty else value

    @cached_property
    def sides(self) -> tuple[Numbers, Numbers]:
        """For each row, the expected values of its positive and its negative terms."""
        dual = self.dual
        positive, negative = (side @ self.flow.expected for side in dual.sides)
        if dual.offsets is None and not dual.penalty:
            return positive, negative
        constants = dual.penalty * self.multipliers + (0 if dual.offsets is None else dual.offsets)
        return positive + np.maximum(constants, 0), negative + np.maximum(-constants, 0)

    @cached_property
    def sizes(self) -> Numbers:
        """The size of each row's terms."""
        return self.sides[0] + self.sides[1]

    @cached_property
    def gradient(self) -> Numbers:
        """A·p."""
        return midpoints(self.sides[0] - self.sides[1])

    @cached_property
    def errors(self) -> Numbers:
        """The size of each slope relative to its terms, so that a rare premise weighs as much as any."""
        smallest = self.dual.precision.smallest
        return midpoints(np.abs(self.gradient) / np.maximum(self.sizes, self.dual.floor or smallest))

    @cached_property
    def resting(self) -> Bools:
        """The rows whose multiplier is at a limit, against which their slope presses it."""
        dual, multipliers, gradient = self.dual, self.multipliers, self.gradient
        if not dual.bounded:
            return np.zeros(dual.size, bool)
        at_lower, at_upper = multipliers <= dual.lower, multipliers >= dual.upper
        return (at_lower & (gradient >= 0)) | (at_upper & (gradient <= 0))

    @cached_property
    def error(self) -> Any:
        return self.errors[~self.resting].max(initial=0)

    @cached_property
    def converged(self) -> bool:
        """Whether the error is small, or only what the roundings of a large population's options add up to."""
        if self.error <= tolerances.CONVERGED:
            return True
        return bool(self.error <= min(tolerances.SOLVED, tolerances.ROUNDING * self.flow.flows.sum()))

    @cached_property
    def tight(self) -> Bools:
        """The rows that hold as equations, or will, as far as the arithmetic can tell."""
        return np.asarray(~self.resting | (self.errors * self.errors < self.dual.precision.rounding))

    @cached_property
    def faint(self) -> Bools:
        """The rows that some world has a part in, but none that is probable enough for the arithmetic."""
        faint: Bools = self.sizes < self.dual.precision.faint
        if faint.any():
            faint &= sum(side @ self.dual.engine.occurring.astype(float) for side in self.dual.sides) > 0
        return faint

    def room(self, start: Numbers, step: Numbers) -> tuple[Numbers, Floats]:
        """For each multiplier, the multiple of a step that takes it from `start` to a limit; and that limit."""
        ends = np.where(step < 0, self.dual.lower, self.dual.upper)
        multiples, limited = np.full(len(step), np.inf, step.dtype), np.isfinite(ends) & (step != 0)
        with np.errstate(over="ignore"):
            multiples[limited] = np.maximum(midpoints((ends[limited] - start[limited]) / step[limited]), 0)
        return multiples, ends

    def reach(self, step: Numbers) -> float:
        """The most by which a step changes an option's log share. One that is negligible already may change more."""
        return self.flow.reach(self.dual.option_scores(step))
