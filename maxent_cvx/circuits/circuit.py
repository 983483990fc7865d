"""The circuit: a DAG of choices among options, stored as arrays.

Options are sorted by their choice and choices by their layer, children first, so the root is the last choice. A
world is one option of the root, then one option for each copy of each child, and so on down.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.logic.formulas import Variable
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import Worlds

# With few options a choice and many values, strided slices beat `reduceat`.
_NARROW = 4
_FEW_VALUES = 256
SMALL_MATRIX = 2**13  # cells: so few multiply faster as an array
_MANY_ROWS, _SHORT_ROW = 10_000, 5  # of a sparse matrix, and the entries of one


@dataclass(frozen=True)
class Group:
    """The `size` interchangeable individuals of a sort: all but the `named` ones."""

    sort: str
    size: int
    named: tuple[str, ...]
    observed: bool = False  # whether facts split them into cohorts
    stated: tuple[str, ...] = ()  # those with a fact that is no mere observation

    @property
    def representatives(self) -> tuple[str, str]:
        """Terms for one individual and for another. No constant has such a name."""
        return f"\0{self.sort} x", f"\0{self.sort} y"


@dataclass(frozen=True)
class Members:
    """`size` individuals of a group: `only` those that are `listed`, or else all but those."""

    size: int
    listed: tuple[str, ...] = ()
    only: bool = False


@dataclass(frozen=True)
class Plate:
    """A table is entered once for each individual, or pair, that `representatives` stand for.

    With `types`, these variables of the table say which cell types of the `census` an entry is for. A cohort's table
    has its `members`. That of a search has the representative, if any, for which others are `searched_by`.
    """

    representatives: tuple[str, ...]
    types: tuple[Variable, ...] = ()
    census: object = None
    members: Members | None = None
    searched_by: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """A run of options, with the values that `variables` have in each. It assigns the last `own` of them."""

    options: slice
    variables: tuple[Variable, ...]
    columns: Ints
    own: int
    plate: Plate | None = None

    def column(self, variable: Variable) -> Ints:
        return self.columns[self.variables.index(variable)]  # type: ignore[no-any-return]

    def worlds(self, signature: Signature) -> Worlds:
        """The options as worlds, where the table assigns every variable."""
        return Worlds(signature, self.columns.shape[1], dict(zip(self.variables, self.columns, strict=True)))

    @property
    def assigned(self) -> tuple[Variable, ...]:
        return self.variables[len(self.variables) - self.own :]


@dataclass(frozen=True, eq=False)
class Layer:
    """Choices whose children all lie in earlier layers."""

    choices: slice
    options: slice
    starts: Ints  # of its choices, among its own options
    children: csr_array
    width: int  # the number of options that every choice has, or 0

    @cached_property
    def owner(self) -> Ints:
        """The choice of each option, among its own choices."""
        return np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=self.children.shape[0]))

    @cached_property
    def entering(self) -> Any:
        """`children`, for products with finite numbers."""
        return self.children.toarray() if math.prod(self.children.shape) <= SMALL_MATRIX else self.children

    @cached_property
    def members(self) -> csr_array:
        """Its choices × its options."""
        size = self.children.shape[0]
        return csr_array((np.ones(size), np.arange(size), np.append(self.starts, size)), (len(self.starts), size))

    def reduce(self, combine: np.ufunc, values: Any) -> Any:
        """Combine the values of each choice's options."""
        if 0 < self.width <= _NARROW and values.size > _FEW_VALUES:
            return functools.reduce(combine, [values[option :: self.width] for option in range(self.width)])
        return combine.reduceat(values, self.starts)


