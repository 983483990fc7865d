"""Newton's method in as many digits as the rules need, where floats cannot tell them apart.

With ``(a)[0.3]`` and ``(a, b)[0.299999999999]``, a residual of 1e-16 still leaves P(a, ¬b) wrong in its fourth digit.
Two rules that differ only on an event of probability 2^−200 need more than 60 digits to differ at all.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Numbers
from maxent_cvx.circuits.arithmetic import Sparse, digits, fractions, reals
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.engines import listed
from maxent_cvx.programs.system import System
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.dual import Dual, Precision
from maxent_cvx.solvers.newton.iteration import advance, start
from maxent_cvx.solvers.newton.survey import Survey
from maxent_cvx.solvers.result import Result

_FIRST_DIGITS = 80
_MOST_DIGITS = 20_000
_MOST_ITERATIONS = 300
# Shares of the digits. Multipliers may be huge and cancel, so only some digits count as right.
_TARGET, _ROUNDING, _RIDGE = 0.45, 0.56, 0.69
_SOLVED = 0.3
_SMALLEST_EXPONENT = -(10**15)
_SMALLEST_SPREAD = 1e-12  # what a further step may still change a log probability by
_DIVERGED = 1e5  # the multipliers of a failed run in floats are a poor start past this
_CHILD = 10  # what a child costs for each row
_PASSES = 1000  # what the passes cost for each option, in multiplications


def work(system: System, circuit: Circuit) -> float:
    """About the multiplications of one step."""
    rows = len(system.rows)
    return float((circuit.option_count + rows) * (rows**2 + _PASSES) + _CHILD * circuit.children.nnz * rows)


def in_more_digits(survey: Survey, budget: float) -> Result | None:
    """Carry a run on, doubling the digits until nothing is hidden. None if a step would cost more than `budget`."""
    system, circuit, point = survey.system, listed(survey.engine), survey.point
    assert system is not None
    usable = point.error < tolerances.SOLVED or np.abs(point.multipliers).max() < _DIVERGED
    multipliers: Numbers = point.multipliers if usable else np.zeros(len(system.rows))
    history, count = list(survey.iteration.history), _FIRST_DIGITS
    while count <= _MOST_DIGITS and work(system, circuit) * count / _FIRST_DIGITS <= budget:
        with digits(count):
            ten = reals(10)
            dual = _dual(system, circuit, count)
            iteration = advance(start(dual, reals(multipliers), ten ** -int(_TARGET * count)), _MOST_ITERATIONS)
            multipliers, ended = iteration.point.multipliers, Survey(system, iteration)
            history += iteration.history[1:]
            if iteration.status in (None, "unbounded"):
                return None
            solved = iteration.point.error < ten ** -int(_SOLVED * count)
            if solved and not ended.hidden.any() and ended.error_spread < _SMALLEST_SPREAD:
                result = replace(iteration, history=tuple(history)).result()
                return replace(result, weights=rounded_if_small(fractions(dual.transposed @ multipliers)), doubts=())
        count *= 2
    return None


def rounded_if_small(weights: Numbers) -> Numbers:
    """Fractions as floats, unless they are so large that floats would lose their differences."""
    return weights if np.abs(weights).max() > tolerances.LARGE_MULTIPLIER else np.array(weights, float)


def in_reals(system: System) -> Sparse:
    """The coefficients of a system, rows × counts, in the digits that are in force."""
    entries = [(c, at, count) for at, row in enumerate(system.rows) for count, c in row.terms.items()]
    data, rows, counts = np.array(entries, object).T
    return Sparse(reals(data), rows.astype(int), counts.astype(int), system.coefficients.shape)


def _dual(system: System, circuit: Circuit, count: int) -> Dual:
    ten = reals(10)
    smallest = reals(2) ** _SMALLEST_EXPONENT
    precision = Precision(ten ** -int(_ROUNDING * count), smallest, smallest, ten ** -int(_RIDGE * count))
    dual = Dual.of(system, circuit, precision=precision)
    return replace(dual, coefficients=in_reals(system), scores=reals(circuit.log_weight))
