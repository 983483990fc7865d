"""Lifted counters, cohorts of facts and expanded sorts, against ground circuits and closed forms."""

import functools
import math
import random

import numpy as np
import pytest
import random_bases
from pytest import approx
from scipy.special import gammaln, logsumexp
from scipy.stats import binom

import maxent_cvx as mx
from maxent_cvx.compilers.lifted import clusters, planner
from maxent_cvx.networks import MarkovLogic

PEOPLE = "P = {a, b, c, d}\np(P), q(P), r(P, P), s(P, P), g"
FORMULAS = ["p(X)", "q(X)", "g", "r(X,Y)", "p(Y)", "s(X,Y)", "p(a)", "q(b)", "r(a,X)"]
BODIES = ["r(X,Z)", "r(X,Z), p(Z)", "r(X,Z) => q(Z)", "s(X,Z), !p(Z)", "p(Z)", "q(Z); g", "p(Z), q(X)", "Q W: r(Z,W)"]


def random_network(seed):
    rng = random.Random(seed)
    atoms = rng.sample(FORMULAS, 4) + [random_bases.quantified(rng, rng.choice(BODIES), 4) for _ in range(3)]
    weights = [math.inf if rng.random() < 0.15 else rng.uniform(-1, 1) for _ in range(3)]
    formulas = [(weight, random_bases.formula(rng, atoms, 1)) for weight in weights]
    formulas += [(rng.uniform(-1, 1), f"p({name}) => q({name})") for name in rng.sample("abcd", rng.choice([0, 0, 3]))]
    queries = [random_bases.formula(rng, atoms, 1).replace("X", "d").replace("Y", "c") for _ in range(3)]
    return MarkovLogic(PEOPLE, formulas), queries


@pytest.fixture(params=["first", "last"])
def layout(request, monkeypatch):
    """Take the first layout that is planned, which searches, or the last, which masks, pools and fans."""
    monkeypatch.setattr(planner, "_FEW_WITH_FACTS", 0)
    if request.param == "last":
        sizes = iter(range(10**9, 0, -1))
        monkeypatch.setattr(clusters, "_size", lambda *_: next(sizes))
    else:
        monkeypatch.setattr(clusters, "_size", lambda *_: 0)


@pytest.mark.usefixtures("layout")
@pytest.mark.parametrize("seed", range(40))
def test_every_layout_agrees_with_the_ground_circuit(seed):
    model, queries = random_network(seed)
    lifted, ground = model.compile("lifted"), model.compile("factored")
    assert lifted.log_z == approx(ground.log_z, abs=1e-9)
    if not ground.possible:
        return
    assert lifted.entropy == approx(ground.entropy, abs=1e-9)
    assert lifted.most_probable()[1] == approx(ground.most_probable()[1], abs=1e-9)
    size = 2000
    worlds = lifted.sample(size, seed)
    for count in model.theory.forbidden:
        assert not worlds.count(count).any()
    for query in queries:
        p = ground.query(query)
        assert worlds.satisfy(query).mean() == approx(p, abs=5 * math.sqrt(abs(p * (1 - p)) / size) + 2 / size)


@pytest.mark.usefixtures("layout")
def test_most_random_networks_are_lifted():
    """Else the comparison above would be of ground circuits with themselves."""
    networks = [random_network(seed)[0].compile("lifted") for seed in range(40)]
    assert sum(network.possible and bool(network.weighted.engine.groups) for network in networks) >= 25


def log_choose(n, k):
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def log_weights(model):
    return [math.log(weight) for rule, weight in model.weights.items() if not rule.deterministic]


HEREDITY = """parent(P, P), ill(P)
(parent(X,X))[0] (forall X: exists<=2 Y: parent(Y,X))[1]
(ill(X) | parent(Y,X), ill(Y))[0.5] <X != Y> (ill(X))[0.1]"""


@pytest.mark.parametrize("n", [4, 1000])
def test_at_most_two_parents_against_the_counting_formula(n):
    model = mx.solve(mx.parse(f"P = {{p1..p{n}}}\n{HEREDITY}"), formulation="lifted")
    inherited, alone = log_weights(model)
    k = np.arange(n + 1.0)

    def parents(ill, healthy, weight):
        """The weights of having no, one and two parents among so many others."""
        two = (ill * (ill - 1) * weight**2 + healthy * (healthy - 1)) / 2 + ill * healthy * weight
        return np.array([np.ones(n + 1), ill * weight + healthy, two])

    of_ill = parents(np.maximum(k - 1, 0), n - k, math.exp(inherited / 2))
    of_healthy = parents(k, np.maximum(n - k - 1, 0), math.exp(-inherited / 2))
    scores = log_choose(n, k) + alone * (k - 0.1 * n)
    scores += k * np.log(of_ill.sum(axis=0)) + (n - k) * np.log(of_healthy.sum(axis=0))
    p = np.exp(scores - logsumexp(scores))
    both = of_ill[2] / of_ill.sum(axis=0), of_healthy[2] / of_healthy.sum(axis=0)
    assert p @ k / n == approx(0.1)
    assert model.entropy == approx(logsumexp(scores), rel=1e-11)
    assert model.query("exists=2 Y: parent(Y,p1)") == approx(p @ (k * both[0] + (n - k) * both[1]) / n)
    assert model.query("forall X: exists=2 Y: parent(Y,X)") == approx(p @ (both[0] ** k * both[1] ** (n - k)))


