"""The limit `memory` refuses a job before its memory is taken, and its estimate is within a factor of two."""

import itertools
import tracemalloc

import pytest

import maxent_cvx as mx


def pairs(atoms):
    return mx.parse(" ".join(f"(a{i} | a{j})[0.55]" for i, j in itertools.combinations(range(atoms), 2)))


def peak(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def jobs():
    wide = mx.parse(mx.bench.generate("random", atoms=36, seed=0))
    flat = mx.parse(mx.bench.generate("random", atoms=17, seed=1))
    birds, cold = mx.solve(mx.load("examples/birds.kb")), mx.solve(mx.load("examples/cold.kb").resized(Person=400))
    return {
        "pairs": lambda: mx.solve(pairs(15)),
        "factored": lambda: mx.solve(wide),
        "worlds": lambda: mx.solve(flat, formulation="worlds"),
        "many samples": lambda: birds.sample(500_000),
        "large samples": lambda: cold.sample(5),
        "the most probable world": cold.most_probable,
    }


@pytest.mark.parametrize("name", jobs())
def test_the_estimate_is_within_a_factor_of_two(name):
    job = jobs()[name]
    taken = peak(job)
    with mx.limit(memory=2 * taken):
        job()

    def refused():
        with mx.limit(memory=taken / 2), pytest.raises(mx.TooLargeError, match="The limit 'memory'"):
            job()

    assert peak(refused) < taken / 2


def test_a_dense_base_is_refused_at_once_with_the_rules_that_cause_it():
    def refused():
        with mx.limit(memory=1e8), pytest.raises(mx.TooLargeError, match=r"(?s)'memory'.*The rules that cause it"):
            mx.solve(pairs(27))

    assert peak(refused) < 2e7
