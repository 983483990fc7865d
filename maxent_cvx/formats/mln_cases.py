"""Weighted formulas that mean the same whether a program keeps each weight whole or shares it among clauses.

That holds for one clause, and for one conjunction of literals. Any other formula without quantifiers is true in just
one of several such conjunctions, its *cases*, and each case can take the whole weight: a, (b; c) has the cases a, b
and a, !b, c.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from maxent_cvx.logic.formulas import (
    And,
    Atom,
    Equal,
    Exists,
    Forall,
    Formula,
    Implies,
    Not,
    Or,
    Quantifier,
    Truth,
    leaves,
    negation,
    subformulas,
)
from maxent_cvx.logic.grounding import free_variables
from maxent_cvx.logic.signature import Signature
from maxent_cvx.networks.clauses import expanded

Case = tuple[Formula, ...]

_MOST_CASES = 256


class _TooManyError(Exception):
    pass


def indivisible(formula: Formula, weight: float, signature: Signature) -> list[tuple[float, Formula]] | None:
    """Such formulas with their weights, for the same distribution. None if a quantifier or their number forbids it."""
    quantified = any(isinstance(part, Quantifier) for part in subformulas(formula))
    if is_clause(formula, True):
        return [(weight, formula)]
    if is_clause(formula, False):
        return [(-weight, negation(formula))] if quantified else [(weight, formula)]
    if quantified:
        return None
    try:
        cases = [full for case in _cases(formula, True) for full in _with_all_variables(case, formula, signature)]
    except _TooManyError:
        return None
    return [(weight, And(*case)) for case in cases if case]


def is_clause(formula: Formula, positive: bool) -> bool:
    """Whether the formula, or its negation, becomes just one clause."""
    if type(formula) is Not:
        return is_clause(formula.operands[0], not positive)
    if type(formula) is Implies:
        return is_clause(expanded(formula), positive)
    if isinstance(formula, (Or, Exists) if positive else (And, Forall)):
        return all(is_clause(operand, positive) for operand in formula.operands)
    return type(formula) in (Atom, Equal)


def _cases(formula: Formula, positive: bool) -> list[Case]:
    if type(formula) is Truth:
        return [()] if formula.value == positive else []
    if type(formula) in (Atom, Equal):
        return [(formula if positive else Not(formula),)]
    if type(formula) is Not:
        return _cases(formula.operands[0], not positive)
    if type(formula) is not And and type(formula) is not Or:
        return _cases(expanded(formula), positive)
    if (type(formula) is And) == positive:
        return _combined([_cases(operand, positive) for operand in formula.operands])
    # The cases of a disjunction go by the first operand that holds.
    found: list[Case] = []
    none_yet: list[Case] = [()]
    for operand in formula.operands:
        found += _combined([none_yet, _cases(operand, positive)])
        none_yet = _combined([none_yet, _cases(operand, not positive)])
    return found


def _combined(parts: Sequence[list[Case]]) -> list[Case]:
    """The consistent ways to take one case of each part."""
    found: list[Case] = [()]
    for part in parts:
        joined = (tuple(dict.fromkeys(first + second)) for first, second in itertools.product(found, part))
        found = [case for case in joined if set(case).isdisjoint(map(negation, case))]
        if len(found) > _MOST_CASES:
            raise _TooManyError
    return found


def _with_all_variables(case: Case, formula: Formula, signature: Signature) -> list[Case]:
    """A case, split further until it has each variable of the formula, and so as many groundings."""
    parts, present = [[case]], set(free_variables(case, signature))
    for atom in leaves(formula):
        if new := free_variables([atom], signature).keys() - present:
            parts.append([(atom,), (Not(atom),)])
            present |= new
    return _combined(parts)
