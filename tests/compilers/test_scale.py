"""Bases far past 2^n, against closed forms; and what is refused."""

import gc
import math
import random
import weakref

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

import maxent_cvx as mx


def binary_entropy(p):
    return -p * math.log(p) - (1 - p) * math.log(1 - p)


def markov_chain(length, stay="0.9"):
    return "(a0)[0.5]" + "".join(f"(a{n + 1} | a{n})[{stay}] (!a{n + 1} | !a{n})[{stay}]" for n in range(length))


@pytest.mark.parametrize("stay", ["0.99", "0.99, 0.995"])
def test_a_long_chain_and_queries_between_its_ends(stay):
    model = mx.solve(mx.parse(markov_chain(300, stay)))
    assert model.entropy == pytest.approx(math.log(2) + 300 * binary_entropy(0.99))
    assert model.query("a300 | a0") == pytest.approx((1 + 0.98**300) / 2, abs=1e-10)
    assert model.query("a300 <=> a0") == pytest.approx((1 + 0.98**300) / 2, abs=1e-10)
    assert model.query("; ".join(f"a{n}" for n in range(100, 200))) == pytest.approx(1 - 0.5 * 0.99**99)


def test_thousands_of_tables_that_are_planned_together():
    """In a Bayesian network with known marginals, each rule's entropy is that of its table."""
    rng = random.Random(0)
    marginals, rules, entropy = [0.3], ["(a0)[0.3]"], binary_entropy(0.3)
    for child in range(1, 2000):
        parent = rng.randrange(max(0, child - 40), child)
        given, otherwise, mass = rng.randint(1, 9) / 10, rng.randint(1, 9) / 10, marginals[parent]
        rules += [f"(a{child} | a{parent})[{given}]", f"(a{child} | !a{parent})[{otherwise}]"]
        marginals.append(mass * given + (1 - mass) * otherwise)
        entropy += mass * binary_entropy(given) + (1 - mass) * binary_entropy(otherwise)
    rng.shuffle(rules)
    model = mx.solve(mx.parse("\n".join(rules)))
    assert model.entropy == pytest.approx(entropy)
    assert [model.query(f"a{at}") for at in range(0, 2000, 97)] == pytest.approx(marginals[::97])


@pytest.mark.parametrize("seed", range(20))
def test_the_order_for_thin_graphs_changes_no_answer(seed, monkeypatch):
    kb = mx.parse(
        mx.bench.generate("band", atoms=10, width=3 + seed % 3, rules=14, seed=seed) + "(a2; a3)[1]" * (seed % 2)
    )
    monkeypatch.setattr("maxent_cvx.compilers.ordering._MANY_VARIABLES", 1)
    thin, listed = (mx.solve(kb, formulation=name, repair=True) for name in ("factored", "worlds"))
    assert thin.entropy == pytest.approx(listed.entropy)
    assert thin.query(kb.queries[0]) == pytest.approx(listed.query(kb.queries[0]))


def test_a_model_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        model = mx.solve(mx.parse(markov_chain(5)))
        model.query("a5")
        circuit = weakref.ref(model.program.circuit)
        del model
        assert circuit() is None
    finally:
        gc.enable()


def test_thousands_of_observations_do_not_underflow():
    rules = "(c)[0.5]" + "".join(f"(e{n} | c)[0.01] (e{n} | !c)[0.010001]" for n in range(400))
    model, seen = mx.solve(mx.parse(rules)), ", ".join(f"e{n}" for n in range(400))
    assert model.query(f"c | {seen}") == pytest.approx(1 / (1 + 1.0001**400))
    assert model.given(seen).query("c") == pytest.approx(1 / (1 + 1.0001**400))


@pytest.mark.parametrize(("connective", "models"), [("({})", 2**100 - 1), ("one_of({})", 100)])
def test_a_wide_formula_costs_a_chain(connective, models):
    wide = connective.format((", " if models == 100 else "; ").join(f"a{n}" for n in range(100)))
    model = mx.solve(mx.parse(f"({wide})[0.4]"))
    assert model.program.circuit.option_count < 5000
    expected = binary_entropy(0.4) + 0.4 * math.log(models) + 0.6 * math.log(2**100 - models)
    assert model.entropy == pytest.approx(expected)


def test_only_rows_that_survive_the_hard_formulas_are_built():
    exclusive = "".join(f"(a{n}, a{m})[0]" for n in range(40) for m in range(n))
    model = mx.solve(mx.parse(exclusive + "(a0)[0.5]"), formulation="factored")
    assert model.query("a1") == pytest.approx(0.5 / 40)


