"""Constraints that are not linear: a *link* m == C @ q ties the user's variables to the flows, for a conic solver.

The duals of the link join the weights of the product form. No exact model exists to compare it with, so its error is
taken from how far it lies from the solver's primal point, and from the constraints.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.sparse import diags_array

from maxent_cvx import limits
from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.theory import Doubt, Potential
from maxent_cvx.errors import InconsistentError, SolverError
from maxent_cvx.programs.emitter import Emission
from maxent_cvx.programs.system import System
from maxent_cvx.reasoning.checking import Checked, checked, require_multipliers
from maxent_cvx.reasoning.constraints import ByWorld, Constraints
from maxent_cvx.reasoning.solving import weights_of
from maxent_cvx.reasoning.stages import Bundle, supported
from maxent_cvx.solvers import conic, tolerances

_SUPPORT_OPTIONS = {"tol_gap_abs": 1e-9, "tol_gap_rel": 1e-9, "tol_feas": 1e-9}
_LEAST_ERROR = 1e-13  # of a probability: no conic solver does better, however well its two points agree


def linked(
    stated: Constraints, bundle: Bundle, circuit: Circuit, solver: str, tol: float, options: dict[str, Any]
) -> Checked:
    """Solve a bundle with the constraints that have no rows. `circuit` is the one that the solver sees."""
    system, solver = bundle.system, conic.installed(solver)
    emission = Emission(system, circuit, conic.first_units(system, circuit, options))
    flows, units = emission.flows, emission.units
    counts, sizes = stated.first(system) + np.arange(len(stated.variables)), np.array(stated.sizes, float)
    ours = [flows.of(diags_array(1 / sizes) @ circuit.counts[:, counts].T) @ flows.p] if stated.variables else []
    theirs, unlinked = list(stated.variables), []
    if stated.p is not None and stated.worlds is not None:
        # Linear constraints may have made some of the user's worlds null.
        kept = ByWorld(stated.worlds, np.arange(stated.p.size))(circuit.tables[0].worlds(system.theory.signature))
        null = np.setdiff1d(np.arange(stated.p.size), kept)
        ours, theirs = [*ours, flows.p], [*theirs, stated.p[kept]]
        unlinked = [stated.p[null] == 0] if null.size else []
    user = cp.hstack(theirs)
    constraints = [*stated.others, *unlinked]
    link = cp.hstack(ours) == units.total * user
    emission.problem += cp.Problem(cp.Maximize(0), [link, *constraints])
    result = conic.result_of(emission, conic.run(emission.problem, solver, options))
    if result.status == cp.INFEASIBLE:
        raise InconsistentError(f"{solver} found that no model of the base meets the constraints")
    require_multipliers(result, system)
    duals, solved = -np.ravel(link.dual_value) / units.weight, np.ravel(user.value)
    for dual in (dual for constraint in stated.others for dual in constraint.dual_variables):
        dual.save_value(dual.value / (units.total * units.weight))

    # With the link's weights in the prior, what is left is an ordinary system, which has a reference.
    weights = np.zeros(len(system.theory.counts))
    weights[counts] = duals[: len(counts)] / sizes
    by_world = duals[len(counts) :] if stated.p is not None else None
    outcome = checked(*_with_prior(bundle, weights, by_world), result, tol)
    flow = outcome.weighted.flow
    reached = np.concatenate([flow.expected[counts] / sizes, [] if by_world is None else flow.flows])
    gap = _support_gap(constraints, user, duals, reached) / max(1.0, flow.entropy)
    for variable, value in zip(stated.variables, reached, strict=False):
        variable.save_value(value)
    if stated.p is not None:
        stated.p.save_value(np.bincount(kept, flow.flows, stated.p.size))
    violation = max(map(_relative_violation, stated.others))
    error = _LEAST_ERROR + float(np.abs(reached - solved).sum())
    cause = f"{solver} meets constraints that are not linear only to about {error:.0e}"
    doubt = Doubt(dict.fromkeys(range(len(weights)), 0.0), cause, log_error=math.log(error), tol=tol)
    certificate = replace(
        outcome.certificate, residual=max(outcome.certificate.residual, violation), gap=outcome.certificate.gap + gap
    )
    result = replace(result, weights=weights_of(result, system) + weights)
    return Checked(result, outcome.weighted.doubting(doubt), certificate)


def _with_prior(bundle: Bundle, weights: Floats, by_world: Floats | None) -> tuple[System, list[Bundle]]:
    """The bundle and its system, where the prior has further weights of counts, and one for each world."""
    theory, circuit = bundle.system.theory.shifted(weights), bundle.face.circuit
    theory, log_prior = (
        replace(theory, cuts=theory.cuts + bundle.face.cuts),
        circuit.log_prior + circuit.counts @ weights,
    )
    if by_world is not None:
        by_each = ByWorld(circuit.tables[0].worlds(theory.signature), by_world, -np.inf)
        table = by_each.table("constraints on p need a table of all {} worlds")
        theory = replace(theory, potentials=(*theory.potentials, Potential(tuple(theory.signature.variables()), table)))
        log_prior = log_prior + by_world
    part = replace(bundle.part, system=replace(bundle.system, theory=theory))
    return part.system, [supported(part, bundle.declared._replace(engine=replace(circuit, log_prior=log_prior)))]


def _support_gap(constraints: list[Any], user: Any, duals: Floats, reached: Floats) -> float:
    """How far the link's duals are from supporting the feasible set at the point that was reached."""
    leaves = [leaf for constraint in constraints for leaf in (*constraint.variables(), *constraint.dual_variables)]
    saved = [leaf.value for leaf in leaves]
    support = cp.Problem(cp.Minimize(duals @ user), [*constraints, user >= 0, user <= 1])
    try:
        conic.run(support, "CLARABEL", _SUPPORT_OPTIONS)
    except SolverError:
        limits.checkpoint("checking the constraints")
        return math.inf
    finally:
        for leaf, value in zip(leaves, saved, strict=True):
            leaf.save_value(value)
    return abs(float(duals @ reached) - support.value) if support.value is not None else math.inf


def _relative_violation(constraint: Any) -> float:
    """A constraint's violation against the size of its sides, here or where every variable is 1."""
    violation, variables = float(np.max(constraint.violation())), constraint.variables()
    values, sizes = [variable.value for variable in variables], []
    for point in ([np.ones(variable.shape) for variable in variables], values):
        for variable, value in zip(variables, point, strict=True):
            variable.save_value(value)
        with np.errstate(all="ignore"):
            sizes += [float(np.max(np.abs(side.value))) for side in constraint.args]
    return violation / max([tolerances.SMALLEST, *filter(math.isfinite, sizes)])
