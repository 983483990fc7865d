"""The passes, against sums over every world of random circuits."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse import csr_array

import maxent_cvx as mx
from maxent_cvx.circuits.arithmetic import digits, reals
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.passes import Flow, log_sum, maximum
from maxent_cvx.circuits.support import exact_maximum, relative, restricted, weighted_counts

seeds = pytest.mark.parametrize("seed", range(8))


def random_circuit(seed):
    """Three layers of 2, 2 and 1 choices. An option enters choices of the layer below up to twice."""
    rng = np.random.default_rng(seed)
    starts = np.concatenate([[0], np.cumsum(rng.integers(1, 4, 5))])
    children = np.zeros((starts[-1], 5))
    for options, below in [(range(starts[2], starts[4]), [0, 1]), (range(starts[4], starts[5]), [2, 3])]:
        for option in options:
            children[option, rng.choice(below)] = rng.integers(1, 3) if below[0] == 0 else 1
        children[options[0], below] = 1
    counts = csr_array(rng.integers(0, 3, (starts[-1], 3)).astype(float))
    zeros = np.zeros(starts[-1])
    return Circuit(
        "factored",
        zeros,
        zeros,
        counts,
        starts=starts,
        layer_starts=np.array([0, 2, 4, 5]),
        children=csr_array(children),
    ), rng


def worlds(circuit, choice=None):
    """For each world below a choice, how often it takes each option."""
    choice, found = circuit.choice_count - 1 if choice is None else choice, []
    for option in range(*circuit.starts[choice : choice + 2]):
        entered = np.repeat(range(circuit.choice_count), circuit.children[[option]].toarray()[0].astype(int))
        for below in itertools.product(*(worlds(circuit, child) for child in entered)):
            found.append(np.eye(circuit.option_count)[option] + sum(below))
    return np.array(found)


@seeds
def test_log_sum_and_maximum_are_over_all_worlds(seed):
    circuit, rng = random_circuit(seed)
    scores = rng.normal(size=(circuit.option_count, 100))
    totals = worlds(circuit) @ scores
    assert log_sum(circuit, scores)[1][-1] == pytest.approx(np.logaddexp.reduce(totals))
    assert log_sum(circuit, scores[:, 0])[1][-1] == pytest.approx(np.logaddexp.reduce(totals[:, 0]))
    assert maximum(circuit, scores)[1][-1] == pytest.approx(totals.max(axis=0))


@seeds
def test_a_flow_has_the_moments_of_its_worlds(seed):
    circuit, rng = random_circuit(seed)
    scores, taken = rng.normal(size=circuit.option_count), worlds(circuit)
    p = np.exp(taken @ scores) / np.exp(taken @ scores).sum()
    flow, counts = Flow(circuit, scores), taken @ circuit.counts
    assert flow.flows == pytest.approx(p @ taken)
    assert np.exp(flow.log_flows) == pytest.approx(p @ taken)
    assert flow.expected == pytest.approx(p @ counts)
    assert flow.entropy == pytest.approx(-p @ np.log(p))
    assert flow.covariance(np.eye(3)) == pytest.approx(np.cov(counts.T, aweights=p, bias=True))


@seeds
def test_the_same_passes_run_in_many_digits(seed):
    circuit, rng = random_circuit(seed)
    weights, taken = [Fraction(int(n), 7) for n in rng.integers(1, 20, circuit.option_count)], worlds(circuit)
    masses = [np.prod([weight ** int(n) for weight, n in zip(weights, world, strict=True)]) for world in taken]
    expected = np.array(masses, object) @ (taken @ circuit.counts).astype(int).astype(object) / sum(masses)
    with digits(60):
        errors = Flow(circuit, np.log(reals(weights))).expected - reals(expected)
        assert max(abs(float(error)) for error in errors) < 1e-55


def test_deep_thin_circuits_give_the_same_by_triangular_solves():
    circuit = mx.compile(mx.parse(mx.bench.generate("chain", atoms=400)), formulation="factored").circuit
    scores, weights = np.sin(np.arange(circuit.option_count)), np.cos(np.arange(circuit.counts.shape[1]))
    triangular, by_layers = Flow(circuit, scores), Flow(circuit, scores)
    by_layers.__dict__["_triangular"] = None
    assert triangular._triangular is not None
    assert triangular.covariance(weights) == pytest.approx(by_layers.covariance(weights))


@seeds
def test_masses_below_the_range_of_floats_keep_their_logarithms(seed):
    circuit, rng = random_circuit(seed)
    scores, taken = 2000 * rng.normal(size=circuit.option_count), worlds(circuit)
    log_p = taken @ scores - np.logaddexp.reduce(taken @ scores)
    for option in range(circuit.option_count):
        using = taken[:, option] > 0
        wanted = np.logaddexp.reduce(log_p[using] + np.log(taken[using, option]))
        assert Flow(circuit, scores).log_mass(np.array([option])) == pytest.approx(wanted, abs=1e-9)


@seeds
def test_whole_numbers_of_any_size_stay_exact(seed):
    circuit, _ = random_circuit(seed)
    cut = {0: 10**30, 1: -(10**30) + 1, 2: -3}
    values = (worlds(circuit) @ circuit.counts).astype(int).astype(object) @ np.array(list(cut.values()), object)
    top, best = exact_maximum(circuit, cut)
    assert top == values.max()
    assert len(worlds(restricted(circuit, best))) == np.count_nonzero(values == top)


@seeds
def test_rewritten_scores_keep_the_score_of_each_world(seed):
    circuit, rng = random_circuit(seed)
    scores, taken = rng.normal(size=circuit.option_count), worlds(circuit)
    changes, first = relative(circuit, scores, circuit.starts[:-1])
    assert taken @ changes + first == pytest.approx(taken @ scores)
    weights = np.array([Fraction(1, 3), Fraction(-5, 2), Fraction(2)])
    assert taken @ weighted_counts(circuit, weights) == pytest.approx(taken @ circuit.counts @ weights.astype(float))
