"""The maximum-entropy model among the distributions of least violation in the 2-norm (Potyka and Thimm).

All of these miss each row by the same amount. Moving each row by its amount gives a consistent system, which the
ordinary pipeline solves. The amounts must be exact, or the moved rows would contradict each other in the last digit.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from maxent_cvx import limits
from maxent_cvx.compilers.components import connected
from maxent_cvx.errors import InconsistentError, InputError, SolverError
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Conditional, Count
from maxent_cvx.logic.formulas import TRUE, leaves
from maxent_cvx.programs.subsystems import Subsystem
from maxent_cvx.programs.system import Row, System
from maxent_cvx.reasoning.checking import Checked
from maxent_cvx.reasoning.conflicts import inconsistent_components
from maxent_cvx.reasoning.model import Model
from maxent_cvx.reasoning.program import Program
from maxent_cvx.reasoning.slopes import Slope
from maxent_cvx.reasoning.stages import Settings, planned, system_of
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.linear.shortest import exactly_shortest, nearly_shortest, shortest
from maxent_cvx.solvers.linear.simplex import MOST_EXACT_ROWS

_ALWAYS_EXACT = 60  # rows: so few are repaired exactly even if all of them move
_MOST_MOVED = 150  # connected rows, in an exact repair


@dataclass(frozen=True)
class Repair:
    """A rule and the probability that it has in the repaired model, or None where its premise became impossible.

    Under `grounding` there is one for each kind of instance, and `instance` is an example of that kind.
    """

    rule: Conditional
    instance: Conditional
    achieved: float | None

    @property
    def written(self) -> float | tuple[float, float]:
        lower, upper = (float(self.rule.value(bound)) for bound in self.rule.bounds)
        return lower if lower == upper else (lower, upper)


class RepairedModel(Model):
    """A model that may miss the rules. Its certificate is that of the moved rows."""

    @classmethod
    def of(cls, model: Model) -> RepairedModel:
        return cls(model.program, Checked(model.result, model.weighted, model.certificate))

    @property
    def violation(self) -> float:
        """The least violation in the 2-norm."""
        return math.hypot(*(float(_shift(row) * row.scale.width) / math.sqrt(row.size) for row in self.program.rows))

    @property
    def exact(self) -> bool:
        """False if floats found how far the rows move. Queries with a very rare premise are then refused."""
        return not self.program.system.inexact

    @cached_property
    def repairs(self) -> tuple[Repair, ...]:
        return tuple(
            Repair(rule, part.example, self._achieved(part.example))
            for rule in self.program.kb
            for part in self._parts(rule, self.semantics)
        )

    def slopes(self, query: Conditional, observed: Sequence[Count]) -> list[Slope]:
        if self.violation:
            raise InputError("a repaired model has no slopes, since its rules do not hold")
        return super().slopes(query, observed)

    def _achieved(self, instance: Conditional) -> float | None:
        try:
            return self.query(instance)
        except SolverError:
            limits.checkpoint("measuring the repaired rules")
            return None  # the premise may be impossible


def _shift(row: Row) -> Fraction:
    """How far a rule's row was moved: that is its one term beside those of its premise."""
    return -sum((c for count, c in row.terms.items() if count not in row.premise), Fraction(0))


def repaired_program(original: Program, kept: Sequence[Conditional] = ()) -> Program:
    """The program of an inconsistent base, with its rows moved as little as possible. `kept` rules do not move.

    Floats suggest the rows that must move. No distribution misses these by less than their exact amounts, so if the
    moved system is consistent, the amounts are the least for all rows. If it is not, the rows that it blames move too.
    """
    # Rules of probability 0 and 1 can be violated like any other, so they need rows.
    settings = replace(original.settings, presolve="none")
    prior = original.prior
    if strict := [rule for rule in kept if rule.deterministic]:
        definitions = KnowledgeBase(strict, original.kb.signature)
        prior = system_of(definitions, original.semantics, replace(settings, presolve="declared"), prior).theory
    everything = Program.of(original.kb, original.semantics, settings, prior)
    firm = {id(rule) for rule in kept if not rule.deterministic}
    moves = [_Move(part, settings, firm) for part in inconsistent_components(everything.system, settings)]
    while True:
        system = everything.system
        for move in moves:
            system = move.applied(system)
        program = replace(everything, settings=replace(settings, presolve="full"), system=system)
        try:
            _ = program.bundles
            return program
        except InconsistentError as error:
            blamed = set(error.rules)
            if not [move for move in moves if move.grow(blamed)]:
                raise


