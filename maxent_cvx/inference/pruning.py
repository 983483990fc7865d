"""Compiling only what a question to a Bayesian network needs: the ancestors of the variables that it mentions."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.theory import NoWorldError, Potential, Theory
from maxent_cvx.compilers.dense import ASKING, effort
from maxent_cvx.compilers.factored import Elimination, factored
from maxent_cvx.compilers.formulations import grounded
from maxent_cvx.errors import TooLargeError
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import Variable, conjuncts, leaves, negation
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import Feature

_NODE = 20_000  # what compiling a node costs beyond its table, in rows of dense tables
_KEPT = 4  # compiled parts, for questions that come back to the same evidence


class Pruned(Weighted):
    """The theory's potentials are conditional tables, each with its own variable last, and parents first."""

    @cached_property
    def _tables(self) -> dict[str, Potential]:
        return {potential.variables[-1][0]: potential for potential in self.theory.potentials}

    @cached_property
    def _parts(self) -> dict[tuple[Feature, ...], Weighted]:
        return {}

    @cached_property
    def _certain(self) -> dict[str, Count]:
        """The variables that their tables leave only one value, as observations. They tie no tables together."""
        positions: dict[str, int] = {}
        for name, potential in self._tables.items():
            if potential.log_weights.max() == 0:
                rows = potential.log_weights[tuple(positions.get(v[0], slice(None)) for v in potential.variables)]
                possible = np.flatnonzero(rows.reshape(-1, rows.shape[-1]).max(axis=0) > -np.inf)
                if len(possible) == 1:
                    positions[name] = int(possible[0])
        literal = self.theory.signature.literal
        return {name: Count(negation(literal((name, ()), position))) for name, position in positions.items()}

    def _ancestors(self, names: Iterable[str]) -> set[str]:
        found, pending = set(), list(names)
        for name in pending:
            if name not in found:
                found.add(name)
                pending += [parent for parent, _ in self._tables[name].variables[:-1]]
        return found

    def _restricted(self, names: Collection[str], forbidden: tuple[Feature, ...]) -> Theory:
        """The network of an ancestral set of variables. The other tables sum to 1."""
        signature = Signature(p for name, p in self.theory.signature.predicates.items() if name in names)
        forbidden += tuple(count for name, count in self._certain.items() if name in names)
        return Theory(
            signature, forbidden=forbidden, potentials=tuple(map(self._tables.__getitem__, signature.predicates))
        )

    @property
    def whole(self) -> Theory:
        return self._restricted(self._tables, self.theory.forbidden)

    def _part(self, names: Iterable[str], forbidden: tuple[Feature, ...]) -> Weighted:
        needed = self._ancestors([*names, *_mentioned(forbidden)])
        known = self._parts.pop(forbidden, None)
        if known is None or not needed <= known.theory.signature.predicates.keys():
            known = Weighted(self._restricted(needed, forbidden))
        if len(self._parts) >= _KEPT:
            self._parts.pop(next(iter(self._parts)))
        return self._parts.setdefault(forbidden, known)

    @cached_property
    def log_z(self) -> float:
        """The log probability of the observations."""
        return min(0.0, self._part((), self.theory.forbidden).log_z) if self.theory.forbidden else 0.0

    def given(self, forbidden: Sequence[Count]) -> Weighted:
        return Pruned(self.theory.forbidding(forbidden))

    def log_expected(self, counts: Sequence[Feature]) -> Floats:
        formulas = [count.formula for count in counts if isinstance(count, Count)]
        if len(formulas) < len(counts) or not counts or self.log_z == -math.inf:
            return super().log_expected(counts)
        # What all counts assert, such as a query's premise, is observed. That narrows the tables.
        shared = set.intersection(*(set(conjuncts(formula)) for formula in formulas))
        observed = [Count(negation(part)) for part in conjuncts(formulas[0]) if part in shared]
        part = self._part(_mentioned(counts), (*self.theory.forbidden, *observed))
        return part.log_expected(counts) + (part.log_z - self.log_z)

    def marginal(self, variable: Variable) -> Floats:
        return self.marginals[variable[0]]

    @cached_property
    def marginals(self) -> dict[str, Floats]:
        """All marginals; none if the observations are impossible."""
        found: dict[str, Floats] = {}
        inner = {parent for potential in self.theory.potentials for parent, _ in potential.variables[:-1]}
        inner.update(_mentioned(self.theory.forbidden))
        with suppress(NoWorldError):
            for plan in self._cover([name for name in self._tables if name not in inner]):
                part = Weighted.on(plan.theory, grounded(plan, ASKING).engine)
                if not part.flow.flows.any():
                    raise NoWorldError
                for name in plan.theory.signature.predicates.keys() - found.keys():
                    found[name] = part.marginal((name, ()))
                if plan.theory.signature.predicates.keys() == self._tables.keys():
                    self._parts[self.theory.forbidden] = part
        return found

    def _cover(self, leaves: Sequence[str]) -> list[Elimination]:
        """Plans that cover the ancestors of some leaves: one or, where that is far less work, those of each half."""
        observed, halves = _mentioned(self.theory.forbidden), (leaves[: len(leaves) // 2], leaves[len(leaves) // 2 :])
        names = self._ancestors([*leaves, *observed])
        try:
            plan = factored(self._restricted(names, self.theory.forbidden), effort=effort(ASKING))
        except TooLargeError:
            if len(leaves) < 2:
                raise
            return self._cover(halves[0]) + self._cover(halves[1])
        if len(leaves) < 2 or plan.order.rows < _NODE * len(names):
            return [plan]
        # Halves that share most of their ancestors are seldom narrower, so only a very large plan is worth the try.
        shared = sum(len(self._ancestors([*half, *observed])) for half in halves) / len(names) - 1
        if shared > 0.5 and plan.order.rows < 50 * _NODE * len(names):
            return [plan]
        return min([plan], self._cover(halves[0]) + self._cover(halves[1]), key=_cost)


def _cost(plans: Iterable[Elimination]) -> int:
    return sum(plan.order.rows + _NODE * len(plan.theory.potentials) for plan in plans)


def _mentioned(counts: Iterable[Feature]) -> list[str]:
    return [leaf.name for count in counts if isinstance(count, Count) for leaf in leaves(count.formula)]
