"""From an elimination order to a schedule: which arrays are multiplied, and how each is laid out in memory.

Variables are numbered in the order of their elimination.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from maxent_cvx.circuits.schedule import Operand, Schedule, Scope, Step

_FEW_ARRAYS = 6  # in a bucket: among more, only the smallest are compared in pairs
_SMALL_ARRAY = 2**12  # entries: cheap to put in any order
# BLAS is called once for each matrix of a stack, which does not pay for many tiny ones.
_TINY_PRODUCT, _LONG_BATCH = 128, 32


@dataclass
class Tree:
    """The variables of the leaves and of each product, and the two arrays that each product multiplies."""

    sizes: Sequence[int]
    leaves: list[Scope]
    scopes: list[frozenset[int]]
    pairs: dict[int, tuple[int, int]] = field(default_factory=dict)

    def entries(self, variables: Iterable[int]) -> int:
        return math.prod(map(self.sizes.__getitem__, variables))


def paired(leaves: Sequence[Scope], sizes: Sequence[int]) -> Tree:
    """Bucket elimination, in which the arrays of a bucket are multiplied in pairs, the smallest result first.

    Variables that only one leaf has get a further leaf, which is all ones, so that every step has two operands.
    """
    holders = Counter(itertools.chain.from_iterable(leaves))
    private = [tuple([variable for variable in leaf if holders[variable] == 1]) for leaf in leaves]
    ones = [scope for scope in private if scope]
    holders.update(itertools.chain.from_iterable(ones))
    tree = Tree(sizes, [*leaves, *ones], [frozenset(scope) for scope in (*leaves, *ones)])
    scopes, end = tree.scopes, len(sizes)

    def result(first: int, second: int) -> frozenset[int]:
        left, right = scopes[first], scopes[second]
        return (left | right).difference([variable for variable in left & right if holders[variable] == 2])

    def multiply(first: int, second: int) -> int:
        scopes.append(result(first, second))
        for variable in scopes[first] & scopes[second]:
            holders[variable] -= 1
        tree.pairs[len(scopes) - 1] = first, second
        return len(scopes) - 1

    buckets: list[list[int]] = [[] for _ in range(end + 1)]
    partners = itertools.count(len(leaves))
    for leaf, own in enumerate(private):
        array = multiply(leaf, next(partners)) if own else leaf
        buckets[min(scopes[array], default=end)].append(array)
    for bucket in buckets:
        if len(bucket) > _FEW_ARRAYS:
            bucket.sort(key=lambda array: -tree.entries(scopes[array]))
        while len(bucket) > 2:
            candidates = itertools.combinations(range(max(0, len(bucket) - _FEW_ARRAYS), len(bucket)), 2)
            first, second = min(candidates, key=lambda at: tree.entries(result(bucket[at[0]], bucket[at[1]])))
            bucket[first] = multiply(bucket[first], bucket.pop(second))
        if len(bucket) == 2:
            array = multiply(*bucket)
            if bucket is not buckets[end]:
                buckets[min(scopes[array], default=end)].append(array)
    return tree


def scheduled(tree: Tree) -> Schedule:
    """The steps of a tree, depth first, so that few results wait at any time."""
    pending, order = [len(tree.scopes) - 1], []
    while pending:
        if (array := pending.pop()) in tree.pairs:
            order.append(array)
            pending += tree.pairs[array]
    layouts, steps = list(tree.leaves), []
    number: dict[int, int] = {}
    for array in reversed(order):
        first, second = (number.get(operand, operand) for operand in tree.pairs[array])
        step = _step(tree, first, second, layouts, tree.scopes[array])
        number[array] = len(layouts)
        free = step.rows + step.columns
        layouts.append(free + step.batch if step.batch_last else step.batch + free)
        steps.append(step)
    return Schedule(tree.leaves, tree.sizes, steps)


def _step(tree: Tree, first: int, second: int, layouts: Sequence[Scope], kept: frozenset[int]) -> Step:
    """The larger operand is the right one, and keeps the order of its axes, so that it is copied in long runs."""
    size = tree.sizes.__getitem__
    left, right = layouts[first], layouts[second]
    left_shape, right_shape = tuple(map(size, left)), tuple(map(size, right))
    left_entries, right_entries = math.prod(left_shape), math.prod(right_shape)
    if left_entries > right_entries:
        return _step(tree, second, first, layouts, kept)
    batch = tuple([variable for variable in right if variable in left and variable in kept])
    summed = tuple([variable for variable in right if variable not in kept])
    rows = tuple([variable for variable in left if variable not in right])
    columns = tuple([variable for variable in right if variable not in left])
    if right_entries <= _SMALL_ARRAY:
        columns = tuple(sorted(columns))  # those that stay longest lie innermost
    count, inner = math.prod(map(size, batch)), math.prod(map(size, summed))
    height, width = left_entries // (count * inner), right_entries // (count * inner)
    last = count >= _LONG_BATCH and height * inner * width <= _TINY_PRODUCT
    left_order = rows + summed + batch if last else batch + rows + summed
    right_order = summed + columns + batch if last else batch + summed + columns
    return Step(
        Operand(first, left_shape, tuple(map(left.index, left_order)), (count, height, inner)),
        Operand(second, right_shape, tuple(map(right.index, right_order)), (count, inner, width)),
        batch,
        rows,
        summed,
        columns,
        last,
    )
