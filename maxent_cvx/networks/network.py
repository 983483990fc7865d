"""What all networks share: a reasoner with given weights, which also takes evidence in batches."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.circuits.theory import NoWorldError, Potential, Theory
from maxent_cvx.compilers.formulations import build
from maxent_cvx.errors import InputError, suggestion
from maxent_cvx.inference import vouching
from maxent_cvx.inference.batches import Batch
from maxent_cvx.inference.pruning import Pruned
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.limits import require
from maxent_cvx.logic.cases import Column, columns_of
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import Atom, Formula, Variable
from maxent_cvx.logic.parsing import as_query
from maxent_cvx.reasoning.reasoner import Query, Reasoner, forbidden_by

_REUSE = 10  # the passes that a compiled network is planned for
_TINY = 1e-200  # a premise less likely than this is asked again, in logarithms


@dataclass(frozen=True, eq=False)
class Posteriors:
    """The answers for a batch of cases, each array with a row for each case. NaN stands for undefined.

    `marginals` has a column for each value of a variable, false before true. `answers` follows the queries.
    """

    log_evidence: Floats
    marginals: Mapping[str, Floats]
    answers: tuple[Floats, ...]

    @property
    def possible(self) -> Bools:
        return self.log_evidence > -np.inf


class Network(Reasoner):
    """A distribution with given weights. It answers all that a maximum-entropy model does, and can be a prior."""

    @staticmethod
    def of(model: Reasoner) -> Network:
        """Any model as the network that it is, for its log Z and for batches of evidence."""
        return Network(model.weighted, model.semantics, model.tol)

    @property
    def log_z(self) -> float:
        """The log of the total weight of the worlds that agree with the observations; −∞ if there is none."""
        return self.weighted.log_z

    @property
    def formulation(self) -> str:
        return self.weighted.formulation

    def given(self, *observations: Formula | str) -> Network:
        return self.without(forbidden_by(observations, self.signature))

    def without(self, forbidden: Sequence[Count]) -> Network:
        seen = set(self.weighted.theory.forbidden)
        new = [count for count in forbidden if count not in seen]
        return Network.of(super().without(new)) if new else self

    def marginals(self) -> dict[str, float | None]:
        if isinstance(self.weighted, Pruned):
            _ = self.weighted.marginals  # first, so that its circuit also tells whether the observations are possible
        return super().marginals()

    def compile(self, formulation: str = "auto") -> Network:
        """The same distribution on one circuit, built now, which later observations of single variables reuse.

        Parameters
        ----------
        formulation
            As for `mx.compile`.
        """
        theory = self.weighted.theory
        try:
            return Network(
                Weighted.on(theory, build(theory, formulation, passes=_REUSE).engine), self.semantics, self.tol
            )
        except NoWorldError:
            return self

    def resized(self, /, **sizes: int) -> Network:
        """The network with sorts padded by unnamed individuals."""
        theory = replace(self.weighted.theory, signature=self.signature.resized(sizes))
        return Network(Weighted(theory), self.semantics, self.tol)

    def posteriors(self, cases: Any, queries: Iterable[Query] = ()) -> Posteriors:
        """All marginals, and the queries, under each of many sets of evidence. The network is compiled once.

        Parameters
        ----------
        cases
            A sequence of mappings from variables to their values, or a table with a column for each observed variable:
            a mapping of sequences, or a DataFrame. None, NaN and "" are not observed.
        queries
            To answer for each case, beside the marginals.
        """
        size, observed = self._coded(cases)
        asked = [as_query(query, self.signature) for query in queries]
        if self.weighted.theory.doubts:
            vouching.require_everywhere(self.weighted, "a batch, in which evidence may be as rare as it likes,")
        counts = tuple(count for query in asked for count in (query.verifying, query.falsifying))
        if counts not in self._batches:
            self._batches.clear()
            self._batches[counts] = Batch(self._every_variable, counts)
        log_evidence, marginals, expected = self._batches[counts].run(observed, size)
        answers = []
        for query, verified, falsified in zip(asked, expected[::2], expected[1::2], strict=True):
            answers.append(verified / np.maximum(verified + falsified, _TINY))
            for case in np.flatnonzero(verified + falsified < _TINY):
                seen = [self.signature.literal(v, codes[case]) for v, codes in observed.items() if codes[case] >= 0]
                value = self.given(*seen).query(query)
                answers[-1][case] = math.nan if value is None else value
        named = {name: marginals[variable] for name, variable in self._variables.items()}
        return Posteriors(log_evidence, named, tuple(answers))

    def __repr__(self) -> str:
        return f"<Network over {self.signature.variable_count:,} atoms>"

    @cached_property
    def _batches(self) -> dict[tuple[Count, ...], Batch]:
        return {}

    @cached_property
    def _variables(self) -> dict[str, Variable]:
        require("instances", self.signature.variable_count, "a batch would have the marginals of {} atoms")
        return {str(Atom(name, args)) if args else name: (name, args) for name, args in self.signature.variables()}

    @cached_property
    def _every_variable(self) -> Theory:
        """The theory with each variable in some factor, so that its circuit can take evidence on any."""
        if isinstance(self.weighted, Pruned):
            return self.weighted.whole
        theory = self.weighted.theory
        covered = {variable for potential in theory.potentials for variable in potential.variables}
        flat = [
            Potential((variable,), np.zeros(self.signature.predicates[variable[0]].size))
            for variable in self._variables.values()
            if variable not in covered
        ]
        return replace(theory, potentials=(*theory.potentials, *flat))

    def _coded(self, cases: Any) -> tuple[int, dict[Variable, Ints]]:
        """The number of cases, and the position of each observed variable's value in each, or −1."""
        if hasattr(cases, "items"):
            columns = columns_of(cases)
            size = len(next(iter(columns.values()), ()))
        else:
            cases = list(cases)
            size, columns = len(cases), {}
            for at, case in enumerate(cases):
                if not hasattr(case, "items"):
                    raise InputError(f"a case maps variables to their values, which {case!r} does not")
                for name, value in case.items():
                    if name not in columns:
                        columns[name] = [None] * size
                    columns[name][at] = value
        observed = {}
        for name, column in columns.items():
            variable = self._variables.get(name) or self._variables.get(str(name).replace(", ", ","))
            if variable is None:
                raise InputError(f"unknown variable '{name}'{suggestion(str(name), self._variables)}")
            observed[variable] = Column.of(column).positions(self.signature.predicates[variable[0]])
        return size, observed


def logarithms(weights: Any, what: str) -> Floats:
    """The logarithms of weights, which must be finite and not negative."""
    try:
        array = np.array(weights, float)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a rectangular array of numbers") from None
    if not ((array >= 0) & (array < np.inf)).all():
        raise InputError(f"{what} must have finite numbers that are not negative")
    with np.errstate(divide="ignore"):
        return np.log(array)  # type: ignore[no-any-return]
