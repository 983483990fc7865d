"""When a maximum under the averaging semantics is global without a search. The tests are exact."""

from __future__ import annotations

import math
from collections import Counter

from maxent_cvx.averaging.cases import Case
from maxent_cvx.circuits.support import highest_sum
from maxent_cvx.circuits.theory import Cut

_SAME_MASS = 1e-6  # only a count whose mass is this near to a premise's is worth the exact test


def is_linear(case: Case) -> bool:
    """Whether the premises of each rule all have constant probabilities, or are all the same event.

    The rules are then linear on the models of the others, and a stationary point is the one maximum.
    """
    for reading in case.system.readings:
        pairs = range(reading.counts.start // 2, reading.counts.stop // 2)
        premises = [{2 * pair: 1, 2 * pair + 1: 1} for pair in pairs if case.possible[pair]]
        shared = all(_constant(case, premise, premises[0]) == 0 for premise in premises[1:])
        if not shared and not all(_fixed(case, premise) for premise in premises):
            return False
    return True


def _fixed(case: Case, premise: Cut) -> bool:
    """Whether a premise is certain, or is an event whose probability a fact states."""
    expected = case.relaxed.expected
    mass = expected[list(premise)].sum()
    return _constant(case, premise, {}) is not None or any(
        math.isclose(expected[count], mass, rel_tol=_SAME_MASS)
        and _constant(case, premise, {count: 1}) == 0
        and _constant(case, dict.fromkeys(row.premise, 1), {}) is not None
        for row in case.system.linear.rows
        if row.bound is None
        for count in row.premise
    )


def _constant(case: Case, counts: Cut, less: Cut) -> int | None:
    """The value of a difference of counts, if it is the same in all worlds."""
    weights = Counter(counts)
    weights.subtract(less)
    highest = highest_sum(case.engine, weights)
    return highest if highest_sum(case.engine, {at: -w for at, w in weights.items()}) == -highest else None
