"""The formulations by name, and the choice that `auto` makes from their plans."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from maxent_cvx import collector, limits
from maxent_cvx.arguments import chosen
from maxent_cvx.circuits.circuit import Circuit, Engine
from maxent_cvx.circuits.engines import listed
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.compilers.annealing import cost
from maxent_cvx.compilers.dense import Dense, effort, pays
from maxent_cvx.compilers.factored import Elimination, factored
from maxent_cvx.compilers.factors import FORBIDDEN
from maxent_cvx.compilers.grading import Ungraded
from maxent_cvx.compilers.lifted.obstacles import NotLiftableError
from maxent_cvx.compilers.listings import plan_listing
from maxent_cvx.compilers.plans import SMALL_ENOUGH, CountsTooLargeError, Plan
from maxent_cvx.compilers.worlds import merged_into_classes, plan_worlds
from maxent_cvx.errors import TooLargeError
from maxent_cvx.logic.formulas import Formula

FORMULATIONS = ("auto", "worlds", "classes", "factored", "lifted")
LISTING = ("worlds", "classes")  # those that list all worlds
_LOG_MARGIN = 0.5  # by which the worlds must be fewer than a plan's options, to be listed in its place
_ENTRIES_AN_OPTION = 400  # listing an option takes as long as passing so many entries of dense tables
_LARGEST_DENSE_WEIGHT = 1e6  # only a circuit can tell how far larger ones round off its shares
_FLAT_FOR_CONES = 2**12  # up to so many worlds, conic solvers are more accurate on one choice than on many


Foresee = Callable[[float], None]
"""It is told the rows of a ground plan before they are built, and may raise to prevent that."""


def _ignore(rows: float) -> None:
    pass


class Compiled(NamedTuple):
    """An engine, and why it has its formulation."""

    engine: Engine
    reason: str

    @property
    def circuit(self) -> Circuit:
        return listed(self.engine)


@collector.paused()
def build(
    theory: Theory, formulation: str = "auto", *, conic: bool = False, passes: int = 0, foresee: Foresee = _ignore
) -> Compiled:
    """The theory's circuit, or its contraction where that is faster for so many `passes`.

    With `conic`, `auto` chooses for a conic solver.
    """
    formulation = chosen("formulation", formulation, FORMULATIONS)
    passes = 0 if _has_huge_weights(theory) else passes
    if ungraded := Ungraded.of(theory):
        engine, reason = build(
            ungraded.plain, formulation, conic=conic, passes=0 if theory.cuts else passes, foresee=foresee
        )
        return Compiled(ungraded.graded(engine), reason)
    if listing := theory.listing:
        circuit = plan_listing(theory, listing, whole=formulation in LISTING).build()
        return Compiled(merged_into_classes(circuit) if formulation == "classes" else circuit, "the prior lists cases")
    log_worlds = theory.signature.log_worlds
    if formulation == "auto" and theory.needs_whole_worlds:
        return Compiled(plan_worlds(theory).build(), "the counts are functions of whole worlds")
    if formulation == "auto" and conic and log_worlds <= math.log(min(_FLAT_FOR_CONES, limits.maximum("worlds"))):
        reason = "there are few worlds, and conic solvers are most accurate on one choice"
        return Compiled(build(theory, "classes").circuit, reason)
    if formulation in LISTING:
        circuit = plan_worlds(theory).build()
        return Compiled(merged_into_classes(circuit) if formulation == "classes" else circuit, "it was asked for")
    if formulation == "factored":
        return Compiled(grounded(_factored(theory, passes), passes, foresee).engine, "it was asked for")
    return _structured(theory, formulation, passes, foresee)


def _has_huge_weights(theory: Theory) -> bool:
    return bool(theory.weights.dtype == object or np.abs(theory.weights).max(initial=0) > _LARGEST_DENSE_WEIGHT)


def _factored(theory: Theory, passes: int) -> Elimination:
    return factored(theory, effort=effort(passes), cutting=passes > 0)


def build_within(theory: Theory, options: float, lifted: bool) -> Engine | None:
    """The theory's circuit, if it has at most so many options. With `lifted`, no time is spent on grounding."""
    if ungraded := Ungraded.of(theory):
        plain = build_within(ungraded.plain, options, lifted)
        return plain and ungraded.graded(plain)
    try:
        with limits.limit(options=min(options, limits.maximum("options"))):
            return _plan_lifted(theory).build() if lifted and not theory.listing else build(theory).circuit
    except (NotLiftableError, TooLargeError):
        return None


