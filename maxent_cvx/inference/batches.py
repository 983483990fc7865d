"""Many sets of evidence at once. The *case* is one more variable, which a mask ties to each of the others."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.circuits.circuit import Table
from maxent_cvx.circuits.contraction import Contraction
from maxent_cvx.circuits.engines import listed
from maxent_cvx.circuits.passes import LOWEST_LOG, Flow
from maxent_cvx.circuits.scaled import Scaled
from maxent_cvx.circuits.schedule import Schedule, Tape
from maxent_cvx.circuits.theory import NoWorldError, Theory
from maxent_cvx.compilers.dense import ASKING, improved
from maxent_cvx.compilers.factors import Space
from maxent_cvx.compilers.formulations import build
from maxent_cvx.compilers.pairing import paired, scheduled
from maxent_cvx.compilers.plans import SMALL_ENOUGH
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import Variable

_CELLS = 2**22  # entries of all tables × cases at once

Masks = Mapping[Variable, Floats]
"""For each variable, values × cases: 1 where the evidence allows the value, and else 0."""

Answers = tuple[Floats, dict[Variable, Floats], Floats]
"""For some cases, the log weights of the evidence, the marginals, and the expected counts."""


class Batch:
    """A theory that mentions every variable, compiled for evidence, with counts whose expected values are wanted."""

    def __init__(self, theory: Theory, counts: Sequence[Count] = ()) -> None:
        self.space, self.counts = Space(theory.signature), len(counts)
        self.possible = False
        self._schedules: dict[int, Schedule] = {}
        try:
            self.engine = build(theory.counting(counts), "factored", passes=ASKING).engine
        except NoWorldError:
            return
        self.possible = True
        self.increments = self.engine.counts[:, len(theory.counts) :]
        self.counted = [table for table in self.engine.tables if counts and self.increments[table.options].nnz]
        self.variables = [variable for variable in theory.signature.variables() if variable not in self.engine.fixed]

    def run(self, observed: Mapping[Variable, Ints], size: int) -> Answers:
        """`observed` has the position of a variable's value in each case, or −1. Impossible evidence gives NaN.

        The marginals have a row for each case, and the counts a column.
        """
        log_evidence, expected = np.full(size, -np.inf), np.empty((self.counts, size))
        marginals = {
            variable: np.empty((self.space.size(variable), size)) for variable in self.space.signature.variables()
        }
        if size and self.possible:
            width = self._width(size)
            # The last run of cases overlaps the one before it, so that all have one schedule.
            for start in (min(start, size - width) for start in range(0, size, width)):
                limits.checkpoint("answering case %d of %d", start + 1, size)
                cases = slice(start, start + width)
                # One more case observes nothing. Its total weight is log Z, with the same rounding as the others'.
                masks = {
                    variable: self._mask(variable, np.append(own[cases], -1)) for variable, own in observed.items()
                }
                answer = self._on_dense_tables if isinstance(self.engine, Contraction) else self._on_circuit
                log_totals, found, counts = answer(masks, width + 1)
                log_evidence[cases], expected[:, cases] = (
                    log_totals[:-1] - max(log_totals[-1], LOWEST_LOG),
                    counts[:, :-1],
                )
                for variable, marginal in found.items():
                    marginals[variable][:, cases] = marginal[:, :-1]
            for variable in filter(self.engine.fixed.__contains__, marginals):
                value = self.engine.fixed[variable]
                marginals[variable][:] = (np.arange(self.space.size(variable)) == value)[:, None]
                if variable in observed:
                    log_evidence[(observed[variable] >= 0) & (observed[variable] != value)] = -np.inf
        if (impossible := np.flatnonzero(log_evidence == -np.inf)).size:
            for array in (expected, *marginals.values()):
                array[:, impossible] = np.nan
        return np.minimum(log_evidence, 0), {variable: array.T for variable, array in marginals.items()}, expected

    def _width(self, size: int) -> int:
        """How many of so many cases are answered at once."""
        entries = self.engine.option_count
        if isinstance(self.engine, Contraction):
            entries += self.engine.schedule.stored
        runs = math.ceil(size / max(1, _CELLS // entries))
        return math.ceil(size / runs)

    def _mask(self, variable: Variable, codes: Ints) -> Floats:
        return np.array((codes == np.arange(self.space.size(variable))[:, None]) | (codes < 0), float)

    def _on_dense_tables(self, masks: Masks, width: int) -> Answers:
        """A table with counts gets a mask of ones, for the probabilities of its options in each case."""
        assert isinstance(self.engine, Contraction)
        base, schedule = self.engine.schedule, self._schedule(self.engine, width)
        own = [masks.get(variable) for variable in self.variables]
        lengths = schedule.lengths[len(base.scopes) :].tolist()
        own += [None] * (len(lengths) - len(own))
        filled = [np.ones(length) if mask is None else mask for mask, length in zip(own, lengths, strict=True)]
        tape: Tape = []
        schedule.forward([*base.leaves(self.engine.log_weight), *(Scaled(mask, 0.0, 0.0) for mask in filled)], tape)
        outside = schedule.reverse(tape, len(base.scopes))
        found = (_by_case(outside.pop(leaf), mask, width) for leaf, mask in enumerate(own, len(base.scopes)))
        marginals = {variable: next(found)[0] for variable in self.variables}
        expected = np.zeros((self.counts, width))
        for table in self.counted:
            expected += self.increments[table.options].T @ next(found)[0]
        _, totals, log_scale = next(found)
        with np.errstate(divide="ignore"):
            return np.log(totals) + log_scale, marginals, expected

    def _schedule(self, contraction: Contraction, width: int) -> Schedule:
        """The contraction's leaves, then a mask for each variable, for each table with counts, and for no variable."""
        if width not in self._schedules:
            base, case = contraction.schedule, len(contraction.variables)
            number = {variable: at for at, variable in enumerate(contraction.variables)}
            masked = [*((variable,) for variable in self.variables), *(table.variables for table in self.counted), ()]
            scopes = [*base.scopes, *((*map(number.__getitem__, scope), case) for scope in masked)]
            tree = paired(scopes, [*base.sizes, width])
            self._schedules = {width: scheduled(improved(tree, ASKING) if base.stored > SMALL_ENOUGH else tree)}
        return self._schedules[width]

    def _on_circuit(self, masks: Masks, width: int) -> Answers:
        circuit = listed(self.engine)
        scores = np.repeat(circuit.log_weight[:, None], width, axis=1)
        for variable, mask in masks.items():
            if table := circuit.assigning.get(variable):
                scores[table.options][mask[table.column(variable)] == 0] = -np.inf
        flow = Flow(circuit, scores)
        marginals = {variable: self._tally(circuit.assigning[variable], variable, flow) for variable in self.variables}
        return flow.log_total, marginals, self.increments.T @ flow.flows

    def _tally(self, table: Table, variable: Variable, flow: Flow) -> Floats:
        sums = self._mask(variable, table.column(variable)) @ flow.flows[table.options]
        return np.minimum(sums, 1)


def _by_case(outside: Scaled, mask: Floats | None, width: int) -> tuple[Floats, Floats, Floats | float]:
    """The probabilities of a mask's entries in each case, and each case's total weight as a number and a log scale."""
    weights, log_scale = outside.values.reshape(-1, width), outside.scale
    if outside.in_logarithms:
        logs = weights if mask is None else np.where(mask > 0, weights, -np.inf)
        highest = np.maximum(logs.max(axis=0), LOWEST_LOG)
        weights, log_scale = np.exp(logs - highest), log_scale + highest
    elif mask is not None:
        weights = weights * mask
    totals = weights.sum(axis=0)
    return weights / np.where(totals > 0, totals, 1), totals, log_scale
