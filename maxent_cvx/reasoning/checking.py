"""The stage that decides how far a result can be trusted, for every solver and every set of options.

Two things are checked. The certificate says whether the product form satisfies the rules. Doubts say what that leaves
open: they go into the model's theory, and each answer is held against them. Another solver's result is doubted by just
as much as it differs from the *reference*, which is the presolve's own Newton run, carried to full precision.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Numbers
from maxent_cvx.circuits.arithmetic import exact_sum
from maxent_cvx.circuits.circuit import Engine
from maxent_cvx.circuits.engines import ceiling, weigh
from maxent_cvx.circuits.passes import Weighing
from maxent_cvx.circuits.support import weighted_counts
from maxent_cvx.circuits.theory import Doubt
from maxent_cvx.errors import InputError, SolverError
from maxent_cvx.inference.products import product
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.programs.system import System
from maxent_cvx.reasoning.solving import gathered, share_of, weights_of
from maxent_cvx.reasoning.stages import Bundle
from maxent_cvx.solvers import tolerances
from maxent_cvx.solvers.certificate import Certificate, certify
from maxent_cvx.solvers.newton.method import newton
from maxent_cvx.solvers.result import Result


class Checked(NamedTuple):
    """A result, its distribution with its doubts, and its certificate, which may have failed."""

    result: Result
    weighted: Weighted
    certificate: Certificate


def checked_reference(system: System, bundles: Sequence[Bundle], tol: float) -> Checked:
    """The default solver's outcome, which needs no further solve."""
    parts = [_checked(bundle, *bundle.reference, [], tol) for bundle in bundles]
    result = gathered(system, [bundle.part for bundle in bundles], [part.result for part in parts])
    return _together(system, result, parts)


def checked(system: System, bundles: Sequence[Bundle], result: Result, tol: float) -> Checked:
    """Any solver's outcome, on the true support and against the reference."""
    require_multipliers(result, system)
    parts = []
    for bundle in bundles:
        share = share_of(result, bundle.part)
        shift = exact_sum(weights_of(bundle.reference[0], bundle.system), -weights_of(share, bundle.system))
        cause = f"the result of {result.solver} is not accurate enough for it; the default solver is more accurate"
        parts.append(_checked(bundle, share, None, [shifting(bundle.face.engine, shift, cause)], tol))
    return _together(system, result, parts)


def as_reached(system: System, bundles: Sequence[Bundle], result: Result) -> Checked:
    """A result at the smallest power of ten that its certificate and all its answers keep to, within reason."""
    first = checked(system, bundles, result, tolerances.DEFAULT_TOL)
    spreads = [doubt.spread for doubt in first.weighted.theory.doubts if any(doubt.shift.values())]
    reached = max(first.certificate.residual, first.certificate.gap, *spreads)
    if reached <= tolerances.DEFAULT_TOL:
        return first
    tol = 10.0 ** math.ceil(math.log10(reached)) if reached < tolerances.ROUGHEST else tolerances.ROUGHEST
    return checked(system, bundles, result, tol)


def require_multipliers(result: Result, system: System) -> None:
    """The system has a model, so a solver that gives no multipliers is at fault."""
    if result.multipliers is None or not np.all(np.abs(result.multipliers) < tolerances.LARGEST_MULTIPLIER):
        status = "limit" if result.hit_limit or limits.seconds_left() <= 0 else "failed"
        raise SolverError(f"{result.solver} stopped with the status '{result.status}' and no solution", status, result)
    if np.shape(result.multipliers) != (len(system.rows),):
        raise InputError(f"a result needs an array with a multiplier for each of the {len(system.rows):,} rows")


def shifting(engine: Engine, shift: Numbers, cause: str) -> Doubt:
    """The doubt that the true weights differ by a shift."""
    scores = weighted_counts(engine, shift)
    spread = ceiling(engine, scores) + ceiling(engine, -scores)
    return Doubt(dict(enumerate(shift.tolist())), cause, float(spread))


