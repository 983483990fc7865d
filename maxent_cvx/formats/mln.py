"""Reading the `.mln` files of Alchemy, pracmln, ProbCog and Tuffy."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from lark import Token

from maxent_cvx.errors import InputError, suggestion
from maxent_cvx.formats.builders import WORD, Leftwards
from maxent_cvx.formats.db import STRING, TERM, without_comments
from maxent_cvx.formats.files import Source
from maxent_cvx.formats.mln_abbreviations import ABBREVIATION, Meanings
from maxent_cvx.formats.mln_clauses import MarkovLogicFile
from maxent_cvx.formats.mln_readings import disagreement, has_first_layout, pracmln_rejects, require_own_variables
from maxent_cvx.formats.mln_weights import leading_weight
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.formulas import (
    IDENTIFIER,
    TRUE,
    TRUTH_WORDS,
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
    leaves,
)
from maxent_cvx.logic.grammar import Dialect, located, unquoted
from maxent_cvx.logic.grounding import terms
from maxent_cvx.logic.parsing import as_rule
from maxent_cvx.logic.signature import Predicate, Range, Signature, Sort
from maxent_cvx.networks.clauses import require_first_order, unused_variables
from maxent_cvx.networks.markov_logic import Functional, MarkovLogic, Weight, fitted

MANY_VALUED = "// many-valued"
"""After a declaration whose last argument is marked with ``!``: that argument is the value of a variable."""

ALIAS = "// maxent_cvx reads {} as {}"
"""A line that gives the real name of a sort or predicate, which the file spells as other programs need it."""

_NAME = rf"(?:{STRING}|{WORD})"
_SORT = re.compile(rf"({_NAME})\s*=\s*\{{([^{{}}]*)\}}")
_DECLARATION = re.compile(rf"(\*?)\s*({_NAME})\s*(?:\(\s*((?:{_NAME}\s*[!?]?\s*(?:,\s*|(?=\))))*)\))?")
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


def _statements(text: str) -> Iterator[tuple[int, str]]:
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


def _words(members: str) -> list[str]:
    """The constants of a sort as they are written, with a range as one word."""
    text = re.sub(rf"({STRING})|\s*,?\s*\.\.\.?\s*,?\s*", lambda match: match[1] or "..", members)
    if not re.fullmatch(rf"\s*(?:{TERM}\s*(?:,\s*|$))*", text):
        raise InputError("the constants of a sort have commas between them", offset=0)
    return re.findall(TERM, text)


def _member(word: str) -> str | Range:
    return Range.between(*word.split("..", 1)) if ".." in word and word[0] != '"' else unquoted(word)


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


def _formulas(parsed: Formula | Conditional) -> tuple[Formula, ...]:
    return parsed.formulas if isinstance(parsed, Conditional) else (parsed,)


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.line_ends = [end.start() for end in re.finditer("\n", source.text)]
        self.members: dict[str, dict[str | Range, None]] = {}
        self.ranged = functools.cache(self._ranged)
        self.declarations: dict[str, tuple[str, ...]] = {}
        self.functional: list[Functional] = []
        self.many_valued: set[str] = set()
        self.closed: list[str] = []
        self.capitalised = False  # whether a predicate's sort is written so
        self.abbreviations: set[str] = set()
        self.unquoted: set[tuple[str, str]] = set()  # the constants that are declared without quotes, by sort
        self.parsed: list[tuple[int, float | None, Formula | Conditional]] = []
        aliases = re.findall(rf"(?m)^[ \t]*{ALIAS.format(f'({WORD})', f'({STRING})')}", source.text)
        self.aliases = {written: unquoted(real) for written, real in aliases}

    def real(self, written: str) -> str:
        """The name of a sort or predicate."""
        name = unquoted(written)
        return self.aliases.get(name, name)

    def placed(self, offset: int, work: Callable[..., Any], *arguments: Any) -> Any:
        """Do some work on the statement at `offset`, where any error is placed."""
        text = self.source.text
        try:
            return work(*arguments)
        except InputError as error:
            fault = InputError(
                error.cause, subject=error.subject, offset=None if error.offset is None else offset + error.offset
            )
            fault.line = text.count("\n", 0, offset) + 1
            raise located(fault, text, self.source.file) from None

    def network(self) -> MarkovLogic:
        text = self.source.text
        if directive := re.search(r"(?m)^[ \t]*(#(?:include|fuzzy|fixweight|fixUnitary|unique|group))\b", text):
            raise InputError(f"the directive {directive[1]} is not read").locate(
                text, directive.start(1), self.source.file
            )
        formulas = [
            (at, s) for at, s in _statements(without_comments(text)) if not self.placed(at, self.declare, at, s)
        ]
        if not self.declarations:
            raise InputError("the file declares no predicate, such as Smokes(person)").locate(text, 0, self.source.file)
        for at, statement in formulas:
            self.parsed += [(at, weight, found) for weight, found in self.placed(at, self.parse, statement)]
        lower = "=" if self.is_pracmlns() else "?"
        if lower == "?" and not self.is_alchemys([statement for _, statement in formulas]):
            # Version 0.1.0 left out the parentheses of (a ^ b) v c, and only its layout tells its files apart.
            dialect = _MLN if has_first_layout(self.source.text) else _STANDARD
            for at, statement in formulas:
                self.placed(at, self.require_one_meaning, statement, dialect)
        for at, _, parsed in self.parsed:
            if lower == "=":
                self.placed(at, require_own_variables, And(*_formulas(parsed)), "?")
            self.placed(at, self.collect, parsed, lower)
        signature = self.placed(0, self.signature)
        meanings, built = Meanings(self.abbreviations, signature), []
        for at, weight, parsed in self.parsed:
            item = self.placed(at, self.build, at, weight, parsed, _Names(signature, lower, self.aliases))
            built.append(self.placed(at, meanings.resolved, item))
        predicates = [predicate for name, predicate in signature.predicates.items() if name not in self.abbreviations]
        return MarkovLogicFile(
            Signature([*signature.sorts.values(), *predicates]),
            [item for item in built if isinstance(item, Weight)],
            [item for item in built if isinstance(item, Conditional)],
            functional=self.functional,
            vacant=[name for name in signature.sorts if not self.members[name]],
            closed=self.closed,
        )

    def declare(self, at: int, statement: str) -> bool:
        if sort := _SORT.fullmatch(statement):
            name, words = self.real(sort[1]), _words(sort[2])
            self.members.setdefault(name, {}).update(dict.fromkeys(map(_member, words)))
            self.unquoted.update((name, word) for word in words)
            return True
        match = _DECLARATION.fullmatch(statement)
        if not match or (name := self.real(match[2])) in self.declarations:
            return False
        arguments = re.findall(rf"({_NAME})\s*([!?]?)", match[3] or "")
        if not arguments and match[2].lower() in TRUTH_WORDS:
            raise InputError(f"'{name}' is a truth value; quote it to use it as a name", offset=0)
        if match[1]:
            self.closed.append(name)
        sorts = self.declarations[name] = tuple(self.real(sort) for sort, _ in arguments)
        for sort_name in sorts:
            self.members.setdefault(sort_name, {})
        self.capitalised |= any(sort[0].isupper() for sort, _ in arguments)
        marks = [mark for _, mark in arguments]
        remark = self.source.text[at + len(statement) : at + len(statement) + 80].lstrip(" \t")
        if remark.startswith(MANY_VALUED) and marks[-1:] == ["!"] and not any(marks[:-1]):
            self.many_valued.add(name)
        elif any(marks):
            self.functional.append(Functional(name, tuple(p for p, mark in enumerate(marks) if mark), "?" not in marks))
        elif remark.partition("\n")[0].rstrip() == ABBREVIATION and not match[1]:
            self.abbreviations.add(name)
        return True

    def parse(
        self, statement: str, dialect: Dialect = _MLN, short: bool = False
    ) -> list[tuple[float | None, Formula | Conditional]]:
        """The weight and the formula, or a conditional. A ``*`` before an atom gives one formula for each sign.

        With `short`, every ``EXIST`` ends at its parenthesis.
        """
        statement = _as_conditional(statement)
        weight, length = leading_weight(statement)
        if statement.endswith("."):
            if weight is not None:
                raise InputError(
                    "a formula has a weight or a final full stop, which makes it hard, but not both", offset=0
                )
            weight, statement = math.inf, statement[:-1]
        text = " " * length + _BINDER.sub(lambda match: _respelled(match, short), statement[length:])
        text = text.replace("=/=", " !=")
        start = "conditional" if weight is None and re.search(r"\]\s*(?:<[^<>]*>)?$", text) else "start"
        pieces = re.split(r'\*(?=(?:[^"]*"[^"]*")*[^"]*$)', text, maxsplit=10)
        found = []
        for signs in itertools.product(" !", repeat=len(pieces) - 1):
            variant = "".join(map(operator.add, pieces, (*signs, "")))
            try:
                parsed = dialect.parse(variant, start=start)
            except InputError as error:
                before = sum(len(line) + 1 for line in variant.split("\n")[: (error.line or 1) - 1])
                raise InputError(error.cause.replace("';'", "v"), offset=before + (error.column or 1) - 1) from None
            if not isinstance(parsed, Formula | Conditional):
                raise InputError(
                    "a conditional needs a probability, and no weight: (Cancer(x) | Smokes(x))[0.2]", offset=0
                )
            found.append((weight, parsed))
        return found

    def places(self, parsed: Formula | Conditional) -> list[tuple[str, str]]:
        """Each term that stands in an atom, with the sort of its place."""
        found: list[tuple[str, str]] = []
        for atom in (leaf for formula in _formulas(parsed) for leaf in leaves(formula)):
            sorts = self.declarations.get(self.aliases.get(atom.name, atom.name))
            if sorts is None:
                hint = suggestion(atom.name, self.declarations)
                raise InputError(f"the predicate '{atom.name}' is not declared{hint}", subject=atom.name)
            if len(atom.args) != len(sorts):
                raise InputError(f"'{atom.name}' is declared with {len(sorts)} arguments", subject=atom.name)
            found += zip(atom.args, sorts, strict=True)
        return found

    def is_pracmlns(self) -> bool:
        """Whether a name in lower case is a constant: the file has a ``?x``, or declares all such names."""
        places: list[tuple[int, str, str]] = []
        for at, _, parsed in self.parsed:
            places += [(at, term, sort) for term, sort in self.placed(at, self.places, parsed)]
        if any(term.startswith(("?", "+?")) for _, term, _ in places):
            return True
        lower = [(at, term[1:], sort) for at, term, sort in places if term[0] == "~"]
        declared = [(at, name) for at, name, sort in lower if (sort, name) in self.unquoted]
        if 0 < len(declared) < len(lower):
            self.placed(declared[0][0], _refuse_both_readings, declared[0][1])
        return bool(declared)

    def is_alchemys(self, formulas: list[str]) -> bool:
        """Whether a file without ``?x`` shows that it is not meant for pracmln's StandardGrammar."""
        # That grammar wants arguments, lower-case sorts, and no * before a declaration.
        if self.closed or () in self.declarations.values() or self.capitalised:
            return True
        return any(map(pracmln_rejects, formulas))

    def require_one_meaning(self, statement: str, dialect: Dialect) -> None:
        if not ("+" in statement or "EXIST" in statement or ("^" in statement and re.search(r"\bv\b", statement))):
            return
        readings = self.parse(statement), self.parse(statement, dialect, short=True)
        for (_, ours), (_, theirs) in zip(*readings, strict=True):
            if cause := disagreement(_formulas(ours)[0], _formulas(theirs)[0]):
                raise InputError(
                    f"this file may be for Alchemy or for pracmln's StandardGrammar, which differ here. {cause}",
                    offset=0,
                )
            if dialect is _STANDARD:
                require_own_variables(_formulas(theirs)[0], "~")

    def collect(self, parsed: Formula | Conditional, lower: str) -> None:
        """Add the constants of a formula to their sorts."""
        for term, sort in self.places(parsed):
            if _settled(term, lower)[0] == "=" and term[1:] not in self.ranged(sort):
                self.members[sort][term[1:]] = None

    def _ranged(self, sort: str) -> Sort | tuple[()]:
        """The constants in the ranges of a sort, once all declarations are read."""
        ranges = [member for member in self.members[sort] if isinstance(member, Range)]
        return Sort(sort, ranges) if ranges else ()

    def signature(self) -> Signature:
        predicates = [
            Predicate(name, sorts[:-1], self.members[sorts[-1]]) if name in self.many_valued else Predicate(name, sorts)
            for name, sorts in self.declarations.items()
        ]
        values = {self.declarations[name][-1] for name in self.many_valued} - {s for p in predicates for s in p.sorts}
        sorts = [Sort(name, members or [f"_{name}1"]) for name, members in self.members.items() if name not in values]
        return Signature([*sorts, *predicates])

    def build(
        self, at: int, weight: float | None, parsed: Formula | Conditional, names: _Names
    ) -> Weight | Conditional:
        line = bisect.bisect(self.line_ends, at) + 1
        for formula in _formulas(parsed):
            require_first_order(formula, "a .mln file cannot say", f"line {line}")
        if isinstance(parsed, Conditional):
            consequent, antecedent, constraint = map(names.formula, parsed.formulas)
            return as_rule(Conditional(consequent, antecedent, parsed.probability, constraint, line), names.signature)
        formula = names.formula(parsed)
        plus = dict.fromkeys(names.term(term) for term in terms(parsed) if term[0] == "+")
        return fitted(Weight(weight, formula, TRUE, tuple(plus), line), names.signature)