class _Move:
    """How far the rows of one inconsistent component move. Where too many do, the amounts are those of floats.

    The rules whose `id` is `firm` do not move.
    """

    def __init__(self, part: Subsystem, settings: Settings, firm: Collection[int]) -> None:
        self.part, self.system = part, part.system.in_own_units()
        self.circuit = planned(part.system, replace(settings, dense=False), searching=False).circuit
        self.firm = [at for at, row in enumerate(self.system.rows) if id(row.rule) in firm]
        self.flows = None
        if self.firm:
            self.moving = set(range(len(self.system.rows))) - set(self.firm)
            self._solve([sorted(self.moving)] if len(self.firm) <= MOST_EXACT_ROWS else None)
            return
        misses, self.flows = shortest(self.system, self.circuit)
        misses = np.abs(misses)
        visible = misses > tolerances.VISIBLE_VIOLATION * misses.max() + tolerances.NO_GAIN
        self.moving = set(np.flatnonzero(visible).tolist())
        # A violation that fades along a chain of rules never quite ends, so all rows would have to move.
        fading = np.any(visible & (misses < tolerances.FADING_VIOLATION * misses.max()))
        self._solve(None if fading and len(misses) > _ALWAYS_EXACT else _unrelated(self.system.rows, self.moving))

    def _solve(self, groups: list[list[int]] | None) -> None:
        """Find the amounts of each group of rows exactly. With no groups or too large ones, floats find them all."""
        self.groups = None if groups is None or max(map(len, groups), default=0) > _MOST_MOVED else groups
        self.shifts: dict[int, Fraction] = {}
        if self.groups is None:
            self.shifts.update(enumerate(nearly_shortest(self.system, self.circuit, self.firm, self.flows)))
        firm = [self.system.rows[at] for at in self.firm]
        for group in self.groups or ():
            rows = tuple(self.system.rows[at] for at in group)
            self.shifts.update(
                zip(group, exactly_shortest(System(self.system.theory, rows), self.circuit, firm), strict=True)
            )

    def grow(self, blamed: Collection[Conditional]) -> bool:
        """Let blamed rows move too, or else all rows together, or else fall back on floats. False if none is ours."""
        ours = {at for at, row in enumerate(self.system.rows) if row.rule in blamed} - set(self.firm)
        if self.groups is None or (blamed and not ours):
            return False
        if not ours <= self.moving:
            self.moving |= ours
            self._solve(_unrelated(self.system.rows, self.moving))
        else:
            self._solve([sorted(self.moving)] if len(self.groups) > 1 else None)
        return True

    def applied(self, whole: System) -> System:
        """The whole system with the component's rows moved, by a term in a count of ⊤ that is the component's own."""
        shifts: Mapping[int, Fraction] = {self.part.rows[at]: shift for at, shift in self.shifts.items() if shift}
        top, rows, theory = len(whole.theory.counts), list(whole.rows), whole.theory.counting([Count(TRUE)])
        for at, shift in shifts.items():
            rows[at] = replace(
                rows[at], terms={**rows[at].terms, top: -shift / rows[at].scale.width}, inexact=self.groups is None
            )
        moved = System(theory, tuple(rows))
        # No world misses the rows by less in the direction of the shortest vector, and those that miss more are null.
        direction = {at: -by * rows[at].scale.width / rows[at].size for at, by in shifts.items()}
        if self.groups is not None and not self.firm and (cut := moved.cut(direction)):
            return replace(moved, theory=replace(theory, cuts=(*theory.cuts, cut)))
        return moved


def _unrelated(rows: Sequence[Row], positions: Iterable[int]) -> list[list[int]]:
    """Groups of rows that share no predicate with each other."""

    def predicates(position: int) -> list[str]:
        rule = rows[position].rule or Conditional(TRUE)
        return [leaf.name for formula in rule.formulas for leaf in leaves(formula)]

    return [sorted(group) for group in connected(sorted(positions), predicates)]
