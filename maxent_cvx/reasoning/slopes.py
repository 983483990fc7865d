"""The derivative of an answer by each rule's probability, from one linear system in the Hessian.

Let aᵢ = Vᵢ − xᵢPᵢ be the rows, with Pᵢ = Vᵢ + Fᵢ, and let u be the function whose expected change is the answer's.
With z = H⁻¹Cov(a, u), differentiating E[a] = 0 gives the slope zᵢE[Pᵢ] − λᵢCov(u − z·a, Pᵢ).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.errors import InputError, SolverError
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.worlds import Feature
from maxent_cvx.programs.subsystems import Split
from maxent_cvx.programs.system import System
from maxent_cvx.reasoning.stages import Bundle, planned, supported
from maxent_cvx.solvers import tolerances


class Slope(NamedTuple):
    """`slope` is None where the rule cannot move alone, or the answer has no derivative by it."""

    rule: Conditional
    slope: float | None


def ranked(program: Any, parts: Sequence[Conditional], tol: float) -> list[Slope]:
    """The slopes of a query whose instances are like these `parts`, the steepest first. With none, it is undefined."""
    found = [_by_rule(program, part) for part in parts] or [np.full(len(program.kb), np.nan)]
    if not np.allclose(found, found[0], tol, tol, equal_nan=True):
        raise InputError("the instances of this query have different slopes: ask for one of them")
    slopes = [
        Slope(rule, None if np.isnan(s) else s + 0.0) for rule, s in zip(program.kb, found[0].tolist(), strict=True)
    ]
    return sorted(slopes, key=lambda pair: 1 if pair.slope is None else -abs(pair.slope))


def _by_rule(program: Any, query: Conditional) -> Floats:
    """A rule moves all its rows. NaN stands for no slope."""
    system, semantics = program.system, program.semantics
    by_row = _by_row(program, [semantics.verifying(query), semantics.falsifying(query)], query)
    stuck = {id(rule) for rule in program.kb if rule.deterministic}
    for bundle in program.bundles:
        by_row[np.array(bundle.part.rows, int)[_stuck(bundle)]] = np.nan
        stuck.update(id(rule) for reduction in bundle.face.reductions for rule in reduction.rules)
    sums = dict.fromkeys(stuck, np.nan)
    for row, slope in zip(system.rows, (by_row * float(query.scale.width) / system.widths).tolist(), strict=True):
        sums[id(row.rule)] = sums.get(id(row.rule), 0.0) + slope
    return np.array([sums.get(id(rule), 0.0) for rule in program.kb])


def _stuck(bundle: Bundle) -> Bools:
    """The rows that others imply, or help to imply. Moving one alone would leave no model, or another support."""
    survey, system = bundle.face.survey, bundle.system
    if survey.system is not system:  # computed probabilities have given way to each other
        return system.computed.copy()
    repeated = survey.involved(survey.flat) & (survey.independent != survey.point.tight).any()
    possible = system.premises @ survey.engine.occurring > 0
    stuck: Bools = repeated | (possible & (survey.point.sizes == 0) & ~survey.point.faint)
    return stuck


def _by_row(program: Any, pair: Sequence[Feature], query: Conditional) -> Floats:
    """The slopes of E[V] / E[V + F], from the query's component alone."""
    system: System = program.system.with_rows((), pair)
    last = len(system.theory.counts) - 1
    split = Split(system, [(last - 1, last)])
    part = split.subsystem([split.components.of_piece[last]])
    multipliers = np.zeros(len(system.rows))
    for own in program.bundles:
        multipliers[own.part.rows] = own.reference[0].multipliers
    part = replace(part, system=replace(part.system, guess=multipliers[part.rows]))
    settings = replace(program.settings, conic=False)
    if settings.formulation in ("worlds", "classes") and not system.theory.needs_whole_worlds:
        settings = replace(settings, formulation="auto")
    bundle = supported(part, planned(part.system, settings))
    survey, point = bundle.face.survey, bundle.face.survey.point
    unsettled = survey.blind or survey.error_spread > tolerances.SOLVED or not point.converged
    if unsettled or point.faint.any() or point.flow.expected[-2:].sum() < tolerances.FAINT:
        cause = "rules nearly repeat each other, or a premise is too rare for floats"
        raise SolverError(f"the slopes of {query} are withheld: {cause}", "inaccurate")
    # A bound that is attained without a multiplier holds in one direction only, which may give the answer a kink.
    assert survey.system is not None
    idle = survey.system.inequalities & (np.abs(point.multipliers) < tolerances.IDLE_MULTIPLIER)
    slopes = _slopes(bundle, survey.independent)
    if (idle & survey.independent).any():
        released = _slopes(bundle, survey.independent & ~idle)
        slopes[~np.isclose(slopes, released, tolerances.SOLVED, tolerances.IDLE_MULTIPLIER)] = np.nan
    by_row = np.zeros(len(system.rows))
    by_row[part.rows] = slopes[: len(part.rows)]
    return by_row


def _slopes(bundle: Bundle, rows: Bools) -> Floats:
    """The slopes while just these rows hold as equations. The query's V and F are the last counts."""
    survey = bundle.face.survey
    system, flow = survey.system, survey.point.flow
    assert system is not None
    (verified, falsified), change = flow.expected[-2:], np.zeros(len(flow.expected))
    change[-2:] = np.array([falsified, -verified]) / (verified + falsified) / (verified + falsified)
    response = survey.iteration.curvature.solve(
        system.coefficients @ flow.covariance(change), rows, tolerances.SLOPE_ACCURACY
    )
    left = flow.covariance(change - system.transposed @ response)
    slopes = response * (system.premises @ flow.expected) - survey.point.multipliers * (system.premises @ left)
    signed: Floats = np.where([row.bound == "upper" for row in system.rows], -slopes, slopes)
    return signed