def _refuse_both_readings(name: str) -> None:
    raise InputError(
        f"'{name}' is declared as a constant, but in a file without ?x a name in lower case is a variable: "
        f'write "{name}" for the constant, or start each variable with ?',
        subject=name,
    )


def _settled(term: str, lower: str) -> str:
    """A term with the sign "=" for a constant or "?" for a variable. A name in lower case takes the sign `lower`."""
    if term.startswith("+?"):
        return f"?+{term[2:]}"  # pracmln keeps +?x and ?x apart, while to Alchemy +x and x are one
    if term.startswith("+~"):
        return f"?{term[2:]}"
    return lower + term[1:] if term[0] == "~" else term


class _Names:
    """Terms as the `.kb` language has them: variables start upper-case, and are no constants."""

    def __init__(self, signature: Signature, lower: str, aliases: Mapping[str, str]) -> None:
        self.signature, self.lower, self.aliases = signature, lower, aliases
        self.variables: dict[str, str] = {}

    def term(self, term: str) -> str:
        signed = _settled(term, self.lower)
        if signed[0] == "=":
            return signed[1:]
        if signed not in self.variables:
            name, taken = signed[1:].upper(), self.variables.values()
            usable = len(name) < 3 and name[0].isupper() and name.isidentifier()
            free = name not in taken and name not in self.signature.predicates and not self.signature.is_constant(name)
            self.variables[signed] = name if usable and free else next(unused_variables(self.signature, taken))
        return self.variables[signed]

    def atom(self, atom: Atom) -> Atom:
        name, args = self.aliases.get(atom.name, atom.name), tuple(map(self.term, atom.args))
        if self.signature.predicates[name].values is None:
            return Atom(name, args, atom.value)
        if _settled(atom.args[-1], self.lower)[0] != "=":
            raise InputError(f"the value of the many-valued '{atom.name}' must be a constant", subject=atom.name)
        return Atom(name, args[:-1], args[-1])

    def formula(self, formula: Formula) -> Formula:
        if isinstance(formula, Atom):
            return self.atom(formula)
        if isinstance(formula, Equal):
            return Equal(self.term(formula.left), self.term(formula.right))
        if isinstance(formula, Forall | Exists):
            if "?" + formula.variable not in {_settled(term, self.lower) for term in terms(formula)}:
                start = "lower-case" if self.lower == "?" else "with ?, in a file that has such variables"
                raise InputError(
                    f"the variable '{formula.variable}' stands in no atom; variables start {start}",
                    subject=formula.variable,
                )
            return type(formula)(self.term("?" + formula.variable), self.formula(formula.operands[0]))
        return formula.over(list(map(self.formula, formula.operands))) if isinstance(formula, Compound) else formula


def read(source: Source) -> MarkovLogic:
    return source.pick({"": _Reader(source).network()})
