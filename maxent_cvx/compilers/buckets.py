"""A bucket is the plan of a table; a block is the table, with a choice for each assignment of the separator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.circuits.circuit import Plate
from maxent_cvx.compilers.assignments import FEW_ROWS, row_keys, surviving_rows
from maxent_cvx.compilers.factors import WEIGHT, Columns, Factor, Space
from maxent_cvx.logic.formulas import Variable

_CHUNK = 2**15  # rows evaluated at once: few enough to stay in the cache

Entries = tuple[Ints, Ints, Floats]
"""Rows of a sparse matrix: the number of entries in each, their columns, and their values."""


@dataclass(eq=False)
class Block:
    """Options as columns of values of the bucket's separator and own variables, sorted by the separator."""

    bucket: Bucket
    shape: tuple[int, ...]  # of the separator
    columns: Ints
    starts: Ints  # the first option of each choice
    keys: Any  # of the separator's surviving assignments; None if all of them survive
    log_size: Floats
    log_prior: Floats
    increments: list[Entries]
    children: list[tuple[Block, Ints, Any]]  # for each option: a choice of that block, and its multiplicity

    def choices(self, separator: Ints) -> Ints:
        """The choice for each column of values of the separator, or −1 if no world has them."""
        keys = row_keys(separator, self.shape)
        if self.keys is None:
            return keys  # type: ignore[no-any-return]
        if not len(self.keys):
            return np.full(len(keys), -1)
        found = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[found] == keys, found, -1)


@dataclass(frozen=True, eq=False)
class Bucket:
    """It assigns its `own` variables given the `separator`, and enters each child the stated number of times."""

    separator: tuple[Variable, ...]
    own: tuple[Variable, ...] = ()
    factors: list[Factor] = field(default_factory=list)
    hard: list[Factor] = field(default_factory=list)
    children: list[tuple[Bucket, int]] = field(default_factory=list)
    plate: Plate | None = None
    listed: tuple[tuple[Variable, ...], Ints] | None = None  # the only assignments to some of its variables

    @property
    def scope(self) -> tuple[Variable, ...]:
        return self.separator + self.own

    def size(self, space: Space) -> int:
        """At most so many options."""
        return space.rows(self.scope)

    def tabulate(self, blocks: Mapping[Bucket, Block], space: Space, require: Callable[[float], None]) -> Block:
        """Make the table, from the blocks of the children."""
        scope, shape = self.scope, space.shape(self.separator)
        place = {variable: at for at, variable in enumerate(scope)}
        children = [(blocks[child], copies) for child, copies in self.children]
        seed = self.listed or (_seed([block for block, _ in children], space) if space.rows(scope) > FEW_ROWS else None)
        columns = surviving_rows(scope, self.hard, space, require, seed)
        dense = not self.hard and seed is None
        if not dense:
            columns = columns[:, np.argsort(row_keys(columns[: len(shape)], shape), kind="stable")]
        entered = [block.choices(columns[[place[v] for v in block.bucket.separator]]) for block, _ in children]
        log_prior = np.zeros(columns.shape[1])
        for factor in self.factors:
            if factor.role == WEIGHT:
                log_prior += factor.values(_reader(columns, place), len(log_prior), space.signature)
        alive = log_prior > -np.inf
        for (block, _), choices in zip(children, entered, strict=True):
            if block.keys is not None:
                alive &= choices >= 0
        if not alive.all():
            columns, log_prior, dense = columns.compress(alive, axis=1), log_prior[alive], False
            entered = [choices[alive] for choices in entered]
        keys, starts = None, np.arange(0, len(log_prior), space.rows(self.own) if dense else 1)
        if not dense:
            keys, starts = np.unique(row_keys(columns[: len(shape)], shape), return_index=True)
            if len(keys) == space.rows(self.separator) and keys.dtype.kind == "i":
                keys = None
        increments = [
            self._increments(columns[:, start : start + _CHUNK], place, space)
            for start in range(0, len(log_prior), _CHUNK)
        ]
        links = [(block, choices, copies) for (block, copies), choices in zip(children, entered, strict=True)]
        return Block(self, shape, columns, starts, keys, np.zeros(len(log_prior)), log_prior, increments, links)

    def _increments(self, columns: Ints, place: dict[Variable, int], space: Space) -> Entries:
        rows, column = columns.shape[1], _reader(columns, place)
        if rows == _CHUNK:
            limits.checkpoint("counting in a table over %d atoms", len(place))
        sums: dict[int, Any] = {}
        for factor in self.factors:
            if factor.role >= 0:
                values = factor.values(column, rows, space.signature)
                sums[factor.role] = np.add(sums[factor.role], values, dtype=float) if factor.role in sums else values
        roles = sorted(sums)
        table = np.empty((rows, len(roles)), bool if all(v.dtype == bool for v in sums.values()) else float)
        for at, role in enumerate(roles):
            table[:, at] = sums[role]
        options, at_roles = np.divmod(entries := np.flatnonzero(table), len(roles) or 1)
        return np.bincount(options, minlength=rows), np.array(roles, np.int32)[at_roles], table.ravel()[entries]


def _reader(columns: Ints, place: dict[Variable, int]) -> Columns:
    return lambda variable: columns[place[variable]]


def _seed(children: list[Block], space: Space) -> tuple[tuple[Variable, ...], Ints] | None:
    """The surviving assignments of the separator of the child that rules out the most, if that is worth having."""
    sparse = [block for block in children if block.keys is not None]
    best = min(sparse, key=lambda block: len(block.keys) / space.rows(block.bucket.separator), default=None)
    if best is None or 2 * len(best.keys) > space.rows(best.bucket.separator):
        return None
    return best.bucket.separator, best.columns[: len(best.shape), best.starts]
