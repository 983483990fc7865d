"""The grammar of formulas and conditionals, which every dialect shares, and the values that it builds.

A formula is parsed as a flat chain of operands and operators and folded by precedence afterwards. That keeps long
chains shallow, and lets a dialect add an operator by naming it.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from maxent_cvx import limits
from maxent_cvx.arguments import typed
from maxent_cvx.errors import InputError
from maxent_cvx.logic import probabilities
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.formulas import (
    FALSE,
    IDENTIFIER,
    LARGEST_NUMBER,
    NUMBER,
    TRUE,
    TRUTH_WORDS,
    And,
    AtLeast,
    AtMost,
    Atom,
    Compound,
    Equal,
    Exactly,
    Exists,
    Forall,
    Formula,
    Iff,
    Implies,
    Not,
    OneOf,
    Or,
    Xor,
)
from maxent_cvx.logic.signature import Predicate, Range, Sort

_SPELLINGS: dict[type[Compound], str] = {
    And: ", & && and ∧",
    Or: "; || or ∨",
    Xor: "^^ xor ⊕",
    Implies: "=> -> → ⊃",
    Iff: "<=> <-> ↔ ≡",
}
OPERATORS = {spelling: connective for connective, all_ in _SPELLINGS.items() for spelling in all_.split()}

_GRAMMAR = r"""
conditional: group [PROBABILITY] [constraint]
query: formula [_BAR formula] [constraint]
constraint: _OPEN formula _CLOSE
group: LEFT formula [_BAR formula] _RIGHT

formula: chain | chain (OPERATOR | COMMA) open -> formula_ending_open | open -> same
chain: operand | chain (OPERATOR | COMMA) operand
open: BINDER formula -> quantified | _NOT open -> negated
operand: NAME -> name
       | TRUTH -> truth
       | CALL [terms] _RIGHT [COMPARISON term] -> call
       | (NAME | NUMBER) COMPARISON term -> comparison
       | _NOT operand -> negated
       | QUANTIFIER operand -> quantified
       | _ONE_OF chain _RIGHT -> one_of
       | group -> nested
terms: term (COMMA term)*
?term: NAME | NUMBER

sort: NAME COMPARISON members
members: _BEGIN member (COMMA member)* COMMA? _END
member: term [_TO term]
predicate: NAME -> proposition | CALL [terms] _RIGHT

