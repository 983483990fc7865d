"""Nilsson's probabilistic entailment: what the rules force, whichever model is chosen."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from maxent_cvx import limits
from maxent_cvx.arguments import typed
from maxent_cvx.circuits.passes import Flow
from maxent_cvx.errors import InconsistentError, SolverError
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Conditional, Count
from maxent_cvx.logic.formulas import TRUE, Formula, conjunction, leaves
from maxent_cvx.logic.orbits import named_constants
from maxent_cvx.logic.parsing import as_query
from maxent_cvx.programs.subsystems import Split
from maxent_cvx.reasoning.checking import checked_reference
from maxent_cvx.reasoning.conflicts import explained, linear_semantics
from maxent_cvx.reasoning.model import UncertifiedError
from maxent_cvx.reasoning.reasoner import Query, forbidden_by, observation
from maxent_cvx.reasoning.stages import Bundle, Settings, bundles_of, planned, supported, system_of
from maxent_cvx.semantics import LinearlyStructured, Structured
from maxent_cvx.solvers.linear.ratios import Ratios
from maxent_cvx.solvers.tolerances import DEFAULT_TOL, UNPROVED_PREMISE


class Bounds(NamedTuple):
    """An interval of probabilities. Both ends are None where the premise is impossible in every model."""

    lower: float | None
    upper: float | None


def bounds(
    kb: KnowledgeBase,
    query: Query,
    semantics: Structured | str = "aggregating",
    formulation: str = "auto",
    *,
    given: Formula | str | Iterable[Formula | str] = (),
    time_limit: float | None = None,
) -> Bounds:
    """The tightest interval that holds a query's value in every model in which its premise is possible.

    Under `grounding` it holds the value of every instance.

    Parameters
    ----------
    kb, semantics, formulation, time_limit
        As for `solve`, but the semantics must be linearly structured.
    query
        A conditional, a formula, or the text of one.
    given
        Observations on which each model is conditioned.

    Examples
    --------
    >>> mx.bounds(mx.parse("(a)[0.7] (b | a)[5/7]"), "b")
    Bounds(lower=0.5, upper=0.8)
    """
    reading = linear_semantics(kb, semantics, "bounds")
    observations = (
        [given] if isinstance(given, Formula | str) else typed(given, Iterable, "a formula or a list of them")
    )
    observed = forbidden_by(observations, kb.signature)
    with limits.limit(seconds=time_limit):
        return all_bounds(kb, [query], reading, formulation, observed)[0]


def all_bounds(
    kb: KnowledgeBase,
    queries: Sequence[Query],
    semantics: LinearlyStructured,
    formulation: str = "auto",
    observed: Sequence[Count] = (),
) -> list[Bounds]:
    """The bounds of several queries, given that the `observed` counts are 0."""
    seen = observation(observed, kb.signature)
    named = named_constants([seen, *(f for rule in kb for f in rule.formulas)], kb.signature)
    parts = []
    for query in [as_query(query, kb.signature) for query in queries]:
        # The models are closed under swaps of interchangeable constants, so one instance stands for its orbit.
        examples = [part.example for part in semantics.parts(query, kb.signature, named)]
        parts.append([replace(one, antecedent=conjunction(one.antecedent, seen)) for one in examples])
    distinct = dict.fromkeys(part for own in parts for part in own)
    batches = [[part] for part in distinct if not _is_marginal(part)]
    together = [part for part in distinct if _is_marginal(part)]
    if together or not batches:
        batches.append(together)
    found: dict[Conditional, Bounds] = {}
    for batch in batches:
        try:
            found.update(zip(batch, _solved(kb, batch, semantics, formulation, first=not found), strict=True))
        except InconsistentError as error:
            raise explained(error, kb, semantics) from None
    possible = [[end for part in own for end in found[part] if end is not None] for own in parts]
    return [Bounds(min(ends, default=None), max(ends, default=None)) for ends in possible]


def _is_marginal(query: Conditional) -> bool:
    """Such queries tie no atoms together and name nobody, so they can share one circuit at no cost."""
    atoms = leaves(query.consequent)
    return query.antecedent == TRUE and len(atoms) == 1 and not atoms[0].args


def _solved(
    kb: KnowledgeBase, queries: Sequence[Conditional], semantics: LinearlyStructured, formulation: str, first: bool
) -> list[Bounds]:
    """Each query's bounds, from just the components that it touches. The `first` call also solves the rest."""
    counts = [side(query) for query in queries for side in (semantics.verifying, semantics.falsifying)]
    if formulation == "auto" and not all(isinstance(count, Count) for count in counts):
        formulation = "classes"
    settings = Settings(formulation)
    system = system_of(kb, semantics, settings, counts=counts)
    pairs = [(at, at + 1) for at in range(len(system.theory.counts) - len(counts), len(system.theory.counts), 2)]
    split = Split(system, pairs)
    asked = {split.components.of_piece[verifying]: None for verifying, _ in pairs}
    if first and (rest := [component for component in range(len(split)) if component not in asked]):
        bundles_of(split.subsystem(rest).system, settings)
    parts = {component: split.subsystem([component]) for component in asked}
    bundles = {component: supported(part, planned(part.system, settings)) for component, part in parts.items()}
    models = {component: _Models(bundle) for component, bundle in bundles.items()}
    return [
        models[split.components.of_piece[pair[0]]].bounds(query, pair)
        for query, pair in zip(queries, pairs, strict=True)
    ]


class _Models:
    """The models of one component. That of maximum entropy makes possible whatever any of them does."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        checked = checked_reference(bundle.system, [bundle], DEFAULT_TOL)
        if not checked.certificate.passed:
            raise UncertifiedError(checked.result, checked.certificate)
        self.flow = checked.weighted.flow
        assert isinstance(self.flow, Flow)
        self.ratios = Ratios(bundle.face.system, self.flow, bundle.face.survey.hidden)

    def bounds(self, query: Conditional, pair: Sequence[int]) -> Bounds:
        """The bounds of a query whose V and F have these positions in the whole system."""
        both = [bisect.bisect_left(self.bundle.part.counts, count) for count in pair]
        if not self.flow.engine.occurring[both].any():
            return Bounds(None, None)
        if not self.bundle.face.proved and self.flow.expected[both].sum() < UNPROVED_PREMISE * query.scale.total:
            cause = "the base is too large to decide whether so rare a premise is possible"
            raise SolverError(f"the bounds of {query} are withheld: {cause}", "inaccurate")
        try:
            return Bounds(*(float(query.value(share)) for share in self.ratios.interval(*both)))
        except SolverError as error:
            raise SolverError(f"the bounds of {query} are withheld: {error}", error.status) from None
