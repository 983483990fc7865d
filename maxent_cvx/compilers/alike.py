"""Small tables of one shape, built together. Large thin plans consist of thousands of them.

A table is *plain* if it lists every assignment, and each of its counts is one conjunction of literals.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from operator import attrgetter

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.compilers.assignments import FEW_ROWS, row_keys
from maxent_cvx.compilers.buckets import Block, Bucket, Entries
from maxent_cvx.compilers.factors import Space
from maxent_cvx.compilers.scopes import Scopes
from maxent_cvx.logic.formulas import MOST_SIGNS
from maxent_cvx.logic.worlds import grid

_CELLS = 2**20  # tables × rows × conjunctions at once
_NEVER = (0, 0, 1)  # a conjunction that needs an atom which it does not have


def plain_increments(buckets: Iterable[Bucket], space: Space) -> dict[Bucket, Entries]:
    """The increments of those buckets whose tables are plain, unless a child rules out some rows."""
    by_shape: dict[tuple[int, ...], list[Bucket]] = defaultdict(list)
    for bucket in buckets:
        if type(bucket) is Bucket and not bucket.hard and not bucket.listed and len(bucket.scope) <= MOST_SIGNS:
            shape = space.shape(bucket.scope)
            if math.prod(shape) <= FEW_ROWS and _has_only_conjunctions(bucket):
                by_shape[shape].append(bucket)
    if not by_shape:
        return {}
    plain = list(chain(*by_shape.values()))
    numbers = np.array([len(bucket.factors) for bucket in plain])
    conjunctions, starts = _conjunctions(plain, numbers), np.cumsum(numbers) - numbers
    found: list[Entries] = []
    for shape, alike in by_shape.items():
        tables = slice(len(found), len(found) + len(alike))
        found += _increments(shape, conjunctions, starts[tables], numbers[tables])
    return dict(zip(plain, found, strict=True))


def _has_only_conjunctions(bucket: Bucket) -> bool:
    counts = {factor.role for factor in bucket.factors if factor.signs is not None and factor.role >= 0}
    return len(counts) == len(bucket.factors)


def _conjunctions(buckets: list[Bucket], numbers: Ints) -> Ints:
    """A column for each factor: its count, the bits of its atoms, and the bits of those that must be true.

    A variable's bit is its place in its bucket. The last column is padding. `numbers` counts each bucket's factors.
    """
    factors = [factor for bucket in buckets for factor in sorted(bucket.factors, key=attrgetter("role"))]
    scopes = Scopes([bucket.scope for bucket in buckets] + [factor.scope for factor in factors])
    table = np.concatenate([np.arange(len(buckets)), np.repeat(np.arange(len(buckets)), numbers)])
    places = np.arange(len(scopes.owners)) - (np.cumsum(scopes.lengths) - scopes.lengths)[scopes.owners]
    # A variable of a table occurs first in its bucket's scope, which comes before those of all factors.
    keys = table[scopes.owners] * len(scopes.variables) + scopes.members
    _, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
    literals = scopes.owners >= len(buckets)
    bits, owners = 1 << places[firsts[same[literals]]], scopes.owners[literals] - len(buckets)
    roles, signs = (np.fromiter(map(attrgetter(name), factors), int, len(factors)) for name in ("role", "signs"))
    true = bits * (signs[owners] >> places[literals] & 1)
    found = roles, np.bincount(owners, bits, len(factors)), np.bincount(owners, true, len(factors))
    return np.column_stack([found, _NEVER]).astype(np.int32)


def _increments(shape: tuple[int, ...], conjunctions: Ints, starts: Ints, numbers: Ints) -> Iterator[Entries]:
    """One comparison of bits decides each conjunction in each row of many tables, which each have a run of them."""
    bits = (1 << np.arange(len(shape), dtype=np.int32)) @ (grid(shape) == 1)
    slots = np.arange(max(1, numbers.max()))
    padded = np.where(slots < numbers[:, None], starts[:, None] + slots, -1)
    step = max(1, _CELLS // (len(slots) * len(bits)))
    for start in range(0, len(padded), step):
        roles, atoms, true = conjunctions[:, padded[start : start + step]]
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
