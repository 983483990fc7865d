"""Products of stacks of matrices whose entries are weights, without overflow or underflow: a zero means impossible.

A stack is indexed (batch, row, column). Weights may be complex; then a tiny imaginary part carries a derivative.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.circuits.passes import LOWEST_LOG

SAFE_LOG = 600.0  # floats reach from e^−708 to e^709, which leaves room for long sums and for imaginary parts
_TERMS_AT_ONCE = 2**17  # where each term is formed: few enough to stay in the cache


@dataclass(slots=True)
class Scaled:
    """The weights ``values · exp(scale)``. Each value is 0, or lies between exp(`low`) and exp(`high`).

    Weights that are too far apart for that are held as logarithms, ``exp(values + scale)``, with `low` at −∞.
    """

    values: Any
    scale: float
    low: float = -math.inf
    high: float = 0.0

    @property
    def in_logarithms(self) -> bool:
        return self.low == -math.inf

    def viewed(self, values: Any) -> Scaled:
        """The same weights in another arrangement."""
        return Scaled(values, self.scale, self.low, self.high)

    def logarithms(self) -> Any:
        return self.values if self.in_logarithms else np.log(self.values)

    def centred(self) -> Scaled:
        """The same weights with measured bounds, which lie equally far on both sides of 1."""
        real = self.values.real
        if not self.in_logarithms:
            top = real.max()
            low, high = (math.log(_least_positive(real)), math.log(top)) if top else (0.0, 0.0)
        elif (high := real.max()) == -math.inf:
            low = high = 0.0
        elif high - (low := real.min(where=real > -np.inf, initial=high)) > 2 * SAFE_LOG:
            return self
        middle = (low + high) / 2
        values = np.exp(self.values - middle) if self.in_logarithms else self.values * math.exp(-middle)
        return Scaled(values, self.scale + middle, low - middle, high - middle)


def _least_positive(values: Any) -> float:
    if least := values.min():
        return float(least)
    # Positive floats are ordered as their bits are, and a zero's bits wrap around to the top.
    return float(((values.view(np.uint64) - np.uint64(1)).min() + np.uint64(1)).view(float))


def times(left: Scaled, right: Scaled, batch_last: bool) -> Scaled:
    """The product of two stacks. With `batch_last`, that axis is the innermost in memory, as tiny matrices need."""
    if left.low + right.low < -SAFE_LOG or left.high + right.high > SAFE_LOG:
        left, right = left.centred(), right.centred()
        if left.low + right.low < -SAFE_LOG:
            return Scaled(_termwise(left.logarithms(), right.logarithms(), _log_sum), left.scale + right.scale)
    inner = left.values.shape[2]
    if batch_last:
        first, second = left.values.transpose(1, 2, 0), right.values.transpose(1, 2, 0)
        # Asked for an order of its result, `einsum` would run along the short summed axis, at a fifth of the speed.
        values = np.empty((len(first), *second.shape[1:]), np.result_type(first, second))
        values = np.einsum("mkb,knb->mnb", first, second, out=values).transpose(2, 0, 1)
    else:
        values = left.values @ right.values if inner > 1 else left.values * right.values
    return Scaled(values, left.scale + right.scale, left.low + right.low, left.high + right.high + math.log(inner))


def best_times(left: Scaled, right: Scaled, batch_last: bool) -> Scaled:
    """`times` with the largest term in place of each sum."""
    values = _termwise(left.logarithms(), right.logarithms(), lambda terms: terms.max(axis=2))
    return Scaled(values, left.scale + right.scale)


def _log_sum(terms: Any) -> Any:
    highest = np.maximum(terms.real.max(axis=2), LOWEST_LOG)
    terms -= highest[:, :, None]
    return np.log(np.exp(terms, out=terms).sum(axis=2)) + highest


def _termwise(left: Any, right: Any, reduce: Callable[[Any], Any]) -> Any:
    """A product of stacks of logarithms. Large ones are halved along their longest axis that is not summed."""
    (batch, rows, inner), columns = left.shape, right.shape[2]
    longest = max(batch, rows, columns)
    if batch * rows * inner * columns <= _TERMS_AT_ONCE or longest == 1:
        return reduce(left[:, :, :, None] + right[:, None])
    halves = slice(longest // 2), slice(longest // 2, None)
    if longest == batch:
        return np.concatenate([_termwise(left[half], right[half], reduce) for half in halves], axis=0)
    if longest == rows:
        return np.concatenate([_termwise(left[:, half], right, reduce) for half in halves], axis=1)
    return np.concatenate([_termwise(left, right[:, :, half], reduce) for half in halves], axis=2)
