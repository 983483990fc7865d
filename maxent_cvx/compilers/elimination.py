"""Bucket elimination, as a plan: which factors and children meet in which table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import repeat

from maxent_cvx.compilers.buckets import Bucket
from maxent_cvx.compilers.factors import FORBIDDEN, Factor, Space
from maxent_cvx.compilers.ordering import elimination_order
from maxent_cvx.logic.formulas import Variable

Link = tuple[Bucket, int]

# The most neighbours that a variable may have. Hard formulas can leave few rows in a very wide table.
WIDEST, WIDEST_IF_HARD = 48, 256
_SMALL_TABLE = 2048
_TABLE_OVERHEAD = 16  # what a table costs beyond its rows, in rows


def widest(factors: Sequence[Factor]) -> int:
    return WIDEST_IF_HARD if any(factor.role == FORBIDDEN for factor in factors) else WIDEST


def eliminate(
    factors: Sequence[Factor], links: Sequence[Link], variables: Collection[Variable], space: Space
) -> Bucket:
    """The top bucket of a plan that assigns `variables`. The other variables that occur are its separator."""
    scopes = [factor.scope for factor in factors] + [child.separator for child, _ in links]
    order = (
        list(variables)
        if len(variables) < 2
        else elimination_order(scopes, variables, space, widest(factors)).variables
    )
    return buckets_along(order, factors, links, space)


def buckets_along(order: Sequence[Variable], factors: Sequence[Factor], links: Sequence[Link], space: Space) -> Bucket:
    """The same, for variables that are in order."""
    hard = any(factor.role == FORBIDDEN for factor in factors)
    position, end = {variable: at for at, variable in enumerate(order)}, len(order)

    def first(scope: tuple[Variable, ...]) -> int:
        return min(map(position.get, scope, repeat(end)), default=end)

    arriving: dict[int, list[Factor]] = defaultdict(list)
    entering: dict[int, list[Link]] = defaultdict(list)
    hard_from: dict[int, list[Factor]] = defaultdict(list)
    for factor in factors:
        (hard_from if factor.role == FORBIDDEN else arriving)[first(factor.scope)].append(factor)
    for link in links:
        entering[first(link[0].separator)].append(link)
    given = {child for child, _ in links}
    for at in range(end + 1):
        scope = dict.fromkeys(variable for factor in arriving[at] + hard_from[at] for variable in factor.scope)
        scope.update(dict.fromkeys(variable for child, _ in entering[at] for variable in child.separator))
        own = tuple(order[at : at + 1])
        filters = []
        if hard:
            # A hard formula filters every table that holds its variables, not only the one that it belongs to.
            nearby = dict.fromkeys([at, *(position.get(variable, end) for variable in scope)])
            filters = [f for near in nearby for f in hard_from[near] if all(v in scope for v in f.scope)]
        bucket = Bucket(tuple(v for v in scope if (v,) != own), own, arriving[at], filters, entering[at])
        if own or len(bucket.children) == 1:
            bucket = _absorbing_child(bucket, given, space)
        if own:
            entering[first(bucket.separator)].append((bucket, 1))
    return bucket


def _absorbing_child(bucket: Bucket, given: set[Bucket], space: Space) -> Bucket:
    """One table for a bucket and a child where that is no more work than two; else the bucket."""
    candidates = [child for child, _ in bucket.children if child not in given]
    child = max(candidates, key=lambda candidate: len(candidate.separator), default=None)
    if child is None:
        return bucket
    rows = bucket.size(space)
    merged = rows * space.rows(child.own)
    covered = len(child.separator) == len(bucket.scope)
    if covered:
        worthwhile = merged <= _SMALL_TABLE or bool(child.hard) or (not bucket.factors and len(bucket.children) == 1)
    else:
        worthwhile = merged <= min(_SMALL_TABLE, rows + child.size(space) + _TABLE_OVERHEAD)
    if not worthwhile:
        return bucket
    return Bucket(
        bucket.separator,
        bucket.own + child.own,
        bucket.factors + child.factors,
        list(dict.fromkeys(child.hard + bucket.hard)),
        [link for link in bucket.children if link[0] is not child] + child.children,
    )
