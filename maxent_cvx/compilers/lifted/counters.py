"""Quantifiers over interchangeable individuals, as counters that stop just above the quantifier's bound.

A quantifier's witnesses are those among the individuals that are told apart, which are grounded, and those among the
others, which a *counter* counts. A *flag* is an atom that says that the counter reaches a threshold. The counter's
*tally* is the number of its flags that are true, and is the one variable that stands for them all in a plan.

∃y φ has the one threshold 1. So has ∀y φ, which counts the individuals of whom φ fails.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.circuits.circuit import Group
from maxent_cvx.compilers.factors import FORBIDDEN, Columns, Factor, Space
from maxent_cvx.compilers.lifted.cells import as_table
from maxent_cvx.compilers.lifted.obstacles import NotLiftableError
from maxent_cvx.logic.formulas import FALSE, TRUE, Atom, Formula, Quantifier, Truth, Variable, negation
from maxent_cvx.logic.grounding import Binding, Grounder, between, failures_are_fewer, substitute, terms
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import Feature


@dataclass(frozen=True, eq=False)
class Counter:
    """It counts the `target`s, other than its `holder`, of whom `body` holds. A global counter has no holder.

    `mode` says how many witnesses there are among some individuals, and `verdict` whether a single one is a witness.
    A counter has a higher `rank` than those whose tallies its body reads.
    """

    body: Factor
    holder: str | None
    target: str
    thresholds: tuple[int, ...]
    tally: Variable
    mode: Variable
    verdict: Variable
    rank: int

    @property
    def cap(self) -> int:
        return self.thresholds[-1]

    def tallies(self, witnesses: Ints) -> Ints:
        """The tally for each of these numbers of witnesses."""
        return np.searchsorted(self.thresholds, witnesses, "right")

    def factor(self, space: Space) -> Factor:
        """The hard factor by which an individual keeps to the verdict: either way, no witness, or a witness."""
        truth = as_table(self.body, space)
        broken = np.array([np.zeros_like(truth.source), truth.source, ~truth.source])
        return Factor((self.verdict, *truth.scope), broken, FORBIDDEN, truth.origin)


Flags = Mapping[str, tuple[str, int]]
"""By the name of a flag: the name of its counter's tally, and the least tally at which it is true."""


@dataclass(slots=True, eq=False)
class _Tallied(Factor):
    """A formula with `flags`, whose scope has their tallies in their place."""

    flags: Flags = field(default_factory=dict)

    def values(self, column: Columns, rows: int, signature: Signature) -> Any:
        def read(variable: Variable) -> Ints:
            name, args = variable
            if name not in self.flags:
                return column(variable)
            tally, least = self.flags[name]
            return column((tally, args)) >= least

        return Factor.values(self, read, rows, signature)


def over_tallies(factor: Factor, flags: Flags) -> Factor:
    """The same factor, with tallies in place of its flags."""
    if not any(name in flags for name, _ in factor.scope):
        return factor
    scope = dict.fromkeys((flags[name][0] if name in flags else name, args) for name, args in factor.scope)
    return _Tallied(tuple(scope), factor.source, factor.role, factor.origin, flags=flags)


class _Counted(NamedTuple):
    """What a counter counts, written for the first representative of its holder."""

    body: Formula
    holder: str | None
    target: str


@dataclass(frozen=True, kw_only=True)
class FlagGrounder(Grounder):
    """It grounds the count `origin` over named constants and representatives.

    It notes the flags that it makes in `found`: for what is counted, the first origin, and a name for each threshold.
    """

    space: Space
    group_of: Mapping[str, Group]
    origin: Feature | None = None
    found: dict[_Counted, tuple[Feature | None, dict[int, str]]] = field(default_factory=dict)

    def ground(self, formula: Formula, binding: Binding) -> Formula:
        if not isinstance(formula, Quantifier) or formula.sort not in self.domains:
            return super().ground(formula, binding)
        closed = substitute(formula, binding)
        assert isinstance(closed, Quantifier)
        holders = tuple(dict.fromkeys(term for term in terms(closed) if term in self.group_of))
        if len(holders) > 1:
            raise NotLiftableError(f"the quantifier over {formula.variable} relates three individuals", [self.origin])
        group = next(group for group in self.group_of.values() if group.sort == formula.sort)
        individuals, body = len(group.named) + group.size, closed.operands[0]
        least, most = formula.span(individuals)
        if failures_are_fewer(least, most, individuals):
            least, most, body = individuals - most, individuals - least, negation(body)
        within = [holder for holder in holders if self.group_of[holder] is group]
        apart = [self.ground(body, {closed.variable: term}) for term in (*group.named, *within)]
        first = {holder: self.group_of[holder].representatives[0] for holder in holders}
        target, others = group.representatives[len(within)], group.size - len(within)
        counted = _Counted(
            self.ground(body, {**first, closed.variable: target}), next(iter(first.values()), None), target
        )
        enough, too_many = (self._at_least(number, apart, counted, others, holders) for number in (least, most + 1))
        return between(2, 2, [enough, negation(too_many)])

    def _at_least(
        self, number: int, apart: list[Formula], counted: _Counted, others: int, holders: tuple[str, ...]
    ) -> Formula:
        """The formula that there are so many witnesses among the individuals `apart` and the `others`."""
        number -= sum(formula is TRUE for formula in apart)
        apart = [formula for formula in apart if not isinstance(formula, Truth)]
        if not 0 < number <= len(apart) + others:
            return TRUE if number <= 0 else FALSE
        # Each witness that is told apart makes up for one of these thresholds.
        thresholds = range(number - len(apart), number + 1)
        operands = apart + [self._flag(counted, threshold, others, holders) for threshold in thresholds]
        return between(len(thresholds), len(operands), operands)

    def _flag(self, counted: _Counted, threshold: int, others: int, holders: tuple[str, ...]) -> Formula:
        if not 0 < threshold <= others:
            return TRUE if threshold <= 0 else FALSE
        if isinstance(counted.body, Truth):
            return counted.body
        _, names = self.found.setdefault(counted, (self.origin, {}))
        if threshold not in names:
            names[threshold] = self.space.add(2)[0]
        return Atom(names[threshold], holders)

    def counters(self) -> tuple[list[Counter], Flags]:
        """The counters of all that was grounded, inner ones first; and their flags."""
        counters: list[Counter] = []
        flags: dict[str, tuple[str, int]] = {}
        for (formula, holder, target), (origin, names) in self.found.items():
            thresholds = tuple(sorted(names))
            tally = self.space.add(len(names) + 1, self.group_of[holder].representatives if holder else ())
            flags |= {names[threshold]: (tally[0], at + 1) for at, threshold in enumerate(thresholds)}
            body = over_tallies(Factor.of(formula, FORBIDDEN, origin), flags)
            mode, verdict = self.space.add(2 * thresholds[-1] + 1), self.space.add(3)
            counters.append(Counter(body, holder, target, thresholds, tally, mode, verdict, len(counters)))
        return counters, flags
