"""The questions that any distribution answers: a maximum-entropy model, a network, or a table that a user gave."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arguments import number, whole
from maxent_cvx.arrays import Floats
from maxent_cvx.compilers.formulations import build
from maxent_cvx.compilers.lifted.cohorts import distinct_variables
from maxent_cvx.displayed import Displayed
from maxent_cvx.errors import InputError, SolverError, TooLargeError
from maxent_cvx.inference import vouching
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.conditionals import Conditional, Count
from maxent_cvx.logic.formulas import (
    TRUE,
    Atom,
    Forall,
    Formula,
    Implies,
    conjunction,
    conjuncts,
    negation,
    quoted_term,
)
from maxent_cvx.logic.grounding import free_variables
from maxent_cvx.logic.orbits import Named, Orbit, orbits
from maxent_cvx.logic.parsing import as_formula, as_query, as_rule
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import LISTED_BYTES, World, Worlds
from maxent_cvx.reasoning.raking import Weights, reweighted
from maxent_cvx.semantics import Structured, by_name
from maxent_cvx.semantics.structured import Masses
from maxent_cvx.solvers.tolerances import DEFAULT_TOL

Query = Conditional | Formula | str
RESOLUTION = 1e-9  # values that differ by less count as equal
_BYTES_A_WORLD, _BYTES_AN_ATOM, _BYTES_A_LIFTED_ATOM = 100, 2, 150  # while worlds are drawn


def resolution(residual: float) -> float:
    """By how much equal values may differ in a model that misses its rules by a residual."""
    return max(RESOLUTION, 10 * residual)


@dataclass(frozen=True)
class InstanceGroup:
    """`count` instances of an open query that have the same value. `examples` has one for each kind among them."""

    value: float | None
    count: int
    examples: tuple[Conditional, ...]


class Reasoner(Displayed):
    """A distribution over the worlds of a signature. Values within `tol` of each other count as equal."""

    def __init__(
        self, weighted: Weighted, semantics: Structured | str = "aggregating", tol: float = RESOLUTION
    ) -> None:
        self.weighted = weighted
        self.semantics = by_name(semantics)
        self.tol = number("the tolerance", tol, 0)

    @property
    def signature(self) -> Signature:
        return self.weighted.theory.signature

    @property
    def possible(self) -> bool:
        """False after an observation of probability 0: every query is then undefined."""
        return self.weighted.log_z > -math.inf

    @property
    def entropy(self) -> float:
        """In nats, over the whole signature."""
        vouching.require_entropy(self._defined())
        return self.weighted.entropy

    @property
    def vouched_entropy(self) -> float | None:
        """The entropy for a report: None where it is withheld, which must not cost the other answers."""
        try:
            return self.entropy
        except SolverError:
            limits.checkpoint("finding the entropy")
            return None

    def query(self, query: Query) -> float | None:
        """The probability of a formula or conditional, or a mean; None where the premise is impossible (Example 4.1).

        An open query is read under the semantics. Under `grounding` it has a value only where its instances agree.

        Parameters
        ----------
        query
            A conditional, a formula, or the text of one.

        Examples
        --------
        >>> model = mx.solve(mx.parse("(rain)[0.7] (wet | rain)[0.9]"))
        >>> round(model.query("wet | !rain"), 6), model.query("wet | rain, !rain")
        (0.5, None)
        """
        asked = as_query(query, self.signature)
        return self.agreed(asked, self.semantics.probabilities(self._masses(asked, self.semantics)))

    def agreed(self, query: Conditional, shares: Floats) -> float | None:
        """The one value of a query's parts, which are at these places in its range, if they have one."""
        if not len(shares) or shares.max() - shares.min() > 2 * self._equal_within(query, shares.mean()):
            return None
        return float(query.value(shares.mean()))

    def _equal_within(self, query: Conditional, share: Any) -> float:
        """`tol`, but less for a mean that is small beside its range."""
        return min(self.tol, max(self.tol, DEFAULT_TOL) * query.unit(share))

    def instances(self, query: Query) -> list[InstanceGroup]:
        """The ground instances of a query, grouped by equal value, from the highest down.

        Parameters
        ----------
        query
            A conditional, a formula, or the text of one.

        Examples
        --------
        >>> model = mx.solve(mx.parse("P = {a, b, c}  p(P)  (p(a))[0.9]"))
        >>> [(round(group.value, 6), group.count) for group in model.instances("p(X)")]
        [(0.9, 1), (0.5, 2)]
        """
        asked = as_query(query, self.signature)
        found = list(orbits(asked, self.signature, self._named(asked)))
        values = [self.query(orbit.example) for orbit in found]
        groups: list[tuple[float | None, list[Orbit]]] = []
        for value, orbit in sorted(zip(values, found, strict=True), key=lambda pair: -_rank(pair[0])):
            if not groups or not math.isclose(_rank(groups[-1][0]), _rank(value), rel_tol=self.tol):
                groups.append((value, []))
            groups[-1][1].append(orbit)
        return [
            InstanceGroup(value, sum(orbit.size for orbit in members), tuple(orbit.example for orbit in members))
            for value, members in groups
        ]

    def marginals(self) -> dict[str, float | None]:
        """The probability of each atom, and of each value; of interchangeable atoms, only that of the first."""
        marginals: dict[str, float | None] = {}
        possible = self.possible
        for atom in self._distinct_atoms():
            limits.checkpoint("finding the marginals")
            listed = len(marginals) + self.signature.predicates[atom.name].size - 1
            limits.require("instances", listed, "there are at least {} marginals; ask for some of them")
            probabilities = vouching.marginal(self.weighted, atom.variable, atom).tolist() if possible else None
            name, values = str(atom), self.signature.predicates[atom.name].values
            if values is None:
                marginals[name] = probabilities and probabilities[1]
            for at, value in enumerate(values or ()):
                marginals[f"{name}={quoted_term(value)}"] = probabilities and probabilities[at]
        return marginals

    def _distinct_atoms(self) -> Iterable[Atom]:
        return (Atom(*variable) for variable in distinct_variables(self.weighted.theory))

    def given(self, *observations: Formula | str) -> Reasoner:
        """The distribution conditioned on observations. One with variables is observed for all its instances.

        Parameters
        ----------
        observations
            Formulas or their text.

        Examples
        --------
        >>> model = mx.solve(mx.parse("(rain)[0.7] (wet | rain)[0.9]"))
        >>> round(model.given("rain").query("wet"), 6)
        0.9
        """
        return self.without(forbidden_by(observations, self.signature))

    def without(self, forbidden: Sequence[Count]) -> Reasoner:
        """The distribution conditioned on these counts being 0."""
        return Reasoner(self.weighted.given(forbidden), self.semantics, self.tol)

    def table(self) -> tuple[Worlds, Floats]:
        """The possible worlds, and the probability of each."""
        theory = self._whole("the table").theory
        circuit = build(theory, "worlds").circuit
        return circuit.tables[0].worlds(self.signature), Weighted.on(theory, circuit).flow.flows

    def most_probable(self) -> tuple[World, float]:
        """One world of the highest probability, and the natural logarithm of that probability."""
        limits.require_memory(self.signature.variable_count * LISTED_BYTES, "listing a world")
        worlds, log_probability = self._drawable("the most probable world", 1).most_probable()
        return worlds[0], log_probability

    def sample(self, size: int, seed: Any = None) -> Worlds:
        """Independent worlds from exactly this distribution. The same seed gives the same worlds.

        Parameters
        ----------
        size
            The number of worlds.
        seed
            A whole number or a NumPy generator.

        Examples
        --------
        >>> mx.solve(mx.parse("(a)[1]")).sample(2, seed=0)[1]
        {'a': True}
        """
        size = whole("the size of a sample", size, 1)
        try:
            generator = np.random.default_rng(seed)
        except (TypeError, ValueError):
            raise InputError(f"a seed is a whole number from 0 up or a NumPy generator, not {seed!r}") from None
        return self._drawable("the sample", size).sample(size, generator)

    def why(self, query: Query, given: Iterable[Formula | str] = ()) -> list[Any]:
        """Only a `Model` has slopes.

        Parameters
        ----------
        query, given
            As for `Model.why`.
        """
        raise InputError(
            "only the model of a base under a linearly structured semantics has slopes; pass observations to it as "
            "model.why(query, given=[...])"
        )

    def reweight(self, cases: Any) -> Weights:
        """The new weight of each case, in their order, with the `effective_size` and the `largest` weight.

        Parameters
        ----------
        cases
            The table that was the prior.

        Examples
        --------
        >>> cases = {"old": [True, False, False, False]}
        >>> mx.solve(mx.parse("(old)[0.4]"), prior=cases).reweight(cases).round(6).tolist()
        [1.6, 0.8, 0.8, 0.8]
        """
        return reweighted(self._defined(), cases)

    def satisfies(self, rule: Conditional | str, semantics: Structured | str | None = None) -> bool:
        """Whether the rule's conditional probability is as it states, within `tol`.

        Parameters
        ----------
        rule
            A conditional with a probability, or its text.
        semantics
            By which the rule is read; by default the distribution's own.

        Examples
        --------
        >>> model = mx.solve(mx.parse("(rain)[0.7] (wet | rain)[0.9]"))
        >>> model.satisfies("(wet)[0.7, 0.8]")
        True
        """
        rule, reading = as_rule(rule, self.signature), by_name(semantics or self.semantics)
        lower, upper = map(float, rule.bounds)
        values = reading.probabilities(self._masses(rule, reading))
        lower, upper = lower - self._equal_within(rule, lower), upper + self._equal_within(rule, upper)
        return bool(np.all((lower <= values) & (values <= upper)))

    def constraint_value(self, rule: Conditional | str, semantics: Structured | str | None = None) -> float:
        """The paper's f_c (Definition 3.1). An interval has 0 inside, and else the value of the bound passed.

        Parameters
        ----------
        rule
            A conditional with a probability, or its text.
        semantics
            By which the rule is read; by default the distribution's own.

        Examples
        --------
        >>> model = mx.solve(mx.parse("(rain)[0.7] (wet | rain)[0.9]"))
        >>> round(model.constraint_value("(rain)[0.5]"), 6)
        0.2
        """
        rule, reading = as_rule(rule, self.signature), by_name(semantics or self.semantics)
        masses = self._masses(rule, reading)
        lower, upper = map(float, rule.bounds)
        values, passed = reading.probabilities(masses), []
        if lower == upper or np.any(values < lower):
            passed.append(lower)
        if np.any(values > upper):
            passed.append(upper)
        return float(rule.scale.width) * max((reading.constraint_value(masses, x) for x in passed), key=abs, default=0)

    def has_premise(self, rule: Conditional) -> bool:
        """Whether the support has a world with an instance of a rule's premise. A limit leaves it assumed."""
        limits.checkpoint("looking for impossible premises")
        # The side that a strict rule allows goes first, since the other is known to be impossible.
        sides = [self.semantics.verifying(rule), self.semantics.falsifying(rule)]
        try:
            return any(
                self.weighted.log_expected([side])[0] > -math.inf
                for side in (sides if rule.probability is None or rule.bounds[0] else sides[::-1])
            )
        except TooLargeError:
            return True

    def _named(self, conditional: Conditional) -> Named:
        """The constants that the answers to a conditional's instances may tell apart."""
        return self.weighted.about([conditional.verifying]).named if self.signature.sorts else {}

    def _parts(self, conditional: Conditional, semantics: Structured) -> list[Orbit]:
        return list(semantics.parts(conditional, self.signature, self._named(conditional)))

    def _masses(self, conditional: Conditional, semantics: Structured) -> Masses:
        parts = self._parts(conditional, semantics)
        logs = np.zeros((len(parts), 2))
        for at, part in enumerate(parts):
            limits.checkpoint("answering a query")
            # All instances of an orbit have the same value, and a ground one is the cheapest to ask.
            counts = [semantics.verifying(part.example), semantics.falsifying(part.example)]
            logs[at] = vouching.log_masses(self.weighted, counts, part.example)
        sizes = np.array([part.size for part in parts], float)
        return Masses(logs[:, 0] + np.log(sizes), logs[:, 1] + np.log(sizes), sizes)

    def _drawable(self, what: str, size: int) -> Weighted:
        parts = self._whole(what).parts
        lifted = sum(part.theory.signature.variable_count for part in parts if part.engine.groups)
        for_each = _BYTES_A_WORLD + self.signature.variable_count * _BYTES_AN_ATOM + lifted * _BYTES_A_LIFTED_ATOM
        limits.require_memory(size * for_each, f"drawing {what}")
        return self.weighted

    def _whole(self, what: str) -> Weighted:
        vouching.require_whole(self._defined(), what)
        return self.weighted

    def _defined(self) -> Weighted:
        if not self.possible:
            raise InputError("the observations are impossible, so there is no distribution given them")
        return self.weighted


def entropy_text(entropy: float | None, digits: int = 6) -> str:
    return "entropy withheld" if entropy is None else f"entropy {entropy:.{digits}g} nats"


def forbidden_by(observations: Iterable[Formula | str], signature: Signature) -> list[Count]:
    """The counts that are 0 just where the observations hold."""
    return [Count(negation(part)) for seen in observations for part in conjuncts(as_formula(seen, signature))]


def observation(observed: Iterable[Count], signature: Signature) -> Formula:
    """The closed formula that some counts are 0."""
    closed = []
    for count in observed:
        formula = negation(count.formula)
        formula = formula if count.constraint == TRUE else Implies(count.constraint, formula)
        for variable, sort in free_variables([formula], signature).items():
            formula = Forall(variable, formula, sort)
        closed.append(formula)
    return conjunction(*closed)


def _rank(value: float | None) -> float:
    return -math.inf if value is None else value
