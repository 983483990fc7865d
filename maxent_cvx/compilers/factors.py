"""Factors: a theory's ground pieces, each over a few variables."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Ints
from maxent_cvx.circuits.theory import Cut, NoWorldError, Theory
from maxent_cvx.errors import InputError
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.evaluation import evaluate
from maxent_cvx.logic.formulas import FALSE, TRUE, Formula, Variable, conjuncts, negation, signs_of, variables_of
from maxent_cvx.logic.grounding import Grounder
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import Feature, Worlds, grid

FORBIDDEN, WEIGHT = -1, -2
_LARGEST_CUT = 2**16  # rows

Columns = Callable[[Variable], Ints]


class _Sizes(dict[Variable, int]):
    def __init__(self, signature: Signature, auxiliary: dict[Variable, int]) -> None:
        self.signature, self.auxiliary = signature, auxiliary

    def __missing__(self, variable: Variable) -> int:
        size = self[variable] = self.auxiliary.get(variable) or self.signature.predicates[variable[0]].size
        return size


@dataclass(frozen=True)
class Space:
    """The signature's variables, and auxiliary ones, which the others determine."""

    signature: Signature
    auxiliary: dict[Variable, int] = field(default_factory=dict)

    @cached_property
    def size(self) -> Callable[[Variable], int]:
        """The number of a variable's values. Plans ask so often that it is kept."""
        return _Sizes(self.signature, self.auxiliary).__getitem__

    def add(self, size: int, terms: Sequence[str] = ()) -> Variable:
        """A new variable. With `terms`, there is one for each, and the first is returned."""
        name = f"\0{len(self.auxiliary)}"
        variables: list[Variable] = [(name, (term,)) for term in terms] or [(name, ())]
        self.auxiliary.update(dict.fromkeys(variables, size))
        return variables[0]

    def shape(self, variables: Iterable[Variable]) -> tuple[int, ...]:
        return tuple(map(self.size, variables))

    def rows(self, variables: Iterable[Variable]) -> int:
        return math.prod(map(self.size, variables))


@dataclass(slots=True, eq=False)
class Factor:
    """A ground formula, an array or a function over `scope`.

    `role` is the position of the count that it adds to, or says that it is `FORBIDDEN` or a log `WEIGHT`.
    """

    scope: tuple[Variable, ...]
    source: Any
    role: int
    origin: Feature | None = None
    signs: int | None = None  # of a conjunction of literals: a bit for each variable that must be true

    @classmethod
    def of(cls, formula: Formula, role: int, origin: Feature | None = None) -> Factor:
        scope, signs = signs_of(formula) or (tuple(variables_of(formula)), None)
        return cls(scope, formula, role, origin, signs)

    def values(self, column: Columns, rows: int, signature: Signature) -> Any:
        """Its values in some rows; a single value if it has no variables."""
        if isinstance(self.source, Formula):
            return evaluate(self.source, lambda leaf: signature.holds(leaf, column(leaf.variable)))
        if isinstance(self.source, np.ndarray):
            return self.source[tuple(map(column, self.scope))]
        return whole_numbers(self.source, Worlds(signature, rows, {v: column(v) for v in self.scope}))

    def by_value(self, signature: Signature) -> Any:
        """Its value for each value of its one variable."""
        values = np.arange(signature.predicates[self.scope[0][0]].size)
        return self.values(lambda _: values, len(values), signature)


def flat(variables: Sequence[Variable], space: Space) -> Factor:
    """A factor that does nothing but put some variables into one table."""
    return Factor(tuple(variables), np.broadcast_to(0.0, space.shape(variables)), WEIGHT)


def whole_numbers(function: Callable[[Worlds], Any], worlds: Worlds) -> Ints:
    """The checked values of a user's function."""
    values = np.asarray(function(worlds))
    if values.shape != (len(worlds),) or values.dtype.kind not in "biuf" or np.any((values < 0) | (values % 1 != 0)):
        raise InputError("a function that counts must return an array with a whole number ≥ 0 for each of the worlds")
    return values


