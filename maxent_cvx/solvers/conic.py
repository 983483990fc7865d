"""Any CVXPY solver with the exponential cone."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.defines import CONIC_SOLVERS, INSTALLED_SOLVERS, NLP_SOLVERS

from maxent_cvx import limits
from maxent_cvx.arguments import number, whole
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.passes import Flow
from maxent_cvx.errors import Error, InputError, SolverError, suggestion
from maxent_cvx.programs.emitter import Emission
from maxent_cvx.programs.system import System
from maxent_cvx.programs.units import Units
from maxent_cvx.solvers import accuracy, calls, tolerances
from maxent_cvx.solvers.certificate import certify
from maxent_cvx.solvers.result import Result

_SHORTEST_TIME = 1e-3  # seconds: a limit of 0 means none to SCS
_TOTALS = 1e-100, 1e100
_COMPILER_OPTIONS = ("enforce_dpp", "ignore_dpp", "canon_backend")
_MOST_SOLVES = 3
_MARGIN = 0.1  # a result within this share of the tolerance is not solved again


def installed(solver: str) -> str:
    """CVXPY's name of a solver that can be used."""
    name, known = solver.upper(), {*cp.settings.SOLVERS, *CONIC_SOLVERS}
    if name not in known:
        raise InputError(f"unknown solver '{solver}'{suggestion(solver, ['newton', 'gis', *cp.installed_solvers()])}")
    if name in NLP_SOLVERS and name not in CONIC_SOLVERS:
        raise InputError(
            f"{name} needs nlp=True and gives no duals: call program.problem.solve(solver='{name}', nlp=True), "
            "then program.distribution()"
        )
    if name not in INSTALLED_SOLVERS:
        how = 'pip install ".[ecos]" in a clone, or pip install ecos' if name == "ECOS" else "see CVXPY's manual"
        raise InputError(f"the solver {name} is not installed: {how}")
    return name


def first_units(system: System, circuit: Circuit, options: dict[str, Any]) -> Units:
    """The units of a first solve, which fit the prior. It takes our options `scaling` and `total` out."""
    total = number("the option total", options.pop("total"), *_TOTALS) if "total" in options else None
    if options.pop("scaling", True):
        return Units.fitting(system, circuit, Flow(circuit, circuit.log_weight).flows, total)
    return replace(Units.natural(system, circuit), total=total or 1.0)


def solve(system: System, circuit: Circuit, solver: str, form: str, tol: float, options: Mapping[str, Any]) -> Result:
    """The best of a few solves. Each after the first is in the units that the one before has found.

    Nothing but the solver's own results goes into the units, and nothing is polished.
    """
    name, theirs = installed(solver), dict(options)
    most = whole("the option solves", theirs.pop("solves", _MOST_SOLVES if theirs.get("scaling", True) else 1), 1)
    units = first_units(system, circuit, theirs)
    found: list[tuple[float, Result]] = []
    while True:
        emission = Emission(system, circuit, units, form)
        try:
            result = result_of(emission, run(emission.problem, name, theirs))
        except SolverError as error:
            if not found:
                raise
            found.append((math.inf, error.result if isinstance(error.result, Result) else Result(name, "limit", None)))
            break
        if result.multipliers is None or not np.all(np.abs(result.multipliers) < tolerances.LARGEST_MULTIPLIER):
            found.append((math.inf, result))
            break
        flow = emission.product_form(result.multipliers)
        certificate = certify(system, flow, result.multipliers, tol)
        found.append((miss := max(certificate.residual, certificate.gap), result))
        if miss <= _MARGIN * tol or result.hit_limit or len(found) == most or limits.seconds_left() <= 0:
            break
        units = Units.fitting(
            system, circuit, flow.flows if result.primal is None else result.primal, options.get("total")
        )
    return _summed(min(found, key=lambda pair: pair[0])[1], [result for _, result in found])


def _summed(best: Result, results: Sequence[Result]) -> Result:
    """The best result, with the account of all."""

    def total(values: list[Any]) -> Any:
        return None if all(value is None for value in values) else sum(filter(None, values))

    return replace(
        best,
        solves=len(results),
        iterations=total([result.iterations for result in results]),
        compilation_seconds=total([result.compilation_seconds for result in results]),
        solver_seconds=total([result.solver_seconds for result in results]),
    )


def run(problem: Any, solver: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Solve a problem at the accuracy that `options` ask for, and return the options that were in force."""
    # Without a cold start Clarabel would keep the options of an earlier solve.
    effective: dict[str, Any] = {"warm_start": False}
    if (time_limit := accuracy.dialect(solver).time_limit) and limits.seconds_left() < math.inf:
        effective[time_limit] = max(limits.seconds_left(), _SHORTEST_TIME)
    effective |= accuracy.options_for(solver, options)
    limits.checkpoint("solving with %s", solver)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the certificate judges the accuracy
            _call(problem, solver, effective)
    except (Error, MemoryError):
        raise
    except Exception as error:  # each solver has exceptions of its own, for its licence and for its options
        if isinstance(error, cp.SolverError) and "cannot solve" in str(error):
            raise InputError(f"{solver} cannot solve this problem: it lacks the exponential cone") from None
        if options and isinstance(error, TypeError | ValueError | OverflowError | LookupError | AttributeError):
            raise InputError(f"{solver} refused the options {dict(options)}: {error}") from None
        # CVXPY's own message only says to try another solver.
        cause = "" if "Try another solver" in str(error) else f": {error}"
        result = Result(solver, "solver_error", None, options=effective)
        raise SolverError(f"{solver} broke down without a result{cause}", result=result) from None
    return effective


def _call(problem: Any, solver: str, effective: dict[str, Any]) -> None:
    """`problem.solve` in its three steps, so that the solver's can be timed alone."""
    options = copy.deepcopy(effective)  # CVXPY changes them
    warm_start, verbose = options.pop("warm_start"), options.pop("verbose", False)
    solver_verbose = options.pop("solver_verbose", verbose)
    compiling = {name: options.pop(name) for name in _COMPILER_OPTIONS if name in options}
    data, chain, inverse = problem.get_problem_data(solver, verbose=verbose, solver_opts=options, **compiling)
    with calls.timed() as call:
        call.options = effective
        solution = chain.solve_via_data(problem, data, warm_start, solver_verbose, options)
    problem.unpack_results(solution, chain, inverse)
    stats = problem.solver_stats
    call.iterations, call.reported_seconds = stats.num_iters, stats.solve_time
    call.failed = problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) or _stopped(problem)


def _stopped(problem: Any) -> bool:
    """Whether the last solve hit a limit, which SCS calls "optimal_inaccurate"."""
    extra = problem.solver_stats.extra_stats
    info = extra.get("info", {}) if isinstance(extra, dict) else {}
    return bool(problem.status == cp.USER_LIMIT or "reached" in str(info.get("status", "")))


def result_of(emission: Emission, options: Mapping[str, Any]) -> Result:
    """The outcome of the last solve of an emitted problem."""
    problem, stats = emission.problem, emission.problem.solver_stats
    if stats is None:
        raise InputError("the problem has not been solved: call program.problem.solve(solver=...) first")
    return Result(
        stats.solver_name,
        problem.status,
        emission.multipliers(),
        stats.num_iters,
        emission.primal(),
        emission.units.total,
        options,
        compilation_seconds=problem.compilation_time or 0.0,
        hit_limit=_stopped(problem),
        solver_seconds=stats.solve_time,
    )
