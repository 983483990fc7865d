"""What floats leave open about a maximum. No exact model exists here to compare it with."""

from __future__ import annotations

import math
from dataclasses import replace

from maxent_cvx.averaging.cases import Iterate
from maxent_cvx.averaging.polish import FEASIBLE, Tangent
from maxent_cvx.circuits.theory import Doubt
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.probabilities import rounding_error
from maxent_cvx.reasoning.checking import shifting, weighty

_LONG_NUMBER = 10**7  # only probabilities with a larger denominator can differ by less than floats show


def doubted(point: Iterate, tol: float) -> Weighted:
    """The distribution of a maximum, with its doubts.

    One more step of the polish shows the error of its weights. That holds only while the constraints are clearly
    independent. Where they are not, they may force worlds to be null that keep a probability of the order of rounding.
    """
    case, tangent = point.case, Tangent(point)
    doubts = [shifting(case.engine, tangent.step()[0] + tangent.restoring, "the search has not settled it")]
    if tangent.degenerate or not case.face.proved:
        everything = dict.fromkeys(range(case.system.size), 0.0)
        cause = "its premise is all but impossible, and under this semantics floats cannot prove whether it is"
        doubts.append(Doubt(everything, cause, log_error=math.log(FEASIBLE)))
        rules = [
            *case.system.linear.rules(range(len(case.system.linear.rows))),
            *(r.rule for r in case.system.readings),
        ]
        written = (bound for rule in rules for bound in rule.bounds if not rounding_error(bound))
        if any(bound.denominator > _LONG_NUMBER for bound in written) and tangent.hides_a_rule:
            cause = "some rules so nearly repeat each other that floats cannot find their maxima"
            doubts.append(Doubt(everything, cause, log_error=0.0))
    theory = replace(case.theory, weights=point.weights, doubts=tuple(weighty(doubts, tol)))
    return Weighted(theory, point.flow, case.counts @ point.weights)