def test_a_billion_individuals_with_an_exception():
    kb = mx.parse("P = {anna}\ncold(P), fever(P)\n(fever(X) | cold(X))[0.9] <X != anna> (cold(anna))[0.2]")
    model, one = mx.solve(kb.resized(P=10**9 + 1)), mx.solve(mx.parse("(fever | cold)[0.9]"))
    assert model.formulation == "lifted"
    assert model.entropy == pytest.approx(10**9 * one.entropy + binary_entropy(0.2) + math.log(2), rel=1e-13)
    assert model.query("cold(_P5), cold(_P777) | cold(anna)") == pytest.approx(one.query("cold") ** 2)


def test_interacting_individuals_against_the_counting_formula():
    n = 300
    kb = mx.parse(
        f"P = {{p1..p{n}}}\ns(P), f(P, P)\n(f(X,Y) | f(Y,X))[1] (s(X))[0.3] (s(X) | f(X,Y), s(Y))[0.4] <X != Y>"
    )
    model = mx.solve(kb)
    assert model.certificate.residual < 1e-9
    alone, together = (math.log(model.weights[rule]) for rule in kb.rules[1:])
    k = np.arange(n + 1)
    scores = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) + alone * (k - 0.3 * n)
    pairs = {1.2: k * (k - 1) / 2, -0.4: k * (n - k), 0: (n - k) * (n - k - 1) / 2}
    scores += sum(number * np.logaddexp(0, together * effect) for effect, number in pairs.items())
    p = np.exp(scores - logsumexp(scores))
    assert p @ k / n == pytest.approx(0.3)
    assert model.entropy == pytest.approx(logsumexp(scores) + n * math.log(2))
    assert model.query("s(p1), s(p2)") == pytest.approx(p @ (k * (k - 1)) / (n * (n - 1)))
    world = model.sample(1, seed=0)
    assert not world.satisfy("f(p1,Y), !f(Y,p1)").any()


def test_instances_are_grouped_by_value():
    kb = mx.parse("P = {anna, bob, p1..p98}\ncold(P)\n(cold(anna))[0.9] (cold(bob))[0.1] (cold(X))[0.1] <X != anna>")
    model = mx.solve(kb, "grounding")
    assert [(round(group.value, 9), group.count) for group in model.instances("cold(X)")] == [(0.9, 1), (0.1, 99)]
    assert model.query("cold(X)") is None
    assert model.query("cold(X) <X != anna>") == pytest.approx(0.1)
    assert list(model.marginals()) == ["cold(anna)", "cold(bob)", "cold(p1)"]


def test_the_same_seed_gives_the_same_samples():
    model = mx.solve(mx.parse(markov_chain(30)))
    assert list(model.sample(5, seed=1)) == list(model.sample(5, seed=1)) != list(model.sample(5, seed=2))


def test_auto_says_why_and_lifted_hands_on_what_it_cannot_lift():
    kb = mx.parse("P = {a, b, c}\nr(P, P)\n(r(X,Z) | r(X,Y), r(Y,Z))[0.8]")
    program = mx.compile(kb, formulation="lifted")
    assert program.formulation == "factored"
    assert "more than two variables" in program.reason


@pytest.mark.parametrize(
    ("people", "formulation", "mentions"),
    [
        (6, "worlds", "68,719,476,736 possible worlds.*--limit worlds"),
        (7, "auto", r"width \d+.*--limit options(.|\n)*r\(X,Z\) \| r\(X,Y\), r\(Y,Z\)\)\[0.8\] on line 4"),
        (40, "auto", r"width of at least(.|\n)*on line 4"),
        (1000, "auto", "--limit instances"),
    ],
)
def test_refusals_give_the_size_the_limit_and_the_cause(people, formulation, mentions):
    kb = mx.parse(f"P = {{p1..p{people}}}\nr(P, P)\n(r(X,X))[0.5]\n(r(X,Z) | r(X,Y), r(Y,Z))[0.8]")
    with pytest.raises(mx.TooLargeError, match=mentions):
        mx.solve(kb, formulation=formulation)


def test_the_time_limit():
    with pytest.raises(mx.SolverError) as caught:
        mx.solve(mx.parse("(a)[0.3] (a, b)[0.2999999]"), solver="gis", max_iters=10**9, time_limit=0.2)
    assert caught.value.status == "limit"


def test_a_premise_that_a_population_makes_astronomically_rare():
    rules = "(r(X,Y), p(Y))[0.8] (p(X) => !r(X,Y) | p(a))[0.7] <X != Y>"
    model = mx.solve(mx.parse("P = {a, p1..p99}\np(P), r(P, P)\n" + rules))
    assert model.query("p(a)") < 1e-300
    assert model.query("(p(X) => !r(X,Y) | p(a)) <X != Y>") == pytest.approx(0.7)
    assert model.query("r(X,Y), p(Y)") == pytest.approx(0.8)
