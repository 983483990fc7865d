"""Minimal sets of rules that cannot hold together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from maxent_cvx import limits
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.errors import InconsistentError, InputError, SolverError, TooLargeError
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Conditional, cite
from maxent_cvx.programs.subsystems import Split, Subsystem
from maxent_cvx.programs.system import System
from maxent_cvx.reasoning.program import Program
from maxent_cvx.reasoning.stages import Failure, Settings, outcomes
from maxent_cvx.semantics import LinearlyStructured, Structured, by_name

# An error message may cost so many solves of the base, or of a base of so many rules.
_PATIENCE, _ORDINARY_BASE = 12, 1000


@dataclass(frozen=True)
class Conflict:
    """Rules that are proved inconsistent. `minimal` says that without any one of them, the rest have a model."""

    rules: tuple[Conditional, ...]
    minimal: bool


def linear_semantics(kb: KnowledgeBase, semantics: Structured | str, task: str) -> LinearlyStructured:
    """The semantics for a task that is a linear program over the models of a base."""
    if not isinstance(kb, KnowledgeBase):
        raise InputError(f"{task} needs a base of rules, which a {type(kb).__name__} is not")
    if not isinstance(reading := by_name(semantics), LinearlyStructured):
        raise InputError(f"{task} needs a linearly structured semantics, which {reading.name} is not")
    return reading


def inconsistent_components(system: System, settings: Settings) -> list[Subsystem]:
    """The components of an inconsistent system that have no model."""
    if len(split := Split(system)) == 1:
        return [split.whole]
    failures = [outcome for outcome in outcomes(system, settings) if isinstance(outcome, Failure)]
    for failure in failures:
        if isinstance(failure.error, TooLargeError):
            raise failure.error
    return [failure.part for failure in failures]


def minimal_conflict(
    kb: KnowledgeBase,
    semantics: LinearlyStructured,
    suspects: Sequence[Conditional],
    prior: Theory | None = None,
    budget: float = math.inf,
) -> Conflict:
    """Shrink inconsistent rules by dropping ever shorter runs of them. `budget` is the number of rules to test."""
    rules, minimal = _among(kb.rules, suspects), True
    run = len(rules)
    while run > 1:
        run, start = (min(run, len(rules)) + 1) // 2, 0
        while start < len(rules):
            limits.checkpoint("narrowing a conflict of %d rules", len(rules))
            rest = rules[:start] + rules[start + run :]
            if (budget := budget - len(rest)) < 0:
                return Conflict(tuple(rules), False)
            try:
                if rest:
                    _solve(rest, kb, semantics, prior)
            except InconsistentError as error:
                start, rules = len(_among(rules[:start], error.rules or rest)), _among(rest, error.rules or rest)
                continue
            except (TooLargeError, SolverError):
                limits.checkpoint("narrowing a conflict")
                # Fewer rules can be harder, as when hard formulas kept the circuit small.
                minimal &= run > 1
            start += run
    return Conflict(tuple(rules), minimal)


def _solve(
    rules: Sequence[Conditional], kb: KnowledgeBase, semantics: LinearlyStructured, prior: Theory | None
) -> None:
    Program.of(KnowledgeBase(rules, kb.signature), semantics, Settings(dense=True), prior).solve()


def _among(rules: Sequence[Conditional], chosen: Sequence[Conditional]) -> list[Conditional]:
    """The chosen rules in their order, each once. Of equal rules, one is enough."""
    wanted = set(chosen)
    return [rule for rule in dict.fromkeys(rules) if rule in wanted]


def explained(
    error: InconsistentError, kb: KnowledgeBase, semantics: LinearlyStructured, prior: Theory | None = None
) -> InconsistentError:
    """The error with a minimal conflict, which tells a fault of the base from one that only the prior causes."""
    suspects = error.rules or kb.rules
    if prior is not None:
        try:
            _solve(kb.rules, kb, semantics, None)
        except InconsistentError as own:
            prior, suspects = None, own.rules or kb.rules
        except (TooLargeError, SolverError):
            limits.checkpoint("solving the rules without the prior")
    conflict = minimal_conflict(kb, semantics, suspects, prior, _PATIENCE * max(len(kb), _ORDINARY_BASE))
    cause, advice = "the base is inconsistent: no distribution satisfies these rules:", "--repair"
    if prior is not None:
        cause = "these rules need a world that the prior excludes, and no revision makes an impossible world possible:"
        advice = "a prior without that certainty, or --repair"
    elif len(conflict.rules) > 1:
        cause = "the base is inconsistent: these rules cannot hold together:"
    remark = "" if conflict.minimal else "\nFewer of them may conflict too; `check` searches longer."
    return InconsistentError(
        f"{cause}{cite(conflict.rules, 20)}{remark}\nChange a rule, or use {advice} for the nearest model",
        conflict.rules,
    )
