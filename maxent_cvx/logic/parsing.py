"""Reading the `.kb` language: bases, queries and formulas."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from lark import Token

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

# Large bases consist mostly of atoms, and of rules over literals, such as (a | b, !c)[0.3]. A run of either is one
# token, since it is the tokens that take the parser's time.
_ATOM = rf"(?!(?i:{'|'.join(sorted(KEYWORDS))})\b)[A-Za-z]\w*+"
_LITERAL = rf" *+!?{_ATOM} *+"
_LITERAL_RULE = rf"\({_LITERAL}(?:\|{_LITERAL}(?:,{_LITERAL})*+)?\)\[[\d.]+\]"
_RULE_PARTS = re.compile(r"(\s*)\(([^|)]*)\|?([^)]*)\)\[([^]]*)\]")


class _Literals(dict[str, Formula]):
    """Each is made once, however it is spaced."""

    def __missing__(self, text: str) -> Formula:
        if text != text.strip():
            self[text] = self[text.strip()]
        else:
            self[text] = Not(self[text[1:]]) if text[0] == "!" else Atom(text)
        return self[text]


class _Run(NamedTuple):
    """Some statements, with the atom, if any, that they declare at their very start, and at their very end."""

    statements: list[Any]
    opening: Token | None = None
    closing: Token | None = None


class _Statements(MeanBuilder):
    """Declarations remember their lines, so that a line of prose is not taken for a row of atoms."""

    def proposition(self, parts: list[Any]) -> Any:
        return _Run([super().proposition(parts)], parts[0], parts[0])

    def propositions(self, parts: list[Token]) -> _Run:
        return _Run(list(map(Predicate, parts[0].replace(",", " ").split())), parts[0])

    def many_valued(self, parts: list[Any]) -> Any:
        declared = parts[0].statements[0] if isinstance(parts[0], _Run) else parts[0]
        return super().many_valued([declared, parts[1]])

    def literal_rules(self, parts: list[Any]) -> _Run:
        token, constraint = parts
        rules, line, literal = [], token.line, _Literals().__getitem__
        for match in _RULE_PARTS.finditer(token):
            gap, consequent, antecedent, number = match.groups()
            line += gap.count("\n")
            premise = And(*map(literal, antecedent.split(","))) if antecedent else TRUE
            probability = probability_at(number, token.start_pos + match.start(4))
            rules.append(Conditional(literal(consequent), premise, probability, TRUE, line))
        if constraint is not None:
            rules[-1] = replace(rules[-1], constraint=constraint)
        return _Run(rules)

    def start(self, parts: list[Any]) -> list[Any]:
        runs = [part if isinstance(part, _Run) else _Run([part]) for part in parts]
        for before, after in pairwise(runs):
            if before.closing and after.opening and before.closing.line == after.opening.line:
                raise InputError(
                    "put a comma between declared atoms, or # before a comment", offset=after.opening.start_pos
                )
        return self.listed([statement for run in runs for statement in run.statements])


KB = Dialect(
    r"""
    start: (sort | predicate | propositions | many_valued | _rule | stored_query | COMMA)*
    _rule: conditional | literal_rules | mean_rule
    propositions: ATOMS
    literal_rules: LITERAL_RULES [constraint]
    many_valued: predicate _IN members
    stored_query: ASK asked
    asked: query -> same | mean_query -> same
    ASK: "?"
    _IN.2: /(?:in|∈)(?=\s*\{)/
    """
    + f"ATOMS.1: /(?:{_ATOM}, *+){{2,}}+/\n"
    + f"LITERAL_RULES.1: /{_LITERAL_RULE}(?:\\s*+{_LITERAL_RULE})*+/\n"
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
