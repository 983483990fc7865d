"""The support of a system on either engine. Dense tables have no exact passes, so narrow parts give their proofs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.circuit import Engine
from maxent_cvx.circuits.contraction import Contraction
from maxent_cvx.circuits.engines import listed
from maxent_cvx.circuits.support import highest_sum
from maxent_cvx.circuits.theory import Cut, NoWorldError
from maxent_cvx.compilers.dense import SOLVING
from maxent_cvx.compilers.formulations import build
from maxent_cvx.errors import InconsistentError, TooLargeError
from maxent_cvx.programs.narrow import NarrowParts
from maxent_cvx.programs.subsystems import Subsystem
from maxent_cvx.programs.system import System
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.dual import Dual
from maxent_cvx.solvers.newton.iteration import advance, start
from maxent_cvx.solvers.newton.rebasing import MOST_OPTIONS
from maxent_cvx.solvers.newton.survey import Survey
from maxent_cvx.solvers.support.computed import without_rows
from maxent_cvx.solvers.support.faces import Face, Reduction, conflict, drifting, implied, smallest_face

_ROUNDS = (8, 16, 40, 160)  # Newton steps, after each of which narrow parts are asked. Ordinary bases need about 6
_OPTIONS_A_PART = 2**16
_FEW_ROWS = 12  # a part with no more is worth a linear program


def support(system: System, engine: Engine, give_up: Callable[[], bool] = lambda: False) -> Face:
    """As `smallest_face`. A contraction is listed only if narrow parts cannot explain what keeps a run in doubt."""
    reductions: list[Reduction] = []
    theory, current = system.theory, engine
    while isinstance(current, Contraction):
        found = _searched(system, current, reductions, give_up)
        if isinstance(found, Face) and not (found.proved and _gains_by_listing(found, current)):
            return found
        if isinstance(found, Face) or not found:
            break
        theory = replace(theory, cuts=(*theory.cuts, *(reduction.cut for reduction in found)))
        try:
            current = build(theory, "factored", passes=SOLVING).engine
        except NoWorldError:
            raise _conflict(system) from None
        reductions += [replace(reduction, engine=current) for reduction in found]
    return smallest_face(system, listed(current), give_up, reductions)


def _gains_by_listing(face: Face, contraction: Contraction) -> bool:
    """Whether floats leave a doubt that could withhold answers, on a plan that is small enough for more digits."""
    if face.survey.error_spread > tolerances.SOLVED:
        with suppress(TooLargeError), limits.limit(options=min(MOST_OPTIONS, limits.maximum("options"))):
            return bool(contraction.listed)
    return False


def narrow_reductions(part: Subsystem) -> list[Reduction]:
    """The cuts of a part, in the counts of the whole; none if it is not narrow. A conflict in it is raised."""
    strict = part.system.strict_rules
    with suppress(TooLargeError), limits.limit(options=min(_OPTIONS_A_PART, limits.maximum("options"))):
        try:
            face = smallest_face(
                part.system, build(part.system.theory).circuit, give_up=lambda: len(part.rows) > _FEW_ROWS
            )
        except InconsistentError as error:
            raise conflict([*error.rules, *strict]) from None
        if face.system is part.system:  # else the cuts hold only for rows that have given way to rounding
            return [replace(own, cut={part.counts[at]: w for at, w in own.cut.items()}) for own in face.reductions]
    return []


def _searched(
    system: System, contraction: Contraction, earlier: list[Reduction], give_up: Callable[[], bool]
) -> Face | list[Reduction]:
    """The face, if Newton's method plainly solves the system on all these worlds; or else further reductions."""
    iteration = start(Dual.of(system, contraction), system.guess)
    for steps in _ROUNDS:
        survey = Survey(system, iteration := advance(iteration, steps))
        if iteration.status and survey.plain and not drifting(survey):
            repeated = implied(survey) if system.computed.any() else []
            return Face(without_rows(system, repeated) if repeated else system, tuple(earlier), survey, proved=True)
        if iteration.status and give_up():
            return Face(system, tuple(earlier), survey, proved=False)
        part = NarrowParts(system).around(_suspects(survey))
        if found := [reduction for reduction in narrow_reductions(part) if _removes(reduction.cut, contraction)]:
            return found
        if iteration.status == "unbounded" and _refutes(system, contraction, survey.point.multipliers):
            raise _conflict(system)
        if iteration.status:
            break
    return Face(system, tuple(earlier), survey, proved=False) if give_up() else []


def _removes(cut: Cut, engine: Engine) -> bool:
    """A part's cut may rule out only what is impossible already."""
    return highest_sum(engine, {count: -weight for count, weight in cut.items()}) > 0


def _suspects(survey: Survey) -> list[int]:
    """The rows whose multipliers still move the most, or have run so far that floats no longer see them move."""
    point, moving = survey.point, np.abs(survey.drift)
    suspects = (moving > tolerances.MOVING * moving.max()) | point.faint
    suspects |= np.abs(point.multipliers) > tolerances.RUNAWAY
    return np.flatnonzero(suspects | survey.hidden if point.converged else suspects).tolist()


def _refutes(system: System, contraction: Contraction, direction: Floats) -> bool:
    """Whether every world is below 0 along a direction, by more than any rounding explains."""
    highest = contraction.maximum(contraction.counts @ (system.transposed @ direction))
    terms = contraction.ceiling(contraction.counts @ (abs(system.transposed) @ np.abs(direction)))
    return highest < -tolerances.CLEAR_REFUTATION * terms


def _conflict(system: System) -> InconsistentError:
    return conflict(system.rules(range(len(system.rows))))
