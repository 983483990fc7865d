"""A theory with its engine: the distribution that answers questions. `vouching` decides which answers are given."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Floats, Numbers
from maxent_cvx.circuits.circuit import Circuit, Engine
from maxent_cvx.circuits.engines import listed, weigh
from maxent_cvx.circuits.passes import Weighing
from maxent_cvx.circuits.support import weighted_counts
from maxent_cvx.circuits.theory import Doubt, NoWorldError, Theory
from maxent_cvx.compilers.components import Components
from maxent_cvx.compilers.dense import ASKING
from maxent_cvx.compilers.factors import Space
from maxent_cvx.compilers.formulations import build, build_within
from maxent_cvx.errors import SolverError
from maxent_cvx.inference import evidence
from maxent_cvx.inference.instances import OpenCounts
from maxent_cvx.inference.sampling import best_world, sample
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.degrees import graded
from maxent_cvx.logic.formulas import Equal, Variable
from maxent_cvx.logic.grounding import Grounder
from maxent_cvx.logic.orbits import Named
from maxent_cvx.logic.worlds import Feature, Worlds

_LOOKUPS = 2000  # more instances than this are counted faster by a circuit of their own
_QUESTION_OVERHEAD = 2000  # what asking for one instance costs beyond its passes, in options
_MOST_ROUNDING = 1e-7  # by which rounding may move a share, for answers to be given


def _precise(flow: Weighing) -> Weighing:
    """The flow, unless rounding has spoilt its shares."""
    if flow.rounding > _MOST_ROUNDING:
        raise SolverError(
            f"the log weights are so large that rounding moves probabilities by about {flow.rounding:.0e}; "
            "use fewer individuals or smaller weights",
            "inaccurate",
        )
    return flow


class Weighted:
    """The distribution of a theory. It compiles the theory on first use, unless it is given a `flow` for it.

    The flow's engine may have another prior than the theory: `log_factors` are then its options' true log weights
    for each of their worlds. Where the theory has no world, `log_z` is −∞, and using `flow` may raise
    `NoWorldError`.
    """

    def __init__(self, theory: Theory, flow: Weighing | None = None, log_factors: Floats | None = None) -> None:
        self.theory, self._flow, self._log_factors = theory, flow, log_factors
        self._counted_marginals: dict[Variable, Floats] = {}
        self._last_counted: tuple[Sequence[Feature], Weighing, Sequence[int]] | None = None

    @classmethod
    def on(cls, theory: Theory, engine: Engine, log_factors: Floats | None = None) -> Weighted:
        scores = engine.log_weight if log_factors is None else engine.log_size + log_factors
        return cls(theory, weigh(engine, scores), log_factors)

    @property
    def compiled(self) -> bool:
        return self._flow is not None

    @property
    def flow(self) -> Weighing:
        if self._flow is None:
            engine = build(self.theory, passes=ASKING).engine
            self._flow = weigh(engine, engine.log_weight)
        return self._flow

    @property
    def engine(self) -> Engine:
        return self.flow.engine

    @property
    def circuit(self) -> Circuit:
        """The same worlds with their options listed, to look at."""
        return listed(self.engine)

    @property
    def formulation(self) -> str:
        return self.engine.formulation

    @property
    def log_factors(self) -> Floats:
        return self.engine.log_prior if self._log_factors is None else self._log_factors

    @cached_property
    def log_z(self) -> float:
        """The log of the total weight: −∞ where no world is possible."""
        try:
            return self.engine.offset + float(self.flow.log_total)
        except NoWorldError:
            return -math.inf

    @property
    def entropy(self) -> float:
        return self.flow.entropy

    @cached_property
    def named(self) -> Named:
        return self.theory.named()

    @cached_property
    def components(self) -> Components:
        return Components(self.theory)

    @property
    def parts(self) -> Sequence[Weighted]:
        """Independent distributions, each on one circuit, whose product this is."""
        return [self]

    def about(self, counts: Sequence[Feature]) -> Weighted:
        """A distribution on one circuit that agrees with this one on the atoms of some counts."""
        return self

    @cached_property
    def rivals(self) -> list[Weighted]:
        """For each doubt with a shift, the distribution that may be the true one in place of this."""
        size = len(self.theory.counts)
        return [_Rival(self, doubt.weights(size)) for doubt in self.theory.doubts if any(doubt.shift.values())]

    def doubting(self, doubt: Doubt) -> Weighted:
        """The same distribution on the same circuit, with one more doubt."""
        return Weighted(replace(self.theory, doubts=(*self.theory.doubts, doubt)), self.flow, self.log_factors)

    @property
    def _assigning(self) -> Weighted:
        """The same distribution on a circuit whose options assign values, which those of `classes` do not."""
        return self._recompiled or self

    @cached_property
    def _recompiled(self) -> Weighted | None:
        """That distribution, if it is another. To keep itself, this one would wait for the garbage collector."""
        _precise(self.flow)
        return None if self.engine.tables else Weighted(self.theory)

    def given(self, forbidden: Sequence[Count]) -> Weighted:
        """The distribution given that the counts are 0."""
        theory = self.theory.forbidding(forbidden)
        if self.compiled and self.log_z > -math.inf:
            mask = evidence.observation(self.engine, theory.signature, forbidden)
            if mask is not None:
                return Weighted.on(theory, self.engine, self.log_factors + mask)
        return Weighted(theory)

    def log_expected(self, counts: Sequence[Feature]) -> Floats:
        """The logarithm of each count's expected value. It is −∞ just where the support makes the count 0."""
        if self.log_z == -math.inf:
            return np.full(len(counts), -np.inf)
        if self.engine.tables or not self._has(counts):
            found = [self._assigning._without_compiling(count) for count in counts]
            if None not in found:
                return np.array(found, float)
        if self._has(counts):
            return self.flow.log_expected([self._positions[id(count)] for count in counts])
        if (examples := self._examples(counts)) is not None:
            total = np.full(len(counts), -np.inf)
            for example, size in examples:
                limits.checkpoint("asking for the instances of a query one at a time")
                total = np.logaddexp(total, self.log_expected(example) + math.log(size))
            return total
        flow, own = self._counting(counts)
        return flow.log_expected(slice(len(own), None))

    def _examples(self, counts: Sequence[Feature]) -> Sequence[tuple[list[Count], int]] | None:
        """The kinds of instances of open counts, if it is cheaper to ask for each than to compile all together."""
        open_counts = OpenCounts.of(counts, self.theory.signature)
        if not open_counts or self.theory.needs_whole_worlds or self._counted_last(counts):
            return None
        part = self.components.subtheory(self.components.touching(counts), counts)
        named = part.theory.named()
        cost = open_counts.kinds(named) * (_QUESTION_OVERHEAD + 2 * self.engine.option_count)
        if cost > limits.maximum("options"):
            return None
        circuit = build_within(part.theory.counting(counts), cost, lifted=bool(self.engine.groups))
        if circuit is None:
            return open_counts.examples(named)
        self._last_counted = counts, _precise(weigh(circuit, circuit.log_weight)), part.counts
        return None

    def _counted_last(self, counts: Sequence[Feature]) -> tuple[Weighing, Sequence[int]] | None:
        """What `_counting` gave last, if that was for these counts. The rivals ask for the same."""
        last = self._last_counted
        return last[1:] if last and last[0] == counts else None

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {id(count): at for at, count in enumerate(self.theory.counts)}

    def _has(self, counts: Sequence[Feature]) -> bool:
        """Whether these very counts were compiled with the theory."""
        found = [self._positions.get(id(count)) for count in counts]
        return all(at is not None and self.theory.counts[at] is c for at, c in zip(found, counts, strict=True))

    def _counting(self, counts: Sequence[Feature]) -> tuple[Weighing, Sequence[int]]:
        """The flow of the components that some counts touch, and the positions of their own counts, which precede."""
        if found := self._counted_last(counts):
            return found
        part = self.components.subtheory(self.components.touching(counts), counts)
        self._last_counted = last = counts, _precise(Weighted(part.theory.counting(counts)).flow), part.counts
        return last[1:]

    def _without_compiling(self, count: Feature) -> float | None:
        signature = self.theory.signature
        if not isinstance(count, Count):
            return None
        if graded(count.formula) is not None:
            return None
        grounder = Grounder(signature, self.engine.fixed)
        if grounder.size(count.formula, count.constraint) > (1 if self.engine.groups else _LOOKUPS):
            return None
        instances = grounder.instances(count.formula, count.constraint)
        found = []
        for instance in instances:
            found.append(evidence.log_probability(self.flow, signature, instance, may_pass=len(instances) == 1))
            if found[-1] is None:
                return None
        return float(np.logaddexp.reduce(np.array(found, float), initial=-np.inf))

    def marginal(self, variable: Variable) -> Floats:
        """The probability of each of a variable's values."""
        flow, signature = self._assigning.flow, self.theory.signature
        if not evidence.in_cohort(flow.engine, signature, variable):
            return evidence.marginal(flow, signature, variable)
        if variable not in self._counted_marginals:
            siblings, size = evidence.siblings(flow.engine, signature, variable), Space(signature).size(variable)
            literals = [Count(signature.literal(sibling, value)) for sibling in siblings for value in range(size)]
            # Once the individuals that they share are named, each literal is a fact about one other at most.
            shared = variable[1][:-1] if len(siblings) > 1 else variable[1]
            flow, _ = self._counting([*(Count(Equal(term, term)) for term in shared), *literals])
            masses = flow.expected[-len(literals) :].reshape(-1, size)
            self._counted_marginals.update(zip(siblings, masses / masses.sum(axis=1, keepdims=True), strict=True))
        return self._counted_marginals[variable]

    def sample(self, size: int, rng: np.random.Generator) -> Worlds:
        return sample(self._assigning.flow, self.theory.signature, size, rng)

    def most_probable(self) -> tuple[Worlds, float]:
        """One world of the highest probability, and the logarithm of that probability."""
        source = self._assigning
        world, log_weight = best_world(source.engine, self.theory.signature, source.log_factors)
        return world, min(0.0, log_weight - source.log_z)


class _Rival(Weighted):
    """A distribution with shifted weights. It takes its circuits from the `original`, and so compiles nothing."""

    def __init__(self, original: Weighted, shift: Numbers) -> None:
        self._original, self._shift = original, shift
        log_factors = original.log_factors + weighted_counts(original.engine, shift)
        flow = weigh(original.engine, original.engine.log_size + log_factors)
        super().__init__(replace(original.theory.shifted(shift), doubts=()), flow, log_factors)

    @cached_property
    def _recompiled(self) -> Weighted | None:
        recompiled = self._original._recompiled
        return recompiled and _Rival(recompiled, self._shift)

    def _examples(self, counts: Sequence[Feature]) -> Sequence[tuple[list[Count], int]] | None:
        return self._original._examples(counts)

    def _counting(self, counts: Sequence[Feature]) -> tuple[Weighing, Sequence[int]]:
        flow, own = self._original._counting(counts)
        shift = np.concatenate([self._shift[own], np.zeros(len(counts))])
        return weigh(flow.engine, flow.log_shares + weighted_counts(flow.engine, shift)), own
