"""Formulas as immutable values that print as the text that parses to them.

A term is a plain name. It is a variable if a quantifier binds it or no sort declares it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, ClassVar, NoReturn, Self

from maxent_cvx import limits
from maxent_cvx.arguments import typed, whole
from maxent_cvx.displayed import Displayed
from maxent_cvx.errors import InputError

# Python's \w leaves out the combining marks of many scripts.
IDENTIFIER = r"[^\W\d][\w\u00b7\u0300-\u036f\u0591-\u1fff]*"
HYPHENATED = IDENTIFIER + r"(?:-(?!>)\w*)*"  # as in InfOCF's files
NUMBER = r"-?\d+(?:\.\d+)?(?!\w)"
TRUTH_WORDS = {"true": True, "top": True, "false": False, "bottom": False}
KEYWORDS = {"not", "and", "or", "xor", "forall", "exists", "one_of", "in", *TRUTH_WORDS}
LARGEST_NUMBER = 10**18  # of a counting quantifier: no range of constants is longer
MOST_SIGNS = 30  # each is a bit of a machine word
_identifier = re.compile(IDENTIFIER).fullmatch
_number = re.compile(NUMBER).fullmatch
_depth_of = attrgetter("depth")

Variable = tuple[str, tuple[str, ...]]
"""A random variable: a predicate's name and constants for its arguments."""


def quoted(name: str) -> str:
    """A name as it must be written."""
    if _identifier(name) and name.lower() not in KEYWORDS:
        return name
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def quoted_term(name: str) -> str:
    """A constant or value as it must be written: these may also be numbers."""
    return name if _number(name) else quoted(name)


class AmbiguousOperatorError(InputError, TypeError):
    """A Python operator that formulas refuse, because a reader could take it two ways."""


class Formula(Displayed):
    """Combine formulas with ``&``, ``~``, ``^``, ``>>`` (implies) and `Or`."""

    __slots__ = ()
    binding: ClassVar[int] = 6  # how tightly the notation holds together
    depth: int = 0  # of its nesting

    def __and__(self, other: Formula) -> Formula:
        return And(self, other)

    def __invert__(self) -> Formula:
        return Not(self)

    def __xor__(self, other: Formula) -> Formula:
        return Xor(self, other)

    def __rshift__(self, other: Formula) -> Formula:
        return Implies(self, other)

    def __or__(self, other: object) -> NoReturn:
        raise AmbiguousOperatorError("'|' could mean 'or' or 'given': write mx.Or(a, b) or mx.Conditional(a, b)")

    def __bool__(self) -> NoReturn:
        raise AmbiguousOperatorError("a formula has no truth value of its own: write &, ~ and mx.Or, not and, not, or")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"

    def _inside(self, binding: int) -> str:
        return str(self) if self.binding >= binding else f"({self})"


@dataclass(frozen=True, slots=True, repr=False)
class Truth(Formula):
    """⊤ or ⊥."""

    value: bool

    def __str__(self) -> str:
        return "true" if self.value else "false"

    def __reduce__(self) -> str:
        """There is one of each, since grounding compares them by identity."""
        return "TRUE" if self.value else "FALSE"


TRUE, FALSE = Truth(True), Truth(False)


@dataclass(frozen=True, slots=True, repr=False)
class Atom(Formula):
    """``bird``, ``cold(X)``, or with a value ``season=winter``. ``Atom("cold")("X")`` supplies the arguments."""

    name: str
    args: tuple[str, ...] = ()
    value: str | None = None
    variable: Variable = field(init=False, compare=False)  # kept, since plans look it up so often

    def __post_init__(self) -> None:
        object.__setattr__(self, "variable", (self.name, self.args))
        if not isinstance(self.name, str) or not isinstance(self.args, tuple):
            typed(self.name, str, "the name of an atom")
            raise InputError(f"the arguments of an atom are a tuple of names, not {self.args!r}; write Atom(name)(…)")

    def __call__(self, *args: str | int) -> Atom:
        return Atom(self.name, tuple(map(str, args)), self.value)

    def equals(self, value: str | int) -> Atom:
        """The test that this many-valued variable takes `value`."""
        return Atom(self.name, self.args, str(value))

    def __str__(self) -> str:
        args = f"({','.join(map(quoted_term, self.args))})" if self.args else ""
        return quoted(self.name) + args + ("" if self.value is None else f"={quoted_term(self.value)}")


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Sentence(Formula):
    """A formula of a user's own `Language`: `models` says which values of the language's variable satisfy it."""

    source: object
    models: Any
    predicate: Any
    args: ClassVar[tuple[str, ...]] = ()

    @property
    def name(self) -> str:
        return str(self.predicate.name)

    @property
    def variable(self) -> Variable:
        return self.name, ()

    def __str__(self) -> str:
        return quoted(str(self.source))


Leaf = Atom | Sentence


@dataclass(frozen=True, slots=True, repr=False)
class Equal(Formula):
    """Two terms name the same individual."""

    left: str
    right: str

    def __str__(self) -> str:
        return f"{quoted_term(self.left)}={quoted_term(self.right)}"


