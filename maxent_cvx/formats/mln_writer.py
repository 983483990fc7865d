"""Writing Markov logic in Alchemy's notation, so that pracmln's StandardGrammar reads it alike."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from maxent_cvx import limits
from maxent_cvx.formats.mln import MANY_VALUED
from maxent_cvx.formats.mln_abbreviations import ABBREVIATION, Abbreviations
from maxent_cvx.formats.mln_names import Names
from maxent_cvx.formats.mln_rewriting import rewritten
from maxent_cvx.logic.formulas import (
    And,
    Atom,
    Compound,
    Equal,
    Exists,
    Forall,
    Formula,
    Iff,
    Implies,
    Not,
    Or,
    Xor,
    leaves,
    negation,
)
from maxent_cvx.logic.grounding import free_variables
from maxent_cvx.logic.signature import Signature, Sort
from maxent_cvx.networks.clauses import expanded
from maxent_cvx.networks.markov_logic import MarkovLogic, Weight

_HEADING = "// In Alchemy's notation. For pracmln, choose its StandardGrammar."
_SIGNS: dict[type, str] = {And: " ^ ", Or: " v ", Implies: " => ", Iff: " <=> "}


def _negated(formula: Formula) -> Formula:
    """The negation of a compound formula, moved one step inwards as Alchemy moves it."""
    if type(formula) is Not:
        return formula.operands[0]
    if type(formula) is And:
        return Or(*map(negation, formula.operands))
    if type(formula) is Or:
        return And(*map(negation, formula.operands))
    if type(formula) is Forall:
        return Exists(formula.variable, negation(formula.operands[0]), formula.sort)
    if type(formula) is Exists:
        return Forall(formula.variable, negation(formula.operands[0]), formula.sort)
    return _negated(expanded(formula))


def _opens_with_negation(formula: Formula) -> bool:
    while isinstance(formula, Compound) and type(formula) not in (Not, Xor):
        formula = formula.operands[0]
    return type(formula) in (Not, Xor)  # an exclusive or is written as a negated equivalence


class _Notation:
    """The text of a weight's formula."""

    def __init__(self, weight: Weight, signature: Signature, names: Names) -> None:
        self.names = names
        self.used: set[str] = set()
        free = {variable: self._fresh(variable) for variable in free_variables([weight.formula], signature)}
        free |= {variable: f"+{free[variable]}" for variable in weight.per_constant}
        self.text = self._text(weight.formula, free)

    def _fresh(self, variable: str) -> str:
        name = next(name for name in self.names.variables(variable) if name not in self.used)
        self.used.add(name)
        return name

    def _text(self, formula: Formula, scope: Mapping[str, str]) -> str:
        def term(name: str) -> str:
            return scope[name] if name in scope else self.names.constant(name)

        if type(formula) is Atom:
            args = list(map(term, formula.args))
            if formula.value is not None:
                args.append(self.names.constant(formula.value))
            return self.names.predicates[formula.name] + (f"({', '.join(args)})" if args else "")
        if type(formula) is Equal:
            return f"{term(formula.left)} = {term(formula.right)}"
        if type(formula) is Forall or type(formula) is Exists:
            word, name = "FORALL" if type(formula) is Forall else "EXIST", self._fresh(formula.variable)
            return f"{word} {name} ({self._text(formula.operands[0], {**scope, formula.variable: name})})"
        if isinstance(formula, Compound) and type(formula) in _SIGNS:
            text = _SIGNS[type(formula)].join(self._operand(operand, scope) for operand in formula.operands)
            limits.require("file_size", len(text), "in Alchemy's notation, a formula takes {} characters")
            return text
        if type(formula) is not Not:
            return self._text(expanded(formula), scope)
        (operand,) = formula.operands
        # Alchemy aborts at two ! with no atom between them, and pracmln has no FORALL.
        if _opens_with_negation(operand) or type(operand) is Forall:
            return self._text(_negated(operand), scope)
        return "!" + self._operand(operand, scope)

    def _operand(self, formula: Formula, scope: Mapping[str, str]) -> str:
        """All but literals stand in parentheses, since the programs disagree on precedence."""
        text = self._text(formula, scope)
        atom = formula.operands[0] if type(formula) is Not else formula
        return text if type(atom) is Atom else f"({text})"


def _weighted(weight: Weight, signature: Signature, names: Names) -> str:
    text = _Notation(weight, signature, names).text
    if weight.hard:
        return f"{text}."
    if text.startswith("FORALL "):
        # A leading ∀ would be weighted per grounding. Its negation, with the opposite weight, is not.
        value = None if weight.value is None else -weight.value
        return _weighted(replace(weight, value=value, formula=negation(weight.formula)), signature, names)
    return f"({text})" if weight.value is None else f"{float(weight.value)!r} {text}"


def _sort(name: str, sort: Sort, names: Names) -> str:
    """A range is listed, since pracmln would take its dots for a constant."""
    limits.require("instances", len(sort), f"a .mln file would list all {{}} members of {sort.name}")
    return f"{name} = {{{', '.join(map(names.constant, sort))}}}"


def _declarations(model: MarkovLogic, abbreviations: Abbreviations, names: Names) -> Iterator[str]:
    for name, sort in abbreviations.signature.sorts.items():
        if name in model.sizes or name not in model.vacant:
            yield _sort(names.sorts[name], sort, names)
    marks = {(f.predicate, place): "!" for f in model.functional if f.exactly for place in f.places}
    for name, predicate in abbreviations.signature.predicates.items():
        head = names.predicates[name]
        args = [names.sorts[sort] + marks.get((name, place), "") for place, sort in enumerate(predicate.sorts)]
        if predicate.values is None:
            remark = f"  {ABBREVIATION}" if name in abbreviations.names else ""
            yield head + (f"({', '.join(args)})" if args else "") + remark
        else:
            yield _sort(names.values[name], predicate.values, names)
            yield f"{head}({', '.join([*args, names.values[name]])}!)  {MANY_VALUED}"


def _placeholders(weights: Iterable[Weight], signature: Signature) -> list[Weight]:
    """A tautology, if there are propositions and no formula has one: Alchemy would find their sort empty."""
    propositions = [name for name, p in signature.predicates.items() if not p.sorts and p.values is None]
    used = {leaf.name for weight in weights for leaf in leaves(weight.formula)}
    if not propositions or used.intersection(propositions):
        return []
    return [Weight(math.inf, Or(Atom(propositions[0]), Not(Atom(propositions[0]))))]


def write(model: MarkovLogic) -> str:
    """A network without probability constraints."""
    abbreviations = Abbreviations(model.declared.resized(model.sizes))
    weights = rewritten(model, abbreviations)
    signature = abbreviations.signature
    names = Names(signature)
    lines = [_HEADING, *names.aliases(), *_declarations(model, abbreviations, names), ""]
    lines += [_weighted(weight, signature, names) for weight in [*weights, *_placeholders(weights, signature)]]
    return "\n".join(lines) + "\n"
