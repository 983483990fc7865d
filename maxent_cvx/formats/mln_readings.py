"""Telling whether Alchemy and pracmln's StandardGrammar disagree on a `.mln` file.

Their files look alike. But that grammar binds ``v`` tighter than ``^``, ends ``EXIST`` at its parenthesis, and keeps
``+x`` apart from ``x``. Terms have the signs that the reader gives them: ``~x`` is the variable x.
"""

from __future__ import annotations

import re

from maxent_cvx import limits
from maxent_cvx.errors import InputError
from maxent_cvx.formats.db import STRING
from maxent_cvx.formats.mln_statements import formulas_of, parse
from maxent_cvx.logic.evaluation import span
from maxent_cvx.logic.formulas import (
    FALSE,
    TRUE,
    And,
    Atom,
    Compound,
    Equal,
    Formula,
    Iff,
    Not,
    Or,
    Quantifier,
    Truth,
    negation,
    subformulas,
)
from maxent_cvx.logic.grounding import between, terms

_MOST_PARTS = 12  # the truth values of more parts are not tried

_NOT_PRACMLNS = re.compile(
    r"\b(?:FORALL|[Ff]orall|[Ee]xists?|EXISTS) +\w"
    r"|\bEXIST +\w+(?: *, *\w+)* +[\w!]"  # with no parenthesis
    r"|(?<!<)=>[^()<]*(?:\([^()]*\)[^()<]*)*=>"  # a chain
    r"|!=|\[|\n"
)


def pracmln_rejects(statement: str) -> bool:
    """Whether a formula has a form that only Alchemy's dialect has."""
    return bool(_NOT_PRACMLNS.search(re.sub(STRING, '""', statement)))


def require_one_meaning(statement: str) -> None:
    if not ("+" in statement or "EXIST" in statement or ("^" in statement and re.search(r"\bv\b", statement))):
        return
    readings = parse(statement), parse(statement, standard=True)
    for (_, alchemys), (_, pracmlns) in zip(*readings, strict=True):
        if cause := _disagreement(formulas_of(alchemys)[0], formulas_of(pracmlns)[0]):
            raise InputError(
                "this file may be for Alchemy or for pracmln's StandardGrammar, which differ here. "
                f"{cause}. Or say whose it is, with --format alchemy or --format pracmln. "
                "What maxent_cvx 0.1.0 wrote is Alchemy's, and `convert --format alchemy` adds the parentheses",
                offset=0,
            )
        require_own_variables(formulas_of(pracmlns)[0], "~")


def _disagreement(alchemys: Formula, pracmlns: Formula) -> str | None:
    """The cause and the cure, unless the two readings of a formula are shown to mean the same."""
    present = dict.fromkeys(terms(alchemys))
    for name in (term[1:] for term in present if term[0] == "~" and f"+{term}" in present):
        return f"+{name} and {name} are one variable to Alchemy, and two to pracmln: put + before both, or rename one"
    if alchemys == pracmlns:
        return None
    bound = {f"~{part.variable}" for part in subformulas(alchemys) if isinstance(part, Quantifier)}
    if _free(alchemys) == _free(pracmlns) and _equivalent(alchemys, pracmlns, bound, _MOST_PARTS):
        return None
    return (
        "Alchemy binds ^ tighter than v and lets EXIST reach to the end, while pracmln binds v tighter and ends "
        "EXIST at its parenthesis: add parentheses, as in (a ^ b) v c, (EXIST y (a)) => b or EXIST y (a => b)"
    )


def require_own_variables(formula: Formula, sign: str) -> None:
    """pracmln does not restore a variable after EXIST, so one of the same name outside keeps the last constant."""

    def visit(part: Formula, outer: set[str]) -> None:
        if isinstance(part, Quantifier):
            if sign + part.variable in outer:
                raise InputError(
                    f"the variable '{part.variable}' also stands outside its EXIST, and pracmln mixes the two up: "
                    "rename one",
                    offset=0,
                )
            outer = outer | {sign + part.variable}
        for operand in part.operands if isinstance(part, Compound) else ():
            visit(operand, outer)

    visit(formula, _free(formula))


def _free(formula: Formula) -> set[str]:
    if not isinstance(formula, Compound):
        return set(terms(formula))
    found = {term for operand in formula.operands for term in _free(operand)}
    return found - {f"~{formula.variable}", f"?{formula.variable}"} if isinstance(formula, Quantifier) else found


def _equivalent(first: Formula, second: Formula, bound: set[str], tries: int) -> bool:
    """Whether they become one formula, whichever truth values their parts without `bound` variables take."""
    limits.checkpoint("comparing two readings of a formula")
    if first == second:
        return True
    parts = (part for part in subformulas(And(first, second)) if isinstance(part, Atom | Equal | Quantifier))
    outer = [part for part in parts if bound.isdisjoint(_free(part))]
    if not outer or not tries:
        return False
    part = min(outer, key=lambda part: part.depth)
    return all(
        _equivalent(_given(first, part, truth), _given(second, part, truth), bound, tries - 1)
        for truth in (TRUE, FALSE)
    )


def _given(formula: Formula, part: Formula, truth: Truth) -> Formula:
    """The formula with a truth value for one part, which is folded away."""
    if formula == part or not isinstance(formula, Compound):
        return truth if formula == part else formula
    operands = [_given(operand, part, truth) for operand in formula.operands]
    if not any(isinstance(operand, Truth) for operand in operands):
        return formula.over(operands)
    if isinstance(formula, Quantifier):
        return operands[0]
    if isinstance(formula, Not):
        return negation(operands[0])
    if isinstance(formula, And | Or):
        return between(*span(formula), operands)
    if isinstance(formula, Iff):
        return negation(between(1, 1, operands))
    return between(1, 2, [negation(operands[0]), operands[1]])
