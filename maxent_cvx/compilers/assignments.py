"""The assignments that survive the hard formulas. A branch is cut as soon as it breaks one (Example 4.2)."""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Ints
from maxent_cvx.compilers.factors import Factor, Space
from maxent_cvx.logic.evaluation import possibilities
from maxent_cvx.logic.formulas import Formula, Leaf, Variable
from maxent_cvx.logic.worlds import grid, value_type

FEW_ROWS = 4096  # so few are listed whole sooner than they are searched


def surviving_rows(
    variables: Sequence[Variable],
    hard: Sequence[Factor],
    space: Space,
    require: Callable[[float], None],
    seed: tuple[Sequence[Variable], Ints] | None = None,
) -> Ints:
    """A column for each assignment that no hard factor forbids, in no particular order.

    `seed` has the only assignments to some of the variables that are worth extending. `require` refuses a number of
    rows before they are made.
    """
    shape = space.shape(variables)
    if not seed and (space.rows(variables) <= FEW_ROWS or not hard):
        require(space.rows(variables))
        return _without_forbidden(grid(shape), {v: at for at, v in enumerate(variables)}, hard, space)
    seeded, columns = seed or ((), grid(()))
    place = {variable: at for at, variable in enumerate(seeded)}
    columns = columns.astype(value_type(shape))
    columns = _without_forbidden(columns, place, [f for f in hard if all(v in place for v in f.scope)], space)
    touching: dict[Variable, list[Factor]] = defaultdict(list)
    for factor in hard:
        for variable in factor.scope:
            touching[variable].append(factor)
    free = [variable for variable in variables if variable not in touching and variable not in place]
    require(min(1, columns.shape[1]) * space.rows(free))
    for variable in _constrained_first(touching, seeded) + free:
        limits.checkpoint("listing worlds: %d so far", columns.shape[1])
        size, rows = space.size(variable), columns.shape[1]
        require(rows * size * max(1, len(variables) / 32))
        extended = np.empty((len(place) + 1, size, rows), columns.dtype)
        extended[:-1], extended[-1] = columns[:, None], np.arange(size)[:, None]
        place[variable] = len(place)
        columns = _without_forbidden(extended.reshape(len(place), -1), place, touching.get(variable, ()), space)
    return columns[[place[variable] for variable in variables]]


def _constrained_first(touching: dict[Variable, list[Factor]], seeded: Sequence[Variable]) -> list[Variable]:
    """Next is always the variable with the most ties to those before it, so that formulas close early."""
    ties: Counter[Variable] = Counter()
    rank = {variable: at for at, variable in enumerate(touching)}
    heap = [(-np.inf, at, variable) for at, variable in enumerate(seeded)]
    heap += [(0, at, variable) for variable, at in rank.items()]
    order: dict[Variable, None] = {}
    while heap:
        variable = heapq.heappop(heap)[2]
        if variable not in order:
            order[variable] = None
            for other in (v for factor in touching.get(variable, ()) for v in factor.scope[:64] if v not in order):
                ties[other] += 1
                heapq.heappush(heap, (-ties[other], rank[other], other))
    return list(order)[len(seeded) :]


def _without_forbidden(columns: Ints, place: dict[Variable, int], hard: Sequence[Factor], space: Space) -> Ints:
    def truth(leaf: Leaf) -> Any:
        at = place.get(leaf.variable)
        return None if at is None else space.signature.holds(leaf, columns[at])

    if not hard:
        return columns
    alive = np.ones(columns.shape[1], bool)
    for factor in hard:
        if all(variable in place for variable in factor.scope):
            alive &= factor.values(lambda variable: columns[place[variable]], len(alive), space.signature) == 0
        elif len(factor.scope) > 4 and isinstance(factor.source, Formula):
            alive &= possibilities(factor.source, truth)[1]
    return columns if alive.all() else columns.compress(alive, axis=1)


def row_keys(columns: Ints, shape: tuple[int, ...]) -> Any:
    """Sortable keys of assignments: their numbers in the full grid, or their bytes where those are too large."""
    if not shape:
        return np.zeros(columns.shape[1], np.int64)
    if len(shape) < 32 and math.prod(shape) < 2**62:
        return np.ravel_multi_index(columns, shape)
    rows = np.ascontiguousarray(columns.T, value_type(shape))
    return rows.view(f"S{rows.itemsize * len(shape)}")[:, 0]
