"""Fewer values for each variable: those that a table rules out are dropped, and those that nothing tells apart merged.

A *class* is a set of merged values. An auxiliary variable ranges over the classes and takes the variable's place in all
factors. One hard factor links the two, so every question about the variable can still be asked.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Bools, Ints
from maxent_cvx.circuits.theory import NoWorldError
from maxent_cvx.compilers.factors import FORBIDDEN, WEIGHT, Factor, Space
from maxent_cvx.logic.formulas import Variable, leaves

_LARGEST_TABLE = 2**22  # entries: nothing is merged if a factor would then fill a larger array


def with_fewer_values(factors: Sequence[Factor], space: Space) -> list[Factor] | None:
    """Factors for the same distribution over classes of values; None if every value is needed."""
    touching: dict[Variable, list[Factor]] = defaultdict(list)
    for factor in factors:
        for variable in factor.scope:
            touching[variable].append(factor)
    possible = _possible(factors, touching, space)
    classes = {variable: _classes(variable, own, possible, space) for variable, own in touching.items()}
    examples = {variable: _examples(own) for variable, own in classes.items()}
    if any(math.prod(len(examples[variable]) for variable in factor.scope) > _LARGEST_TABLE for factor in factors):
        return None
    links: list[Factor] = []
    standing_in: dict[Variable, tuple[Variable, ...]] = {}  # by no variable, where there is a single class
    for variable, own in classes.items():
        if (count := len(examples[variable])) < len(own):
            standing_in[variable] = (space.add(count),) if count > 1 else ()
            scope = (variable, *standing_in[variable])
            links.append(
                Factor(scope, np.not_equal.outer(own, np.arange(count)).reshape(space.shape(scope)), FORBIDDEN)
            )

    def merged(factor: Factor) -> Factor:
        if standing_in.keys().isdisjoint(factor.scope):
            return factor
        columns = dict(zip(factor.scope, np.ix_(*(examples[variable] for variable in factor.scope)), strict=True))
        scope = tuple(new for variable in factor.scope for new in standing_in.get(variable, (variable,)))
        values = factor.values(columns.__getitem__, 0, space.signature)
        return Factor(scope, values.reshape(space.shape(scope)), factor.role, factor.origin)

    return [*map(merged, factors), *links] if links else None


def _possible(factors: Sequence[Factor], touching: dict[Variable, list[Factor]], space: Space) -> dict[Variable, Bools]:
    """For each variable, the values that every array allows together with some possible values of the others."""
    possible = {variable: np.ones(space.size(variable), bool) for variable in touching}
    allowed: dict[Factor, Bools] = {}
    for factor in factors:
        if isinstance(factor.source, np.ndarray) and factor.role < 0 and factor.scope:
            own = factor.source > -np.inf if factor.role == WEIGHT else factor.source == 0
            if not own.all():
                allowed[factor] = own
    pending = dict.fromkeys(allowed)
    while pending:
        limits.checkpoint("dropping impossible values")
        factor = pending.popitem()[0]
        rows = np.nonzero(allowed[factor])
        alive = np.logical_and.reduce(
            [possible[variable][row] for variable, row in zip(factor.scope, rows, strict=True)]
        )
        if not alive.any():
            raise NoWorldError
        for variable, row in zip(factor.scope, rows, strict=True):
            left = np.bincount(row[alive], minlength=len(possible[variable])) > 0
            if np.count_nonzero(left) < np.count_nonzero(possible[variable]):
                possible[variable] = left
                pending.update(dict.fromkeys(other for other in touching[variable] if other in allowed))
    return possible


def _classes(variable: Variable, factors: Sequence[Factor], possible: dict[Variable, Bools], space: Space) -> Ints:
    """The class of each value, or −1 if it is impossible."""
    values = np.flatnonzero(possible[variable])
    labels = [0] * len(values)
    for factor in factors:
        if len(set(labels)) == len(values):
            break
        slices: Any
        if isinstance(factor.source, np.ndarray):
            left = factor.source[np.ix_(*(possible[other] for other in factor.scope))]
            slices = np.moveaxis(left, factor.scope.index(variable), 0)
        elif variable in space.auxiliary:
            slices = values
        else:
            own = [leaf for leaf in leaves(factor.source) if leaf.variable == variable]
            slices = np.column_stack([space.signature.holds(leaf, values) for leaf in own])
        seen: dict[tuple[int, bytes], int] = {}
        labels = [seen.setdefault((label, row.tobytes()), len(seen)) for label, row in zip(labels, slices, strict=True)]
    classes = np.full(len(possible[variable]), -1)
    classes[values] = labels
    return classes


def _examples(classes: Ints) -> Ints:
    """The first value of each class."""
    numbers, firsts = np.unique(classes, return_index=True)
    return firsts[numbers >= 0]
