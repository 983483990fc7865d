"""Reading the `.mln` files of Alchemy, pracmln, ProbCog and Tuffy."""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Callable
from typing import Any

from maxent_cvx.errors import InputError, suggestion
from maxent_cvx.formats.builders import WORD
from maxent_cvx.formats.db import STRING, TERM, without_comments
from maxent_cvx.formats.files import Source
from maxent_cvx.formats.mln_abbreviations import ABBREVIATION, Meanings
from maxent_cvx.formats.mln_clauses import MarkovLogicFile
from maxent_cvx.formats.mln_readings import pracmln_rejects, require_one_meaning, require_own_variables
from maxent_cvx.formats.mln_statements import formulas_of, parse, statements
from maxent_cvx.formats.mln_terms import Owner, Terms, settled
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.formulas import (
    TRUE,
    TRUTH_WORDS,
    And,
    Formula,
    leaves,
)
from maxent_cvx.logic.grammar import located, unquoted
from maxent_cvx.logic.grounding import terms
from maxent_cvx.logic.parsing import as_rule
from maxent_cvx.logic.signature import Predicate, Range, Signature, Sort
from maxent_cvx.networks.clauses import require_first_order
from maxent_cvx.networks.markov_logic import Functional, MarkovLogic, Weight, fitted

MANY_VALUED = "// many-valued"
"""After a declaration whose last argument is marked with ``!``: that argument is the value of a variable."""

ALIAS = "// maxent_cvx reads {} as {}"
"""A line that gives the real name of a sort or predicate, which the file spells as other programs need it."""

_NAME = rf"(?:{STRING}|{WORD})"
_SORT = re.compile(rf"({_NAME})\s*=\s*\{{([^{{}}]*)\}}")
_DECLARATION = re.compile(rf"(\*?)\s*({_NAME})\s*(?:\(\s*((?:{_NAME}\s*[!?]?\s*(?:,\s*|(?=\))))*)\))?")


def _words(members: str) -> list[str]:
    """The constants of a sort as they are written, with a range as one word."""
    text = re.sub(rf"({STRING})|\s*,?\s*\.\.\.?\s*,?\s*", lambda match: match[1] or "..", members)
    if not re.fullmatch(rf"\s*(?:{TERM}\s*(?:,\s*|$))*", text):
        raise InputError("the constants of a sort have commas between them", offset=0)
    return re.findall(TERM, text)


def _member(word: str) -> str | Range:
    return Range.between(*word.split("..", 1)) if ".." in word and word[0] != '"' else unquoted(word)


class _Reader:
    def __init__(self, source: Source, named: Owner | None = None) -> None:
        self.source, self.named = source, named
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
        formulas = [(at, s) for at, s in statements(without_comments(text)) if not self.placed(at, self.declare, at, s)]
        if not self.declarations:
            raise InputError("the file declares no predicate, such as Smokes(person)").locate(text, 0, self.source.file)
        self.parse_all(formulas, standard=False)
        owner = self.owner(formulas)
        if owner is Owner.STANDARD:
            self.parse_all(formulas, standard=True)
        for at, _, parsed in self.parsed:
            if owner is not Owner.ALCHEMY:
                sign = "?" if owner is Owner.PRACMLN else "~"
                self.placed(at, require_own_variables, And(*formulas_of(parsed)), sign)
            self.placed(at, self.collect, parsed, owner)
        signature = self.placed(0, self.signature)
        meanings, built = Meanings(self.abbreviations, signature), []
        for at, weight, parsed in self.parsed:
            item = self.placed(at, self.build, at, weight, parsed, Terms(signature, owner, self.aliases))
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

    def parse_all(self, formulas: list[tuple[int, str]], *, standard: bool) -> None:
        read = functools.partial(parse, standard=standard)
        self.parsed = [(at, weight, found) for at, text in formulas for weight, found in self.placed(at, read, text)]

    def places(self, parsed: Formula | Conditional) -> list[tuple[str, str]]:
        """Each term that stands in an atom, with the sort of its place."""
        found: list[tuple[str, str]] = []
        for atom in (leaf for formula in formulas_of(parsed) for leaf in leaves(formula)):
            sorts = self.declarations.get(self.aliases.get(atom.name, atom.name))
            if sorts is None:
                hint = suggestion(atom.name, self.declarations)
                raise InputError(f"the predicate '{atom.name}' is not declared{hint}", subject=atom.name)
            if len(atom.args) != len(sorts):
                raise InputError(f"'{atom.name}' is declared with {len(sorts)} arguments", subject=atom.name)
            found += zip(atom.args, sorts, strict=True)
        return found

    def owner(self, formulas: list[tuple[int, str]]) -> Owner:
        """The file's dialect. One that neither the user nor the file names is Alchemy's, if that changes nothing."""
        places = [
            (at, term, sort) for at, _, found in self.parsed for term, sort in self.placed(at, self.places, found)
        ]
        marked = [at for at, term, _ in places if term.startswith(("?", "+?"))]
        if self.named is Owner.ALCHEMY:
            if marked:
                self.placed(marked[0], _refuse_marked_variable)
            return Owner.ALCHEMY
        if marked or self.declares_lower_case(places):
            return Owner.PRACMLN
        if self.named:
            return Owner.STANDARD
        if not self.is_alchemys([statement for _, statement in formulas]):
            for at, statement in formulas:
                self.placed(at, require_one_meaning, statement)
        return Owner.ALCHEMY

    def declares_lower_case(self, places: list[tuple[int, str, str]]) -> bool:
        """Whether every term in lower case is declared as a constant, as only pracmln allows."""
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

    def collect(self, parsed: Formula | Conditional, owner: Owner) -> None:
        """Add the constants of a formula to their sorts."""
        for term, sort in self.places(parsed):
            if settled(term, owner)[0] == "=" and term[1:] not in self.ranged(sort):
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

    def build(self, at: int, weight: float | None, parsed: Formula | Conditional, names: Terms) -> Weight | Conditional:
        line = bisect.bisect(self.line_ends, at) + 1
        for formula in formulas_of(parsed):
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


def _refuse_marked_variable() -> None:
    raise InputError("a variable with ? is pracmln's, so this is no file for Alchemy", subject="?")


def read(source: Source) -> MarkovLogic:
    return source.pick({"": _Reader(source).network()})


def read_alchemys(source: Source) -> MarkovLogic:
    return source.pick({"": _Reader(source, Owner.ALCHEMY).network()})


def read_pracmlns(source: Source) -> MarkovLogic:
    """In either of pracmln's grammars."""
    return source.pick({"": _Reader(source, Owner.PRACMLN).network()})