@dataclass(frozen=True, slots=True, repr=False, init=False)
class Compound(Formula):
    """A formula with operands."""

    operands: tuple[Formula, ...]
    depth: int = field(compare=False)
    symbol: ClassVar[str]
    arity: ClassVar[int | None] = None

    def __init__(self, *operands: Formula) -> None:
        if self.arity is not None and len(operands) != self.arity:
            raise InputError(f"{type(self).__name__} takes {self.arity} operands, not {len(operands)}")
        try:
            depth = 1 + max(map(_depth_of, operands))
        except (AttributeError, ValueError):
            raise InputError(f"{type(self).__name__} takes one or more formulas, not {operands!r}") from None
        if depth > 8:
            limits.require("nesting", depth, "a formula is nested at least {} levels deep")
        object.__setattr__(self, "operands", operands)
        object.__setattr__(self, "depth", depth)

    def over(self, operands: list[Formula]) -> Self:
        """The same connective over other operands."""
        return type(self)(*operands)

    def __str__(self) -> str:
        return self.symbol.join([operand._inside(self.binding + 1) for operand in self.operands])


class Not(Compound):
    __slots__ = ()
    arity = 1

    def __str__(self) -> str:
        (operand,) = self.operands
        if isinstance(operand, Equal):
            return f"{quoted_term(operand.left)}!={quoted_term(operand.right)}"
        if isinstance(operand, Atom) and operand.value is not None:
            return f"{Atom(operand.name, operand.args)}!={quoted_term(operand.value)}"
        return "!" + operand._inside(self.binding)


class _Associative(Compound):
    """Flat, so that a long chain is not a deep one. With fewer than two operands there is nothing to connect."""

    __slots__ = ()
    neutral: ClassVar[Truth]

    def __new__(cls, *operands: Formula) -> Any:
        if len(operands) < 2:
            return typed(operands[0], Formula, "a formula") if operands else cls.neutral
        return object.__new__(cls)

    def __init__(self, *operands: Formula) -> None:
        flat: list[Formula] = []
        own = type(self)
        for operand in operands:
            if type(operand) is own:
                flat += operand.operands
            else:
                flat.append(operand)
        Compound.__init__(self, *flat)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.operands


class And(_Associative):
    __slots__ = ()
    symbol, binding, neutral = ", ", 5, TRUE


class Or(_Associative):
    __slots__ = ()
    symbol, binding, neutral = "; ", 4, FALSE


class Xor(Compound):
    __slots__ = ()
    symbol, binding, arity = " ^^ ", 3, 2


class Implies(Compound):
    __slots__ = ()
    symbol, binding, arity = " => ", 2, 2


class Iff(Compound):
    __slots__ = ()
    symbol, binding, arity = " <=> ", 1, 2


class OneOf(Compound):
    """Exactly one operand is true."""

    __slots__ = ()
    least = most = 1

    def __str__(self) -> str:
        return f"one_of({', '.join([operand._inside(6) for operand in self.operands])})"


@dataclass(frozen=True, slots=True, repr=False, init=False)
class Between(Compound):
    """From `least` to `most` operands are true. It is what a counting quantifier grounds to, and has no syntax."""

    least: int
    most: int

    def __init__(self, least: int, most: int, *operands: Formula) -> None:
        Compound.__init__(self, *operands)
        object.__setattr__(self, "least", least)
        object.__setattr__(self, "most", most)

    def over(self, operands: list[Formula]) -> Self:
        return type(self)(self.least, self.most, *operands)

    def __str__(self) -> str:
        return f"{self.least} to {self.most} of ({', '.join([operand._inside(6) for operand in self.operands])})"


@dataclass(frozen=True, slots=True, repr=False, init=False)
class Quantifier(Compound):
    """A *witness* is an individual of whom the body holds. `sort` is filled in when the formula meets a signature."""

    variable: str
    sort: str = field(compare=False)
    binding = 0

    def __init__(self, variable: str, body: Formula, sort: str = "") -> None:
        Compound.__init__(self, body)
        object.__setattr__(self, "variable", variable)
        object.__setattr__(self, "sort", sort)

    def span(self, individuals: int) -> tuple[int, int]:
        """The least and the most witnesses among so many individuals with which the formula holds."""
        raise NotImplementedError

    def rebound(self, variable: str, body: Formula, sort: str) -> Self:
        """The same quantifier with another variable and body."""
        return type(self)(variable, body, sort)

    def over(self, operands: list[Formula]) -> Self:
        return self.rebound(self.variable, operands[0], self.sort)

    def __str__(self) -> str:
        return f"{self.symbol} {self.variable}: {self.operands[0]}"


class Forall(Quantifier):
    __slots__ = ()
    symbol = "forall"

    def span(self, individuals: int) -> tuple[int, int]:
        return individuals, individuals


class Exists(Quantifier):
    __slots__ = ()
    symbol = "exists"

    def span(self, individuals: int) -> tuple[int, int]:
        return 1, individuals


