"""A program as a CVXPY user sees it: its problem, expressions of its flows, and their values after a solve."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.passes import Flow
from maxent_cvx.circuits.support import surviving, weighted_counts
from maxent_cvx.circuits.theory import Doubt, Theory
from maxent_cvx.compilers.formulations import build
from maxent_cvx.errors import InputError
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.conditionals import Conditional, Count
from maxent_cvx.logic.formulas import TRUE
from maxent_cvx.logic.orbits import orbits
from maxent_cvx.logic.worlds import Feature, Worlds
from maxent_cvx.programs.emitter import Emission
from maxent_cvx.programs.expressions import Ratio, Uncompiled
from maxent_cvx.programs.system import System
from maxent_cvx.programs.units import Units
from maxent_cvx.reasoning.constraints import ByWorld, Term
from maxent_cvx.reasoning.distribution import Distribution
from maxent_cvx.reasoning.model import Model
from maxent_cvx.reasoning.solving import weights_of
from maxent_cvx.reasoning.stages import Settings
from maxent_cvx.semantics import Structured
from maxent_cvx.solvers import tolerances


@dataclass(frozen=True, eq=False)
class Filled:
    """A model of ours, and the solution object by which the problem shows that it still holds its values."""

    model: Model
    solution: Any


class Modelling:
    """The CVXPY objects of a system on a circuit. `terms` has an expression for each count that the user asked for."""

    def __init__(self, system: System, circuit: Circuit, settings: Settings, prior: Theory | None) -> None:
        self.system, self.circuit = system, circuit
        self.x: Any = None
        if settings.parameters:
            if not system.rows:
                raise InputError("the base has no rule with a row, so it has no parameter; try presolve='none'")
            self.written = np.array([float(row.stated) for row in system.rows])
            self.x = cp.Parameter(len(self.written), name="x", value=self.written.copy())
        # A prior's weights need not sum to 1. Less their logarithm, the objective is minus the relative entropy.
        log_z = 0.0 if prior is None else Weighted(replace(prior, signature=system.theory.signature)).log_z
        normalised = replace(circuit, offset=circuit.offset - log_z) if log_z else circuit
        self.emission = Emission(system, normalised, Units.natural(system, circuit), settings.form, self.x)
        self.terms: dict[tuple[Count, int], Term] = {}
        self.filled: Filled | None = None

    @cached_property
    def worlds(self) -> Worlds | None:
        listed = self.circuit.formulation == "worlds"
        return self.circuit.tables[0].worlds(self.system.theory.signature) if listed else None

    @cached_property
    def _positions(self) -> dict[Feature, int]:
        return {count: at for at, count in enumerate(self.system.theory.counts) if isinstance(count, Count)}

    def changed(self) -> dict[int, float]:
        """The entries of `x` that differ from the rules as written, by row."""
        if self.x.value is None:
            raise InputError("program.x has no value")
        return {at: float(self.x.value[at]) for at in np.flatnonzero(self.x.value != self.written).tolist()}

    def expression(self, query: Conditional) -> Any:
        """A query's value, over all its instances together."""
        signature, scale = self.system.theory.signature, query.scale
        size = scale.total * sum(orbit.size for orbit in orbits(query, signature, dict.fromkeys(signature.sorts, ())))
        if not size:
            raise InputError(f"{query} has no instance")
        share = self._expected(query.verifying, size)
        premise = 1 if query.antecedent == TRUE else share + self._expected(query.falsifying, size)
        value = share if scale.width == 1 else float(scale.width) * share
        value = value + float(scale.lowest) * premise if scale.lowest else value
        return value if query.antecedent == TRUE else Ratio(value, premise, str(query))

    def _expected(self, count: Count, size: int) -> Any:
        if (key := (count, size)) not in self.terms:
            p = self.emission.flows.p
            if count in self._positions:
                expression = self.circuit.counts[:, self._positions[count]].toarray() / float(size) @ p
            elif self.worlds is not None:
                expression = self.worlds.count(count) / float(size) @ p
            else:
                expression = Uncompiled(p, str(count), lambda: self._found(count) / size)
            self.terms[key] = Term(count, size, expression)
        return self.terms[key].expression

    def _found(self, count: Count) -> float:
        model = self.own_model()
        return math.nan if model is None else float(np.exp(model.weighted.log_expected([count])[0]))

    def own_model(self) -> Model | None:
        """The model of the last `program.solve`, unless CVXPY has solved the problem since."""
        return self.filled.model if self.filled and self.filled.solution is self.emission.problem.solution else None

    def fill(self, model: Model) -> None:
        """Give the problem the status, values and duals of a model, whose program may have further rows and counts."""
        rows, own = model.program.rows, len(self.system.rows)
        assert model.result.multipliers is not None
        same_rules = sum(row.rule is not None for row in rows) == own
        constrained = len(model.program.system.theory.counts) > len(self.system.theory.counts)
        # The user's constraints have their constants as terms of the last count, which is ⊤.
        constant = float(weights_of(model.result, model.program.system)[-1]) if constrained else 0.0
        flow: Flow | None
        if constrained and self.worlds is not None:
            flow = self._by_world(model.weighted.theory, constant)
        else:
            flow = self._by_weights(model) if same_rules else None
        self.emission.fill(flow, model.result.multipliers[:own] if same_rules else None)
        self.filled = Filled(model, self.emission.problem.solution)

    def _by_world(self, theory: Theory, constant: float) -> Flow:
        assert self.worlds is not None
        circuit = build(theory, "worlds").circuit
        scores = ByWorld(circuit.tables[0].worlds(theory.signature), circuit.log_weight - constant, -np.inf)
        return Flow(self.circuit, scores(self.worlds))

    def _by_weights(self, model: Model) -> Flow | None:
        """None if the model weighs a count that this circuit lacks."""
        solved, own = model.program, len(self.system.theory.counts)
        if len(solved.bundles) == 1 and isinstance(flow := model.weighted.flow, Flow) and flow.circuit is self.circuit:
            return flow
        counts = solved.system.theory.counts
        position = [*range(own), *map(self._positions.get, counts[own:-1])]
        if None in position:
            return None
        weights = np.zeros(own, (found := weights_of(model.result, solved.system)).dtype)
        np.add.at(weights, position, found[: len(position)])  # type: ignore[arg-type]
        cuts = [_moved(cut, bundle.part.counts, position) for bundle in solved.bundles for cut in bundle.face.cuts]
        scores, kept = np.full(self.circuit.option_count, -np.inf), surviving(self.circuit, cuts)
        scores[kept] = (self.circuit.log_weight + weighted_counts(self.circuit, weights))[kept]
        return Flow(self.circuit, scores)

    def distribution(self, semantics: Structured) -> Distribution:
        """The value of `p`, with the doubt that its noise leaves."""
        assert self.worlds is not None
        p, signature = self.emission.flows.p.value, self.system.theory.signature
        if p is None:
            raise InputError("program.p has no value: solve a problem that uses it first")
        noise = tolerances.SOLVER_NOISE - float(p[p < 0].sum()) + abs(float(p.sum()) - 1)
        if not noise <= tolerances.ROUGHEST:
            raise InputError(
                f"program.p is no distribution: it sums to {p.sum():.6g}, and its least entry is {p.min():.2g}"
            )
        # An entry of 0 may be noise, so it must not make a premise impossible.
        p = np.maximum(p, tolerances.SMALLEST)
        table = ByWorld(self.worlds, p / p.sum()).table("the table would have {} worlds")
        distribution = Distribution(signature, table, semantics, noise)
        # A doubt is about counts, so it gets one that is in the component of the table.
        anchor = [Count(signature.literal(variable, 0)) for variable in itertools.islice(signature.variables(), 1)]
        cause = "the probability of its premise is within the solver's noise"
        doubt = Doubt(
            dict.fromkeys(range(len(anchor)), 0.0), cause, log_error=math.log(noise), tol=tolerances.NOISE_SHARE
        )
        distribution.weighted = Weighted(replace(distribution.weighted.theory.counting(anchor), doubts=(doubt,)))
        return distribution


def _moved(cut: Mapping[int, int], counts: Any, position: list[Any]) -> dict[int, int]:
    """A bundle's cut at other positions. A count that has none is ⊤."""
    moved: dict[int, int] = {}
    for at, weight in cut.items():
        if counts[at] < len(position):
            moved[position[counts[at]]] = moved.get(position[counts[at]], 0) + weight
    return moved
