"""From formulas with variables to their ground instances."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from maxent_cvx import limits
from maxent_cvx.logic.evaluation import span
from maxent_cvx.logic.formulas import (
    FALSE,
    TRUE,
    And,
    Atom,
    Between,
    Compound,
    Equal,
    Formula,
    Iff,
    Implies,
    Leaf,
    Not,
    OneOf,
    Or,
    Quantifier,
    Truth,
    Variable,
    Xor,
    negation,
    subformulas,
)
from maxent_cvx.logic.signature import Signature

Binding = Mapping[str, str]


def free_variables(formulas: Iterable[Formula], signature: Signature) -> dict[str, str]:
    """The free variables of formulas that fit the signature, each with the name of its sort."""
    found: dict[str, str] = {}
    if signature.sorts:
        for formula in formulas:
            _add_free_variables(formula, frozenset(), signature, found)
    return found


def _add_free_variables(formula: Formula, bound: frozenset[str], signature: Signature, found: dict[str, str]) -> None:
    if isinstance(formula, Atom):
        for term, sort in zip(formula.args, signature.predicates[formula.name].sorts, strict=True):
            if term not in bound and term not in found and term not in signature.sorts[sort]:
                found[term] = sort
    elif isinstance(formula, Compound):
        inner = bound | {formula.variable} if isinstance(formula, Quantifier) else bound
        for operand in formula.operands:
            _add_free_variables(operand, inner, signature, found)


def terms(formula: Formula) -> Iterator[str]:
    """Every term of a formula, with repeats."""
    for part in subformulas(formula):
        if isinstance(part, Atom):
            yield from part.args
        elif isinstance(part, Equal):
            yield from (part.left, part.right)


def substitute(formula: Formula, binding: Binding) -> Formula:
    """The formula as written, with terms in place of free variables."""
    if isinstance(formula, Atom):
        return Atom(formula.name, tuple([binding.get(term, term) for term in formula.args]), formula.value)
    if isinstance(formula, Equal):
        return Equal(binding.get(formula.left, formula.left), binding.get(formula.right, formula.right))
    if isinstance(formula, Quantifier):
        fresh = formula.variable
        if fresh in binding.values():
            taken = {*binding.values(), *terms(formula)}
            while fresh in taken:
                fresh += "_"
        body = substitute(formula.operands[0], {**binding, formula.variable: fresh})
        return formula.rebound(fresh, body, formula.sort)
    if isinstance(formula, Compound):
        return formula.over([substitute(operand, binding) for operand in formula.operands])
    return formula


@dataclass(frozen=True)
class Grounder:
    """Grounds formulas over the signature's sorts, or over `domains` in their place.

    `known` gives the positions of the values of some variables, which are then folded away.
    """

    signature: Signature
    known: Mapping[Variable, int] = field(default_factory=dict)
    domains: Mapping[str, Collection[str]] = field(default_factory=dict)

    def domain(self, sort: str) -> Collection[str]:
        return self.domains[sort] if sort in self.domains else self.signature.sorts[sort]  # type: ignore[return-value]

    def size(self, formula: Formula, constraint: Formula = TRUE) -> int:
        """The number of instances to go through, those under quantifiers included."""
        if not self.signature.sorts:
            return 1
        sorts = free_variables((formula, constraint), self.signature).values()
        return math.prod(len(self.domain(sort)) for sort in sorts) * max(1, self._expansion(formula))

    def _expansion(self, formula: Formula) -> int:
        if not isinstance(formula, Compound):
            return 0
        below = sum(self._expansion(operand) for operand in formula.operands)
        return len(self.domain(formula.sort)) * max(1, below) if isinstance(formula, Quantifier) else below

    def bindings(self, variables: Mapping[str, str], constraint: Formula = TRUE) -> Iterator[Binding]:
        """The assignments of constants to sorted variables that an instance constraint admits."""
        limits.require(
            "instances", math.prod(len(self.domain(sort)) for sort in variables.values()), "a rule has {} instances"
        )
        for constants in itertools.product(*map(self.domain, variables.values())):
            binding = dict(zip(variables, constants, strict=True))
            if constraint is TRUE or self.ground(constraint, binding) is TRUE:
                yield binding

    def instances(self, formula: Formula, constraint: Formula = TRUE) -> list[Formula]:
        """The ground instances of a formula."""
        if not self.signature.sorts:
            return [self.ground(formula, {})] if self.ground(constraint, {}) is TRUE else []
        limits.require("instances", self.size(formula, constraint), "a formula has {} ground instances")
        variables = free_variables((formula, constraint), self.signature)
        return [self.ground(formula, binding) for binding in self.bindings(variables, constraint)]

    def ground(self, formula: Formula, binding: Binding) -> Formula:
        """One instance: `TRUE`, `FALSE`, or a formula of ground atoms, Not, And, Or, Xor, OneOf and Between."""
        if isinstance(formula, Leaf):
            if binding and isinstance(formula, Atom):
                formula = Atom(formula.name, tuple([binding.get(term, term) for term in formula.args]), formula.value)
            if self.known and (value := self.known.get(formula.variable)) is not None:
                return TRUE if self.signature.holds(formula, value) else FALSE
            return formula
        if isinstance(formula, Quantifier):
            body, variable = formula.operands[0], formula.variable
            parts = [self.ground(body, {**binding, variable: constant}) for constant in self.domain(formula.sort)]
            return between(*formula.span(len(parts)), parts)
        if isinstance(formula, Compound):
            parts = [self.ground(operand, binding) for operand in formula.operands]
            if isinstance(formula, Not | And | Or) and all(
                new is old and not isinstance(new, Truth) for new, old in zip(parts, formula.operands, strict=True)
            ):
                return formula
            return _folded(formula, parts)
        if isinstance(formula, Equal):
            same = binding.get(formula.left, formula.left) == binding.get(formula.right, formula.right)
            return TRUE if same else FALSE
        return TRUE if formula == TRUE else FALSE


def _folded(formula: Compound, operands: list[Formula]) -> Formula:
    """A formula's connective over ground operands, with the constants among them folded away."""
    if isinstance(formula, Not):
        return negation(operands[0])
    if isinstance(formula, Implies):
        return between(1, 2, [negation(operands[0]), operands[1]])
    if isinstance(formula, Iff):
        return negation(between(1, 1, operands))
    return between(*span(formula), operands)


def between(least: int, most: int, operands: Sequence[Formula]) -> Formula:
    """The simplest ground formula that says that from `least` to `most` of some ground formulas are true."""
    unsettled = [operand for operand in operands if not isinstance(operand, Truth)]
    size = len(unsettled)
    true = sum(operand is TRUE for operand in operands) if size < len(operands) else 0
    least, most = max(0, least - true), min(size, most - true)
    if least > most:
        return FALSE
    if least == 0 and most == size:
        return TRUE
    if least == size:
        return And(*unsettled)
    if least == 1 and most == size:
        return Or(*unsettled)
    if most == 0:
        return And(*map(negation, unsettled))
    if least == most == 1:
        return (Xor if size == 2 else OneOf)(*unsettled)
    if failures_are_fewer(least, most, size):
        return between(size - most, size - least, [negation(operand) for operand in unsettled])
    return Between(least, most, *unsettled)


def cap(least: int, most: int, size: int) -> int:
    """How far one must count to tell whether from `least` to `most` of so many things hold."""
    return most + 1 if most < size else least


def failures_are_fewer(least: int, most: int, size: int) -> bool:
    """Whether it takes a lower cap to count the things that fail than those that hold."""
    return cap(size - most, size - least, size) < cap(least, most, size)
