"""The statements of a `.mln` file, and the syntax of its formulas."""

from __future__ import annotations

import itertools
import math
import operator
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lark import Token

from maxent_cvx.errors import InputError
from maxent_cvx.formats.builders import WORD, Leftwards
from maxent_cvx.formats.db import STRING
from maxent_cvx.formats.mln_weights import leading_weight
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.formulas import IDENTIFIER, And, Equal, Formula, Iff, Implies, Not, Or
from maxent_cvx.logic.grammar import Dialect, unquoted

_BINDER = re.compile(
    rf"{STRING}|(?<![\w-])(?i:(EXISTS?|FORALL))\s+(\??{IDENTIFIER}(?:\s*,\s*\??{IDENTIFIER})*)(?:\s*:|(?=\s*(\()))?"
)
_PROBABILITY = re.compile(r"([PR]|SE)\s*(\(.*\))\s*=\s*([-+\d.eE]+)", re.DOTALL)


def _signed(token: str) -> str:
    """Until the file's dialect and constants are known, a term starts with a sign.

    That is "=" for a constant, "?" for pracmln's variables, and "~" for a name in lower case, which is a variable to
    Alchemy and a constant to pracmln. A variable's plus stays before its sign.
    """
    if token[0] == "+":
        return token if token[1] == "?" else f"+~{token[1:]}"
    if token[0] == "?":
        return token
    return ("~" if token[0].islower() else "=") + unquoted(token)


class _Formulas(Leftwards):
    leftwards = (Implies, Iff)

    def terms(self, parts: list[Token]) -> tuple[str, ...]:
        return tuple(map(_signed, parts[::2]))

    def comparison(self, parts: list[Token]) -> Formula:
        test = Equal(_signed(parts[0]), _signed(parts[2]))
        return Not(test) if parts[1] in ("!=", "≠") else test


_MLN = Dialect(
    "start: formula -> same\n",
    operators={"^": And, ",": And, "∧": And, "v": Or, "∨": Or, "=>": Implies, "<=>": Iff},
    identifier=rf"\+?\??{WORD}",
    builder=_Formulas,
    starts=("start", "conditional"),
    counting=False,
)


class _StandardFormulas(_Formulas):
    """pracmln's StandardGrammar binds v tighter than ^."""

    def formula(self, parts: list[list[Any]]) -> Any:
        (chain,) = parts
        if set(chain[1::2]) != {"^", "v"}:
            return super().formula(parts)
        cuts = [at for at in range(1, len(chain), 2) if chain[at] == "^"]
        runs = [chain[start + 1 : end] for start, end in itertools.pairwise([-1, *cuts, len(chain)])]
        return And(*(self.formula([run]) for run in runs))


_STANDARD = replace(_MLN, builder=_StandardFormulas)


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement with its offset. It goes on past a line end inside brackets, or beside a connective."""
    start = None
    lines = list(re.finditer(r"\S(?:[^\n]*\S)?", text))
    for line, following in itertools.zip_longest(lines, lines[1:]):
        if start is None:
            start, depth = line.start(), 0
        bare = re.sub(STRING, "", line[0])
        depth += bare.count("(") + bare.count("{") - bare.count(")") - bare.count("}")
        joined = following and (re.search(r"(?:\^|[\s)]v|=>|=)$", bare) or re.match(r"\^|v\s|<?=>", following[0]))
        if not (following and (depth > 0 or joined)):
            yield start, text[start : line.end()]
            start = None


def _respelled(match: re.Match[str], short: bool) -> str:
    """A quantifier as the shared grammar spells it, in as many characters."""
    word, variables, parenthesis = match.groups()
    if not word:
        return match[0]
    sign, names = "∀" if word[0] in "fF" else "∃", re.findall(IDENTIFIER, variables)
    # pracmln's ends with its parentheses, as one without a colon does.
    if parenthesis and (short or variables[0] == "?"):
        return "".join(sign + name for name in names).ljust(len(match[0]))
    return f"{sign}{','.join(names)}:".ljust(len(match[0]))


def _as_conditional(statement: str) -> str:
    """ProbCog's ``P(f)=0.15`` as `` (f)[0.15]``, with the formula in its place. Any other statement as it is."""
    match = _PROBABILITY.fullmatch(statement)
    if not match:
        return statement
    if match[1] != "P":
        raise InputError(f"{match[1]}(…) is soft evidence, which is not read; P(…) holds before any evidence", offset=0)
    return f"{' ' * match.start(2)}{match[2]}[{match[3]}]"


def formulas_of(parsed: Formula | Conditional) -> tuple[Formula, ...]:
    return parsed.formulas if isinstance(parsed, Conditional) else (parsed,)


def parse(statement: str, *, standard: bool = False) -> list[tuple[float | None, Formula | Conditional]]:
    """The weight and the formula, or a conditional. A ``*`` before an atom gives one formula for each sign.

    With `standard`, it is read as pracmln's StandardGrammar reads it.
    """
    statement = _as_conditional(statement)
    weight, length = leading_weight(statement)
    if statement.endswith("."):
        if weight is not None:
            raise InputError("a formula has a weight or a final full stop, which makes it hard, but not both", offset=0)
        weight, statement = math.inf, statement[:-1]
    text = " " * length + _BINDER.sub(lambda match: _respelled(match, standard), statement[length:])
    text = text.replace("=/=", " !=")
    start = "conditional" if weight is None and re.search(r"\]\s*(?:<[^<>]*>)?$", text) else "start"
    pieces = re.split(r'\*(?=(?:[^"]*"[^"]*")*[^"]*$)', text, maxsplit=10)
    found = []
    for signs in itertools.product(" !", repeat=len(pieces) - 1):
        variant = "".join(map(operator.add, pieces, (*signs, "")))
        try:
            parsed = (_STANDARD if standard else _MLN).parse(variant, start=start)
        except InputError as error:
            before = sum(len(line) + 1 for line in variant.split("\n")[: (error.line or 1) - 1])
            raise InputError(error.cause.replace("';'", "v"), offset=before + (error.column or 1) - 1) from None
        if not isinstance(parsed, Formula | Conditional):
            raise InputError("a conditional needs a probability, and no weight: (Cancer(x) | Smokes(x))[0.2]", offset=0)
        found.append((weight, parsed))
    return found
