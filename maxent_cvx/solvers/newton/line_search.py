"""How far to go along a step. The search follows slopes, which see rare premises where values of log Z do not."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Numbers
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.dual import Point

FIRST_RADIUS = 6.0  # by how much a step may change a log weight
_RADII = 1e-9, 1e4  # the least and the most that a radius can become
_MOST_TRIALS = 60
_LONGEST = 4.0  # an ordinary step, in multiples of Newton's step and of the radius
_LONGEST_DESCENT = 2.0**24
_VALUE_NOISE = 1e3  # the error of a value of the dual, in roundings
_AT_LIMIT = 1 + 1e-15  # a multiplier lands on its limit if rounding alone keeps it off

# A trial's *flatness* is its slope as a share of the slope at the start.
_FLAT_ENOUGH = 0.33
_FLAT_IN_BRACKET = 0.6  # once a trial has overshot; and a flatness below the negative of this overshoots
_EXPONENTIAL = 0.12, 0.15  # at twice the step: the window surrounds e⁻²
_NARROW_BRACKET = 1e-3
# A trial's error as a share of the error at the start.
_CLEAR_PROGRESS = 0.3
LITTLE_PROGRESS = 0.7


@dataclass(frozen=True, eq=False)
class _Line:
    """The points along a step. Multipliers stop at the limits `ends`, which they reach at the multiples `room`."""

    start: Point
    step: Numbers
    room: Numbers
    ends: Numbers

    @property
    def allowed(self) -> float:
        return min(_LONGEST_DESCENT, float(self.room.min()))

    def at(self, size: float) -> Point:
        multipliers = self.start.multipliers + size * self.step
        if self.start.dual.bounded:
            multipliers = np.where(self.room <= size * _AT_LIMIT, self.ends, multipliers)
        return Point(self.start.dual, multipliers)


def line_search(point: Point, step: Numbers, radius: float) -> tuple[Point | None, float]:
    """A point along the step with a much flatter slope, if there is one, and the radius for the next step."""
    slope, length = point.gradient @ step, float(np.abs(step).max(initial=0))
    if not (length < np.inf and slope < 0):
        return None, radius
    if length > radius:
        # Nearly parallel rows need huge multipliers, whose effects cancel or fall on negligible worlds.
        length = min(length, point.reach(step))
    length = max(length, tolerances.SMALLEST)
    line = _Line(point, step, *point.room(point.multipliers, step))
    furthest = min(_LONGEST, _LONGEST * radius / length, line.allowed)
    noise = _VALUE_NOISE * point.dual.precision.rounding * (1 + abs(point.value))
    low, high, best = 0.0, np.inf, None
    size = min(1.0, radius / length)
    for _ in range(_MOST_TRIALS):
        trial = line.at(size)
        flatness, change = float(trial.gradient @ step / slope), trial.value - point.value
        if size == 1 and abs(change) <= noise and trial.error < _CLEAR_PROGRESS * point.error:
            return trial, radius
        exponential = size == 2 and _EXPONENTIAL[0] < flatness < _EXPONENTIAL[1]
        if exponential and trial.error > LITTLE_PROGRESS * point.error:
            return _down_the_exponential(line, trial), radius
        if not flatness >= -_FLAT_IN_BRACKET or (flatness < 0 and change > noise):
            high = size
        else:
            low, best = size, trial
            if flatness <= (_FLAT_ENOUGH if high == np.inf else _FLAT_IN_BRACKET) or size >= furthest:
                break
        if high - low <= _NARROW_BRACKET * low:
            break
        if high == np.inf:
            size = min(2 * size, furthest)
            continue
        size = (low + high) / 2 if low else high / 3
    least = FIRST_RADIUS if high == np.inf else _RADII[0]
    return best, min(_RADII[1], max(least, 2 * low * length))


def _down_the_exponential(line: _Line, best: Point) -> Point:
    """Where the slope falls like e^−size, a step gains one nat of what may be thousands: bisect on its sign."""
    low, high = 2.0, np.inf
    while high - low > 2 and low < line.allowed:
        size = min(2 * low, line.allowed) if high == np.inf else (low + high) / 2
        trial = line.at(size)
        if trial.gradient @ line.step < 0 and (trial.faint <= best.faint).all():
            low, best = size, trial
        else:
            high = size
    return best
