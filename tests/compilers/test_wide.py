"""Bases and formulas that are too wide to list, against closed forms."""

import itertools
import math
import random
import sys

import numpy as np
import pytest
from pytest import approx

import maxent_cvx as mx
from maxent_cvx.networks import WeightedFormula


def everyone_with_everyone(atoms, probability=0.5):
    return " ".join(f"(a{i} | a{j})[{probability}]" for i, j in itertools.combinations(range(atoms), 2))


def test_values_that_no_rule_tells_apart_are_merged():
    rules = "(a=v1 | b=v1)[0.3] (b=v2 | c=v1)[0.3] (c=v2 | a=v2)[0.3]"
    kb = mx.parse("".join(f"{name} in {{v1..v1000}}\n" for name in "abc") + rules)
    model = mx.solve(kb)
    # By the definition: a world's weight is a product over the rules, and three classes of values stand for all.
    sizes, weights = np.array([1, 1, 998]), np.ones((3, 3, 3))
    a, b, c = np.indices(weights.shape)
    for (then, premise), alpha in zip(
        [(a == 0, b == 0), (b == 1, c == 0), (c == 1, a == 1)], model.weights.values(), strict=True
    ):
        weights *= np.where(premise, alpha ** (then - 0.3), 1)
    p = weights * sizes[a] * sizes[b] * sizes[c]
    p /= p.sum()
    assert p[0, 0].sum() / p[:, 0].sum() == approx(0.3)
    assert model.query("a=v500, b=v1") == approx(p[2, 0].sum() / 998)
    assert model.marginals()["c=v77"] == approx(p[:, :, 2].sum() / 998)
    assert len({world["a"] for world in model.sample(3000, seed=0)}) > 900
    assert mx.compile(kb, formulation="factored").A.shape[1] < 10_000


@pytest.mark.parametrize(
    "conflict",
    [
        "(a1)[0.7] (a1, a2)[0.8]",
        "(b1)[0.9] (b2 | b1)[0.9] (b3 | b2)[0.9] (b3)[0.1] (a1 | b1)[0.5]",
        "(b | a1)[1] (a1)[0.5] (b)[0.2]",
    ],
)
def test_a_narrow_conflict_counts_in_a_base_that_is_too_wide(conflict):
    with pytest.raises(mx.InconsistentError) as error:
        mx.solve(mx.parse(f"{conflict} {everyone_with_everyone(40)}"))
    assert len(error.value.rules) <= 4
    assert not mx.check(mx.KnowledgeBase(error.value.rules), formulation="worlds", violation=False)


def test_a_conflict_of_many_rules_is_proved_on_dense_tables():
    """With P(aᵢ) = 1/2 and P(aᵢ | aⱼ) = x, the variance of their sum is negative below x = (n − 2) / (2n − 2)."""
    facts = " ".join(f"(a{i})[0.5]" for i in range(16))
    program = mx.solve(mx.parse(f"{facts} {everyone_with_everyone(16, 0.48)}")).program
    assert "dense" in program.reason
    kb = mx.parse(f"{facts} {everyone_with_everyone(16, 0.46)}")
    with mx.limit(options=2**15), pytest.raises(mx.InconsistentError):
        type(program).of(kb, program.semantics, program.settings).solve()


def gates(inputs, count, seed=0):
    """Each gate is a function of earlier ones, so there is one model for each assignment to the inputs."""
    rng, atoms = random.Random(seed), [mx.Atom(f"x{at}") for at in range(inputs + count)]
    return [mx.Iff(atoms[at], mx.And(*rng.sample(atoms[:at], 2))) for at in range(inputs, len(atoms))]


@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
def test_ganak_counts_what_tables_refuse(scale):
    weights = {f"{sign}x{at}": scale * weight for at in range(10) for sign, weight in [("", at), ("!", 2)]}
    on_tables = WeightedFormula(gates(10, 20), weights)
    expected = on_tables.query("x25 | x3; x4"), on_tables.given("x29").marginals()
    with mx.limit(options=4):
        counted = WeightedFormula(gates(10, 20), weights)
        assert counted.formulation == "ganak"
        assert counted.log_z == approx(sum(math.log(scale * (at + 2)) for at in range(10)))
        assert counted.query("x25 | x3; x4") == approx(expected[0])
        assert counted.given("x29").marginals() == approx(expected[1])
        assert counted.query("x1 | x0") is None


def test_without_ganak_the_refusal_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyganak", None)
    with mx.limit(options=4), pytest.raises(mx.TooLargeError, match=r"\[counting\]"):
        WeightedFormula(gates(10, 20)).count()


def test_bounds_on_a_long_chain_are_frechets():
    """Given a₂, nothing more is known of a₁ and a₃ together."""
    rules = " ".join(f"(a{i + 1} | a{i})[0.8] (a{i + 1} | !a{i})[0.2]" for i in range(600))
    assert tuple(mx.bounds(mx.parse(f"(a0)[0.5] {rules}"), "a302 | a300")) == approx((0.6, 1), abs=1e-8)
    assert tuple(mx.bounds(mx.parse(f"(a0)[0.5] {rules}"), "a303 | a300")) == approx((0.4, 1), abs=1e-8)
