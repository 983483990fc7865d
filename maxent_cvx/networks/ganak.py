"""Weighted formulas that are too wide for tables go to Ganak, a model counter that searches instead."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx import limits, optional
from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.theory import NoWorldError
from maxent_cvx.errors import InputError, TooLargeError
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import Atom, Formula, Not, Variable, negation
from maxent_cvx.logic.grounding import Grounder
from maxent_cvx.logic.worlds import Feature
from maxent_cvx.networks.clauses import clauses

_LARGEST_LOG = 690.0  # Ganak counts in long floats, but its result must fit an ordinary one


class Counted(Weighted):
    """A theory of hard formulas, whose potentials each have one variable. Ganak counts it if tables refuse it."""

    @cached_property
    def _ganak(self) -> Any:
        """The library, or None while tables do."""
        try:
            _ = self.flow
        except NoWorldError:
            return None
        except TooLargeError as error:
            if any(predicate.values is not None for predicate in self.theory.signature.predicates.values()):
                raise
            try:
                return optional.require("pyganak", "counting")
            except InputError as missing:
                raise TooLargeError(f"{error}.\nA model counter may cope, but {missing}") from None
        return None

    @property
    def formulation(self) -> str:
        return "ganak" if self._ganak else super().formulation

    @cached_property
    def log_z(self) -> float:
        return self._log_count([]) if self._ganak else super().log_z

    def given(self, forbidden: Sequence[Count]) -> Weighted:
        return super().given(forbidden) if self.compiled else Counted(self.theory.forbidding(forbidden))

    def log_expected(self, counts: Sequence[Feature]) -> Floats:
        formulas = [count for count in counts if isinstance(count, Count)]
        if not self._ganak or self.log_z == -math.inf or len(formulas) < len(counts):
            return super().log_expected(counts)
        logs = [[self._log_count([instance]) for instance in self._instances([count])] for count in formulas]
        return np.array([np.logaddexp.reduce(own, initial=-np.inf) - self.log_z for own in logs])

    def marginal(self, variable: Variable) -> Floats:
        if not self._ganak:
            return super().marginal(variable)
        true = min(1.0, math.exp(self._log_count([Atom(*variable)]) - self.log_z))
        return np.array([1 - true, true])

    def _instances(self, counts: Iterable[Feature]) -> list[Formula]:
        grounder, formulas = Grounder(self.theory.signature), [count for count in counts if isinstance(count, Count)]
        return [instance for count in formulas for instance in grounder.instances(count.formula, count.constraint)]

    @cached_property
    def _numbers(self) -> dict[Formula, int]:
        atoms: dict[Formula, int] = {
            Atom(*variable): at for at, variable in enumerate(self.theory.signature.variables(), 1)
        }
        return {**atoms, **{Not(atom): -at for atom, at in atoms.items()}}

    def _clauses(self, formulas: Iterable[Formula]) -> list[list[int]]:
        found = (clause for formula in formulas for clause in clauses(formula, self.theory.signature))
        return [[self._numbers[literal] for literal in clause] for clause in found]

    @cached_property
    def _own_clauses(self) -> list[list[int]]:
        return self._clauses(map(negation, self._instances(self.theory.forbidden)))

    def _log_count(self, also: Iterable[Formula]) -> float:
        """The log weight of the models in which some ground formulas hold too."""
        logs = {self._numbers[Atom(*own.variables[0])]: own.log_weights for own in self.theory.potentials}
        return log_count(
            self._ganak, self.theory.signature.variable_count, self._own_clauses + self._clauses(also), logs
        )


def log_count(ganak: Any, size: int, cnf: list[list[int]], logs: Mapping[int, Floats]) -> float:
    """The log weight of the models of clauses. `logs` has the log weights of some atoms, false before true.

    A count outside the range of floats comes back as 0 or ∞. It is then scaled, by bisection on its logarithm.
    """
    weights = {sign * atom: float(log) for atom, own in logs.items() for sign, log in zip((-1, 1), own, strict=True)}
    cnf = cnf + [[-literal] for literal, log in weights.items() if log == -math.inf]
    weights = {literal: 0.0 if log == -math.inf else log for literal, log in weights.items()}
    if [] in cnf:
        return -math.inf
    low = sum(min(weights[atom], weights[-atom]) for atom in logs)
    high = sum(max(weights[atom], weights[-atom]) for atom in logs) + size * math.log(2)
    shift = min(max(0.0, low), high)
    while True:
        count = _scaled_count(ganak, size, cnf, weights, shift)
        if count and abs(math.log(count)) <= _LARGEST_LOG:
            return math.log(count) + shift
        low, high = (shift + _LARGEST_LOG, high) if count > 1 else (low, shift - _LARGEST_LOG)
        if low > high + 1:
            return -math.inf
        shift = (low + high) / 2


def _scaled_count(ganak: Any, size: int, cnf: list[list[int]], weights: Mapping[int, float], shift: float) -> float:
    """The count over exp(`shift`). Further atoms, which are true in every model, carry that factor."""
    limits.checkpoint("counting models with Ganak")
    further = range(size + 1, size + 1 + math.ceil(abs(shift) / _LARGEST_LOG))
    counter = ganak.WeightedCounter()
    counter.new_vars(size + len(further))
    counter.add_clauses(cnf + [[atom] for atom in further])
    for literal, log in weights.items():
        counter.set_lit_weight(literal, math.exp(log))
    for atom in further:
        counter.set_lit_weight(atom, math.exp(-shift / len(further)))
        counter.set_lit_weight(-atom, 1.0)
    return float(counter.count())
