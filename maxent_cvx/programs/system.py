"""The linear system of a base: a row for each constraint, over the counts of a theory."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.theory import Cut, Theory
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.degrees import PROBABILITY, Scale
from maxent_cvx.logic.orbits import Named
from maxent_cvx.logic.probabilities import rounding_error
from maxent_cvx.logic.worlds import Feature
from maxent_cvx.semantics import LinearlyStructured, Structured

# Circuits hold counts as floats, which round larger degrees. Such a mean is treated as if it came out of a computer.
_LARGEST_EXACT_DEGREE, _DEGREE_ERROR = 2**46, Fraction(1, 10**14)

Terms = Mapping[int, Fraction | int]
"""Exact coefficients, by the position of their count."""


def whole(terms: Terms) -> dict[int, int]:
    """The terms times their common denominator."""
    denominator = math.lcm(*(c.denominator for c in terms.values()))
    return {at: int(c * denominator) for at, c in terms.items()}


@dataclass(frozen=True, eq=False, slots=True)
class Row:
    """Σ coefficient · E[count] is 0, or at least 0 if `bound` is set. Errors are measured against E[Σ premise].

    `rule` is the base's rule and `part` the instance or orbit that the row stands for, `size` times. A user's own
    constraint has neither. An `inexact` row has a constant term that floats found. If its probability came out of a
    computer, `rounding` is how far that may be from what was meant, and a row that allows for that `widens` it.
    """

    terms: Mapping[int, Fraction]
    premise: tuple[int, ...]
    bound: str | None = None  # "lower" or "upper"
    rule: Conditional | None = None
    part: Conditional | None = None
    size: int = 1
    inexact: bool = False
    rounding: Fraction | int = 0
    widens: Row | None = None

    @property
    def counts(self) -> tuple[int, ...]:
        return (*self.terms, *self.premise)

    @property
    def scale(self) -> Scale:
        """A mean's counts are `total` for each instance. Its terms are divided by that, so its range is 0 to 1."""
        return PROBABILITY if self.part is None else self.part.scale

    @property
    def stated(self) -> Fraction:
        """The probability or the mean that the row of a rule states."""
        share = (1 if self.bound == "upper" else -1) * self.terms[self.premise[1]] * self.scale.total
        return self.scale.lowest + self.scale.width * share

    def widened(self, sign: int = 1) -> Row:
        """The bound that the row, or its negative, is at least 0 but for its rounding."""
        terms = {count: sign * coefficient for count, coefficient in self.terms.items()}
        for count in self.premise:
            terms[count] = terms.get(count, Fraction(0)) + self.rounding
        return replace(
            self, terms=terms, bound=self.bound or ("lower" if sign > 0 else "upper"), rounding=0, widens=self
        )

    def renumbered(self, position: Mapping[int, int]) -> Row:
        """The row where its counts have other positions."""
        terms = {position[count]: coefficient for count, coefficient in self.terms.items()}
        return replace(self, terms=terms, premise=tuple(position[count] for count in self.premise))

    def __str__(self) -> str:
        return str(self.part or "a constraint") + (f", {self.bound} bound" if self.bound else "")

    def __repr__(self) -> str:
        return f"<Row {self}>"


