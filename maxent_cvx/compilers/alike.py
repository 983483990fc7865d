"""Small tables of one shape, built together. Large thin plans consist of thousands of them.

A table is *plain* if it lists every assignment, and each of its counts is one conjunction of literals.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.compilers.assignments import FEW_ROWS, row_keys
from maxent_cvx.compilers.buckets import Block, Bucket, Entries
from maxent_cvx.compilers.factors import Space
from maxent_cvx.logic.worlds import grid

_MOST_VARIABLES = 30  # each is a bit of a whole number
_CELLS = 2**20  # tables × rows × conjunctions at once

_Conjunction = tuple[int, int, int]
"""The position of a count, the bits of its atoms, and the bits of those that must be true."""

_NEVER: _Conjunction = (0, 0, 1)


def plain_increments(buckets: Iterable[Bucket], space: Space) -> dict[Bucket, Entries]:
    """The increments of those buckets whose tables are plain, unless a child rules out some rows."""
    by_shape: dict[tuple[int, ...], dict[Bucket, list[_Conjunction]]] = defaultdict(dict)
    for bucket in buckets:
        if type(bucket) is Bucket and not bucket.hard and not bucket.listed and len(bucket.scope) <= _MOST_VARIABLES:
            shape = space.shape(bucket.scope)
            if math.prod(shape) <= FEW_ROWS and (conjunctions := _conjunctions(bucket)) is not None:
                by_shape[shape][bucket] = conjunctions
    found: dict[Bucket, Entries] = {}
    for shape, tables in by_shape.items():
        found.update(zip(tables, _increments(shape, list(tables.values())), strict=True))
    return found


def _conjunctions(bucket: Bucket) -> list[_Conjunction] | None:
    bit = {variable: 1 << at for at, variable in enumerate(bucket.scope)}
    found: list[_Conjunction] = []
    for factor in sorted(bucket.factors, key=attrgetter("role")):
        if factor.signs is None or factor.role < 0 or (found and found[-1][0] == factor.role):
            return None
        atoms = true = 0
        for variable, sign in factor.signs.items():
            atoms |= bit[variable]
            true |= sign * bit[variable]
        found.append((factor.role, atoms, true))
    return found


def _increments(shape: tuple[int, ...], tables: Sequence[list[_Conjunction]]) -> Iterator[Entries]:
    """One comparison of bits decides each conjunction in each row of many tables."""
    bits = (1 << np.arange(len(shape), dtype=np.int32)) @ (grid(shape) == 1)
    width = max(1, *map(len, tables))
    step = max(1, _CELLS // (width * len(bits)))
    for start in range(0, len(tables), step):
        padded = [own + [_NEVER] * (width - len(own)) for own in tables[start : start + step]]
        roles, atoms, true = np.array(padded, np.int32).transpose(2, 0, 1)
        holds = bits[:, None] & atoms[:, None] == true[:, None]
        lengths, counts = holds.sum(axis=2), np.broadcast_to(roles[:, None], holds.shape)[holds]
        ones, ends = np.ones(len(counts)), np.cumsum(lengths.sum(axis=1)).tolist()
        for own, first, end in zip(lengths, [0, *ends], ends, strict=False):
            yield own, counts[first:end], ones[first:end]


def plain_block(bucket: Bucket, increments: Entries, blocks: Mapping[Bucket, Block], space: Space) -> Block | None:
    """The table of such a bucket; None if a child rules out some of its rows."""
    scope, shape, links = bucket.scope, space.shape(bucket.scope), []
    for child, copies in bucket.children:
        if blocks[child].keys is not None:
            return None
        links.append((blocks[child], _keys(shape, tuple(map(scope.index, child.separator))), copies))
    rows, choices = math.prod(shape), shape[: len(bucket.separator)]
    starts = np.arange(0, rows, rows // math.prod(choices))
    return Block(bucket, choices, grid(shape), starts, None, np.zeros(rows), np.zeros(rows), [increments], links)


@functools.lru_cache(maxsize=1024)
def _keys(shape: tuple[int, ...], places: tuple[int, ...]) -> Ints:
    """For each row of a table, the number of its assignment to the variables in some places."""
    return row_keys(grid(shape)[list(places)], tuple(shape[at] for at in places))  # type: ignore[no-any-return]
