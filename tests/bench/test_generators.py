import itertools
import re

import numpy as np
import pytest
from scipy.optimize import linprog

import maxent_cvx as mx
from maxent_cvx.bench.generators import GENERATORS, generate

SMALL = {
    "random": {"atoms": 6},
    "band": {"atoms": 7, "width": 3},
    "chain": {"atoms": 5},
    "grid": {"side": 3},
    "redundant": {"atoms": 5},
    "deterministic": {"atoms": 7},
    "hidden": {"atoms": 6},
    "extreme": {"atoms": 4},
    "relational": {"people": 2},
    "averaging": {"people": 2},
}


def has_model(text):
    """By a linear program over all worlds."""
    A = mx.compile(mx.parse(text), presolve="none").A.toarray()
    ones = np.ones((1, A.shape[1]))
    return linprog(0 * ones[0], A_eq=np.vstack([A, ones]), b_eq=[0] * len(A) + [1]).status == 0


def test_every_family_is_tested():
    assert set(GENERATORS) == {*SMALL, "cold", "inconsistent", "intervals"}


@pytest.mark.parametrize("family", SMALL)
def test_a_family_is_consistent_and_follows_its_seed(family):
    texts = [generate(family, seed=seed, **SMALL[family]) for seed in range(6)]
    assert len(set(texts)) == 6 and texts[3] == generate(family, seed=3, **SMALL[family])
    for text in texts:
        assert has_model(text)
        assert mx.solve(mx.parse(text)).status == "optimal"


@pytest.mark.parametrize(("atoms", "rules"), [(1, 1), (2, 3), (3, 7), (4, 14), (5, 25)])
def test_rounding_keeps_the_fullest_random_bases_consistent(atoms, rules):
    assert all(has_model(generate("random", atoms=atoms, rules=rules, seed=seed)) for seed in range(12))
    with pytest.raises(mx.InputError, match=f"room for {rules} "):
        generate("random", atoms=atoms, rules=rules + 1)


def test_a_band_stays_within_its_width():
    kb = mx.parse(generate("band", atoms=40, width=4, rules=70))
    places = [[int(word) for word in re.findall(r"a(\d+)", str(rule))] for rule in kb]
    assert len(kb) == 70 and max(max(found) - min(found) for found in places) == 3


def test_a_third_of_the_redundant_rules_say_nothing_new():
    A = mx.compile(mx.parse(generate("redundant", atoms=5))).A.toarray()
    assert (len(A), np.linalg.matrix_rank(A)) == (12, 8)


def test_some_intervals_are_attained_and_some_are_slack():
    model = mx.solve(mx.parse(generate("intervals", atoms=10)))
    assert {weight == 1 for weight in model.weights.values()} == {True, False}


def test_hidden_null_worlds_are_not_declared():
    kb = mx.parse(generate("hidden", atoms=6))
    assert mx.compile(kb, presolve="declared").A.shape[1] == 64
    assert mx.compile(kb, presolve="full").A.shape[1] == 64 * 3 // 4 // 2


def test_the_cold_has_a_model_for_a_thousand_people():
    assert mx.solve(mx.parse(generate("cold", people=1000))).query("cold(p7)") == pytest.approx(0.01)


def test_inconsistent_bases_have_no_model():
    for seed, exponent in itertools.product(range(3), (1, 3, 8)):
        text = generate("inconsistent", atoms=4, exponent=exponent, seed=seed)
        assert exponent == 8 or not has_model(text)  # floats cannot see the narrowest miss
        with pytest.raises(mx.InconsistentError):
            mx.solve(mx.parse(text))


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("chian", {}, "nearest known name is 'chain'"),
        ("chain", {"size": 3}, "takes atoms, seed"),
        ("chain", {"atoms": 0}, "at least 1"),
        ("random", {"atoms": "8"}, "whole number"),
        ("nowhere:family", {}, "cannot import"),
    ],
)
def test_bad_parameters(name, parameters, message):
    with pytest.raises(mx.InputError, match=message):
        generate(name, **parameters)


def test_a_huge_size_is_refused_at_once():
    with pytest.raises(mx.TooLargeError):
        generate("grid", side=10**6)
