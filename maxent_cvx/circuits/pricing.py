"""The best world under a weighted sum of counts: how linear programs find columns without listing worlds."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.circuits.arithmetic import product
from maxent_cvx.circuits.circuit import Circuit, Engine
from maxent_cvx.circuits.engines import ceiling
from maxent_cvx.circuits.passes import SAFE_FROM_UNDERFLOW, downward, maximum
from maxent_cvx.circuits.support import exact_maximum, first_options, restricted

_NEAR_TIE = 1e-9  # far above the relative error of a sum in floats


def highest(engine: Engine, weights: Floats) -> float:
    """The highest weighted sum of counts in any world. A contraction gives a quick bound from above."""
    return ceiling(engine, engine.counts @ weights)


def best_world(circuit: Circuit, weights: Floats) -> Floats:
    """The counts of a world with the highest weighted sum, as far as floats can tell."""
    totals, values = maximum(circuit, circuit.counts @ weights)
    return _counts_along(circuit, totals == values[circuit.owner])


def exactly_best_world(circuit: Circuit, weights: Any) -> Floats:
    """The same for weights that are Python integers of any size. Only the near ties are decided with them."""
    rough = as_floats(weights)
    totals, values = maximum(circuit, circuit.counts @ rough)
    margin = _NEAR_TIE * highest(circuit, np.abs(rough)) + SAFE_FROM_UNDERFLOW
    close = restricted(circuit, values[circuit.owner] - totals <= margin)
    return _counts_along(close, exact_maximum(close, {at: w for at, w in enumerate(weights) if w})[1])


def as_floats(weights: Any) -> Floats:
    """Floats in the proportions of Python integers."""
    return np.array(weights / max([1, *map(abs, weights)]), float)


def whole_counts(circuit: Circuit, weights: Any, total: int) -> Any:
    """`total` times the expected counts, exactly, where each choice shares out its flow by whole `weights`.

    The flows are whole numbers too: the first option of a choice gets what rounding leaves.
    """
    flows = np.zeros(circuit.option_count, object)
    root = [(circuit.layers[-1], np.full(len(circuit.layers[-1].owner), total, object))]
    for layer, inflows in itertools.chain(root, downward(circuit, flows)):
        own = weights[layer.options]
        parts = inflows * own // np.add.reduceat(own, layer.starts)[layer.owner]
        parts[layer.starts] += inflows[layer.starts] - np.add.reduceat(parts, layer.starts)
        flows[layer.options] = parts
    return product(circuit.counts_transposed, flows)


def _counts_along(circuit: Circuit, marked: Bools) -> Floats:
    """The counts of the world that takes the first marked option of each choice."""
    flows = np.zeros(circuit.option_count)
    flows[first_options(circuit, marked)] = 1
    for layer, inflows in downward(circuit, flows):
        flows[layer.options] *= inflows
    return circuit.counts_transposed @ flows  # type: ignore[no-any-return]
