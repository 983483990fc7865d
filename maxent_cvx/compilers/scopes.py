"""The scopes of all factors as arrays, so that a plan treats thousands of them in one step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain, count
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx.arrays import Ints
from maxent_cvx.logic.formulas import Variable

T = TypeVar("T")


class Scopes:
    """Some scopes, whose variables are numbered. Those that are to be `eliminated` come first; by default all are.

    `members` has the numbers of all scopes in a row, and `owners` says whose each one is.
    """

    def __init__(self, scopes: Sequence[tuple[Variable, ...]], eliminated: Collection[Variable] | None = None) -> None:
        number = defaultdict(count(len(eliminated or ())).__next__, zip(eliminated or (), count()))
        self.members: Ints = np.fromiter(map(number.__getitem__, chain.from_iterable(scopes)), np.int64)
        self.lengths: Ints = np.fromiter(map(len, scopes), np.int64, len(scopes))
        self.owners: Ints = np.repeat(np.arange(len(scopes)), self.lengths)
        self.variables = list(number)
        self.eliminated = len(number if eliminated is None else eliminated)

    def distinct(self) -> set[tuple[int, ...]]:
        """The scopes as numbers, each once."""
        members, ends = tuple(self.members.tolist()), np.cumsum(self.lengths).tolist()
        return set(map(members.__getitem__, map(slice, [0, *ends], ends)))

    def graph(self) -> csr_array:
        """Variables × variables: an entry for any two that share a scope."""
        shape = len(self.lengths), len(self.variables)
        incidence = csr_array((np.ones(len(self.members), bool), self.members, np.r_[0, self.lengths.cumsum()]), shape)
        return csr_array(incidence.T @ incidence)


class Placement:
    """Where scopes meet if variables are eliminated in some order. Buckets and variables go by their positions in it.

    The other `variables` follow the order, and the top bucket, at the `end`, has none of its own.
    """

    def __init__(self, scopes: Scopes, order: Sequence[int]) -> None:
        self._scopes, self._numbers = scopes, [*order, *range(len(order), len(scopes.variables))]
        self.variables, self.end = list(map(scopes.variables.__getitem__, self._numbers)), len(order)

    @cached_property
    def _members(self) -> Ints:
        return np.argsort(self._numbers)[self._scopes.members]

    @cached_property
    def buckets(self) -> Ints:
        """For each scope, the bucket of its first variable."""
        buckets = np.full(len(self._scopes.lengths), self.end)
        np.minimum.at(buckets, self._scopes.owners, self._members)
        return buckets

    def separators(self) -> Iterator[list[int]]:
        """What each bucket passes on to a later one, in order."""
        keys = np.sort(self.buckets[self._scopes.owners] * len(self.variables) + self._members)
        buckets, members = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(self.variables))
        scopes = grouped(members.tolist(), buckets, self.end + 1)
        for at in range(self.end):
            separator = sorted({at, *scopes[at]})[1:]
            scopes[self.parent(separator)] += separator
            yield separator
        yield sorted(set(scopes[self.end]))

    def parent(self, separator: list[int]) -> int:
        return min(separator[0], self.end) if separator else self.end


def grouped(items: Sequence[T], keys: Ints, groups: int) -> list[list[T]]:
    """The items with each key from 0 up, in their order."""
    ordered = list(map(items.__getitem__, np.argsort(keys, kind="stable").tolist()))
    ends = np.cumsum(np.bincount(keys, minlength=groups)).tolist()
    return list(map(ordered.__getitem__, map(slice, [0, *ends], ends)))