def test_samples_keep_to_a_restriction():
    model = mx.solve(mx.parse(f"P = {{p1..p200}}\n{HEREDITY}"))
    worlds = model.sample(50, seed=0)
    parents = worlds.arrays["parent"].sum(axis=1)
    assert parents.max() == 2
    assert not worlds.arrays["parent"].diagonal(axis1=1, axis2=2).any()
    assert (parents == 2).mean() == approx(model.query("exists=2 Y: parent(Y,X)"), abs=0.005)


def test_an_observed_parent():
    model = mx.solve(mx.parse(f"P = {{p1..p300}}\n{HEREDITY}"))
    seen = "parent(p2,p1), ill(p2), exists=1 Y: parent(Y,p1)"
    assert model.given(seen).query("ill(p1)") == approx(model.query(f"ill(p1) | {seen}"))


@pytest.mark.parametrize(("n", "k"), [(100, 10), (20_000, 10_100), (1000, 998), (10**9, 3), (10**6, 10**6 - 2)])
def test_a_unary_count_is_a_binomial_tail(n, k):
    share = k / n
    model = MarkovLogic(f"P = {{p1..p{n}}}  c(P)", [(math.log(share / (1 - share)), "c(X)")])
    assert model.query(f"exists>={k} X: c(X)") == approx(binom.sf(k - 1, n, share), rel=1e-6)
    assert model.query(f"exists={k} X: c(X) | c(p1)") == approx(binom.pmf(k - 1, n - 1, share), rel=1e-6)


def test_a_count_that_rounding_would_spoil_is_withheld():
    model = MarkovLogic("P = {p1..p1000000000}  c(P)", [(20, "c(X)")])
    with pytest.raises(mx.SolverError, match="rounding"):
        model.query("exists=2 X: !c(X)")


def test_a_count_of_those_with_a_count():
    model = MarkovLogic("P = {p1..p500}  r(P, P)", [(math.log(0.004 / 0.996), "r(X,Y)")])
    popular = binom.sf(2, 500, 0.004)
    assert model.query("exists<=160 X: exists>=3 Y: r(Y,X)") == approx(binom.cdf(160, 500, popular))
    assert model.query("exists<=2 X: exists>=8 Y: r(Y,X)") == approx(binom.cdf(2, 500, binom.sf(7, 500, 0.004)))


COLD = "cold(P), meets(P, P) (meets(X,Y) | meets(Y,X))[1] (meets(X,X))[0] (cold(X) | meets(X,Y), cold(Y))[0.3] <X != Y>"


def test_facts_about_many_individuals_against_the_counting_formula():
    n, stated = 60, [round(0.1 + at / 200, 3) for at in range(40)]
    facts = "".join(f"(cold(p{at + 1}))[{x}]" for at, x in enumerate(stated))
    model = mx.solve(mx.parse(f"P = {{p1..p{n}}}\n{COLD}{facts}"))
    assert model.program.circuit.option_count < 5000
    together, *own = log_weights(model)
    k = np.arange(n + 1)
    pairs = {1.4: k * (k - 1) / 2, -0.3: k * (n - k), 0: (n - k) * (n - k - 1) / 2}
    scores = sum(number * np.logaddexp(0, together * effect) for effect, number in pairs.items())
    cells = [np.exp([-x * weight, (1 - x) * weight]) for x, weight in zip(stated, own, strict=True)] + [[1, 1]] * 20

    def log_z(cells):
        return logsumexp(scores, b=functools.reduce(np.convolve, cells, [1.0]))

    assert model.entropy == approx(log_z(cells), rel=1e-11)
    ill = [[0, cell[1]] for cell in cells]
    assert math.exp(log_z(ill[:1] + cells[1:]) - log_z(cells)) == approx(stated[0])
    assert model.query("cold(p1), cold(p2)") == approx(math.exp(log_z(ill[:2] + cells[2:]) - log_z(cells)))
    assert model.sample(4000, seed=0).arrays["cold"].mean(axis=0)[:40] == approx(stated, abs=0.03)


