"""Queries as the probability of one rule runs through a range, on one compiled circuit."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.displayed import Displayed
from maxent_cvx.errors import InconsistentError, InputError, SolverError, suggestion
from maxent_cvx.inference import vouching
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.orbits import named_constants
from maxent_cvx.logic.parsing import as_query, as_rule
from maxent_cvx.logic.worlds import Feature
from maxent_cvx.reasoning.conflicts import linear_semantics
from maxent_cvx.reasoning.model import Model
from maxent_cvx.reasoning.program import Program
from maxent_cvx.reasoning.reasoner import Query
from maxent_cvx.reasoning.solving import Solver, is_conic
from maxent_cvx.reasoning.stages import Settings
from maxent_cvx.semantics import Structured
from maxent_cvx.semantics.structured import Masses
from maxent_cvx.solvers.tolerances import DEFAULT_TOL

_STEPS = 40
_NUMBER = re.compile(r"\)\s*\[|\]\s*(?:[<>]?=|[≤≥])").search  # how a probability, or the value of a mean, begins


@dataclass(frozen=True)
class Sweep(Displayed):
    """For each of the rule's `probabilities`, a status and each query's value.

    A value is None where the premise is impossible, or the status is not ``optimal``.
    """

    rule: Conditional
    probabilities: tuple[float, ...]
    statuses: tuple[str, ...]
    values: Mapping[str, tuple[float | None, ...]]


def sweep(
    kb: KnowledgeBase,
    rule: Conditional | str | int,
    queries: Query | Sequence[Query],
    probabilities: Iterable[Any] | None = None,
    *,
    semantics: Structured | str = "aggregating",
    solver: Solver | None = None,
    formulation: str = "auto",
    tol: float = DEFAULT_TOL,
    **options: Any,
) -> Sweep:
    """Certified answers for each probability of one rule, on a circuit that is compiled once.

    Parameters
    ----------
    kb, semantics, solver, formulation, tol, options
        As for `solve`, but the semantics must be linearly structured.
    rule
        A rule of the base, with or without its number, or its position.
    queries
        One query or several.
    probabilities
        By default from 0 to 1, or through the range of a mean, in 40 steps.

    Examples
    --------
    >>> swept = mx.sweep(mx.parse("(a)[0.5] (b | a)[0.9]"), "a", "a, b", [0.2, 1])
    >>> [round(value, 6) for value in swept.values["a, b"]]
    [0.18, 0.9]
    """
    reading, signature = linear_semantics(kb, semantics, "a sweep"), kb.signature
    position = _position(kb, rule)
    points = _points(kb.rules[position], probabilities)
    asked = {str(q): as_query(q, signature) for q in ([queries] if isinstance(queries, Query) else queries)}
    named = named_constants([formula for stated in kb for formula in stated.formulas], signature)
    pairs = {
        text: [
            [reading.verifying(p.example), reading.falsifying(p.example)]
            for p in reading.parts(query, signature, named)
        ]
        for text, query in asked.items()
    }
    # In the middle of its range the rule has rows, and the circuit keeps the worlds that other values need.
    rules, scale = list(kb.rules), kb.rules[position].scale
    rules[position] = rules[position].stating(scale.lowest + scale.width / 2)
    opened = KnowledgeBase(rules, signature)
    counts = [count for own in pairs.values() for pair in own for count in pair]
    program = Program.of(
        opened, reading, Settings(formulation, conic=is_conic(solver), dense=not is_conic(solver)), counts=counts
    )
    rows = [at for at, row in enumerate(program.rows) if row.rule is opened.rules[position]]
    statuses, lines, model = [], [], None
    for point in points:
        limits.checkpoint("sweeping at %s", point)
        restated = program.restated(dict.fromkeys(rows, point), model)
        try:
            model = restated.solve(solver, tol=tol, **options)
            lines.append([_answer(model, own, asked[text]) for text, own in pairs.items()])
            statuses.append(model.status)
        except (InconsistentError, SolverError) as error:
            lines.append([None] * len(pairs))
            statuses.append(error.status)
    values = dict(zip(pairs, zip(*lines, strict=True), strict=True))
    return Sweep(replace(kb.rules[position], probability=None), tuple(map(float, points)), tuple(statuses), values)


def _points(rule: Conditional, probabilities: Iterable[Any] | None) -> list[Fraction]:
    if probabilities is None:
        return [rule.scale.lowest + rule.scale.width * Fraction(step, _STEPS) for step in range(_STEPS + 1)]
    given = [replace(rule, probability=probability).probability for probability in probabilities]
    points = [point for point in given if isinstance(point, Fraction)]
    if not points or len(points) < len(given):
        raise InputError("a sweep needs one or more probabilities, and no intervals")
    return points


def _answer(model: Model, pairs: Sequence[Sequence[Feature]], query: Conditional) -> float | None:
    """A query's value, from the V and F of its parts, which were compiled with the base."""
    logs = np.array([vouching.log_masses(model.weighted, pair, query) for pair in pairs]).reshape(-1, 2)
    shares = model.semantics.probabilities(Masses(logs[:, 0], logs[:, 1], np.ones(len(logs))))
    return model.agreed(query, shares)


def _position(kb: KnowledgeBase, rule: Conditional | str | int) -> int:
    if isinstance(rule, int):
        if not -len(kb) <= rule < len(kb):
            raise InputError(f"the base has {len(kb)} rules, so none at position {rule}")
        return rule
    wanted = as_rule(rule, kb.signature) if isinstance(rule, str) and _NUMBER(rule) else as_query(rule, kb.signature)
    alike = [at for at, stated in enumerate(kb) if stated.formulas == wanted.formulas]
    found = [at for at in alike if kb.rules[at] == wanted] or alike
    if not found:
        raise InputError(f"the base has no rule {wanted}{suggestion(str(wanted), map(str, kb))}")
    if len(found) > 1:
        raise InputError(f"several rules are {wanted}: give a position, one of {', '.join(map(str, found))}")
    return found[0]
