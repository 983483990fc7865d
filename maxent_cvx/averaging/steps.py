"""Sequential convexification: each step maximises the entropy under the constraints' first-order expansions.

The trust region is one of relative entropy. With a trust t in (0, 1], a step maximises H − (1/t − 1)·KL(P‖P₀) and
removes the share t of each violation, or pays an exact penalty. That is an entropy program with the prior P₀^(1 − t).
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Floats
from maxent_cvx.averaging.cases import Iterate, violations
from maxent_cvx.averaging.subproblem import Method, Subproblem

_MOST_STEPS = 40
_PENALTY = 30.0  # nats for each unit of an instance's probability, at first
NEAR = 3e-3  # from here on, second-order steps do better
_ACCURACY = 1e-3  # of a step, times the trust
_LEAST_TRUST = 1e-3
_POOR, _GOOD = 0.1, 0.6  # the share of its promise that a step keeps: below the first it is rejected
_MARGIN = 1.5  # the merit weighs a violation by so many times its multiplier
_STUCK = 0.03  # a step that promises less, as a share of the weighted violation, calls for a higher penalty
_PENALTY_GROWTH, _MOST_RAISES = 10, 2
_VANISHED = 1e-11  # of the mass that the linear rules alone give a premise
_NEAR_WEIGHTS = 5
LEAST_KEPT = 0.01  # of its mass, what a premise keeps in any one step: its expansion holds no further


@dataclass(frozen=True)
class Step:
    """One line of a trace. `kind` is "start", "convex", "rejected", "polish", or "escape" from a saddle."""

    kind: str
    entropy: float
    violation: float

    @classmethod
    def to(cls, kind: str, point: Iterate) -> Step:
        return cls(kind, point.entropy, float(point.violations.max(initial=0)))


def raised(trace: Iterable[Step], entropy: float) -> tuple[Step, ...]:
    """A trace with so much more entropy at each step."""
    return tuple(replace(step, entropy=step.entropy + entropy) for step in trace)


def convexify(point: Iterate, method: Method, trust: float, trace: list[Step]) -> Iterate:
    """Step until the point is nearly a model and nearly stationary, a premise vanishes, or the violation stays."""
    case, signed = point.case, point.case.signed
    instances = max(len(reading.parts) for reading in case.system.readings)
    ceiling = _PENALTY * instances / case.relaxed.scales
    multipliers, penalties, raises = np.zeros(len(signed)), np.zeros(len(signed)), 0
    for _ in range(_MOST_STEPS if len(signed) else 0):
        limits.checkpoint("sequential convexification: step %d, entropy %.6f", len(trace), point.entropy)
        values, matrix = point.values, point.jacobian
        offsets = values - matrix @ point.expected
        left = (1 - trust) * np.where(signed, np.minimum(values, 0), values)
        lower, upper = np.where(signed, 0, -trust * ceiling), trust * ceiling
        problem = Subproblem(case, (1 - trust) * point.weights, matrix, offsets - left, lower, upper, _ACCURACY * trust)
        solution = method(problem, _guess(point, problem, trust * multipliers))
        trial, found = solution.point, solution.multipliers / trust
        needed = _MARGIN * np.abs(found)
        weights = np.minimum(ceiling, np.maximum(needed, (penalties + needed) / 2))
        gain = trial.entropy - point.entropy + weights @ point.violations
        promised = gain - weights @ violations(matrix @ trial.expected + offsets, signed)
        if _too_far(point, trial) or (not trial.lost and gain - weights @ trial.violations < _POOR * promised):
            trace.append(Step("rejected", trace[-1].entropy, trace[-1].violation))
            trust /= 3
            if trust < _LEAST_TRUST:
                break
            continue
        if trial.lost or len(trial.fading(_VANISHED)):
            return trial
        trace.append(Step.to("convex", trial))
        point, multipliers, penalties, pace = trial, found, weights, promised / trust
        if np.all(point.violations <= NEAR * point.scales) and pace < NEAR * instances:
            break
        if pace < _STUCK * (weights @ point.violations):
            # The penalty is too low, or no model is near.
            if (raises := raises + 1) > _MOST_RAISES:
                break
            ceiling = _PENALTY_GROWTH * ceiling
        if gain - weights @ trial.violations > _GOOD * promised:
            trust = min(1.0, 2 * trust)
    return point


def _guess(point: Iterate, problem: Subproblem, multipliers: Floats) -> Floats:
    """The last step's multipliers, unless the rows have grown so that those would throw the weights far off."""
    near = np.abs(problem.prior + multipliers @ problem.matrix - point.weights).max() < _NEAR_WEIGHTS
    return multipliers if near else np.zeros(len(multipliers))


def _too_far(point: Iterate, trial: Iterate) -> bool:
    """Relative entropy hardly sees a rare premise, whose expansion holds only while its mass keeps its magnitude."""
    return not np.all(trial.premises >= LEAST_KEPT * point.premises)
