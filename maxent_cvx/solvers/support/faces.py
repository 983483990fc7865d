"""Facial reduction: the worlds that the rows force to be null, and proofs that no model exists.

A direction d with d·A(ω) ≤ 0 in every world rules out those where it is negative, since a model has d·A·p ≥ 0.
Floats only suggest directions. Each is verified in exact arithmetic before it cuts anything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.circuit import Circuit, Engine
from maxent_cvx.circuits.engines import listed
from maxent_cvx.circuits.support import exact_maximum, restricted
from maxent_cvx.circuits.theory import Cut
from maxent_cvx.errors import InconsistentError
from maxent_cvx.logic.conditionals import Conditional, cite
from maxent_cvx.programs.system import System
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.dual import Dual
from maxent_cvx.solvers.linear.simplex import MOST_EXACT_ROWS
from maxent_cvx.solvers.newton.iteration import MAX_ITERATIONS, advance, start
from maxent_cvx.solvers.newton.survey import Survey
from maxent_cvx.solvers.support.computed import rests_on_rounding, widened, without_rows
from maxent_cvx.solvers.support.farkas import farkas_direction
from maxent_cvx.solvers.support.rounding import roundings, vertex_direction

_FIRST_ROUND = 20  # Newton steps before the first look for null worlds; each later round doubles them
_CHEAP_ROUNDS = 40  # up to so many steps, a run that has not ended is asked only for guesses
_MOST_EXACT_WORK = 2e7  # rows × entries of the circuit

Direction = Mapping[int, Fraction | int]


@dataclass(frozen=True, eq=False)
class Reduction:
    """One verified direction: the rules that it combines, its cut, and the engine that it leaves."""

    rules: list[Conditional]
    cut: Cut
    engine: Engine


@dataclass(frozen=True, eq=False)
class Face:
    """The worlds that some model makes possible, and the survey of the Newton run that found no more to remove.

    `proved` is false where that run left doubts that were not settled: null worlds may then remain, with a negligible
    probability. `system` has the rows as they hold on the face, which differ where computed probabilities gave way.
    """

    system: System
    reductions: tuple[Reduction, ...]
    survey: Survey
    proved: bool

    @property
    def engine(self) -> Engine:
        return self.survey.engine

    @property
    def circuit(self) -> Circuit:
        return listed(self.engine)

    @property
    def ordinary(self) -> bool:
        """Whether other runs may start from its multipliers. Those of a hard run may be far from any other's."""
        return self.survey.plain and not self.reductions

    @property
    def cuts(self) -> tuple[Cut, ...]:
        return tuple(reduction.cut for reduction in self.reductions)


def smallest_face(
    system: System, circuit: Circuit, give_up: Callable[[], bool] = lambda: False, earlier: Sequence[Reduction] = ()
) -> Face:
    """Cut null worlds until none are left. Raises `InconsistentError` with a proof's rules if that leaves nothing.

    `give_up` is asked before any linear program is solved, and can end the search with an unproved face. The circuit
    has the `earlier` cuts made.
    """
    reductions = list(earlier)
    while True:
        obvious = _first_verified(system, circuit, [_one_sided(system, circuit)], reductions)
        found = obvious or _searched(system, circuit, reductions, give_up)
        if isinstance(found, Face):
            return found
        if isinstance(found, System):
            system = found
            continue
        reductions.append(found)
        circuit = listed(found.engine)


def _searched(
    system: System, circuit: Circuit, earlier: Sequence[Reduction], give_up: Callable[[], bool]
) -> Reduction | System | Face:
    """Run Newton's method, and whenever it pauses in doubt, try directions, the cheapest first.

    A new system asks for a new start, since computed probabilities have given way.
    """
    iteration, until = start(Dual.of(system, circuit), system.guess), _FIRST_ROUND
    while True:
        survey = Survey(system, iteration := advance(iteration, until))
        ended = iteration.status is not None or until >= MAX_ITERATIONS
        if ended and system.computed.any() and (repeated := implied(survey)):
            fewer = without_rows(system, repeated)
            return Face(fewer, tuple(earlier), survey, proved=True) if survey.plain and not drifting(survey) else fewer
        rounded = (direction for guess in _guesses(survey) for direction in roundings(system, circuit, guess))
        if found := _first_verified(system, circuit, rounded, earlier):
            return found
        suspects = _suspects(survey)
        if ended and not suspects:
            return Face(system, tuple(earlier), survey, proved=True)
        if suspects and (ended or until > _CHEAP_ROUNDS):
            if system.inexact or give_up():
                return Face(system, tuple(earlier), survey, proved=False)
            entries = circuit.option_count + circuit.counts.nnz + circuit.children.nnz
            exact = len(suspects) <= MOST_EXACT_ROWS and len(suspects) * entries <= _MOST_EXACT_WORK
            direction = (farkas_direction if exact else vertex_direction)(system, circuit, suspects)
            if found := _first_verified(system, circuit, [direction or {}], earlier):
                return found
            if ended:
                return Face(system, tuple(earlier), survey, proved=exact)
            if exact and len(suspects) == len(system.rows):
                return Face(system, tuple(earlier), Survey(system, advance(iteration)), proved=True)
        until = min(2 * until, MAX_ITERATIONS)


