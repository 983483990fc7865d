"""Theories with means. The builders see only ordinary counts, of which each graded count is a weighted sum."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx.circuits.arithmetic import integers
from maxent_cvx.circuits.circuit import Circuit, Engine
from maxent_cvx.circuits.contraction import Contraction
from maxent_cvx.circuits.engines import listed
from maxent_cvx.circuits.support import with_theory
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.degrees import Cases, cases, graded
from maxent_cvx.logic.formulas import Formula
from maxent_cvx.logic.worlds import Feature


@dataclass(frozen=True, eq=False)
class Ungraded:
    """A `plain` theory with the worlds of the `original`. The matrix `sums` turns its counts into the original's."""

    original: Theory
    plain: Theory
    sums: csr_array

    @classmethod
    def of(cls, theory: Theory) -> Ungraded | None:
        """None where no count is graded."""
        if not any(map(_is_graded, theory.counts + theory.forbidden)):
            return None
        counts: list[Feature] = []
        first: dict[tuple[Cases, Formula], int] = {}  # the V and the F of several means often have the same cases
        rows, weights = [], []
        for count in theory.counts:
            own: list[tuple[int, Any]] = []
            if isinstance(count, Count) and _is_graded(count):
                for formulas, table in cases(count.formula):
                    if first.setdefault((formulas, count.constraint), len(counts)) == len(counts):
                        counts += [Count(formula, count.constraint) for formula in formulas]
                    own += enumerate(table, first[formulas, count.constraint])
            else:
                own.append((len(counts), 1))
                counts.append(count)
            rows.append([place for place, _ in own])
            weights += [weight for _, weight in own]
        pointers, places = np.cumsum([0, *map(len, rows)]), np.array([place for row in rows for place in row], int)
        sums = csr_array(csr_array((np.array(weights, float), places, pointers), (len(rows), len(counts))).T)
        forbidden = tuple(case for count in theory.forbidden for case in _forbidden(count))
        plain = Theory(theory.signature, forbidden=forbidden, potentials=theory.potentials)
        return cls(theory, plain.counting(counts), sums)

    def graded(self, engine: Engine) -> Engine:
        """The engine of the original, from that of the plain theory."""
        if not isinstance(engine, Contraction):
            return self._circuit(engine)
        counts = csr_array(engine.counts @ self.sums)
        log_prior = engine.log_prior + counts @ self.original.weights
        return replace(engine, counts=counts, log_prior=log_prior, listing=partial(self._circuit, engine))

    def _circuit(self, plain: Engine) -> Circuit:
        circuit = listed(plain)
        return with_theory(replace(circuit, counts=csr_array(circuit.counts @ self.sums)), self.original)


def _is_graded(count: Feature) -> bool:
    return isinstance(count, Count) and graded(count.formula) is not None


def _forbidden(count: Feature) -> list[Feature]:
    return [case for _, case in count.cases()] if isinstance(count, Count) else [count]


def in_ordinary_counts(theory: Theory) -> Theory:
    """The same distribution with no graded count, as other programs' files need it."""
    ungraded = Ungraded.of(theory)
    if ungraded is None:
        return theory
    sums = integers(ungraded.sums.toarray())
    cuts = (sums[:, list(cut)] @ np.array(list(cut.values()), object) for cut in theory.cuts)
    whole = tuple({at: weight for at, weight in enumerate(cut) if weight} for cut in cuts)
    return replace(ungraded.plain, weights=(sums @ theory.weights).astype(theory.weights.dtype), cuts=whole)