def require_instances(theory: Theory, grounder: Grounder) -> int:
    """The number of ground instances of the theory's counts, if it is within the limit."""
    counts = [count for count in theory.counts + theory.forbidden if isinstance(count, Count)]
    total = sum(grounder.size(count.formula, count.constraint) for count in counts)
    limits.require("instances", total, "grounding the rules takes {} instances")
    return total


def _instances(feature: Feature, role: int, grounder: Grounder) -> Iterator[Factor]:
    if not isinstance(feature, Count):
        yield Factor(tuple(grounder.signature.variables()), feature, role, feature)
        return
    for instance in grounder.instances(feature.formula, feature.constraint):
        yield from factors_of(instance, role, feature)


def factors_of(instance: Formula, role: int, origin: Feature | None) -> list[Factor]:
    """The factors of a ground formula. A forbidden disjunction falls apart into its alternatives."""
    if instance is FALSE:
        return []
    if role != FORBIDDEN:
        return [Factor.of(instance, role, origin)]
    return [Factor.of(negation(part), role, origin) for part in conjuncts(negation(instance))]


def hard_factors(forbidden: Iterable[Feature], grounder: Grounder) -> list[Factor]:
    return [factor for feature in forbidden for factor in _instances(feature, FORBIDDEN, grounder)]


def soft_factors(theory: Theory, grounder: Grounder) -> list[Factor]:
    """The factors of the counts and potentials."""
    factors: list[Factor] = []
    propositional = not (grounder.signature.sorts or grounder.known)
    for position, count in enumerate(theory.counts):
        if propositional and type(count) is Count and count.constraint is TRUE and (signed := signs_of(count.formula)):
            factors.append(Factor(signed[0], count.formula, position, count, signed[1]))  # it is ground as it stands
            continue
        if grounder.signature.sorts:
            limits.checkpoint("grounding count %d of %d", position + 1, len(theory.counts))
        factors += _instances(count, position, grounder)
    for potential in theory.potentials:
        table = potential.log_weights[tuple(grounder.known.get(v, slice(None)) for v in potential.variables)]
        factors.append(
            Factor(tuple(v for v in potential.variables if v not in grounder.known), np.array(table), WEIGHT)
        )
    return factors


def cut_factors(cuts: Iterable[Cut], soft: Iterable[Factor], space: Space) -> list[Factor] | None:
    """A hard factor for each cut, from the factors of its counts; None unless all are over few variables."""
    by_count: dict[int, list[Factor]] = defaultdict(list)
    for factor in soft:
        by_count[factor.role].append(factor)
    found = []
    for cut in cuts:
        terms = [(weight, factor) for count, weight in cut.items() for factor in by_count[count]]
        scope = tuple(dict.fromkeys(variable for _, factor in terms for variable in factor.scope))
        if (rows := space.rows(scope)) > _LARGEST_CUT:
            return None
        columns, sums = dict(zip(scope, grid(space.shape(scope)), strict=True)), np.zeros(rows, object)
        for weight, factor in terms:
            sums[np.broadcast_to(factor.values(columns.__getitem__, rows, space.signature), rows)] += weight
        found.append(Factor(scope, (sums != 0).reshape(space.shape(scope)), FORBIDDEN))
    return found


def propagate(hard: list[Factor], signature: Signature, known: dict[Variable, int]) -> list[Factor]:
    """Unit propagation: add the values that hard formulas force to `known`, and return what is left of them."""
    grounder = Grounder(signature, known)
    remaining: dict[Factor, None] = {}
    watching: dict[Variable, list[Factor]] = defaultdict(list)
    while hard:
        woken: list[Factor] = []
        for factor in hard:
            if factor.source is TRUE:
                raise NoWorldError
            if any(variable in known for variable in factor.scope):
                woken.append(factor)
            elif len(factor.scope) == 1 and len(allowed := np.flatnonzero(~factor.by_value(signature))) <= 1:
                if not allowed.size:
                    raise NoWorldError
                known[factor.scope[0]] = int(allowed[0])
                woken += watching.pop(factor.scope[0], [])
                continue
            remaining[factor] = None
            for variable in factor.scope:
                watching[variable].append(factor)
        hard = []
        for factor in woken:
            if factor in remaining:
                del remaining[factor]
                hard += factors_of(grounder.ground(factor.source, {}), FORBIDDEN, factor.origin)
    return list(remaining)