@dataclass(frozen=True, eq=False)
class Engine:
    """What a circuit and a contraction share: a world is some options, whose log weights and increments add up.

    The entries of `counts` are positive whole numbers, though they are stored as floats. No array is changed once an
    engine is made, so engines may share them.
    """

    formulation: str
    log_size: Floats  # the log of the number of worlds that an option stands for
    log_prior: Floats  # the log weight that it adds to each of them
    counts: csr_array  # options × counts: the increments
    offset: float = 0.0  # a log size that all worlds share, kept apart so that it costs no precision
    tables: tuple[Table, ...] = ()
    fixed: Mapping[Variable, int] = field(default_factory=dict)
    groups: tuple[Group, ...] = ()

    @property
    def option_count(self) -> int:
        return len(self.log_size)

    @property
    def root(self) -> slice:
        """Some options of which every world takes exactly one."""
        raise NotImplementedError

    @cached_property
    def log_weight(self) -> Floats:
        return self.log_size + self.log_prior

    @cached_property
    def scoring(self) -> Any:
        """`counts`, for products with finite numbers."""
        if math.prod(self.counts.shape) <= SMALL_MATRIX:
            return self.counts.toarray()
        # Many short rows of changing lengths defeat the processor's prediction of branches.
        short = self.option_count > max(_MANY_ROWS, self.counts.nnz / _SHORT_ROW)
        return self.counts.tocoo(copy=False) if short else self.counts

    @cached_property
    def counts_transposed(self) -> Any:
        return self.scoring.T

    @cached_property
    def occurring(self) -> Any:
        """For each count, whether some world makes it positive."""
        return self.counts_transposed @ np.ones(self.option_count) > 0

    @cached_property
    def assigning(self) -> dict[Variable, Table]:
        """The table that assigns each variable."""
        return {variable: table for table in self.tables for variable in table.assigned}


@dataclass(frozen=True, eq=False, kw_only=True)
class Circuit(Engine):
    """The engine that lists the options of each table. These invariants hold.

    - `starts` and `layer_starts` begin with 0 and rise strictly: no choice and no layer is empty.
    - An option's children lie in earlier layers, and the root is alone in the last. Tables follow their children.
    - Every option can be reached and leads to a world.
    - The entries of `children` are positive whole numbers.
    """

    starts: Ints  # the first option of each choice, then the number of options
    layer_starts: Ints  # the first choice of each layer, then the number of choices
    children: csr_array  # options × choices: the multiplicities

    @property
    def choice_count(self) -> int:
        return len(self.starts) - 1

    @property
    def root(self) -> slice:
        return slice(int(self.starts[-2]), self.option_count)

    @cached_property
    def owner(self) -> Ints:
        """The choice of each option."""
        return np.repeat(np.arange(self.choice_count), np.diff(self.starts))

    @cached_property
    def layers(self) -> list[Layer]:
        widths, bounds = np.diff(self.starts), self.layer_starts[:-1]
        most = np.maximum.reduceat(widths, bounds)
        uniform = np.where(np.minimum.reduceat(widths, bounds) == most, most, 0).tolist()
        choices, options = self.layer_starts.tolist(), self.starts[self.layer_starts].tolist()
        return [
            Layer(
                slice(choices[level], choices[level + 1]),
                slice(options[level], options[level + 1]),
                self.starts[choices[level] : choices[level + 1]] - options[level],
                _rows(self.children, options[level], options[level + 1]),
                width,
            )
            for level, width in enumerate(uniform)
        ]

    @cached_property
    def parents(self) -> list[csr_array]:
        """For each layer, the multiplicities of its choices under all options."""
        transposed = self.children.T.tocsr()
        return [_rows(transposed, layer.choices.start, layer.choices.stop) for layer in self.layers]

    @cached_property
    def inflows(self) -> list[Any]:
        """`parents`, for products with finite numbers."""
        if math.prod(self.children.shape) > SMALL_MATRIX:
            return self.parents
        transposed = self.children.toarray().T
        return [transposed[layer.choices] for layer in self.layers]

    def __repr__(self) -> str:
        return f"<Circuit {self.formulation}: {self.option_count:,} options of {self.choice_count:,} choices>"


def _rows(matrix: csr_array, start: int, stop: int) -> csr_array:
    """A run of rows that shares the matrix's memory. Slicing would copy, and costs more than a small layer's pass."""
    pointers = matrix.indptr[start : stop + 1]
    entries = slice(pointers[0], pointers[-1])
    rows = csr_array((stop - start, matrix.shape[1]))
    rows.data, rows.indices, rows.indptr = matrix.data[entries], matrix.indices[entries], pointers - pointers[0]
    return rows
