"""The passes over a circuit, in any arithmetic.

*Scores* have a row for each option, and may have a batch axis after it. A world's score is the sum over its options.
"""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array, eye_array

from maxent_cvx.arrays import Floats, Ints, Numbers
from maxent_cvx.circuits.arithmetic import along, midpoints, product
from maxent_cvx.circuits.circuit import Circuit, Engine, Layer

SAFE_FROM_UNDERFLOW = 1e-200  # a sum of flows below this may have lost terms, so it is taken in logarithms
LOWEST_LOG = -1e300  # stands in for −∞ where that would be subtracted from itself
NEGLIGIBLE_LOG_SHARE = 6.0  # an option whose log share is k times this below 0 may change k + 1 times as much
_FEW_SCORES = 256  # up to here one call of a slow ufunc beats five calls of fast ones
_SMALL_BATCH = 1500  # and up to here `reduceat` beats a sparse product
_LARGEST_EXACT_LOG = 1e8  # log weights below this round off less than any tolerance
_NEGLIGIBLE_FLOW = 1e-16
_MANY_LAYERS = 40
_THIN_LAYER = 1500  # options: with fewer, a layer's time is mostly Python's


def upward(
    circuit: Circuit, scores: Any, combine: Callable[[Layer, Any], Any], finite: bool = False
) -> tuple[Any, Any]:
    """The total of each option, which is its score and its children's values, and the value of each choice.

    Small circuits pass faster if all scores are known to be `finite`.
    """
    totals = scores.copy()
    values = np.zeros((circuit.choice_count, *scores.shape[1:]), scores.dtype)
    for layer in circuit.layers:
        own = totals[layer.options]
        if layer.choices.start:
            own += product(layer.entering if finite else layer.children, values)
        values[layer.choices] = combine(layer, own)
    return totals, values


def downward(circuit: Circuit, flows: Any) -> Iterator[tuple[Layer, Any]]:
    """Each layer below the root, with the inflow of its options' choices. The caller fills in its `flows` in turn."""
    if len(circuit.layers) > 1:
        for layer, parents in zip(circuit.layers[-2::-1], circuit.inflows[-2::-1], strict=True):
            yield layer, product(parents, flows)[layer.owner]


def maximum(circuit: Circuit, scores: Any) -> tuple[Any, Any]:
    """`upward` with the best option of each choice. The last value is the highest score of a world."""
    return upward(circuit, scores, lambda layer, totals: layer.reduce(np.maximum, totals))


def log_sum(circuit: Circuit, scores: Numbers) -> tuple[Numbers, Numbers]:
    """`upward` with log-sum-exp. The last value is log Z, but for the circuit's offset."""

    def combine(layer: Layer, totals: Numbers) -> Any:
        if totals.size <= _FEW_SCORES and totals.dtype != object:
            return np.logaddexp.reduceat(totals, layer.starts)
        highest = midpoints(np.maximum(layer.reduce(np.maximum, totals), LOWEST_LOG))
        shifted = totals - highest[layer.owner]
        return np.log(layer.reduce(np.add, np.exp(shifted, out=shifted))) + highest

    with np.errstate(divide="ignore"):
        return upward(circuit, scores, combine)


class Weighing(ABC):
    """The distribution in which a world of an engine weighs exp(its score).

    An option's *flow* is the expected number of times that a world takes it. `log_total` is log Z, but for the engine's
    offset. `log_shares` are scores of the same distribution whose total weight is 1.
    """

    engine: Engine
    log_total: Any
    log_shares: Numbers

    @cached_property
    @abstractmethod
    def flows(self) -> Numbers: ...

    @cached_property
    @abstractmethod
    def log_flows(self) -> Floats:
        """The logarithms of the flows, also of those that are too small for floats."""

    @cached_property
    @abstractmethod
    def entropy(self) -> float: ...

    @cached_property
    def rounding(self) -> float:
        """About how far rounding moves a probability, where that is more than usual."""
        return 0.0

    @abstractmethod
    def covariance_with(self, scores: Numbers) -> Numbers:
        """The covariance of each count with a world's score."""

    @abstractmethod
    def reach(self, scores: Numbers) -> float:
        """The most by which further scores change an option's log share. A negligible one may change more."""

    @abstractmethod
    def distance(self, other: Weighing) -> float:
        """About how far a conditional probability can be from that in another distribution on the same engine."""

    def log_mass(self, options: Ints, weights: Any = 1.0) -> float:
        """The logarithm of a weighted sum of flows, however small."""
        total = float(np.sum(self.flows[options] * weights))
        if total > SAFE_FROM_UNDERFLOW:
            return math.log(total)
        if not len(options):
            return -math.inf
        return float(np.logaddexp.reduce(self.log_flows[options] + np.log(weights)))

    @cached_property
    def expected(self) -> Numbers:
        """The expected value of each count."""
        return product(self.engine.counts_transposed, self.flows)  # type: ignore[no-any-return]

    def log_expected(self, counts: Any) -> Floats:
        """The logarithms of the expected values of the counts at some positions, however small."""
        increments = self.engine.counts[:, counts].T.tocsr()
        return np.array([self.log_mass(count.indices, count.data) for count in increments])

    def covariance(self, weights: Numbers) -> Numbers:
        """The covariance of each count with a weighted sum of counts."""
        return self.covariance_with(product(self.engine.scoring, weights))


