"""Predicates that stand for formulas in a `.mln` file.

A hard formula such as ``part1(x) <=> (p(x) ^ q(x))`` defines each. So it has one value in every world, and the
distribution of the other atoms stays as it is, whichever constants the evidence brings.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from maxent_cvx import limits
from maxent_cvx.errors import InputError
from maxent_cvx.formats.mln_cases import is_clause
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.formulas import Atom, Compound, Formula, Iff, Quantifier, leaves, negation, subformulas
from maxent_cvx.logic.grounding import free_variables, substitute, terms
from maxent_cvx.logic.signature import Predicate, Signature
from maxent_cvx.networks.clauses import unused_variables
from maxent_cvx.networks.markov_logic import Weight

ABBREVIATION = "// maxent_cvx reads its definition"
"""After the declaration of such a predicate. The reader puts the formula back in its place."""


class Unabbreviated(Weight):
    """A weight that its file states with abbreviations, so that Alchemy takes its formula as a whole."""


class Abbreviations:
    """Those that a file needs, which join the `signature`. In the methods, `sorts` has the variables in scope."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.names: list[str] = []
        self.definitions: list[Weight] = []
        numbered = (f"part{number}" for number in itertools.count(1))
        self._unused = (name for name in numbered if name not in signature.predicates and name not in signature.sorts)

    def atom(self, formula: Formula, sorts: Mapping[str, str]) -> Formula:
        """A new atom that stands for the formula."""
        meaning, present = self.flat(formula, sorts), set(terms(formula))
        atom = Atom(next(self._unused), tuple(variable for variable in sorts if variable in present))
        predicate = Predicate(atom.name, tuple(sorts[variable] for variable in atom.args))
        self.signature = Signature([*self.signature.sorts.values(), *self.signature.predicates.values(), predicate])
        self.names.append(atom.name)
        self.definitions.append(Weight(math.inf, Iff(atom, meaning)))
        return atom

    def flat(self, formula: Formula, sorts: Mapping[str, str]) -> Formula:
        """The formula with just one literal under each quantifier."""
        if not isinstance(formula, Compound):
            return formula
        if not isinstance(formula, Quantifier):
            return formula.over([self.flat(operand, sorts) for operand in formula.operands])
        (body,) = formula.operands
        if Atom in (type(body), type(negation(body))):
            return formula
        # In the definition the variable is free, so it must not be called like a constant.
        variable = next(unused_variables(self.signature, [*sorts, *terms(body)]))
        atom = self.atom(substitute(body, {formula.variable: variable}), {**sorts, variable: formula.sort})
        return formula.rebound(variable, atom, formula.sort)


class Meanings:
    """What the abbreviations with these names stand for, as far as a file has been read."""

    def __init__(self, names: Collection[str], signature: Signature) -> None:
        self.names, self.signature = names, signature
        self.known: dict[str, tuple[tuple[str, ...], Formula]] = {}

    def resolved(self, item: Weight | Conditional) -> Weight | Conditional | None:
        """The next statement without abbreviations, or None if it defines one."""
        if not self.names:
            return item
        if isinstance(item, Conditional):
            return replace(item, consequent=self._full(item.consequent), antecedent=self._full(item.antecedent))
        if item.hard and type(item.formula) is Iff:
            atom, meaning = item.formula.operands
            if type(atom) is Atom and atom.name in self.names and atom.name not in self.known:
                if tuple(free_variables([item.formula], self.signature)) != atom.args:
                    raise InputError(f"the arguments of '{atom.name}' must be the variables of its definition")
                self.known[atom.name] = atom.args, self._full(meaning)
                return None
        formula = self._full(item.formula)
        if formula != item.formula and (item.hard or is_clause(item.formula, True) or is_clause(item.formula, False)):
            return Unabbreviated(item.value, formula, item.constraint, item.per_constant, item.line)
        return replace(item, formula=formula)

    def _full(self, formula: Formula) -> Formula:
        used = [leaf.name for leaf in leaves(formula) if leaf.name in self.names]
        for name in (name for name in used if name not in self.known):
            raise InputError(f"the abbreviation '{name}' needs a definition before this line: {name}(x) <=> (…).")
        size = sum(1 for name in used for _ in subformulas(self.known[name][1]))
        limits.require("nodes", size, "without its abbreviations, a formula has {} parts")
        return self._replaced(formula)

    def _replaced(self, formula: Formula) -> Formula:
        if type(formula) is Atom and formula.name in self.known:
            variables, meaning = self.known[formula.name]
            return substitute(meaning, dict(zip(variables, formula.args, strict=True)))
        if isinstance(formula, Compound):
            return formula.over([self._replaced(operand) for operand in formula.operands])
        return formula
