"""The contraction: the engine that keeps each factor as a dense array, and never lists a bucket's table.

Its options are the entries of the leaves of a schedule, so a world takes one option of each leaf.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.circuits.circuit import Circuit, Engine
from maxent_cvx.circuits.passes import NEGLIGIBLE_LOG_SHARE, Weighing
from maxent_cvx.circuits.scaled import Scaled, best_times
from maxent_cvx.circuits.schedule import Schedule, Tape
from maxent_cvx.logic.formulas import Variable

_COMPLEX_STEP = 1e-12  # its square vanishes beside 1, even when summed over many leaves


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contraction(Engine):
    """An option that breaks a hard formula stands for no world: its `log_size` is −∞. Each leaf is a table.

    `variables` has the schedule's variables by number, in the order of their elimination. `listing` builds the circuit
    of the same plan.
    """

    schedule: Schedule
    variables: Sequence[Variable]
    listing: Callable[[], Circuit]

    @property
    def root(self) -> slice:
        return self.schedule.entries[0]

    @cached_property
    def listed(self) -> Circuit:
        return self.listing()

    @cached_property
    def possible(self) -> Bools:
        """The options that some world takes."""
        allowed = self.log_size > -np.inf
        return allowed if allowed.all() else DenseFlow(self, self.log_size).log_flows > -np.inf

    @cached_property
    def occurring(self) -> Any:
        return self.counts_transposed @ self.possible.astype(float) > 0

    def ceiling(self, scores: Floats) -> float:
        """The score of a world that could take the best option of each leaf."""
        return float(np.maximum.reduceat(self._allowed(scores), self.schedule.starts).sum())

    def maximum(self, scores: Floats, tape: Tape | None = None) -> float:
        """The highest score of a world."""
        scores = self._allowed(scores)
        return self.schedule.forward([Scaled(scores[own], 0.0) for own in self.schedule.entries], tape, best_times)

    def best_world(self, scores: Floats) -> tuple[dict[Variable, Ints], float]:
        """A world with the highest score, and that score."""
        tape: Tape = []
        highest = self.maximum(scores, tape)
        return self.named(self.schedule.descend(tape, 1, None)), highest

    def named(self, values: dict[int, Ints]) -> dict[Variable, Ints]:
        return {self.variables[number]: column for number, column in values.items()}

    def _allowed(self, scores: Floats) -> Floats:
        return np.where(self.log_size > -np.inf, scores, -np.inf)

    def __repr__(self) -> str:
        return f"<Contraction: {self.option_count:,} options in {len(self.schedule.scopes):,} dense tables>"


class DenseFlow(Weighing):
    """An option's flow is its probability. The forward pass alone takes far less memory than both together."""

    engine: Contraction

    def __init__(self, contraction: Contraction, scores: Floats) -> None:
        self.engine, self._scores, self._schedule = contraction, scores, contraction.schedule

    @cached_property
    def log_total(self) -> float:
        return self._schedule.forward(self._schedule.leaves(self._scores))

    def _recorded(self, scores: Any) -> Tape:
        tape: Tape = []
        log_total = self._schedule.forward(self._schedule.leaves(scores), tape)
        if scores is self._scores:
            self.log_total = log_total
        return tape

    @cached_property
    def log_flows(self) -> Floats:
        return self._schedule.log_marginals(self._scores, self._recorded(self._scores))  # type: ignore[no-any-return]

    @cached_property
    def flows(self) -> Floats:
        return np.exp(self.log_flows)

    @cached_property
    def log_shares(self) -> Floats:  # type: ignore[override]
        shares = self._scores.copy()
        shares[self.engine.root] -= self.log_total
        return shares

    @cached_property
    def entropy(self) -> float:
        taken = self.flows > 0
        expected = self.flows[taken] @ (self._scores[taken] - self.engine.log_size[taken])
        return max(0.0, self.engine.offset + self.log_total - float(expected))

    def covariance_with(self, scores: Floats) -> Floats:
        """An imaginary step along the scores gives the derivative of the flows, with no digit lost to a difference."""
        if scores.ndim > 1:
            return np.column_stack([self.covariance_with(column) for column in scores.T])
        step = _COMPLEX_STEP / (np.abs(scores).max() or 1)
        stepped = self._scores + 1j * step * scores
        changes = self._schedule.log_marginals(stepped, self._recorded(stepped)).imag / step
        return self.engine.counts_transposed @ (self.flows * changes)  # type: ignore[no-any-return]

    def reach(self, scores: Floats) -> float:
        changes = scores - self._schedule.by_leaf(np.add, self.flows * scores)
        return float(np.max(np.abs(changes) / (1 - self.log_flows / NEGLIGIBLE_LOG_SHARE)))

    def distance(self, other: Weighing) -> float:
        with np.errstate(invalid="ignore"):
            changes = np.where(self._scores > -np.inf, other.log_shares - self.log_shares, 0)
        return self.engine.ceiling(changes) + self.engine.ceiling(-changes)

    def sample(self, size: int, rng: np.random.Generator) -> dict[Variable, Ints]:
        """The values of the contraction's variables in so many independent worlds."""
        return self.engine.named(self._schedule.descend(self._recorded(self._scores), size, rng))

    def sampled_options(self, size: int, rng: np.random.Generator) -> csr_array:
        """Worlds × options: those that so many independent worlds take."""
        schedule = self._schedule
        values = schedule.descend(self._recorded(self._scores), size, rng)
        options = (
            np.column_stack([schedule.positions(scope, values, size) for scope in schedule.scopes]) + schedule.starts
        )
        pointers = np.arange(size + 1) * len(schedule.scopes)
        return csr_array((np.ones(options.size), options.ravel(), pointers), (size, self.engine.option_count))
