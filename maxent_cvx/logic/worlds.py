"""A batch of worlds, held as one array for each random variable."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxent_cvx import limits
from maxent_cvx.arrays import Bools, Ints
from maxent_cvx.displayed import Displayed
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.degrees import graded
from maxent_cvx.logic.evaluation import evaluate
from maxent_cvx.logic.formulas import TRUE, Atom, Formula, Variable, quoted, quoted_term
from maxent_cvx.logic.grounding import Grounder
from maxent_cvx.logic.parsing import as_formula, as_signature
from maxent_cvx.logic.signature import Signature

LISTED_BYTES = 120  # for each atom of a world that is a dictionary
_SMALL_GRID = 4096  # assignments: grids up to this size are kept for the next table of the same shape

World = dict[str, bool | str]
"""The value of each random variable, by its written name."""


@dataclass(frozen=True, eq=False, repr=False)
class Worlds(Displayed):
    """A sequence of worlds, each a dictionary from atoms to their values.

    They are held in one of two ways. `arrays` has, for each predicate, the position of the value of each of its atoms
    in each world: the first axis is the worlds', and the others are the arguments'. `listed` has such positions for
    each variable on its own; one that it leaves out has its first value.
    """

    signature: Signature
    size: int
    listed: Mapping[Variable, Ints] = field(default_factory=dict)
    arrays: Mapping[str, Ints] = field(default_factory=dict)

    def column(self, variable: Variable) -> Ints:
        """The position of a variable's value in each world."""
        if self.arrays:
            return self.arrays[variable[0]][:, *self.signature.cell(variable)]
        return self.listed[variable] if variable in self.listed else np.zeros(self.size, np.uint8)

    def selection(self, positions: Ints) -> Worlds:
        """The worlds at some positions."""
        listed = {variable: column[positions] for variable, column in self.listed.items()}
        arrays = {name: array[positions] for name, array in self.arrays.items()}
        return Worlds(self.signature, len(positions), listed, arrays)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> World:
        limits.require_memory(self.signature.variable_count * LISTED_BYTES, "listing a world")
        world: World = {}
        for name, predicate in self.signature.predicates.items():
            if self.arrays:
                positions = self.arrays[name][index].ravel().tolist()
            else:
                positions = [int(self.column((name, args))[index]) for args in self._arguments(name, str)]
            values: Iterator[Any] = map(bool if predicate.values is None else predicate.values.__getitem__, positions)
            world.update(zip(self._written[name], values, strict=True))
        return world

    def _arguments(self, name: str, spelling: Callable[[str], str]) -> Iterator[tuple[str, ...]]:
        sorts = self.signature.predicates[name].sorts
        return itertools.product(*(map(spelling, self.signature.sorts[sort]) for sort in sorts))

    @cached_property
    def _written(self) -> dict[str, list[str]]:
        """The atoms of each predicate, as text."""
        heads = {name: quoted(name) for name in self.signature.predicates}
        return {
            name: [f"{head}({','.join(args)})" if args else head for args in self._arguments(name, quoted_term)]
            for name, head in heads.items()
        }

    def __iter__(self) -> Iterator[World]:
        return map(self.__getitem__, range(self.size))

    def __repr__(self) -> str:
        return f"<{self.size:,} worlds over {self.signature.variable_count:,} atoms>"

    def count(self, count: Count | Formula | str) -> NDArray[np.int64]:
        """For each world, the number of true ground instances of a formula or count.

        Parameters
        ----------
        count
            A `Count`, a formula, or its text.
        """
        if isinstance(count, Count) and graded(count.formula) is not None:
            degrees: Any = np.zeros(self.size)
            for weight, case in count.cases():
                degrees += float(weight) * self.count(case)
            return degrees  # type: ignore[no-any-return]
        formula, constraint = (count, TRUE) if isinstance(count, Formula | str) else (count.formula, count.constraint)
        total = np.zeros(self.size, np.int64)
        for instance in Grounder(self.signature).instances(as_formula(formula, self.signature), constraint):
            total += self.truth(instance)
        return total

    def truth(self, ground: Formula) -> Bools:
        """For each world, whether it satisfies a formula that `Grounder.ground` returned."""
        values = evaluate(ground, lambda leaf: self.signature.holds(leaf, self.column(leaf.variable)))
        return np.broadcast_to(values, self.size)

    def satisfy(self, formula: Formula | str) -> NDArray[np.bool_]:
        """For each world, whether a formula has a true instance: for a closed one, whether it holds.

        Parameters
        ----------
        formula
            A formula or its text.
        """
        return self.count(formula) > 0

    def columns(self) -> dict[str, NDArray[Any]]:
        """The worlds as a table, such as ``pandas.DataFrame`` takes."""
        table = {}
        for variable in self.signature.variables():
            values, positions = self.signature.predicates[variable[0]].values, self.column(variable)
            table[str(Atom(*variable))] = positions == 1 if values is None else np.array(list(values))[positions]
        return table


Feature = Count | Callable[[Worlds], Any]
"""A count, or a function that gives a whole number for each of a batch of worlds."""


class AllWorlds(Worlds):
    """Each world of a signature, once, with false before true and the last variable varying fastest."""


def all_worlds(signature: Signature | Worlds | str) -> Worlds:
    """Every world of a signature. Worlds that are already listed stay as they are.

    >>> all_worlds("a, b")[1]
    {'a': False, 'b': True}
    """
    if isinstance(signature, Worlds):
        return signature
    signature = as_signature(signature)
    limits.require("worlds", signature.world_count, "the signature has {} worlds to list")
    variables = list(signature.variables())
    columns = grid(tuple(signature.predicates[name].size for name, _ in variables))
    return AllWorlds(signature, columns.shape[1], dict(zip(variables, columns, strict=True)))


def value_type(shape: Iterable[int]) -> type[np.integer[Any]]:
    """A small type for the positions of the values of variables of these sizes."""
    return np.uint8 if max(shape, default=0) <= 256 else np.int32


def grid(shape: tuple[int, ...]) -> Ints:
    """A column for each assignment to variables of these sizes. The last variable varies fastest."""
    return (_small_grid if math.prod(shape) <= _SMALL_GRID else _grid)(shape)


def _grid(shape: tuple[int, ...]) -> Ints:
    columns = np.empty((len(shape), math.prod(shape)), value_type(shape))
    for axis, size in enumerate(shape):
        run = np.repeat(np.arange(size, dtype=columns.dtype), math.prod(shape[axis + 1 :]))
        columns[axis].reshape(-1, len(run))[:] = run
    return columns


_small_grid = lru_cache(maxsize=256)(_grid)