LEFT: "("
_RIGHT: ")"
_BEGIN: "{"
_END: "}"
_OPEN: "<"
_CLOSE: ">"
_TO: /\.\.\.?/
_BAR: "|"
COMMA: ","
PROBABILITY: /\[[^\[\]]*\]/
OPERATOR.3: /%(operators)s/
COMPARISON.2: /==?|!=|≠/
_NOT.2: /!(?!=)|~|¬|(?i:not)(?!-?\w)/
_ONE_OF.2: /one_of\s*\(/
BINDER.3: /%(quantifier)s(?:\s*,\s*%(identifier)s)*\s*:/
QUANTIFIER.2: /%(quantifier)s/
TRUTH: /%(truths)s/
CALL.1: /(?:%(name)s)[ \t]*\(/
NAME: /%(name)s/
NUMBER: /%(number)s/
%%ignore /(?:\s+|(?:#|\/\/)[^\n]*|\/\*[\s\S]*?\*\/)+/
"""
# Any number is taken here, so that a wrong one gets a message of its own. In `exists=1 or b`, `exists` is an atom.
_RESTRICTION = r"(?:(?i:exists)|∃)\s*([<>=]=?|[≤≥])\s*([-+]?[\d.]+(?:[eE\/][-+]?\d+)?)\s*(?!(?i:and|x?or|e\d+)\b)"
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = r"(?:#|//)[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
_OPENINGS = re.compile(rf"{_COMMENT}|{_STRING}?|((?:[(!~¬]\s*+){{16,}}+)")
_WANTED = {
    "NAME": "a name",
    "LEFT": "'('",
    "_RIGHT": "')'",
    "_END": "'}'",
    "_BEGIN": "'{'",
    "_CLOSE": "'>'",
    "OPERATOR": "an operator",
    "PROBABILITY": "a probability in brackets",
    "_SIGNATURE": "the word 'signature'",
    "_CONDITIONALS": "the word 'conditionals'",
}


def unquoted(token: str) -> str:
    """The name that a NAME, NUMBER or CALL token spells."""
    text = token.removesuffix("(").rstrip()
    if text[0] != '"':
        return text
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], text[1:-1])


@dataclass(frozen=True, slots=True)
class _Group:
    """What stands in parentheses: a conditional or a part of a formula, as the context will tell."""

    opening: Token
    consequent: Formula
    antecedent: Formula | None


def _plain(operand: Formula | _Group) -> Formula:
    if isinstance(operand, _Group):
        raise InputError(
            "a conditional cannot be part of a formula. A single '|' is the conditional bar; for 'or' write ';'",
            offset=operand.opening.start_pos,
        )
    return operand


class Builder(Transformer[Token, Any]):
    """Builds values during the parse. A dialect's subclass adds a method for each rule that it adds."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(visit_tokens=False)
        self.dialect = dialect

    def same(self, parts: list[Any]) -> Any:
        return parts[0]

    def listed(self, parts: list[Any]) -> list[Any]:
        return [part for part in parts if not isinstance(part, Token)]

    def terms(self, parts: list[Token]) -> tuple[str, ...]:
        return tuple(map(unquoted, parts[::2]))

    def name(self, parts: list[Token]) -> Formula:
        truth = TRUTH_WORDS.get(parts[0].lower())
        return Atom(unquoted(parts[0])) if truth is None else TRUE if truth else FALSE

    def truth(self, parts: list[Token]) -> Formula:
        return self.dialect.truths[parts[0].value]

    def call(self, parts: list[Any]) -> Formula:
        name, args, comparison, value = parts
        atom = Atom(unquoted(name), args or (), value and unquoted(value))
        return Not(atom) if comparison in ("!=", "≠") else atom

    def comparison(self, parts: list[Token]) -> Formula:
        left, right = unquoted(parts[0]), unquoted(parts[2])
        test = Equal(left, right) if parts[0].type == "NUMBER" else Atom(left, (), right)
        return Not(test) if parts[1] in ("!=", "≠") else test

    def negated(self, parts: list[Any]) -> Formula:
        return Not(_plain(parts[0]))

    def quantified(self, parts: list[Any]) -> Formula:
        token, body = parts[0], _plain(parts[1])
        if restriction := re.match(_RESTRICTION, token):
            try:
                return _counting(restriction[1], restriction[2], token[restriction.end() :], body)
            except InputError as error:
                raise InputError(error.cause, offset=token.start_pos) from None
        quantifier = Forall if token[0] in "∀fF" else Exists
        for variable in reversed(re.findall(IDENTIFIER, token[1 if token[0] in "∀∃" else 6 :])):
            body = quantifier(variable, body)
        return body

    def one_of(self, parts: list[Any]) -> Formula:
        return OneOf(*[self.formula([run]) for run in _split(parts[0], [op == "," for op in parts[0][1::2]])])

    def group(self, parts: list[Any]) -> _Group:
        opening, consequent, antecedent = parts
        if antecedent is None:
            return consequent if isinstance(consequent, _Group) else _Group(opening, consequent, None)
        return _Group(opening, _plain(consequent), _plain(antecedent))

    def nested(self, parts: list[Any]) -> Any:
        return parts[0].consequent if parts[0].antecedent is None else parts[0]

    def chain(self, parts: list[Any]) -> list[Any]:
        if len(parts) == 1:
            return parts
        parts[0] += parts[1:]
        return parts[0]  # type: ignore[no-any-return]

    def formula_ending_open(self, parts: list[Any]) -> Any:
        return self.formula([self.chain(parts)])

    def formula(self, parts: list[list[Any]]) -> Any:
        (chain,) = parts
        if len(chain) == 1:
            return chain[0]
        connectives = [self.dialect.operators[operator.lower()] for operator in chain[1::2]]
        if connectives.count(loosest := connectives[0]) == len(connectives):
            operands = [_plain(operand) for operand in chain[::2]]
        else:
            loosest = min(connectives, key=lambda connective: connective.binding)
            operands = [_plain(self.formula([run])) for run in _split(chain, [c is loosest for c in connectives])]
        if loosest.arity is None:
            return loosest(*operands)
        if loosest is Xor and len(operands) > 2:
            raise InputError(
                "exclusive or takes two operands: write one_of(a, b, c) for exactly one, or parentheses for parity",
                offset=chain[1 + 2 * connectives.index(Xor)].start_pos,
            )
        result = operands.pop()
        while operands:
            result = loosest(operands.pop(), result)
        return result

    def constraint(self, parts: list[Any]) -> Formula:
        return _plain(parts[0])

    def conditional(self, parts: list[Any]) -> Conditional:
        group, number, constraint = parts
        probability = None if number is None else probability_at(number[1:-1], number.start_pos + 1)
        return Conditional(
            group.consequent, _or_true(group.antecedent), probability, _or_true(constraint), group.opening.line
        )

    def query(self, parts: list[Any]) -> Conditional:
        consequent, antecedent, constraint = parts
        if isinstance(consequent, _Group) and antecedent is None:
            return Conditional(consequent.consequent, _or_true(consequent.antecedent), None, _or_true(constraint))
        return Conditional(_plain(consequent), _plain(_or_true(antecedent)), None, _or_true(constraint))

    def stored_query(self, parts: list[Any]) -> tuple[Conditional]:
        """A query among rules, marked by a tuple."""
        return (replace(parts[1], line=parts[0].line),)

    def member(self, parts: list[Any]) -> str | Range:
        return unquoted(parts[0]) if parts[1] is None else Range.between(*map(unquoted, parts))

    def members(self, parts: list[Any]) -> list[Any]:
        return self.listed(parts)

    def sort(self, parts: list[Any]) -> Sort:
        if parts[1] in ("!=", "≠"):
            raise InputError("a sort is declared with '='", offset=parts[1].start_pos)
        return Sort(unquoted(parts[0]), parts[2])

    def proposition(self, parts: list[Token]) -> Predicate:
        if parts[0].lower() in TRUTH_WORDS:
            raise InputError(f"'{parts[0]}' is a truth value; quote it to use it as a name", offset=parts[0].start_pos)
        return Predicate(unquoted(parts[0]))

    def predicate(self, parts: list[Any]) -> Predicate:
        return Predicate(unquoted(parts[0]), parts[1] or ())

    def many_valued(self, parts: list[Any]) -> Predicate:
        return Predicate(parts[0].name, parts[0].sorts, parts[1])


def probability_at(text: str, offset: int) -> probabilities.Probability:
    """The probability that stands at some place."""
    try:
        return probabilities.read(text)
    except InputError as error:
        raise InputError(error.cause, offset=offset) from None


def _counting(comparison: str, digits: str, variables: str, body: Formula) -> Formula:
    """The counting quantifier with these parts of its token."""
    variable, *others = re.findall(IDENTIFIER, variables)
    if others:
        raise InputError("a counting quantifier binds one variable")
    if not digits.isdecimal() or len(digits) > len(str(LARGEST_NUMBER)):
        raise InputError(f"the number of a counting quantifier is a whole number from 0 to 10^18, not {digits[:40]}")
    number = int(digits)
    if comparison == "<":
        if number == 0:
            raise InputError("there are never fewer than 0 individuals; for none, write exists=0")
        return AtMost(number - 1, variable, body)
    if comparison == ">":
        return AtLeast(number + 1, variable, body)
    quantifier = {"<=": AtMost, "≤": AtMost, ">=": AtLeast, "≥": AtLeast, "=": Exactly, "==": Exactly}[comparison]
    return quantifier(number, variable, body)


def _or_true(formula: Any) -> Any:
    return TRUE if formula is None else formula


def _split(chain: list[Any], cut: list[bool]) -> list[list[Any]]:
    """The runs of a chain between the operators that are marked."""
    ends = [2 * place + 1 for place, marked in enumerate(cut) if marked]
    return [chain[start + 1 : end] for start, end in zip([-1, *ends], [*ends, len(chain)], strict=True)]


@dataclass(frozen=True, eq=False)
class Dialect:
    """A file format's grammar: `rules` in Lark's notation, which define `start` over the shared rules.

    `counting` says whether its formulas may have counting quantifiers.
    """

    rules: str
    operators: Mapping[str, type[Compound]] = field(default_factory=lambda: OPERATORS)
    truths: Mapping[str, Formula] = field(default_factory=lambda: {"⊤": TRUE, "⊥": FALSE})
    identifier: str = IDENTIFIER
    builder: type[Builder] = Builder
    starts: tuple[str, ...] = ("start",)
    counting: bool = True

    @cached_property
    def _parser(self) -> Lark:
        signs = sorted(self.operators.keys() - {","}, key=len, reverse=True)
        binders = [r"(?i:forall|exists)\s+", r"[∀∃]\s*"]
        if self.counting:
            binders.append(_RESTRICTION)
        shared = _GRAMMAR % {
            "operators": "|".join(rf"(?i:{sign})(?!\w)" if sign.isalpha() else re.escape(sign) for sign in signs),
            "quantifier": f"(?:{'|'.join(binders)}){IDENTIFIER}",
            "truths": "|".join(map(re.escape, self.truths)),
            "identifier": IDENTIFIER,
            "name": f"{self.identifier}|{_STRING}",
            "number": NUMBER,
        }
        return Lark(self.rules + shared, parser="lalr", start=list(self.starts), transformer=self.builder(self))

    def parse(self, text: str, file: str | None = None, start: str = "start") -> Any:
        """What the builder makes of a text that `tidy` returned."""
        # The parser would hold a whole run of openings before it built the first formula, which knows its depth.
        if len(text) > 10_000:
            longest = max((len("".join(run.split())) for run in _OPENINGS.findall(text) if run), default=0)
            limits.require("nesting", longest // 256, "{} times 256 parentheses or negations open in a row")
        try:
            return self._parser.parse(text, start)
        except UnexpectedInput as error:
            raise _explained(error, text).locate(text, _offset(error, text), file) from None
        except InputError as error:
            raise located(error, text, file) from None


def tidy(text: str) -> str:
    """Text with one spelling for line ends and accents."""
    limits.require("file_size", len(typed(text, str, "text")), "the text has {} characters")
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def located(error: InputError, text: str, file: str | None) -> InputError:
    """Place an error: at its offset, or else where its subject first stands, from its line on."""
    offset = error.offset
    if offset is None:
        offset = sum(len(line) + 1 for line in text.split("\n")[: (error.line or 1) - 1])
        if error.subject:
            subject = re.escape(error.subject[:1000]) + (r"(?!\w)" if len(error.subject) <= 1000 else "")
            search = re.compile(rf"{_COMMENT}|(?<!\w)({subject})")
            offset = next((match.start() for match in search.finditer(text, offset) if match[1]), offset)
    return error.locate(text, offset, file)


def _offset(error: UnexpectedInput, text: str) -> int:
    ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    return len(text.rstrip()) if ended else error.pos_in_stream or 0


def _explained(error: UnexpectedInput, text: str) -> InputError:
    if isinstance(error, UnexpectedCharacters):
        found, expected = error.char, error.allowed
    else:
        assert isinstance(error, UnexpectedToken)
        found, expected = str(error.token), error.accepts or error.expected
    wanted = " or ".join(words for terminal, words in _WANTED.items() if terminal in expected)
    cause = f"unexpected {found[:40]!r}" if found else "the text ends too early"
    if text.startswith(("/*", "[", '"'), _offset(error, text)) and isinstance(error, UnexpectedCharacters):
        return InputError(f"what {found!r} opens here is never closed")
    if found == "|" and "_RIGHT" in expected:
        return InputError("a conditional has one bar '|'; for 'or' write ';' or '||'")
    if found[:1] in ("|", "[") and "LEFT" in expected and "$END" in expected:
        return InputError(f"{cause}: a rule stands in parentheses, as in (flies | bird)[0.9]")
    return InputError(cause + (f"; expected {wanted}" if wanted else ""))
