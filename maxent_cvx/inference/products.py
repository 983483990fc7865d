"""A distribution as the product of independent parts, each with a circuit, a precision and limits of its own."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.compilers.components import connected, joined, mentioned
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import Variable
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import Feature, Worlds


def product(signature: Signature, factors: Iterable[Weighted]) -> Weighted:
    """The product of distributions whose theories share no atom. Atoms that none of them mentions are uniform."""
    parts = [part for factor in factors for part in factor.parts]
    return parts[0] if len(parts) == 1 and parts[0].theory.signature == signature else Product(signature, parts)


def separated(weighted: Weighted) -> Weighted:
    """A distribution that is yet to be compiled, in parts that are lifted or grounded each as suits it.

    Ground components stay together: they all get the same formulation, and one circuit is the fastest.
    """
    if weighted.compiled or len(weighted.parts) > 1 or not weighted.theory.signature.sorts:
        return weighted
    components = weighted.components
    with_variables = set(components.with_variables)
    groups = [[component] for component in components.with_variables]
    if ground := [component for component in range(len(components)) if component not in with_variables]:
        groups.append(ground)
    if len(groups) < 2:
        return weighted
    return Product(weighted.theory.signature, [Weighted(components.subtheory(group).theory) for group in groups])


class Product(Weighted):
    """Each part's signature has some of the predicates. It may have atoms of other parts, which are uniform in it."""

    def __init__(self, signature: Signature, parts: Sequence[Weighted]) -> None:
        super().__init__(joined(signature, (part.theory for part in parts)))
        self._parts = parts

    @property
    def parts(self) -> Sequence[Weighted]:
        return self._parts

    @property
    def formulation(self) -> str:
        return max(self.parts, key=lambda part: part.engine.option_count).formulation

    @cached_property
    def _part_of(self) -> list[int]:
        """The position of the part that holds each component."""
        owners: list[int] = []
        for kind in ("counts", "forbidden", "potentials"):
            owners += [at for at, part in enumerate(self.parts) for _ in getattr(part.theory, kind)]
        return [owners[pieces[0]] for pieces in self.components.pieces]

    @cached_property
    def _uniform(self) -> float:
        """The log size of the atoms that are in no part's signature, less that of those that are in several."""
        sizes = [-part.theory.signature.log_worlds for part in self.parts]
        return math.fsum([self.theory.signature.log_worlds, *sizes])

    @cached_property
    def log_z(self) -> float:
        return math.fsum([self._uniform, *(part.log_z for part in self.parts)])

    @property
    def entropy(self) -> float:
        return max(0.0, math.fsum([self._uniform, *(part.entropy for part in self.parts)]))

    def _touched(self, counts: Sequence[Feature]) -> set[int]:
        """The positions of the parts that share an atom with some counts."""
        return {self._part_of[component] for component in self.components.touching(counts)}

    def _knows(self, part: Weighted, counts: Sequence[Feature]) -> bool:
        """Whether a part's signature has all the predicates of some counts."""
        atoms = (atom for count in counts for atom in mentioned(count, self.theory.signature))
        return all(name in part.theory.signature.predicates for name, _ in atoms)

    def about(self, counts: Sequence[Feature]) -> Weighted:
        if self.log_z == -math.inf:
            return self
        touched = [self.parts[at] for at in self._touched(counts)]
        if len(touched) == 1 and self._knows(touched[0], counts):
            return touched[0]
        return Weighted(self.components.subtheory(self.components.touching(counts), counts).theory)

    def log_expected(self, counts: Sequence[Feature]) -> Floats:
        return np.full(len(counts), -np.inf) if self.log_z == -math.inf else self.about(counts).log_expected(counts)

    def marginal(self, variable: Variable) -> Floats:
        return self.about([Count(self.theory.signature.literal(variable, 0))]).marginal(variable)

    def given(self, forbidden: Sequence[Count]) -> Weighted:
        """Observations join the parts that they touch. The other parts stay as they are."""
        signature, factors = self.theory.signature, []
        for group in connected([*range(len(self.parts)), *forbidden], self._ties):
            parts = [self.parts[member] for member in group if isinstance(member, int)]
            observed = [member for member in group if not isinstance(member, int)]
            if not observed:
                factors += parts
            elif len(parts) == 1 and self._knows(parts[0], observed):
                factors.append(separated(parts[0].given(observed)))
            else:
                theory = joined(signature, (part.theory for part in parts))
                factors.append(separated(Weighted(theory.forbidding(observed))))
        return product(signature, factors)

    def _ties(self, member: int | Count) -> list[Hashable]:
        """A part's position; for an observation, those of its parts, and the predicates of atoms that none mentions."""
        if isinstance(member, int):
            return [member]
        atoms, known = mentioned(member, self.theory.signature), self.components.of_atoms
        return [*self._touched([member]), *(name for name, args in atoms if args not in known.get(name, ()))]

    def sample(self, size: int, rng: np.random.Generator) -> Worlds:
        return self._assembled([part.sample(size, rng) for part in self.parts], size, rng)

    def most_probable(self) -> tuple[Worlds, float]:
        found = [part.most_probable() for part in self.parts]
        world = self._assembled([worlds for worlds, _ in found], 1, np.random.default_rng(0))
        return world, min(0.0, math.fsum([-self._uniform, *(log for _, log in found)]))

    def _assembled(self, drawn: Sequence[Worlds], size: int, rng: np.random.Generator) -> Worlds:
        """Uniform worlds, in which each atom that a part mentions gets its value from that part's worlds."""
        signature = self.theory.signature
        arrays = Weighted(Theory(signature)).sample(size, rng).arrays
        for name, holders in self.components.of_atoms.items():
            for args, component in holders.items():
                cell = () if args is None else signature.cell((name, args))
                arrays[name][:, *cell] = drawn[self._part_of[component]].arrays[name][:, *cell]
        return Worlds(signature, size, arrays=arrays)
