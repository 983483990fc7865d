"""Whether a product form satisfies the rules and is optimal. Every solver's result must pass this check."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.passes import Weighing
from maxent_cvx.programs.system import System
from maxent_cvx.solvers import tolerances


@dataclass(frozen=True)
class Certificate:
    """How far the distribution that answers the queries is from the maximum-entropy model.

    `residual` is the largest error in a rule's conditional probability. `gap` is the duality gap log Z(λ) − H,
    relative to H where that is above 1.
    """

    residual: float
    gap: float
    tol: float

    @property
    def passed(self) -> bool:
        return self.residual <= self.tol and self.gap <= self.tol


def row_errors(system: System, flow: Weighing) -> Floats:
    """For each row, its conditional probability less the one that it states; 0 where the premise is impossible."""
    premises = system.premises @ flow.expected
    errors: Floats = system.coefficients @ flow.expected / np.maximum(premises, tolerances.SMALLEST)
    faint = (premises < tolerances.FAINT) & (system.premises @ flow.engine.occurring > 0)
    for position in np.flatnonzero(faint):
        row = system.rows[position]
        log_premise = np.logaddexp.reduce(flow.log_expected(list(row.premise))) - np.log(system.totals[position])
        shares = np.exp(flow.log_expected(list(row.terms)) - log_premise)
        errors[position] = np.array(list(row.terms.values()), float) @ shares
    return errors


def certify(system: System, flow: Weighing, multipliers: Floats, tol: float) -> Certificate:
    """Check the product form with these multipliers, whose distribution is `flow`."""
    errors = row_errors(system, flow)
    # A bound that has a multiplier must be attained, and its multiplier must push the right way.
    errors[system.inequalities & (multipliers == 0) & (errors > 0)] = 0
    errors[system.inequalities & (multipliers < 0)] = np.inf
    # The gap is λ·Ap, in which a huge multiplier must not count mere rounding.
    positive, negative = (side @ flow.expected for side in system.sides)
    rounding = tolerances.GAP_ROUNDING * float(np.abs(multipliers) @ (positive + negative))
    gap = max(0.0, abs(float(multipliers @ (positive - negative))) - rounding) / max(1.0, flow.entropy)
    return Certificate(float(np.max(np.abs(errors), initial=0)), gap, tol)