def grounded(elimination: Elimination, passes: int, foresee: Foresee = _ignore, or_worlds: bool = False) -> Compiled:
    """The faster engine of an elimination. With `or_worlds`, the worlds are listed instead if they are fewer."""
    foresee(elimination.order.rows)
    if not pays(elimination, passes):
        return _listed(elimination, or_worlds)
    dense = Dense(elimination, passes)
    if circuit := _thinned(dense):
        return Compiled(circuit, f"hard formulas leave {circuit.option_count:,} options")
    try:
        return Compiled(dense.build(), f"the width is {elimination.order.width}, and the tables are dense")
    except TooLargeError:
        with suppress(TooLargeError):  # hard formulas may still leave few enough rows to list
            return _listed(elimination, or_worlds)
        raise


def _listed(elimination: Elimination, or_worlds: bool) -> Compiled:
    plan = elimination.plan()
    plan.require_feasible()
    return _or_worlds(plan, _factoring(plan)) if or_worlds else Compiled(plan.build(), _factoring(plan))


def _thinned(dense: Dense) -> Circuit | None:
    """The circuit, if hard formulas rule out so many rows that listing the others beats the passes on dense tables."""
    if any(factor.role == FORBIDDEN and isinstance(factor.source, Formula) for factor in dense.elimination.factors):
        budget = min(cost(dense.tree) * dense.passes / _ENTRIES_AN_OPTION, limits.maximum("options"))
        if budget > SMALL_ENOUGH:
            with suppress(TooLargeError), limits.limit(options=budget):
                return dense.elimination.build()
    return None


def _or_worlds(plan: Plan, reason: str) -> Compiled:
    log_worlds = plan.theory.signature.log_worlds
    if log_worlds + _LOG_MARGIN < math.log(plan.size) and log_worlds < math.log(limits.maximum("worlds")):
        reason = f"there are fewer worlds than the {plan.size:,} options of {plan.formulation}"
        plan = plan_worlds(plan.theory)
    return Compiled(plan.build(), reason)


def _plan_lifted(theory: Theory) -> Plan:
    from maxent_cvx.compilers.lifted.planner import plan_lifted  # a propositional base need not wait for this import

    return plan_lifted(theory)


def _structured(theory: Theory, formulation: str, passes: int, foresee: Foresee) -> Compiled:
    """The smaller of the lifted and the factored plan."""
    lifted, obstacle = None, None
    if theory.signature.sorts or formulation == "lifted":
        try:
            lifted = _plan_lifted(theory)
        except (NotLiftableError, TooLargeError) as error:
            obstacle = error
    if lifted and formulation == "lifted":
        return Compiled(lifted.build(), "it was asked for")
    if lifted and lifted.groups:
        rival = _grounded_rival(theory, lifted)
        if rival is None:
            return _or_worlds(lifted, _lifting(lifted))
        engine, reason = grounded(rival, passes, foresee, or_worlds=True)
        return Compiled(engine, f"{reason}; lifted needs {limits.magnitude(lifted.size)}")
    why_not = f". It cannot be lifted: {obstacle}" if obstacle else ""
    try:
        engine, reason = grounded(_factored(theory, passes), passes, foresee, or_worlds=formulation == "auto")
    except TooLargeError as error:
        if isinstance(obstacle, TooLargeError) and not isinstance(error, CountsTooLargeError):
            raise obstacle from None  # the lifted circuit comes far closer to fitting
        counts = [*getattr(obstacle, "counts", ()), *getattr(error, "counts", ())]
        raise CountsTooLargeError(f"{error}{why_not}", counts) from None
    return Compiled(engine, reason + why_not)


def _grounded_rival(theory: Theory, lifted: Plan) -> Elimination | None:
    """The elimination over ground atoms, if it is smaller than a lifted plan."""
    if lifted.size > SMALL_ENOUGH:
        instances = min(limits.maximum("instances"), max(1, lifted.size / 20))
        with suppress(TooLargeError), limits.limit(instances=instances):
            if (elimination := factored(theory, lifted.size)).order.rows < lifted.size:
                return elimination
    return None


def _lifting(plan: Plan) -> str:
    individuals = sum(group.size for group in plan.groups)
    return f"{individuals:,} individuals are interchangeable, which takes at most {limits.magnitude(plan.size)} options"


def _factoring(plan: Plan) -> str:
    return f"the width is {plan.width}, which takes at most {limits.magnitude(plan.size)} options"