@dataclass(frozen=True, slots=True, repr=False, init=False)
class Counting(Quantifier):
    """A counting quantifier, or number restriction: it compares its witnesses with a `number`."""

    number: int

    def __init__(self, number: int, variable: str, body: Formula, sort: str = "") -> None:
        if whole("the number of a counting quantifier", number) > LARGEST_NUMBER:
            raise InputError("the number of a counting quantifier is at most 10^18")
        Quantifier.__init__(self, typed(variable, str, "the name of one variable"), body, sort)
        object.__setattr__(self, "number", int(number))

    def rebound(self, variable: str, body: Formula, sort: str) -> Self:
        return type(self)(self.number, variable, body, sort)

    def __str__(self) -> str:
        return f"exists{self.symbol}{self.number} {self.variable}: {self.operands[0]}"


class AtMost(Counting):
    """``exists<=k Y: body``: the body holds of at most k individuals.

    Parameters
    ----------
    number
        The whole number k, from 0 up.
    variable
        The name of the variable that is bound.
    body
        A formula.
    sort
        The variable's sort. By default its atoms decide.

    Examples
    --------
    >>> print(mx.AtMost(2, "Y", mx.Atom("parent")("Y", "X")))
    exists<=2 Y: parent(Y,X)
    """

    __slots__ = ()
    symbol = "<="

    def span(self, individuals: int) -> tuple[int, int]:
        return 0, self.number


class AtLeast(Counting):
    """``exists>=k Y: body``: the body holds of at least k individuals.

    Parameters
    ----------
    number
        The whole number k, from 0 up.
    variable
        The name of the variable that is bound.
    body
        A formula.
    sort
        The variable's sort. By default its atoms decide.

    Examples
    --------
    >>> print(mx.AtLeast(3, "Y", mx.Atom("likes")("Y", "X")))
    exists>=3 Y: likes(Y,X)
    """

    __slots__ = ()
    symbol = ">="

    def span(self, individuals: int) -> tuple[int, int]:
        return self.number, individuals


class Exactly(Counting):
    """``exists=k Y: body``: the body holds of exactly k individuals.

    Parameters
    ----------
    number
        The whole number k, from 0 up.
    variable
        The name of the variable that is bound.
    body
        A formula.
    sort
        The variable's sort. By default its atoms decide.

    Examples
    --------
    >>> print(mx.Exactly(1, "Y", mx.Atom("mother")("Y", "X")))
    exists=1 Y: mother(Y,X)
    """

    __slots__ = ()
    symbol = "="

    def span(self, individuals: int) -> tuple[int, int]:
        return self.number, self.number


def atoms(names: str) -> tuple[Atom, ...]:
    """A propositional atom for each name.

    Parameters
    ----------
    names
        With spaces or commas between them.

    Examples
    --------
    >>> bird, flies = mx.atoms("bird flies")
    >>> print(bird & ~flies)
    bird, !flies
    """
    return tuple(Atom(name) for name in typed(names, str, "a text of names").replace(",", " ").split())


def negation(formula: Formula) -> Formula:
    """¬formula, without a double negation or a negated constant."""
    if isinstance(formula, Truth):
        return FALSE if formula.value else TRUE
    return formula.operands[0] if isinstance(formula, Not) else Not(formula)


def conjunction(*formulas: Formula) -> Formula:
    """The conjunction of those formulas that are not ⊤."""
    return And(*[formula for formula in formulas if not (type(formula) is Truth and formula.value)])


def conjuncts(formula: Formula) -> list[Formula]:
    """The finest formulas whose conjunction is `formula`, by De Morgan's laws."""
    if isinstance(formula, And):
        return [part for operand in formula.operands for part in conjuncts(operand)]
    if isinstance(formula, Not) and isinstance(formula.operands[0], Or):
        return [part for operand in formula.operands[0].operands for part in conjuncts(negation(operand))]
    return [formula]


def subformulas(formula: Formula) -> Iterator[Formula]:
    """The formula and all its parts, from left to right."""
    pending = [formula]
    while pending:
        part = pending.pop()
        yield part
        if isinstance(part, Compound):
            pending += part.operands[::-1]


def leaves(formula: Formula) -> list[Leaf]:
    """The atoms of a formula, from left to right."""
    return [part for part in subformulas(formula) if isinstance(part, Leaf)]


def variables_of(formula: Formula) -> dict[Variable, None]:
    """The random variables of a ground formula, as an ordered set."""
    return {leaf.variable: None for leaf in leaves(formula)}


def signs_of(formula: Formula) -> tuple[tuple[Variable, ...], int] | None:
    """Of a short conjunction of literals of distinct Boolean atoms: the variables, and a bit for each true one."""
    parts = formula.operands if type(formula) is And else (formula,)
    if len(parts) > MOST_SIGNS:
        return None
    variables: list[Variable] = []
    signs = 0
    for part in parts:
        atom = part.operands[0] if type(part) is Not else part
        if type(atom) is not Atom or atom.value is not None:
            return None
        if atom is part:
            signs |= 1 << len(variables)
        variables.append(atom.variable)
    return (tuple(variables), signs) if len(set(variables)) == len(parts) else None
