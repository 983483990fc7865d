"""The maximum-entropy model of a base."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.errors import InputError, SolverError
from maxent_cvx.inference.products import separated
from maxent_cvx.logic.conditionals import Conditional, Count
from maxent_cvx.logic.formulas import Formula, conjunction
from maxent_cvx.logic.parsing import as_query
from maxent_cvx.reasoning.checking import Checked
from maxent_cvx.reasoning.reasoner import Query, Reasoner, forbidden_by, observation, resolution
from maxent_cvx.reasoning.slopes import Slope, ranked
from maxent_cvx.solvers.certificate import Certificate
from maxent_cvx.solvers.result import Result


class Model(Reasoner):
    """The product form of a solver's multipliers, on the true support. It exists only if its certificate passed.

    `program` is the `Program` that was solved, and `result` the solver's own account.
    """

    status = "optimal"

    def __init__(self, program: Any, checked: Checked) -> None:
        if not checked.certificate.passed:
            raise UncertifiedError(checked.result, checked.certificate)
        super().__init__(checked.weighted, program.semantics, resolution(checked.certificate.residual))
        self.program, self.result, self.certificate = program, checked.result, checked.certificate

    @property
    def solver(self) -> str:
        return self.result.solver

    @property
    def formulation(self) -> str:
        return str(self.program.formulation)

    @cached_property
    def weights(self) -> dict[Conditional, float]:
        """The factor α of each rule, or under `grounding` of each instance, in P(ω) ∝ Π α^(V(ω)(1 − x) − F(ω)x).

        For an interval, x is the bound that is attained. A rule of probability 1 has α = ∞, and one of 0 has α = 0.
        A mean has the factor α^(f − m).
        """
        logs: dict[Conditional, float] = {}
        for row, multiplier in zip(self.program.rows, self.result.multipliers, strict=True):  # type: ignore[arg-type]
            if row.part is not None and not row.part.deterministic:
                sign = -1 if row.bound == "upper" else 1
                logs[row.part] = logs.get(row.part, 0.0) + sign * multiplier / float(row.scale.width)
        with np.errstate(over="ignore"):
            weights = {part: float(np.exp(log)) for part, log in logs.items()}
        return weights | {rule: math.inf if rule.bounds[0] else 0.0 for rule in self.program.kb if rule.deterministic}

    @cached_property
    def vacuous(self) -> tuple[Conditional, ...]:
        """The rules that hold only because their premise is impossible. It is so in every model, if it is in this."""
        possible: dict[int, bool] = {}
        for bundle in self.program.bundles:
            occurring = bundle.system.premises @ bundle.face.engine.occurring > 0
            for row, occurs in zip(bundle.system.rows, occurring.tolist(), strict=True):
                possible[id(row.rule)] = possible.get(id(row.rule), False) or occurs
        rules = self.program.kb
        return tuple(r for r in rules if not (possible[id(r)] if id(r) in possible else self.has_premise(r)))

    def why(self, query: Query, given: Iterable[Formula | str] = ()) -> list[Slope]:
        """Each rule with the derivative of an answer by the rule's probability or mean, the steepest first.

        A slope is None where the rule cannot move alone: it is strict, or others imply it. An interval moves whole.

        Parameters
        ----------
        query
            A conditional, a formula, or the text of one.
        given
            Observations.

        Examples
        --------
        >>> model = mx.solve(mx.parse("(rain)[0.7] (wet | rain)[0.9]"))
        >>> [(str(rule), round(slope, 6)) for rule, slope in model.why("wet")]
        [('(wet | rain)[0.9]', 0.7), ('(rain)[0.7]', 0.4)]
        """
        observed = forbidden_by([given] if isinstance(given, Formula | str) else given, self.signature)
        return self.slopes(as_query(query, self.signature), observed)

    def slopes(self, query: Conditional, observed: Sequence[Count]) -> list[Slope]:
        """`why`, given that some counts are 0."""
        if self.program.linked:
            raise InputError("a model with constraints that are not linear has no slopes")
        query = replace(query, antecedent=conjunction(query.antecedent, observation(observed, self.signature)))
        parts = [part.example for part in self._parts(query, self.semantics)]
        return ranked(self.program, [part for part in parts if self.has_premise(part)], self.certificate.tol)

    def without(self, forbidden: Sequence[Count]) -> Reasoner:
        return Reasoner(separated(self.weighted.given(forbidden)), self.semantics, self.tol)

    def __repr__(self) -> str:
        return f"<Model {self.status}: entropy {self.weighted.entropy:.6g}, by {self.solver} on {self.formulation}>"


class UncertifiedError(SolverError):
    """A solver gave multipliers, and their certificate failed."""

    def __init__(self, result: Result, certificate: Certificate) -> None:
        super().__init__(
            f"{result.solver} stopped with the status '{result.status}', a residual of {certificate.residual:.1e} and "
            f"a gap of {certificate.gap:.1e}; the tolerance is {certificate.tol:g}. Try {_advice(result)}",
            "limit" if result.hit_limit else "inaccurate",
            result,
        )
        self.certificate = certificate


def _advice(result: Result) -> str:
    if result.hit_limit:
        return "more iterations or more time"
    if result.solver == "newton":
        return "a larger tol, or fewer digits where probabilities nearly contradict each other"
    return "the default solver, a larger tol, or another formulation or form"
