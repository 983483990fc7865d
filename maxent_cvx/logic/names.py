"""Fitting formulas to a signature: what each name means, and what is wrong if it means nothing."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from maxent_cvx.errors import InputError, suggestion
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.degrees import Degree
from maxent_cvx.logic.formulas import (
    TRUE,
    TRUTH_WORDS,
    And,
    Atom,
    Compound,
    Equal,
    Formula,
    Leaf,
    Not,
    Quantifier,
    Sentence,
    leaves,
    subformulas,
)
from maxent_cvx.logic.signature import Predicate, Signature


def inferred_signature(rules: Iterable[Conditional], known: Signature) -> Signature:
    """`known` with the propositional atoms that the rules use without declaring them."""
    spellings = {name.casefold(): name for name in known.predicates}
    added: dict[str, Predicate] = {}
    for leaf in (leaf for rule in rules for leaf in leaves(rule.consequent) + leaves(rule.antecedent)):
        if leaf.name in added or leaf.name in known.predicates:
            continue
        if isinstance(leaf, Sentence):
            added[leaf.name] = leaf.predicate
        elif not leaf.args and leaf.value is None:
            other = spellings.setdefault(leaf.name.casefold(), leaf.name)
            if other != leaf.name:
                raise InputError(
                    f"'{leaf.name}' and '{other}' differ only in letter case: spell them alike, or declare both",
                    subject=leaf.name,
                )
            added[leaf.name] = Predicate(leaf.name)
    return known + Signature(added.values())


def resolve(conditional: Conditional, signature: Signature) -> Conditional:
    """Check a conditional against a signature; tell comparisons from value tests, and give quantifiers their sorts."""
    if conditional.constraint is TRUE and _is_plain(conditional, signature):
        return conditional
    scope = _Scope(signature)
    consequent, antecedent = scope.resolve(conditional.consequent), scope.resolve(conditional.antecedent)
    constraint = scope.resolve(conditional.constraint)
    if constraint is not TRUE and any(isinstance(part, Leaf | Quantifier) for part in subformulas(constraint)):
        raise InputError(f"an instance constraint can only compare terms, as in <X != Y>, not <{constraint}>")
    scope.finish()
    if all(map(operator.is_, (consequent, antecedent, constraint), conditional.formulas)):
        return conditional
    return replace(conditional, consequent=consequent, antecedent=antecedent, constraint=constraint)


def _is_plain(conditional: Conditional, signature: Signature) -> bool:
    """Whether it has only literals of declared propositions, as most rules of large bases do."""
    premise, propositions = conditional.antecedent, signature.propositions
    for part in (conditional.consequent, *(premise.operands if type(premise) is And else (premise,))):
        atom = part.operands[0] if type(part) is Not else part
        if type(atom) is not Atom or atom.args or atom.value is not None or atom.name not in propositions:
            return False
    return True


class _Scope:
    """The variables of one conditional, with the sorts that their argument places give them."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.sorts: dict[str, str] = {}
        self.bound: list[str] = []
        self.comparisons: list[Equal] = []

    def resolve(self, formula: Formula) -> Formula:
        if isinstance(formula, Atom):
            return self._atom(formula)
        if isinstance(formula, Degree):
            return formula.scaled(tuple(self._predicate(atom) for atom in leaves(formula)))
        if isinstance(formula, Quantifier):
            return self._quantifier(formula)
        if isinstance(formula, Compound):
            operands = [self.resolve(operand) for operand in formula.operands]
            return formula if all(map(operator.is_, operands, formula.operands)) else formula.over(operands)
        if isinstance(formula, Equal):
            self.comparisons.append(formula)
        if isinstance(formula, Sentence) and self.signature.predicates.get(formula.name) != formula.predicate:
            raise InputError(f"{formula} belongs to another language than the base")
        return formula

    def finish(self) -> None:
        for comparison in self.comparisons:
            self._compare(comparison)

    def _atom(self, atom: Atom) -> Formula:
        unknown = atom.name not in self.signature.predicates or atom.name in self.bound
        if unknown and atom.value is not None and not atom.args and self._is_term(atom.name):
            return self.resolve(Equal(atom.name, atom.value))
        predicate = self._predicate(atom)
        if predicate.values is None:
            if atom.value is None:
                return atom
            if atom.value.lower() not in TRUTH_WORDS:
                raise InputError(f"'{atom.name}' is true or false, and has no value '{atom.value}'", subject=atom.name)
            return Atom(atom.name, atom.args) if TRUTH_WORDS[atom.value.lower()] else Not(Atom(atom.name, atom.args))
        if atom.value is None:
            example = atom.equals(predicate.values[0])
            raise InputError(f"'{atom.name}' is many-valued: test for a value, as in {example}", subject=atom.name)
        if atom.value not in predicate.values:
            hint = suggestion(atom.value, predicate.values.landmarks())
            raise InputError(f"'{atom.value}' is no value of '{atom.name}'{hint}", subject=atom.value)
        return atom

    def _predicate(self, atom: Any) -> Predicate:
        """The predicate of an atom, whose arguments must fit it."""
        predicate = self.signature.predicates.get(atom.name)
        if predicate is None or atom.name in self.bound:
            hint = suggestion(atom.name, self.signature.predicates)
            if atom.args or atom.value is not None:
                hint += f". Declare a predicate like {atom.name}(Sort), and values like {atom.name} in {{a, b}}"
            raise InputError(f"unknown name '{atom.name}'{hint}", subject=atom.name)
        if len(atom.args) != len(predicate.sorts):
            raise InputError(f"'{atom}' does not fit the declaration {predicate}", subject=atom.name)
        for term, sort in zip(atom.args, predicate.sorts, strict=True):
            self._place(term, sort)
        return predicate

    def _is_term(self, name: str) -> bool:
        return (
            name in self.bound or self.signature.is_constant(name) or bool(self.signature.sorts and name[:1].isupper())
        )

    def _place(self, term: str, sort: str) -> None:
        """Check a term that stands where the sort is wanted."""
        if term not in self.bound and term not in self.sorts:
            members = self.signature.sorts[sort]
            if term in members:
                return
            if self.signature.is_constant(term) or not term[:1].isupper():
                hint = suggestion(term, members.landmarks())
                raise InputError(f"'{term}' is no constant of the sort '{sort}'{hint}", subject=term)
            self._refuse_near_constant(term)
        if self.sorts.setdefault(term, sort) != sort:
            raise InputError(f"the variable '{term}' has two sorts, '{self.sorts[term]}' and '{sort}'", subject=term)

    def _refuse_near_constant(self, variable: str) -> None:
        if len(variable) >= 3 and (constant := self.signature.lookalike(variable)):
            raise InputError(
                f"'{variable}' would be a variable that ranges over everyone, but it looks like the constant "
                f"'{constant}': correct it, or give the variable another name",
                subject=variable,
            )

    def _quantifier(self, quantifier: Quantifier) -> Formula:
        variable = quantifier.variable
        outer, first = self.sorts.pop(variable, None), len(self.comparisons)
        self.bound.append(variable)
        body = self.resolve(quantifier.operands[0])
        self.bound.pop()
        sort = self.sorts.pop(variable, quantifier.sort)
        if not sort:
            raise InputError(f"the variable '{variable}' stands in no atom, so it has no sort", subject=variable)
        # Comparisons wait until all sorts are known. The variable goes out of scope, so a stand-in keeps its sort.
        stand_in = {variable: f"{variable} of {sort}"}
        self.sorts[stand_in[variable]] = sort
        self.comparisons[first:] = [
            Equal(stand_in.get(c.left, c.left), stand_in.get(c.right, c.right)) for c in self.comparisons[first:]
        ]
        if outer is not None:
            self.sorts[variable] = outer
        return quantifier.rebound(variable, body, sort)

    def _compare(self, comparison: Equal) -> None:
        sides = (comparison.left, comparison.right)
        for term in sides:
            if term not in self.sorts and not self.signature.is_constant(term):
                known = [*self.sorts, *(name for sort in self.signature.sorts.values() for name in sort.landmarks())]
                raise InputError(
                    f"'{term}' is neither a constant nor a variable that stands in an atom"
                    + suggestion(term, [*known, *self.signature.predicates]),
                    subject=term,
                )
        for term, other in (sides, sides[::-1]):
            if other in self.sorts:
                self._place(term, self.sorts[other])
