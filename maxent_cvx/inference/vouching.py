"""The one place that decides whether an answer is given: it must hold, within the tolerance, under every doubt.

A doubt's shift gives a *rival*, a distribution that may be the true one. The errors that the rivals show add up with
the doubts' absolute errors, which count for more the rarer a question's premise is.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import SolverError
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.conditionals import Conditional, Count
from maxent_cvx.logic.formulas import Variable
from maxent_cvx.logic.worlds import Feature

_MOST_CANCELLATION = 1e7  # a mean is its lowest value plus a height, which may be so many times larger


def log_masses(weighted: Weighted, counts: Sequence[Feature], what: Conditional) -> Floats:
    """log E[V] and log E[F] of a conditional, in instances, if their ratio can be vouched for."""
    local = weighted.about(counts)
    logs = local.log_expected(counts) - math.log(what.scale.total)
    if (log_premise := np.logaddexp.reduce(logs)) == -math.inf:
        return logs
    share = _ratio(logs)
    unit = what.unit(share)
    if share > _MOST_CANCELLATION * unit:
        cause = "it is so small beside the lowest value of its range that floats lose it"
        raise SolverError(f"{what} is withheld, since {cause}", "inaccurate")

    def question(rival: Weighted) -> float:
        return _ratio(rival.log_expected(counts)) / unit

    _require(local, what, share / unit, question, log_premise + math.log(unit))
    return logs


def _ratio(logs: Floats) -> float:
    return math.exp(logs[0] - np.logaddexp.reduce(logs))


def marginal(weighted: Weighted, variable: Variable, what: object) -> Floats:
    """The probability of each of a variable's values, if they can be vouched for."""
    if not weighted.theory.doubts:
        return weighted.marginal(variable)
    local = weighted.about([Count(weighted.theory.signature.literal(variable, 0))])
    probabilities = local.marginal(variable)
    _require(local, what, probabilities, lambda rival: rival.marginal(variable))
    return probabilities


def require_entropy(weighted: Weighted) -> None:
    """Refuse unless the entropy can be vouched for. Above 1 nat, its error is relative."""
    for part in weighted.parts:
        unit = max(1.0, part.entropy)
        _require(part, "the entropy", part.entropy / unit, lambda rival, unit=unit: rival.entropy / unit)  # type: ignore[misc]


def require_whole(weighted: Weighted, what: str) -> None:
    """Refuse unless the whole distribution can be vouched for, as a table or a sample of it needs."""
    for part in weighted.parts:
        if part.theory.doubts:
            # An option of a plate is taken once for each individual, so its flow may be far above 1.
            units = np.maximum(part.flow.flows, 1)
            _require(part, what, part.flow.flows / units, lambda rival, units=units: rival.flow.flows / units)  # type: ignore[misc]


def require_everywhere(weighted: Weighted, what: str) -> None:
    """Refuse unless the distribution can be vouched for under any premise, as a copy without its doubts needs."""
    for part in weighted.parts:
        if part.theory.doubts:
            _require(part, what, 0.0, lambda rival, flow=part.flow: flow.distance(rival.flow), -math.inf)  # type: ignore[misc]


def _require(
    weighted: Weighted, what: object, answer: Any, question: Callable[[Weighted], Any], log_premise: float = 0.0
) -> None:
    doubts = weighted.theory.doubts
    if not doubts:
        return
    errors = [float(np.max(np.abs(question(rival) - answer))) for rival in weighted.rivals]
    causes = [doubt.cause for doubt in doubts if any(doubt.shift.values())]
    for doubt in (doubt for doubt in doubts if doubt.log_error > -math.inf):
        errors.append(math.exp(min(0.0, doubt.log_error - log_premise - _log_observed(weighted, doubt.observed))))
        causes.append(doubt.cause)
    tol = min(doubt.tol for doubt in doubts)
    if not sum(errors) <= tol:
        raise SolverError(
            f"{what} is withheld, since it may be off by {min(1, sum(errors)):.1g} and the tolerance is {tol:g}: "
            f"{causes[int(np.argmax(errors))]}",
            "inaccurate",
        )


def _log_observed(weighted: Weighted, observed: Sequence[Feature]) -> float:
    """The log probability that those of some forbidden counts are 0 which are in the distribution's theory."""
    theory, later = weighted.theory, set(map(id, observed))
    earlier = tuple(count for count in theory.forbidden if id(count) not in later)
    if len(earlier) == len(theory.forbidden):
        return 0.0
    return min(0.0, Weighted(theory).log_z - Weighted(replace(theory, forbidden=earlier)).log_z)
