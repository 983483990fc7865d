"""Taking null worlds out of a circuit, in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Numbers
from maxent_cvx.circuits.arithmetic import fractions, integers, product
from maxent_cvx.circuits.circuit import Circuit, Engine
from maxent_cvx.circuits.contraction import Contraction
from maxent_cvx.circuits.engines import listed
from maxent_cvx.circuits.passes import downward, maximum, upward
from maxent_cvx.circuits.theory import Cut, NoWorldError, Theory

_WHOLE_FLOATS = 2**52  # below this, floats hold whole numbers and their sums exactly
_LARGEST_LOG_SCALE = 1e6  # a larger log weight at the root would round off the shares of its options


def fits_floats(circuit: Circuit, counts: Bools, largest: int = 1) -> bool:
    """Whether floats are exact for sums of some counts with whole weights up to `largest`. They are much faster."""
    return largest < _WHOLE_FLOATS and largest * maximum(circuit, circuit.counts @ counts)[1][-1] < _WHOLE_FLOATS


def exact_maximum(circuit: Circuit, cut: Cut) -> tuple[int, Bools]:
    """The highest value of a weighted sum of counts, and the options that are best in their choices."""
    weights: Any = np.zeros(circuit.counts.shape[1], object)
    weights[list(cut)] = list(cut.values())
    if fits_floats(circuit, weights != 0, max(map(abs, cut.values()), default=0)):
        weights = weights.astype(float)
    totals, values = maximum(circuit, product(circuit.counts, weights))
    return int(values[-1]), totals == values[circuit.owner]


def highest_sum(engine: Engine, cut: Cut) -> int:
    """The highest value of a weighted sum of counts. A contraction is listed only if floats would round it."""
    if isinstance(engine, Contraction):
        weights = np.zeros(engine.counts.shape[1])
        weights[list(cut)] = list(cut.values())
        if engine.ceiling(engine.counts @ np.abs(weights)) < _WHOLE_FLOATS:
            return int(engine.maximum(engine.counts @ weights))
    return exact_maximum(listed(engine), cut)[0]


def after_cut(circuit: Circuit, cut: Cut) -> Circuit:
    """The circuit of the worlds in which the cut's sum is 0."""
    highest, best = exact_maximum(circuit, cut)
    if highest < 0:
        raise NoWorldError
    return restricted(circuit, best)


def with_theory(circuit: Circuit, theory: Theory) -> Circuit:
    """The circuit with a theory's cuts made, and its weights as the prior."""
    for cut in theory.cuts:
        circuit = after_cut(circuit, cut)
    if theory.weights.any():
        circuit = replace(circuit, log_prior=circuit.log_prior + weighted_counts(circuit, theory.weights))
    return circuit


def surviving(circuit: Circuit, cuts: Iterable[Cut]) -> Ints:
    """The positions of the options that some cuts leave. A constant term of a cut changes none, and may be left out."""
    numbered = replace(circuit, log_prior=np.arange(circuit.option_count, dtype=float))
    for cut in cuts:
        numbered = restricted(numbered, exact_maximum(numbered, cut)[1])
    return numbered.log_prior.astype(int)


def used(circuit: Circuit, allowed: Bools) -> Bools:
    """The options of the worlds that take only allowed ones."""
    kept = np.ones_like(allowed) if allowed.all() else maximum(circuit, np.where(allowed, 0, -np.inf))[0] == 0
    flows = kept.astype(float)
    for layer, inflows in downward(circuit, flows):
        flows[layer.options] *= inflows > 0
    return flows > 0


def restricted(circuit: Circuit, allowed: Bools) -> Circuit:
    """The circuit of the worlds that take only allowed options."""
    kept = used(circuit, allowed)
    if kept.all():
        return circuit
    if not kept.any():
        raise NoWorldError
    before = np.concatenate([[0], np.cumsum(kept)])
    choices = np.diff(before[circuit.starts]) > 0
    tables = [
        replace(
            table,
            options=slice(int(before[table.options.start]), int(before[table.options.stop])),
            columns=table.columns[:, kept[table.options]],
        )
        for table in circuit.tables
    ]
    return replace(
        circuit,
        starts=before[circuit.starts][np.append(choices, True)],
        layer_starts=np.unique(np.concatenate([[0], np.cumsum(choices)])[circuit.layer_starts]),
        log_size=circuit.log_size[kept],
        log_prior=circuit.log_prior[kept],
        counts=circuit.counts[kept],
        children=circuit.children[kept][:, choices],
        tables=tuple(table for table in tables if table.options.stop > table.options.start),
    )


def avoiding(engine: Engine, counts: Floats) -> Engine:
    """The engine of the worlds in which the counts that are marked with 1 are 0."""
    allowed = engine.counts @ counts == 0
    if not isinstance(engine, Contraction):
        return restricted(listed(engine), allowed)
    fewer = replace(
        engine, log_size=np.where(allowed, engine.log_size, -np.inf), listing=partial(_listed_avoiding, engine, counts)
    )
    if not fewer.possible.any():
        raise NoWorldError
    return fewer


def _listed_avoiding(contraction: Contraction, counts: Floats) -> Circuit:
    return listed(avoiding(contraction.listed, counts))


def first_options(circuit: Circuit, marked: Bools) -> Ints:
    """The first marked option of each choice. Every choice must have one."""
    options = np.flatnonzero(marked)
    return options[np.searchsorted(options, circuit.starts[:-1])]


def relative(circuit: Circuit, scores: Numbers, chosen: Ints) -> tuple[Numbers, Any]:
    """Each option's total less that of the `chosen` option of its choice, and the score of the world of chosen options.

    All choices below take their chosen options. Along any world, the first sum to its score less the second.
    """
    totals, values = upward(circuit, scores, lambda layer, own: own[chosen[layer.choices] - layer.options.start])
    return totals - values[circuit.owner], values[-1]


def weighted_counts(engine: Engine, weights: Numbers) -> Floats:
    """The log factor that weights of counts give each option.

    Weights that are fractions may be huge and cancel. They are summed exactly, and only differences are rounded.
    """
    if weights.dtype != object or not isinstance(circuit := engine, Circuit):
        return engine.counts @ np.asarray(weights, float)  # type: ignore[no-any-return]
    exact = fractions(weights)
    denominator = math.lcm(*(weight.denominator for weight in exact))
    totals, values = maximum(circuit, product(circuit.counts, integers(exact * denominator)))
    log_factors = np.array((totals - values[circuit.owner]) / denominator, float)
    log_factors[circuit.root] += np.clip(values[-1] / denominator, -_LARGEST_LOG_SCALE, _LARGEST_LOG_SCALE)
    return log_factors
