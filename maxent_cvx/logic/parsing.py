"""Reading the `.kb` language: bases, queries and formulas."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

from maxent_cvx import collector
from maxent_cvx.arguments import typed
from maxent_cvx.errors import InputError
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.formulas import HYPHENATED, KEYWORDS, TRUE, And, Atom, Formula, Not
from maxent_cvx.logic.grammar import Dialect, located, probability_at, tidy
from maxent_cvx.logic.mean_grammar import RULES, MeanBuilder
from maxent_cvx.logic.means import Mean
from maxent_cvx.logic.names import inferred_signature, resolve
from maxent_cvx.logic.signature import Predicate, Signature, Sort

# Large bases consist mostly of rules over literals, such as (a | b, !c)[0.3]. As one token, they parse far faster.
_LITERAL = rf" *!?(?!(?i:{'|'.join(sorted(KEYWORDS))})\b)[A-Za-z]\w* *"
_LITERAL_RULE = rf"\({_LITERAL}(?:\|{_LITERAL}(?:,{_LITERAL})*)?\)\[[\d.]+\]"


@functools.lru_cache(maxsize=1024)
def _literal(text: str) -> Formula:
    name = text.strip()
    return Not(Atom(name[1:])) if name[0] == "!" else Atom(name)


class _Statements(MeanBuilder):
    """Declarations remember their lines, so that a line of prose is not taken for a row of atoms."""

    def proposition(self, parts: list[Any]) -> Any:
        return [super().proposition(parts), parts[0]]

    def predicate(self, parts: list[Any]) -> Any:
        return [super().predicate(parts), None]

    def many_valued(self, parts: list[Any]) -> Any:
        return super().many_valued([parts[0][0], parts[1]])

    def literal_rule(self, parts: list[Any]) -> Conditional:
        token, constraint = parts
        sides, _, number = token[1:-1].partition(")[")
        consequent, _, antecedent = sides.partition("|")
        premise = And(*map(_literal, antecedent.split(","))) if antecedent else TRUE
        probability = probability_at(number, token.end_pos - len(number) - 1)
        return Conditional(
            _literal(consequent), premise, probability, TRUE if constraint is None else constraint, token.line
        )

    def start(self, parts: list[Any]) -> list[Any]:
        names = [part[1] if isinstance(part, list) else None for part in parts]
        for first, second in pairwise(names):
            if first and second and first.line == second.line:
                raise InputError("put a comma between declared atoms, or # before a comment", offset=second.start_pos)
        return self.listed([part[0] if isinstance(part, list) else part for part in parts])


KB = Dialect(
    r"""
    start: (sort | predicate | many_valued | conditional | literal_rule | mean_rule | stored_query | COMMA)*
    literal_rule: LITERAL_RULE [constraint]
    many_valued: predicate _IN members
    stored_query: ASK asked
    asked: query -> same | mean_query -> same
    ASK: "?"
    _IN.2: /(?:in|∈)(?=\s*\{)/
    """
    + f"LITERAL_RULE.1: /{_LITERAL_RULE}/\n"
    + RULES,
    builder=_Statements,
    starts=("start", "query", "asked"),
)
_HYPHENATED_KB = replace(KB, identifier=HYPHENATED)


@collector.paused()
def parse(text: str, *, known: Signature | None = None, file: str | None = None) -> KnowledgeBase:
    """The base that a text in the `.kb` language states.

    Parameters
    ----------
    text
        Declarations, rules and stored queries.
    known
        A signature whose names the text may use without declaring them.
    file
        The name by which messages call the text.

    Examples
    --------
    >>> print(parse("(flies | bird)[90%]").rules[0])
    (flies | bird)[0.9]
    """
    text = tidy(text)
    return assemble(KB.parse(text, file), text, file, known)


def assemble(statements: Iterable[Any], text: str, file: str | None, known: Signature | None = None) -> KnowledgeBase:
    """The base of parsed statements: sorts, predicates, conditionals, and queries in tuples of one."""
    statements = list(statements)
    known = Signature() if known is None else typed(known, Signature, "a signature, such as kb.signature,")
    rules = [statement for statement in statements if isinstance(statement, Conditional)]
    declared = [statement for statement in statements if isinstance(statement, Sort | Predicate)]
    try:
        own = {declaration.name.casefold() for declaration in declared if isinstance(declaration, Predicate)}
        others = [predicate for name, predicate in known.predicates.items() if name.casefold() not in own]
        signature = Signature([*known.sorts.values(), *others, *declared])
        if not own:
            signature = inferred_signature(rules, signature)
        return KnowledgeBase(rules, signature, [marked[0] for marked in statements if isinstance(marked, tuple)])
    except InputError as error:
        raise located(error, text, file) from None


def as_signature(signature: Signature | str) -> Signature:
    """A signature, or its declarations as text, such as ``"bird, flies"``."""
    if not isinstance(signature, Signature | str):
        raise InputError(f'{signature!r} is no signature: give kb.signature, or text such as "bird, flies"')
    return parse(signature).signature if isinstance(signature, str) else signature


def as_query(query: Conditional | Formula | str, signature: Signature, label: str = "query") -> Conditional:
    """A query in any form, as a conditional that fits the signature."""
    if isinstance(query, Conditional | Formula):
        return resolve(query if isinstance(query, Conditional) else Conditional(query), signature)
    if not isinstance(query, str):
        raise InputError(f"{query!r} is no query: give text, a formula or a conditional")
    text = tidy(query).strip().removeprefix("?")
    hyphens = "-" in text and any("-" in name for name in signature.predicates)
    parsed = (_HYPHENATED_KB if hyphens else KB).parse(text, label, "asked")
    try:
        return resolve(parsed, signature)
    except InputError as error:
        raise located(error, text, label) from None


def as_mean(quantity: str, signature: Signature) -> Conditional:
    """A mean, from its text with or without ``E[…]``."""
    text = typed(quantity, str, 'text such as "die^2"').strip()
    return as_query(text if text.startswith("E[") else f"E[{text}]", signature, "mean")


def as_formula(formula: Formula | str, signature: Signature) -> Formula:
    """A formula or its text, fitted to the signature."""
    query = as_query(formula, signature, "formula")
    if isinstance(query, Mean):
        raise InputError(f"a formula is needed here, but {query} is a mean")
    if query.antecedent != TRUE or query.constraint != TRUE:
        raise InputError(f"a formula is needed here, but {query} is a conditional; for 'or' write ';'")
    return query.consequent


def as_rule(rule: Conditional | str, signature: Signature) -> Conditional:
    """One conditional or its text, fitted to the signature."""
    statements = KB.parse(tidy(rule), "rule") if isinstance(rule, str) else [rule]
    if len(statements) != 1 or not isinstance(statements[0], Conditional):
        raise InputError(f"{rule!r} is not one rule, such as (flies | bird)[0.9]")
    return resolve(statements[0], signature)