class Flow(Weighing):
    """A distribution on a circuit. An option's *share* is its probability given its choice."""

    def __init__(self, circuit: Circuit, scores: Numbers) -> None:
        self.engine = self.circuit = circuit
        totals, self._values = log_sum(circuit, scores)
        self.log_total = self._values[-1]
        totals -= np.maximum(self._values, LOWEST_LOG)[circuit.owner]
        self.log_shares = totals

    @property
    def log_totals(self) -> Numbers:
        """For each choice, the logarithm of the total weight of what can be chosen from it on."""
        return self._values

    @cached_property
    def shares(self) -> Numbers:
        shares = np.exp(self.log_shares)
        # Large log weights leave rounding errors that would add up over many layers. An impossible choice sums to 0.
        shares /= np.maximum(np.add.reduceat(shares, self.circuit.starts[:-1]), 0.5)[self.circuit.owner]
        return shares

    @cached_property
    def rounding(self) -> float:
        """Log weights grow with the square of a population, and their rounding with them."""
        if np.abs(self._values).max() < _LARGEST_EXACT_LOG:
            return 0.0
        sizes = np.abs(np.where(self.flows > _NEGLIGIBLE_FLOW, self._values[self.circuit.owner], 0))
        return float(np.finfo(float).eps * np.max(sizes * self.shares * (1 - self.shares)))

    @cached_property
    def flows(self) -> Numbers:
        sources = np.zeros(self.shares.shape, self.shares.dtype)
        sources[self.circuit.root] = self.shares[self.circuit.root]
        return self.spread(sources)

    @cached_property
    def log_flows(self) -> Floats:
        circuit, result = self.circuit, self.log_shares.copy()
        for layer, parents in zip(circuit.layers[-2::-1], circuit.parents[-2::-1], strict=True):
            inflows = np.logaddexp.reduceat(np.log(parents.data) + result[parents.indices], parents.indptr[:-1])
            result[layer.options] += inflows[layer.owner]
        return result

    @cached_property
    def entropy(self) -> float:
        surprise = self.circuit.log_size - np.maximum(self.log_shares, LOWEST_LOG)
        return max(0.0, self.circuit.offset + float(np.sum(self.flows * surprise)))

    def centred(self, scores: Numbers) -> Numbers:
        """By how much taking each option changes the expected score of a world."""
        circuit = self.circuit
        if self._triangular:
            means = self._triangular.solve(self._averaging @ scores, "T")
            totals = circuit.children @ means
            totals += scores
        else:
            totals, means = upward(circuit, scores, self._average, finite=True)
        totals -= means.take(circuit.owner, axis=0)
        return totals  # type: ignore[no-any-return]

    def _average(self, layer: Layer, values: Numbers) -> Any:
        """The values of each choice's options, weighed by their shares. `reduceat` is slow along a batch axis."""
        shares = self.shares[layer.options]
        if values.ndim == 1 or values.size <= _SMALL_BATCH or values.dtype == object or shares.ndim > 1:
            return layer.reduce(np.add, values * along(shares, values))
        weighing = copy.copy(layer.members)  # far quicker than to make a new matrix
        weighing.data = shares
        return weighing @ values

    def spread(self, sources: Numbers) -> Numbers:
        """Send what springs up at each option down through its children. `sources` is overwritten."""
        circuit, shares = self.circuit, along(self.shares, sources)
        if self._triangular:
            inflows = self._triangular.solve(circuit.children.T @ sources).take(circuit.owner, axis=0)
            inflows *= shares
            sources += inflows
        else:
            for layer, inflows in downward(circuit, sources):
                inflows *= shares[layer.options]
                sources[layer.options] += inflows
        return sources

    def covariance_with(self, scores: Numbers) -> Numbers:
        changes = self.centred(scores)
        changes *= along(self.flows, changes)
        return product(self.circuit.counts_transposed, self.spread(changes))  # type: ignore[no-any-return]

    def reach(self, scores: Numbers) -> float:
        changes = np.array(self.centred(scores), float)
        return float(np.max(np.abs(changes) / (1 - np.array(self.log_shares, float) / NEGLIGIBLE_LOG_SHARE)))

    def distance(self, other: Weighing) -> float:
        return float(np.max(np.abs(np.exp(other.log_shares) - np.exp(self.log_shares))))

    @cached_property
    def _averaging(self) -> csr_array:
        circuit = self.circuit
        return csr_array((self.shares, np.arange(circuit.option_count), circuit.starts))

    @cached_property
    def _triangular(self) -> Any:
        """Given the shares, both passes are triangular systems. Many thin layers go faster in compiled code."""
        circuit, layers = self.circuit, len(self.circuit.layers)
        deep_and_thin = layers > _MANY_LAYERS and circuit.option_count < _THIN_LAYER * layers
        if not deep_and_thin or self.shares.ndim > 1 or self.shares.dtype == object:
            return None
        from scipy.sparse.linalg import splu

        system = eye_array(circuit.choice_count, format="csc") - csc_array((self._averaging @ circuit.children).T)
        return splu(system, permc_spec="NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1)
