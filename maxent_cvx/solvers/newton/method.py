"""The solver `newton`: floats first, then more precision where they are not enough, and an account of what is left."""

from __future__ import annotations

from dataclasses import replace

from maxent_cvx.circuits.circuit import Engine
from maxent_cvx.circuits.passes import Weighing
from maxent_cvx.circuits.theory import Doubt
from maxent_cvx.programs.system import System
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.dual import Dual
from maxent_cvx.solvers.newton.iteration import MAX_ITERATIONS, advance, start
from maxent_cvx.solvers.newton.precision import in_more_digits
from maxent_cvx.solvers.newton.rebasing import rebased
from maxent_cvx.solvers.newton.survey import ROUNDING_CAUSE, Survey
from maxent_cvx.solvers.result import Result

# Multiplications for one step in more digits.
_CHEAP_WORK = 3e6  # worth it for any gain in accuracy
_MOST_WORK = 1e8  # worth it where answers would be withheld
_UNSOLVED_CAUSE = (
    "some rules so nearly repeat or contradict each other that floats cannot find their model, and too many rules are "
    "tied to them to go on in more digits"
)


def newton(
    system: System,
    engine: Engine,
    *,
    max_iters: int = MAX_ITERATIONS,
    target: float = tolerances.TARGET,
    floor: float = 0.0,
) -> Result:
    """Iterate from λ = 0 until each row's relative error is at most `target`, or rounding stops the progress.

    Where null worlds remain, a row's terms may all tend to 0. Then its error must be relative to a `floor` above 0.
    """
    iteration = advance(start(Dual.of(system, engine, floor=floor), target=target), max_iters)
    if target > tolerances.TARGET or floor or iteration.status in (None, "unbounded"):
        return iteration.result()
    return concluded(Survey(system, iteration))[0]


def concluded(survey: Survey) -> tuple[Result, Weighing | None]:
    """The most precise result that a run in floats leads to, with its doubts; and its flow, if that is known."""
    point, result = survey.point, survey.iteration.result()
    if not (survey.system and survey.system.inexact) and not survey.plain:
        if precise := in_more_digits(survey, _CHEAP_WORK):
            return precise, None
        unsolved = point.error > tolerances.SOLVED or point.faint.any() or survey.blind
        wanting = unsolved or (survey.hidden.any() and survey.error_spread > tolerances.SOLVED)
        if wanting and (precise := rebased(survey) or in_more_digits(survey, _MOST_WORK)):
            return precise, None
        if unsolved:
            everything = dict.fromkeys(range(survey.engine.counts.shape[1]), 0.0)
            return replace(result, doubts=(Doubt(everything, _UNSOLVED_CAUSE, log_error=0.0),)), point.flow
    shift = dict(enumerate((point.dual.transposed @ survey.error).tolist()))
    return replace(result, doubts=(Doubt(shift, ROUNDING_CAUSE, survey.error_spread),)), point.flow