def product_form(bundle: Bundle, weights: Numbers, doubts: Sequence[Doubt], flow: Weighing | None = None) -> Weighted:
    """The prior times exp(weights · counts) on a bundle's support. `flow` is its distribution, if already known."""
    prior, engine = bundle.system.theory, bundle.face.engine
    theory = replace(prior.shifted(weights), cuts=prior.cuts + bundle.face.cuts, doubts=tuple(doubts))
    log_factors = engine.log_prior + weighted_counts(engine, weights)
    return Weighted(theory, flow, log_factors) if flow else Weighted.on(theory, engine, log_factors)


def weighty(doubts: Sequence[Doubt], tol: float) -> list[Doubt]:
    """The doubts that could move some answer by a noticeable share of the tolerance."""
    negligible = tolerances.NEGLIGIBLE_DOUBT * tol
    return [replace(doubt, tol=tol) for doubt in doubts if doubt.log_error > -math.inf or doubt.spread > negligible]


def _checked(bundle: Bundle, result: Result, flow: Weighing | None, own: Sequence[Doubt], tol: float) -> Checked:
    require_multipliers(result, bundle.system)
    assert result.multipliers is not None
    doubts = weighty([*own, *reference_doubts(bundle, tol)], tol)
    weighted = product_form(bundle, weights_of(result, bundle.system), doubts, flow)
    return Checked(result, weighted, certify(bundle.system, weighted.flow, result.multipliers, tol))


def _together(system: System, result: Result, parts: Sequence[Checked]) -> Checked:
    # NumPy's maximum keeps a NaN, so that the certificate fails.
    residual, gap = np.max([(part.certificate.residual, part.certificate.gap) for part in parts], axis=0).tolist()
    weighted = product(system.theory.signature, [part.weighted for part in parts])
    return Checked(result, weighted, Certificate(residual, gap, parts[0].certificate.tol))


def reference_doubts(bundle: Bundle, tol: float) -> Iterator[Doubt]:
    """What may be wrong with the reference itself: by its own account, by its rows, and by its prior."""
    reference, system = bundle.reference[0], bundle.system
    yield from reference.doubts or ()
    everything = dict.fromkeys(range(len(system.theory.counts)), 0.0)
    if not bundle.face.proved and reference.weights is None:
        cause = "its premise is all but impossible, and the base is too large to prove whether it is"
        yield Doubt(everything, cause, log_error=_log(tolerances.UNPROVED_PREMISE * tol))
    if system.inexact:
        cause = "its premise is all but impossible, and the repair is too large for exact arithmetic"
        yield Doubt(everything, cause, log_error=_log(tolerances.REPAIRED_PREMISE * tol))
    for doubt in system.theory.doubts:
        yield from _revised(bundle, doubt)


def _log(error: float) -> float:
    return math.log(max(error, tolerances.SMALLEST))


def _revised(bundle: Bundle, doubt: Doubt) -> Iterator[Doubt]:
    """What becomes of a doubt about the prior."""
    system, engine = bundle.system, bundle.face.engine
    weights = weights_of(bundle.reference[0], system)
    cause = doubt.cause.removeprefix("in the prior, ")
    if doubt.log_error > -math.inf:
        # No probability, and so no error, grows by more than the largest ratio of a world's new to its old one.
        declared, scores = bundle.declared.engine, weighted_counts(engine, weights)
        log_ratio = ceiling(engine, scores) - weigh(engine, engine.log_weight + scores).log_total
        log_ratio += weigh(declared, declared.log_weight).log_total
        yield replace(doubt, cause=f"in the prior, {cause}", log_error=doubt.log_error + float(log_ratio))
        return
    shift = doubt.weights(len(weights))
    rival = newton(system, replace(engine, log_prior=engine.log_prior + weighted_counts(engine, shift)))
    yield from (own for own in rival.doubts or () if own.log_error > -math.inf)
    yield shifting(engine, exact_sum(shift, exact_sum(weights_of(rival, system), -weights)), f"in the prior, {cause}")
