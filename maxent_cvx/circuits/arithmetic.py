"""Arrays of numbers beyond floats, so that each pass and Newton's method are written once for all of them.

Such an array holds objects: whole numbers, fractions, or *reals*, which are FLINT's balls. Only a ball's midpoint
matters here. FLINT is imported on first use, since most bases never need it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from maxent_cvx.arrays import Ints, Numbers

_precision_lock = threading.RLock()  # FLINT has one precision for the whole process


@contextmanager
def digits(count: int) -> Iterator[None]:
    """Within the block, reals have so many decimal digits."""
    import flint

    with _precision_lock, flint.ctx.workdps(count):
        yield


def reals(values: Any) -> Any:
    """Floats, whole numbers or fractions as reals."""
    from flint import arb, fmpq

    def real(value: Any) -> Any:
        return arb(fmpq(value.numerator, value.denominator) if isinstance(value, Fraction) else value).mid()

    return np.frompyfunc(real, 1, 1)(values)


def midpoints(values: Numbers) -> Numbers:
    """Reals without their radii, which would grow from step to step and blur comparisons. Floats stay as they are."""
    return reals(values) if values.dtype == object else values


def _fraction(value: Any) -> Fraction:
    if not hasattr(value, "man_exp"):
        return Fraction(value)
    mantissa, exponent = value.mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


fractions = np.frompyfunc(_fraction, 1, 1)
"""Numbers of any kind as the fractions that they are."""

integers: Callable[[Any], Numbers] = np.frompyfunc(int, 1, 1)
"""Whole floats as Python's integers, which never overflow."""


def exact_sum(first: Numbers, second: Numbers) -> Numbers:
    """A sum that keeps fractions exact. Python would round the sum of a fraction and a float."""
    if object in (first.dtype, second.dtype):
        return fractions(first) + fractions(second)  # type: ignore[no-any-return]
    return first + second


@dataclass(frozen=True, eq=False)
class Sparse:
    """A sparse matrix of objects, which SciPy cannot hold. Entry i is `data[i]`, at `rows[i]` and `columns[i]`."""

    data: Numbers
    rows: Ints
    columns: Ints
    shape: tuple[int, int]

    @property
    def T(self) -> Sparse:
        return Sparse(self.data, self.columns, self.rows, self.shape[::-1])

    def __matmul__(self, values: Numbers) -> Numbers:
        result = np.zeros((self.shape[0], *values.shape[1:]), object)
        np.add.at(result, self.rows, along(self.data, values) * values[self.columns])
        return result

    def toarray(self) -> Numbers:
        dense = np.zeros(self.shape, object)
        dense[self.rows, self.columns] = self.data
        return dense


def along(weights: Numbers, values: Numbers) -> Numbers:
    """Weights shaped to multiply values that may have a batch axis."""
    return weights[:, None] if values.ndim > weights.ndim else weights


def product(matrix: Any, values: Numbers) -> Any:
    """``matrix @ values`` for a matrix of whole numbers, in the arithmetic of the values."""
    if values.dtype != object:
        return matrix @ values
    entries = coo_array(matrix)
    fits = np.abs(entries.data).max(initial=0) < 2**63  # the degrees of a mean may not
    whole = entries.data.astype(np.int64).astype(object) if fits else integers(entries.data)
    return Sparse(whole, entries.row, entries.col, matrix.shape) @ values


def dense_product(left: Numbers, right: Numbers) -> Numbers:
    """``left @ right`` for two matrices of floats or of reals. FLINT is far faster than NumPy's loop over objects."""
    if left.dtype != object:
        return left @ right
    from flint import arb_mat

    return midpoints(np.array((arb_mat(left.tolist()) * arb_mat(right.tolist())).tolist(), object))


def dense_solution(matrix: Numbers, right: Numbers) -> Numbers | None:
    """The x with ``matrix @ x == right``, in floats or reals; None if the matrix is singular."""
    try:
        if matrix.dtype != object:
            return np.linalg.solve(matrix, right)
        from flint import arb_mat

        solution = arb_mat(matrix.tolist()).solve(arb_mat(right[:, None].tolist()), algorithm="approx")
        return np.array(solution.entries(), object)
    except (np.linalg.LinAlgError, ZeroDivisionError):
        return None