@pytest.mark.parametrize("rule", ["r(X,Y), p(X), q(Y)", "p(X), exists=2 Y: r(X,Y), q(Y)"])
def test_facts_about_holders_against_the_counting_formula(rule):
    n, facts = 40, np.linspace(-1, 1, 25)
    formulas = [(0.3, rule), *((weight, f"p(p{at + 1})") for at, weight in enumerate(facts))]
    model = MarkovLogic(f"P = {{p1..p{n}}}  p(P), q(P), r(P, P)", formulas)
    # Given the k individuals with q, the holders are independent.
    k = np.arange(n + 1)[:, None]
    gain = 1 + math.expm1(0.3) * binom.pmf(2, k, 0.5) if "exists" in rule else ((1 + math.exp(0.3)) / 2) ** k
    holders = np.log1p(np.exp(np.pad(facts, (0, n - len(facts)))) * gain).sum(axis=1)
    assert model.log_z == approx(n * n * math.log(2) + logsumexp(log_choose(n, k[:, 0]) + holders), rel=1e-13)
    assert model.weighted.engine.option_count < 100_000


def test_a_count_of_holders_among_pooled_cohorts():
    formulas = [(0.8, "exists=2 X: exists=1 Y: r(X,Y), v(Y)=1"), (0.4, "r(X,Y), v(Y)=2")]
    model = MarkovLogic("P = {a, b, c, d}  v(P) in {1, 2, 3}, r(P, P)", formulas).given("v(a)!=1", "v(b)!=1", "v(c)!=2")
    assert model.compile("lifted").log_z == approx(model.compile("factored").log_z)


def test_marginals_of_individuals_with_facts(monkeypatch):
    monkeypatch.setattr(planner, "_FEW_WITH_FACTS", 0)
    facts = "(cold(a))[0.2] (cold(b) | old(b))[0.6] (cold(c), rain)[0.1] (old(d))[1]"
    kb = mx.parse(f"P = {{a, b, c, d, e}} old(P), rain {COLD} {facts}")
    lifted, ground = mx.solve(kb, formulation="lifted"), mx.solve(kb, formulation="factored")
    assert lifted.program.circuit.groups[0].stated == ("a", "b", "c")
    assert lifted.marginals() == approx(ground.marginals(), abs=1e-9)


VIRUSES = """V = {flu, pox}  has(P, V), meets(P, P)
(has(X,U))[0.2] (has(X,U) | meets(X,Y), has(Y,U))[0.3] <X != Y> (meets(X,Y) | meets(Y,X))[1] (has(p1,flu))[0.4]"""


def test_a_small_sort_is_expanded():
    kb = mx.parse("P = {p1..p4}\n" + VIRUSES)
    lifted, ground = mx.solve(kb, formulation="lifted"), mx.solve(kb, formulation="factored")
    assert [group.sort for group in lifted.program.circuit.groups] == ["P"]
    assert lifted.entropy == approx(ground.entropy, abs=1e-9)
    assert lifted.marginals() == approx(ground.marginals(), abs=1e-9)
    query = "has(p2,pox), meets(p2,p3), !has(p3,flu)"
    assert lifted.sample(10_000, seed=0).satisfy(query).mean() == approx(ground.query(query), abs=0.01)
    assert mx.solve(kb.resized(P=30)).query("has(X,U)") == approx(0.2)


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("(r(X,Z) | r(X,Y), r(Y,Z))[0.8]", "more than two variables"),
        ("(forall X, Y: exists Z: r(X,Z), r(Z,Y))[1]", "the quantifier over Z relates three individuals"),
        ("(forall X: exists<=2 Y: r(X,Y))[1] (r(X,Y) | r(Y,X))[1]", "'r', whose two directions interact"),
        ("(exists=1 Y: r(X,Y))[0.5] (exists=1 Y: r(Y,X))[0.5]", "ranges over 'r'|one argument of 'r'"),
        ("(exists>=2500 Y: r(X,Y), p(Y))[0.5]", "counts up to 2,500 witnesses"),
        ("(p(X), q(Y) | r(X,Y), r(Y,X), q(X), p(Y))[0.5] (p(X) | q(Y))[0.4]", "5,000 individuals of 'P' among 4 cell"),
    ],
)
def test_a_refusal_names_the_rule_and_the_reason(rules, reason):
    kb = mx.parse(f"P = {{p1..p5000}}  p(P), q(P), r(P, P)\n(q(X) | r(X,X))[0.3]\n{rules}")
    with pytest.raises(mx.TooLargeError, match=reason) as caught:
        mx.solve(kb)
    assert "\0" not in str(caught.value)
    assert f"The rules that cause it:\n  {kb.rules[1].cited()}" in str(caught.value)
