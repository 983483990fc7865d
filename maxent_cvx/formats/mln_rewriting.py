"""A network's formulas as others with the same distribution, which Alchemy, pracmln and this package read alike."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Set
from contextlib import suppress
from dataclasses import replace

from maxent_cvx.errors import InputError, TooLargeError
from maxent_cvx.formats.mln_abbreviations import Abbreviations
from maxent_cvx.formats.mln_cases import indivisible, is_clause
from maxent_cvx.formats.mln_clauses import outlines
from maxent_cvx.logic.formulas import (
    FALSE,
    TRUE,
    And,
    Atom,
    Compound,
    Equal,
    Formula,
    Implies,
    Not,
    Or,
    Quantifier,
    Truth,
    conjunction,
    negation,
    subformulas,
)
from maxent_cvx.logic.grounding import free_variables, substitute
from maxent_cvx.logic.signature import Signature
from maxent_cvx.networks.clauses import require_first_order, unused_variables
from maxent_cvx.networks.markov_logic import Functional, MarkovLogic, Weight

REFUSAL = "a .mln file cannot say"
_MOST_CLAUSES = 64  # of a hard formula that is written as it is


def rewritten(model: MarkovLogic, abbreviations: Abbreviations) -> list[Weight]:
    """The formulas to write, after the definitions of the `abbreviations` that they need."""
    signature = abbreviations.signature
    rewriter = _Rewriter(abbreviations, _ground_atom(signature, model.vacant - model.sizes.keys()))
    unique = [weight for mark in model.functional if not mark.exactly for weight in _at_most_one(mark, signature)]
    weights = [rewriter.whole(weight) for weight in [*model.formulas, *unique]]
    hard = [rewriter.hard(weight) for weight in weights if weight.hard]
    _require_a_world(model, hard, abbreviations.signature)
    soft = [part for weight in weights if not weight.hard for part in rewriter.soft(weight)]
    return [*abbreviations.definitions, *soft, *hard]


class _Rewriter:
    """It takes the hard formulas first. `atom` is any ground one, with which truth values can be written."""

    def __init__(self, abbreviations: Abbreviations, atom: Formula | None) -> None:
        self.abbreviations, self.atom = abbreviations, atom
        self.has_hard = False
        self.hard_clauses: set[Hashable] = set()

    def whole(self, weight: Weight) -> Weight:
        """The formula takes in the constraint, and must be true if it is hard."""
        formula = negation(weight.formula) if weight.hard and (weight.value or 0) < 0 else weight.formula
        if weight.constraint != TRUE:
            formula = Implies(weight.constraint, formula) if weight.hard else conjunction(weight.constraint, formula)
        require_first_order(formula, REFUSAL, weight.cited())
        formula = self._writable(formula, self._sorts(formula).keys(), weight)
        return replace(weight, formula=formula, constraint=TRUE)

    def hard(self, weight: Weight) -> Weight:
        formula = weight.formula
        # Alchemy swaps nested quantifiers or aborts at them, and multiplies the clauses under ∃ out over all constants.
        if _has_nested_quantifiers(formula) or not 0 < len(outlines(formula, self.signature)) <= _MOST_CLAUSES:
            formula = self.abbreviations.flat(formula, self._sorts(formula))
        self.has_hard = True
        self.hard_clauses |= outlines(formula, self.signature).keys()
        return replace(weight, formula=formula)

    def soft(self, weight: Weight) -> Iterator[Weight]:
        if not weight.value:  # there is nothing to divide
            yield weight
            return
        formula, sorts = weight.formula, self._sorts(weight.formula)
        parts = indivisible(formula, weight.value, self.signature)
        if parts is None:
            formula = self.abbreviations.flat(formula, sorts)
            parts = indivisible(formula, weight.value, self.signature)
        if parts is None:
            parts = [(weight.value, self.abbreviations.atom(formula, sorts))]
        for value, part in parts:
            # Its clause must be none of a hard formula's. A tautology has no outline, and so could be any.
            clause = part if is_clause(part, True) else negation(part)
            clashes = self.has_hard and outlines(clause, self.signature).keys() <= self.hard_clauses
            yield replace(weight, value=value, formula=self.abbreviations.atom(part, sorts) if clashes else part)

    @property
    def signature(self) -> Signature:
        return self.abbreviations.signature

    def _sorts(self, formula: Formula) -> dict[str, str]:
        return free_variables([formula], self.signature)

    def _writable(self, formula: Formula, variables: Set[str], weight: Weight) -> Formula:
        """The same formula without truth values and comparisons of two constants, which Alchemy does not read."""
        if type(formula) is Equal and variables.isdisjoint((formula.left, formula.right)):
            formula = TRUE if formula.left == formula.right else FALSE
        if type(formula) is Truth:
            # To fold a truth value away could take a variable along, and so change a count.
            if self.atom is None:
                raise InputError(f"{REFUSAL} '{formula}' while no atom has constants, as in {weight.cited()}")
            return Or(self.atom, Not(self.atom)) if formula.value else And(self.atom, Not(self.atom))
        if isinstance(formula, Quantifier):
            variables = {*variables, formula.variable}
        if isinstance(formula, Compound):
            return formula.over([self._writable(operand, variables, weight) for operand in formula.operands])
        return formula


def _has_nested_quantifiers(formula: Formula) -> bool:
    bodies = (part.operands[0] for part in subformulas(formula) if isinstance(part, Quantifier))
    return any(isinstance(part, Quantifier) for body in bodies for part in subformulas(body))


def _require_a_world(model: MarkovLogic, hard: list[Weight], signature: Signature) -> None:
    """Alchemy stores a hard conjunction as a negated clause, and loses it if another hard formula has that clause."""
    for weight in hard:
        if min(outlines(weight.formula, signature).values(), default=1) <= 0:
            given = tuple(other for other in model.formulas if other.hard)
            with suppress(TooLargeError):
                if model.vacant <= model.sizes.keys() and not model.replaced(formulas=given).possible:
                    raise InputError(f"no world satisfies all hard formulas, such as {weight.cited()}")
            return


def _at_most_one(mark: Functional, signature: Signature) -> Iterator[Weight]:
    """pracmln's ``?`` as hard formulas: two true atoms that agree in the other places agree in the marked ones."""
    fresh = unused_variables(signature, ())
    first = Atom(mark.predicate, tuple(next(fresh) for _ in signature.predicates[mark.predicate].sorts))
    others = {first.args[place]: next(fresh) for place in mark.places}
    for variable, other in others.items():
        yield Weight(math.inf, Implies(And(first, substitute(first, others)), Equal(variable, other)))


def _ground_atom(signature: Signature, vacant: Set[str]) -> Formula | None:
    """Any atom that brings no constant into a sort that has none yet."""
    for name, predicate in signature.predicates.items():
        if vacant.isdisjoint(predicate.sorts):
            args = tuple(signature.sorts[sort][0] for sort in predicate.sorts)
            return signature.literal((name, args), predicate.size - 1)
    return None
