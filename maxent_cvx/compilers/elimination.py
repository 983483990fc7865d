"""Bucket elimination, as a plan: which factors and children meet in which table."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from maxent_cvx.compilers.buckets import Bucket
from maxent_cvx.compilers.factors import FORBIDDEN, Factor, Space
from maxent_cvx.compilers.ordering import elimination_order
from maxent_cvx.compilers.scopes import Placement, Scopes, grouped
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
    scopes = Scopes([factor.scope for factor in factors] + [child.separator for child, _ in links], variables)
    if len(variables) < 2:
        return buckets_at(Placement(scopes, range(len(variables))), factors, links, space)
    return buckets_at(elimination_order(scopes, space, widest(factors)).placement, factors, links, space)


def buckets_at(placement: Placement, factors: Sequence[Factor], links: Sequence[Link], space: Space) -> Bucket:
    """The same, from the placement of the factors' scopes and then of the links' separators."""
    end, variables = placement.end, placement.variables
    hard = np.array([factor.role == FORBIDDEN for factor in factors], bool)
    places = placement.buckets[: len(factors)]
    arriving = grouped(list(compress(factors, ~hard)), places[~hard], end + 1)
    hard_from = grouped(list(compress(factors, hard)), places[hard], end + 1) if hard.any() else []
    entering = grouped(links, placement.buckets[len(factors) :], end + 1)
    size = space.shape(variables).__getitem__
    drafts: dict[int, list[_Draft]] = defaultdict(list)
    for at, numbers in enumerate(placement.separators()):
        separator, own = tuple(map(variables.__getitem__, numbers)), (variables[at],) if at < end else ()
        filters = []
        if hard_from:
            # A hard formula filters every table that holds its variables, not only the one that it belongs to.
            scope, nearby = {*separator, *own}, dict.fromkeys([at, *(min(number, end) for number in numbers)])
            filters = [factor for near in nearby for factor in hard_from[near] if scope.issuperset(factor.scope)]
        draft = _Draft(
            separator, own, arriving[at], filters, entering[at], math.prod(map(size, numbers)), size(at) if own else 1
        )
        draft.enter(drafts.pop(at, []))
        drafts[placement.parent(numbers)].append(draft)
    return draft.bucket()


@dataclass(slots=True, eq=False)
class _Draft:
    """A bucket that its parent may still absorb. Its table has so many `choices`, with so many `options` each."""

    separator: tuple[Variable, ...]
    own: tuple[Variable, ...]
    factors: list[Factor]
    hard: list[Factor]
    links: list[Link]
    choices: int
    options: int
    height: int = 0  # the layers of drafts below it

    def bucket(self) -> Bucket:
        return Bucket(self.separator, self.own, self.factors, self.hard, self.links)

    def enter(self, children: list[_Draft]) -> None:
        """Link the children, but absorb the widest, or of those the highest, if one table is no more work than two."""
        if not children:
            return
        child = max(children, key=lambda candidate: (len(candidate.separator), candidate.height))
        absorbing = self._should_absorb(child, alone=len(children) == 1 and not self.links)
        self.links += [(other.bucket(), 1) for other in children if not (absorbing and other is child)]
        self.height = max([other.height + (not (absorbing and other is child)) for other in children])
        if absorbing:
            self.own += child.own
            self.factors += child.factors
            self.hard = list(dict.fromkeys(child.hard + self.hard))
            self.links += child.links
            self.options *= child.options

    def _should_absorb(self, child: _Draft, alone: bool) -> bool:
        if not (self.own or alone):
            return False
        rows = self.choices * self.options
        merged = rows * child.options
        if len(child.separator) == len(self.separator) + len(self.own):
            return merged <= _SMALL_TABLE or bool(child.hard) or (alone and not self.factors)
        return merged <= min(_SMALL_TABLE, rows + child.choices * child.options + _TABLE_OVERHEAD)
