"""A schedule multiplies dense arrays in pairs, and sums out each variable as soon as no other array has it.

The given arrays are its *leaves*. They are numbered from 0, and each step's result takes the next number. Variables
are numbers too. The entries of all leaves lie in one flat array.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.circuits.passes import LOWEST_LOG
from maxent_cvx.circuits.scaled import SAFE_LOG, Scaled, times

Scope = tuple[int, ...]
Tape = list[tuple[Scaled, Scaled]]
"""The two operands of each step, as stacks of matrices."""

_LONG_STEP = 2**18  # multiplications: worth a look at the clock
_TERMS_AT_ONCE = 2**20
_LARGE_ARRAY, _RUN, _LONG_AXIS = 2**17, 2**12, 16  # in entries; a large array is gathered in runs


class Operand(NamedTuple):
    """An array of some `shape` becomes a `stack` of matrices: its `axes` are put in order, and then merged."""

    array: int
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    stack: tuple[int, int, int]

    def stacked(self, weights: Scaled, batch_last: bool) -> Scaled:
        return weights.viewed(_stacked(weights.values.reshape(self.shape).transpose(self.axes), self.stack, batch_last))

    def unstacked(self, weights: Scaled, batch_last: bool) -> Scaled:
        axes = self.axes
        values = _in_memory_order(weights.values, batch_last).reshape([self.shape[axis] for axis in axes])
        return weights.viewed(values.transpose(sorted(range(len(axes)), key=axes.__getitem__)))


def _stacked(values: Any, stack: tuple[int, int, int], batch_last: bool) -> Any:
    values = (
        np.ascontiguousarray(values) if values.size < _LARGE_ARRAY or values.flags.c_contiguous else _gathered(values)
    )
    return values.reshape(stack[1], stack[2], stack[0]).transpose(2, 0, 1) if batch_last else values.reshape(stack)


def _gathered(values: Any) -> Any:
    """A transposed array in its own order. NumPy copies along the last axis, which is slow where that is short."""
    flat, split = values.ravel("K"), values.ndim
    while math.prod(values.shape[split:]) < _RUN:
        split -= 1
    offsets = [
        np.arange(size) * (stride // values.itemsize) for size, stride in zip(values.shape, values.strides, strict=True)
    ]
    outer, inner = (sum(np.ix_(*part), np.zeros(1, np.intp)).ravel() for part in (offsets[:split], offsets[split:]))
    if np.array_equal(inner[:_LONG_AXIS], np.arange(_LONG_AXIS)):
        return np.ascontiguousarray(values)
    result, starts = np.empty((len(outer), len(inner)), values.dtype), outer.tolist()
    for row in np.argsort(outer).tolist():
        flat[starts[row] :].take(inner, out=result[row], mode="clip")
    return result


def _in_memory_order(stack: Any, batch_last: bool) -> Any:
    return stack.transpose(1, 2, 0) if batch_last else stack


class Step(NamedTuple):
    """Both operands have the variables `batch` and `summed`; only the left has `rows`, and only the right `columns`."""

    left: Operand
    right: Operand
    batch: Scope
    rows: Scope
    summed: Scope
    columns: Scope
    batch_last: bool


@dataclass(frozen=True, eq=False)
class Schedule:
    """The leaves' `scopes`, each variable's number of values, and steps whose last result is a single number."""

    scopes: Sequence[Scope]
    sizes: Sequence[int]
    steps: Sequence[Step]

    @cached_property
    def lengths(self) -> Ints:
        return np.array([math.prod([self.sizes[variable] for variable in scope]) for scope in self.scopes])

    @cached_property
    def starts(self) -> Ints:
        """The first entry of each leaf."""
        return np.array(np.cumsum(self.lengths) - self.lengths)

    @cached_property
    def entries(self) -> list[slice]:
        return list(map(slice, self.starts.tolist(), np.cumsum(self.lengths).tolist()))

    @cached_property
    def stored(self) -> int:
        """The entries of all operands, which a tape holds."""
        return sum(math.prod(step.left.stack) + math.prod(step.right.stack) for step in self.steps)

    def positions(self, scope: Scope, values: Mapping[int, Ints], size: int) -> Ints:
        """For so many worlds, the entries that they have in an array over a scope."""
        positions = np.zeros(size, np.intp)
        for variable in scope:
            positions *= self.sizes[variable]
            positions += values[variable]
        return positions

    def by_leaf(self, combine: np.ufunc, values: Any) -> Any:
        """For each entry, the combination of all values of its leaf."""
        return np.repeat(combine.reduceat(values, self.starts), self.lengths)

    def leaves(self, scores: Any) -> list[Scaled]:
        """The leaves whose entries have these log weights."""
        real = scores.real
        highs = np.maximum.reduceat(real, self.starts)
        highs[highs == -np.inf] = 0
        shifted = scores - np.repeat(highs, self.lengths)
        lows = np.minimum.reduceat(np.where(real == -np.inf, 0, shifted.real), self.starts)
        values = np.exp(shifted)
        return [
            Scaled(values[entries], high, low) if low > -SAFE_LOG else Scaled(shifted[entries], high)
            for entries, high, low in zip(self.entries, highs.tolist(), lows.tolist(), strict=True)
        ]

    def forward(
        self, leaves: Sequence[Scaled], tape: Tape | None = None, multiply: Callable[..., Scaled] = times
    ) -> float:
        """The log of the total weight. A `tape` is filled for `reverse` or `descend`."""
        arrays = dict(enumerate(leaves))
        with np.errstate(divide="ignore"):
            for number, step in enumerate(self.steps, len(leaves)):
                self._check_time(step)
                left = step.left.stacked(arrays.pop(step.left.array), step.batch_last)
                right = step.right.stacked(arrays.pop(step.right.array), step.batch_last)
                if tape is not None:
                    tape.append((left, right))
                result = multiply(left, right, step.batch_last)
                arrays[number] = result.viewed(_in_memory_order(result.values, step.batch_last))
            (total,) = arrays.values()
            return total.scale + float(total.logarithms().real.sum())

    def reverse(self, tape: Tape, first: int = 0) -> dict[int, Scaled]:
        """For each leaf, the total weight that all others give its entries. The tape is used up.

        Only the leaves from the number `first` on are wanted.
        """
        outside = {len(self.scopes) + len(self.steps) - 1: Scaled(np.ones(1), 0.0, 0.0)}
        with np.errstate(divide="ignore"):
            for number, step in zip(range(max(outside), 0, -1), reversed(self.steps), strict=False):
                self._check_time(step)
                (left, right), above, last = tape.pop(), outside.pop(number), step.batch_last
                above.values = _stacked(above.values, (*step.left.stack[:2], step.right.stack[2]), last)
                left.values, right.values = left.values.swapaxes(1, 2), right.values.swapaxes(1, 2)
                if step.left.array >= first:
                    outside[step.left.array] = step.left.unstacked(times(above, right, last), last)
                del right
                if step.right.array >= first:
                    outside[step.right.array] = step.right.unstacked(times(left, above, last), last)
        return outside

    def log_marginals(self, scores: Any, tape: Tape) -> Any:
        """The log probability of each entry, from the tape of these scores."""
        values, logs = np.ones_like(scores), scores.copy()
        for leaf, outside in self.reverse(tape).items():
            if outside.in_logarithms:
                logs[self.entries[leaf]] += outside.values.ravel()
            else:
                values[self.entries[leaf]] = outside.values.ravel()
        with np.errstate(divide="ignore"):
            # The logarithm of a value far from 1 would lose digits, so whole powers of 2 are taken out first.
            powers = np.frexp(values.real)[1]
            logs += np.log(values * np.ldexp(1.0, -powers))
            powers[values == 0] = powers.min()
            logs += (powers - self.by_leaf(np.maximum, powers)) * math.log(2)
        logs -= np.maximum(self.by_leaf(np.maximum, logs.real), LOWEST_LOG)
        sums = self.by_leaf(np.add, np.exp(logs))
        return logs - np.log(np.where(sums == 0, 1, sums))

    def descend(self, tape: Tape, size: int, rng: np.random.Generator | None) -> dict[int, Ints]:
        """The values of the variables in `size` worlds. They are drawn or, without `rng`, those of the best terms."""
        values: dict[int, Ints] = {}
        for step, (left, right) in zip(reversed(self.steps), reversed(tape), strict=True):
            if not step.summed:
                continue
            limits.checkpoint("drawing worlds")
            picked = _picked(left, right, self.positions(step.batch + step.rows + step.columns, values, size), rng)
            shape = [self.sizes[variable] for variable in step.summed]
            for variable, column in zip(step.summed, np.unravel_index(picked, shape), strict=True):
                values[variable] = column.astype(np.min_scalar_type(self.sizes[variable]))
        return values

    def _check_time(self, step: Step) -> None:
        if (terms := math.prod(step.left.stack) * step.right.stack[2]) > _LONG_STEP:
            limits.checkpoint("multiplying tables of %d terms", terms)


def _picked(left: Scaled, right: Scaled, keys: Ints, rng: np.random.Generator | None) -> Ints:
    """One term of each of the sums that give some entries of a product. Equal entries share their terms."""
    distinct, which = np.unique(keys, return_inverse=True)
    (batch, rows, inner), columns = left.values.shape, right.values.shape[2]
    picked, width = np.empty(len(keys), np.intp), max(1, _TERMS_AT_ONCE // inner)
    for start in range(0, len(distinct), width):
        stacks, row, column = np.unravel_index(distinct[start : start + width], (batch, rows, columns))
        with np.errstate(divide="ignore"):
            terms = left.viewed(left.values[stacks, row]).logarithms()
            terms += right.viewed(right.values[stacks, :, column]).logarithms()
        worlds = np.flatnonzero((start <= which) & (which < start + width))
        own = which[worlds] - start
        picked[worlds] = terms.argmax(axis=1)[own] if rng is None else _drawn(terms, own, rng)
    return picked


def _drawn(logs: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """For each of some rows of log weights, the position of one."""
    inner = logs.shape[1]
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return drawn_between(weights.ravel(), rows * inner, (rows + 1) * inner, rng) % inner  # type: ignore[no-any-return]


def drawn_between(weights: Floats, firsts: Ints, ends: Ints, rng: np.random.Generator) -> Ints:
    """For each run of weights, a position in it, drawn by its weight."""
    cumulative = np.concatenate([[0], np.cumsum(weights)])
    points = cumulative[firsts] + rng.random(len(firsts)) * (cumulative[ends] - cumulative[firsts])
    points = np.minimum(points, np.nextafter(cumulative[ends], 0))
    return np.searchsorted(cumulative, points, "right") - 1  # type: ignore[no-any-return]