def _first_verified(
    system: System, circuit: Circuit, directions: Iterable[Direction], earlier: Sequence[Reduction]
) -> Reduction | System | None:
    for direction in directions:
        if any(system.inequalities[row] and value < 0 for row, value in direction.items()):
            continue
        if not (cut := system.cut(direction)):
            continue
        top, best = exact_maximum(circuit, cut)
        if top > 0 or (top == 0 and best.all()):
            continue
        if rests_on_rounding(system, circuit, direction):
            return widened(system, (row for row, value in direction.items() if value))
        rules = system.rules(row for row, value in direction.items() if value)
        if top < 0:
            used = [rule for reduction in earlier for rule in reduction.rules] + rules
            rules = list({id(rule): rule for rule in used}.values())
            raise conflict(rules)
        return Reduction(rules, cut, restricted(circuit, best))
    return None


def conflict(rules: list[Conditional]) -> InconsistentError:
    return InconsistentError(f"no distribution satisfies these rules:{cite(rules)}", rules)


def _one_sided(system: System, circuit: Circuit) -> Direction:
    """Rows that no world verifies, or that no world falsifies."""
    positive, negative = (side @ circuit.occurring > 0 for side in system.sides)
    signs = (negative & ~positive).astype(int) - (positive & ~negative & ~system.inequalities)
    return {int(row): int(signs[row]) for row in np.flatnonzero(signs)}


def implied(survey: Survey) -> list[int]:
    """The equations that others imply, perhaps only within the rounding of their probabilities."""
    assert survey.system is not None
    if not survey.point.converged:
        return []
    # A bound among the others would stop implying a row as soon as it is slack.
    if (survey.involved(survey.flat) & survey.system.inequalities).any():
        return []
    return np.flatnonzero(survey.point.tight & ~survey.independent).tolist()


def drifting(survey: Survey) -> bool:
    """For a Newton step d, p·(1 + d·(A − g)) satisfies the rows. If that is positive in every world, none is null."""
    return survey.drift_spread > tolerances.DEEP_STEP and survey.depth(survey.drift) > tolerances.DEEP_STEP


def _guesses(survey: Survey) -> Iterator[Floats]:
    """Directions in which null worlds may hide. A step needs curvature, so flat directions count too."""
    point, curvature = survey.point, survey.iteration.curvature
    if not point.converged:
        yield from (survey.drift, curvature.flat_part(point.multipliers, point.tight), point.multipliers)
    elif drifting(survey) or _visibly_flat(survey) or _suspects(survey):
        yield from (survey.drift, curvature.flat_part(point.multipliers, point.tight), survey.flat, -survey.flat)


def _visibly_flat(survey: Survey) -> bool:
    """Whether a flat direction tells worlds apart. That is quicker to see than whether it is a redundancy."""
    if not survey.involved(survey.flat).any():
        return False
    return survey.depth(survey.flat) + survey.depth(-survey.flat) > tolerances.VISIBLE_SPREAD


def _suspects(survey: Survey) -> list[int]:
    """The rows that may hide null worlds. A premise too rare for floats may be one on its way to 0."""
    if not survey.point.converged:
        return list(range(survey.point.dual.size))
    suspects = survey.point.faint.copy()
    if drifting(survey):
        suspects |= np.abs(survey.drift) > tolerances.NEGLIGIBLE_IN_GUESS * np.max(np.abs(survey.drift))
    if suspects.any() or survey.blind:
        # A row that repeats others may be the bound that a direction needs.
        suspects |= survey.involved(survey.flat)
    return np.flatnonzero(suspects).tolist()
