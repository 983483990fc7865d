"""Checking a base: whether it has a model, and if not, why not and by how much."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from maxent_cvx import limits
from maxent_cvx.errors import InconsistentError, SolverError, TooLargeError
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Conditional, cite
from maxent_cvx.reasoning.conflicts import inconsistent_components, linear_semantics, minimal_conflict
from maxent_cvx.reasoning.presolve import Presolve
from maxent_cvx.reasoning.program import Program
from maxent_cvx.reasoning.stages import Settings, planned, system_of
from maxent_cvx.semantics import LinearlyStructured, Structured
from maxent_cvx.solvers.linear.violation import Violation, least_violation


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `check` found.

    `conflict` has no model, and has one without any single rule, unless `minimal` says that a limit hid that.
    `violation` is None if it was not asked for, or is past a limit. `vacuous` rules hold only because no model makes
    their premise possible. `presolve` is None for an inconsistent base.
    """

    conflict: tuple[Conditional, ...] = ()
    minimal: bool = True
    violation: Violation | None = None
    vacuous: tuple[Conditional, ...] = ()
    presolve: Presolve | None = None
    remarks: tuple[str, ...] = ()

    @property
    def consistent(self) -> bool:
        return not self.conflict

    def __bool__(self) -> bool:
        return self.consistent

    def __repr__(self) -> str:
        lines = ["consistent"]
        if self.conflict:
            rest = "; without any one of them, the rest can" if self.minimal and len(self.conflict) > 1 else ""
            lines = [f"inconsistent: these rules cannot hold together{rest}:{cite(self.conflict, len(self.conflict))}"]
        if self.conflict and (least := self.violation):
            lines.append(f"least violation: {least.one:.6g} (1-norm), {least.two:.6g} (2-norm), {least.max:.6g} (max)")
        if self.vacuous:
            lines.append(f"these rules hold only because their premise is impossible:{cite(self.vacuous, 50)}")
        return "\n".join([*lines, *self.remarks, *([str(self.presolve)] if self.presolve else [])])


def check(
    kb: KnowledgeBase,
    semantics: Structured | str = "aggregating",
    formulation: str = "auto",
    presolve: str = "full",
    *,
    violation: bool = True,
    time_limit: float | None = None,
) -> Diagnosis:
    """Whether a base is consistent; a minimal conflict and the least violation if not, its vacuous rules if so.

    Parameters
    ----------
    kb, semantics, formulation, presolve, time_limit
        As for `solve`, but the semantics must be linearly structured.
    violation
        Whether to measure the least violation, which costs more than the conflict.

    Examples
    --------
    >>> mx.check(mx.parse("(a)[0.2] (b | a)[0.9] (a)[0.8]")).conflict
    (<Conditional (a)[0.2]>, <Conditional (a)[0.8]>)
    """
    reading = linear_semantics(kb, semantics, "check")
    with limits.limit(seconds=time_limit):
        try:
            model = Program.of(kb, reading, Settings(formulation, presolve, dense=True)).solve()
        except InconsistentError as error:
            return _inconsistent(kb, reading, formulation, error.rules or kb.rules, violation)
        doubt = "a model meets the rules within 1e-6; the base is too large to decide in exact arithmetic"
        return Diagnosis(
            violation=Violation(),
            vacuous=model.vacuous,
            presolve=model.program.presolve,
            remarks=() if all(bundle.face.proved for bundle in model.program.bundles) else (doubt,),
        )


def _inconsistent(
    kb: KnowledgeBase, semantics: LinearlyStructured, formulation: str, suspects: Sequence[Conditional], measure: bool
) -> Diagnosis:
    conflict, least = minimal_conflict(kb, semantics, suspects), None
    remarks = [] if conflict.minimal else ["fewer rules may conflict: some of their subsets are past a limit"]
    if measure:
        try:
            settings = Settings(formulation, "none")
            conflicting = inconsistent_components(system_of(kb, semantics, settings), settings)
            parts = [part.system.in_own_units() for part in conflicting]
            least = sum((least_violation(part, planned(part, settings).circuit) for part in parts), Violation())
        except (TooLargeError, SolverError) as error:
            limits.checkpoint("measuring the least violation")
            remarks.append(f"the least violation is unknown: {error}")
    return Diagnosis(conflict.rules, conflict.minimal, least, remarks=tuple(remarks))