@dataclass(frozen=True, eq=False)
class System:
    """The rows, and the theory whose counts they weigh. The theory's own weights are the prior.

    `strict` has the rule behind each forbidden count that comes from one, by the count's position. `guess` has
    multipliers from which Newton's method starts.
    """

    theory: Theory
    rows: tuple[Row, ...]
    strict: Mapping[int, Conditional] = field(default_factory=dict)
    guess: Floats | None = None

    @cached_property
    def strict_rules(self) -> list[Conditional]:
        """The rules of probability 0 or 1 that forbid worlds in place of having a row."""
        return list({id(rule): rule for rule in self.strict.values()}.values())

    @property
    def inexact(self) -> bool:
        """Whether floats found some of its numbers. Exact arithmetic on those would only solve for their rounding."""
        return any(row.inexact for row in self.rows)

    @cached_property
    def computed(self) -> Bools:
        """The rows whose probabilities came out of a computer."""
        return np.array([bool(row.rounding) for row in self.rows], bool)

    def with_rows(self, rows: Iterable[Row], counts: Iterable[Feature] = ()) -> System:
        """The system with further rows, which may weigh further counts, after its own."""
        return replace(self, theory=self.theory.counting(counts), rows=(*self.rows, *rows), guess=None)

    def restated(self, parts: Mapping[int, Conditional], rules: Mapping[int, Conditional]) -> System:
        """The system in which rows, by position, state the numbers of other `parts`. The plan stays.

        `rules` has what takes the place of each changed rule, by its `id`.
        """
        rows = list(self.rows)
        for at, part in parts.items():
            row = rows[at]
            rows[at] = _row(rules.get(id(row.rule), row.rule), part, row.size, row.premise, row.bound)
        return replace(self, rows=tuple(rows))

    def in_own_units(self) -> System:
        """The system in which the row of a mean is E[(f − m)·φ], as violations are measured."""
        rows = (replace(row, terms={at: c * row.scale.width for at, c in row.terms.items()}) for row in self.rows)
        return replace(self, rows=tuple(rows)) if np.any(self.widths != 1) else self

    @cached_property
    def widths(self) -> Floats:
        """What turns each row into its own units."""
        return np.array([1.0 if row.scale is PROBABILITY else float(row.scale.width) for row in self.rows])

    @cached_property
    def totals(self) -> Floats:
        """What each instance of a row's premise adds to its counts."""
        return np.array([row.scale.total for row in self.rows], float)

    @cached_property
    def coefficients(self) -> csr_array:
        """Rows × counts."""
        return self._matrix(row.terms for row in self.rows)

    @cached_property
    def transposed(self) -> Any:
        """Counts × rows: it turns multipliers into the weights of counts."""
        return self.coefficients.T

    @cached_property
    def premises(self) -> csr_array:
        """Rows × counts: the number of instances of each premise."""
        return self._matrix(dict.fromkeys(row.premise, 1 / row.scale.total) for row in self.rows)

    @cached_property
    def numerators(self) -> csr_array:
        """Rows × counts: the verifying instances of each rule, or for a mean their sum of values."""
        ends = [(row.scale.lowest + row.scale.width, row.scale.lowest) for row in self.rows]
        return self._matrix(
            [
                {count: float(end / row.scale.total) for count, end in zip(row.premise, own, strict=False) if end}
                for row, own in zip(self.rows, ends, strict=True)
            ]
        )

    @cached_property
    def sides(self) -> tuple[csr_array, csr_array]:
        """The positive and the negative coefficients, both as magnitudes."""
        matrix = self.coefficients
        positive, negative = (
            csr_array((np.maximum(sign * matrix.data, 0), matrix.indices, matrix.indptr), matrix.shape)
            for sign in (1, -1)
        )
        return positive, negative

    @cached_property
    def inequalities(self) -> Bools:
        return np.array([row.bound is not None for row in self.rows], bool)

    def _matrix(self, rows: Iterable[Mapping[int, Any]]) -> csr_array:
        """It keeps no row, since so many new objects would start the garbage collector."""
        pointers, columns, data = [0], list[int](), list[float]()
        for row in rows:
            columns += row
            data += map(float, row.values())
            pointers.append(len(data))
        return csr_array((np.array(data), np.array(columns, int), pointers), (len(self.rows), len(self.theory.counts)))

    def matrix(self, circuit: Circuit) -> csr_array:
        """A: rows × options. For `worlds`, A[c, ω] = V_c(ω)·(1 − x) − F_c(ω)·x."""
        return csr_array((circuit.counts @ self.transposed).T)

    def cut(self, direction: Mapping[int, Fraction | int]) -> Cut:
        """An exact combination of rows, as whole weights of counts."""
        weights: dict[int, Fraction] = {}
        for position, multiplier in direction.items():
            for count, coefficient in self.rows[position].terms.items():
                weights[count] = weights.get(count, 0) + multiplier * coefficient
        cut = whole(weights)
        divisor = math.gcd(*cut.values())
        return {count: weight // divisor for count, weight in cut.items() if weight}

    def rules(self, positions: Iterable[int]) -> list[Conditional]:
        """The rules behind some rows, each once."""
        rules = (self.rows[position].rule for position in sorted(positions))
        return list({id(rule): rule for rule in rules if rule is not None}.values())


def declared_null(rule: Conditional, semantics: Structured) -> Feature:
    """The count that a deterministic rule forbids (Lemma 4.2)."""
    return semantics.falsifying(rule) if rule.bounds[0] else semantics.verifying(rule)


def stating(probability: Fraction, verifying: int, falsifying: int, sign: int = 1) -> dict[int, Fraction]:
    """The terms of (1 − x)·E[V] − x·E[F], or of its negative."""
    verified, falsified = _coefficients(*probability.as_integer_ratio(), sign)
    return {verifying: verified, falsifying: falsified}


@lru_cache(maxsize=4096)
def _coefficients(numerator: int, denominator: int, sign: int) -> tuple[Fraction, Fraction]:
    """Fractions are slow to make, and large bases repeat their probabilities."""
    return Fraction(sign * (denominator - numerator), denominator), Fraction(-sign * numerator, denominator)


def _row(rule: Conditional | None, part: Conditional, size: int, both: tuple[int, ...], bound: str | None) -> Row:
    """The row of a part, or of one of its bounds, whose V and F are at `both` positions."""
    scale, x = part.scale, part.bounds[bound == "upper"]
    terms = stating(x, both[0], both[1], -1 if bound == "upper" else 1)
    if scale is PROBABILITY:
        return Row(terms, both, bound, rule, part, size, rounding=rounding_error(x))
    rounding = rounding_error(scale.lowest + scale.width * x) / scale.width / scale.total
    if scale.total > _LARGEST_EXACT_DEGREE:
        rounding += abs(x * (1 - x)) * _DEGREE_ERROR / scale.total
    return Row({count: c / scale.total for count, c in terms.items()}, both, bound, rule, part, size, rounding=rounding)


def linear_system(
    rules: Sequence[Conditional],
    semantics: LinearlyStructured,
    prior: Theory,
    named: Callable[[Conditional], Named] = lambda rule: {},
    *,
    presolve: bool = True,
) -> System:
    """The system of some rules. With `presolve`, deterministic rules forbid worlds and get no row (Proposition 4.3).

    Instances of a rule share a row unless they differ in the constants that are `named` for it.
    """
    signature, first = prior.signature, len(prior.counts)
    unsplit: Named = dict.fromkeys(signature.sorts, ())
    counts: list[Feature] = []
    forbidden: list[Feature] = []
    rows, strict = [], {}
    for rule in rules:
        lower, upper = rule.bounds
        if presolve and rule.deterministic:
            for part in semantics.parts(rule, signature, unsplit):
                strict[len(prior.forbidden) + len(forbidden)] = rule
                forbidden.append(declared_null(part.conditional, semantics))
            continue
        for part in semantics.parts(rule, signature, named(rule)):
            both = first + len(counts), first + len(counts) + 1
            counts += [semantics.verifying(part.conditional), semantics.falsifying(part.conditional)]
            ends = (
                [None]
                if lower is upper
                else [end for end, binds in (("lower", lower > 0), ("upper", upper < 1)) if binds]
            )
            rows += [_row(rule, part.conditional, part.size, both, end) for end in ends]
    return System(prior.counting(counts).forbidding(forbidden), tuple(rows), strict)
