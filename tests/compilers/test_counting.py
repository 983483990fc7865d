"""Counting quantifiers wherever a formula can stand, against the definition over all worlds."""

import math
from functools import cache

import cvxpy as cp
import numpy as np
import pytest
import random_bases
from compilers.test_formulations import FORMULATIONS, assert_agrees
from pytest import approx
from reference import AllWorlds, Reference
from scipy.stats import binom

import maxent_cvx as mx
from maxent_cvx.defaults import DefaultReasoner
from maxent_cvx.defaults.encoding import Encoding
from maxent_cvx.logic.grounding import Grounder
from maxent_cvx.logic.parsing import as_formula
from maxent_cvx.networks import Evidence, MarkovLogic, learn_weights, observe
from maxent_cvx.networks.observations import Fact


@cache
def case(seed, semantics="aggregating"):
    kb = random_bases.counting(seed, intervals=semantics == "aggregating")
    return kb, Reference(kb, semantics)


@pytest.mark.parametrize("seed", range(48))
def test_formulations_agree_with_all_worlds(seed):
    for formulation in FORMULATIONS:
        assert_agrees(*case(seed), formulation=formulation)


@pytest.mark.parametrize("seed", range(12))
def test_formulations_agree_under_grounding(seed):
    for formulation in FORMULATIONS:
        assert_agrees(*case(seed, "grounding"), formulation=formulation)


@pytest.mark.parametrize("seed", range(18))
def test_samples_and_observations(seed):
    kb, reference = case(seed)
    if reference.p is None:
        return
    model, p = mx.solve(kb, formulation="lifted"), reference.p.astype(float)
    position = {world: at for at, world in enumerate(reference.worlds)}
    drawn = [position[world] for world in zip(*model.sample(2000, seed=seed).columns().values(), strict=True)]
    assert p[drawn].min() > 0
    bodies = random_bases.COUNTING[seed % len(random_bases.COUNTING)][2]
    seen = as_formula(f"exists<=1 Z: {bodies[0].replace('X', 'a')}", kb.signature)
    assert reference.truth(seen, {})[drawn].mean() == approx(reference.query(mx.Conditional(seen)), abs=0.05)
    for query in kb.queries:
        joint = mx.Conditional(query.consequent, query.antecedent & seen, constraint=query.constraint)
        assert model.given(seen).query(query) == approx(reference.query(joint), abs=1e-8)


@pytest.mark.parametrize("restriction", ["<=2", ">=3", "=7", ">=28", "<=29", "=0", "=31"])
def test_a_ground_count_over_many_atoms_is_a_chain(restriction):
    kb = mx.parse(f"P = {{p1..p30}} v(P) in {{1, 2, 3}} (exists{restriction} X: v(X)=2)[0, 1]")
    span = range(kb.rules[0].consequent.span(30)[0], kb.rules[0].consequent.span(30)[1] + 1)
    model = MarkovLogic(kb.signature, [(2.0, kb.rules[0].consequent)]).compile("factored")
    holds = binom.pmf(span, 30, 1 / 3).sum()
    assert model.weighted.circuit.option_count < 3000
    assert model.log_z == approx(30 * math.log(3) + math.log1p(holds * math.expm1(2)), abs=1e-12)


def test_the_other_semantics():
    kb = mx.parse("P = {a, b, c} p(P), r(P, P) (p(X) | exists>=2 Y: r(X,Y))[0.8]")
    model = mx.solve(kb, "averaging")
    assert np.mean([model.query(f"p({x}) | exists>=2 Y: r({x},Y)") for x in "abc"]) == approx(0.8)
    closed = mx.parse("P = {a, b, c} p(P) (exists=2 X: p(X))[0.6]")
    assert mx.solve(closed, "standard").query("p(a), p(b), !p(c)") == approx(0.2)


def test_bounds_and_constraints():
    kb = mx.parse("P = {p1..p10} p(P) (p(X))[0.2]")
    found = mx.bounds(kb, "exists>=5 X: p(X)")
    assert (found.lower, found.upper) == approx((0, 0.4))  # Markov's inequality
    program = mx.compile(kb)
    model = program.solve(constraints=[cp.square(program.probability("exists>=5 X: p(X)") - 0.3) <= 0.01])
    assert model.query("exists>=5 X: p(X)") == approx(0.2, abs=1e-5)


@pytest.mark.parametrize("restriction", [f"{sign}{k}" for sign in ("<=", ">=", "=") for k in range(7)])
def test_the_clauses_of_a_count(restriction):
    signature = mx.parse("P = {a, b, c, d, e} p(P)").signature
    formula, worlds = as_formula(f"exists{restriction} X: p(X)", signature), AllWorlds(signature)
    encoding = Encoding(signature, [])
    literal = encoding.literal(Grounder(signature).ground(formula, {}))
    atoms = [encoding.literal(mx.Atom(*variable)) for variable in worlds.variables]
    for world, holds in zip(worlds.worlds, worlds.truth(formula, {}), strict=True):
        assumed = [atom if value else -atom for atom, value in zip(atoms, world, strict=True)]
        assert [encoding.possible([*assumed, side]) for side in (literal, -literal)] == [holds, not holds]


def test_defaults():
    reasoner = DefaultReasoner(mx.parse("P = {a, b, c, d} p(P), calm\n(exists<=2 X: p(X) | calm)"))
    assert reasoner.entails("!p(c) | calm, p(a), p(b)", "z")
    assert not reasoner.entails("!p(c) | calm, p(a)", "z")


def test_a_closed_relation():
    facts = tuple(Fact(mx.Atom("r", pair)) for pair in [("a", "b"), ("a", "c"), ("a", "d"), ("b", "c")])
    model = MarkovLogic("P = {a, b, c, d} p(P), r(P, P)", [(0.7, "exists<=1 Y: r(X,Y), p(Y)"), (0.2, "p(X)")])
    closed = observe(model, Evidence(facts), closed="r").compile("factored")
    none, one, two, three = (math.comb(3, k) * math.exp(0.2 * k) for k in range(4))
    weight = (1 + math.exp(0.2)) * math.exp(3 * 0.7) * ((none + one) * math.exp(0.7) + two + three)
    assert closed.log_z == approx(math.log(weight))


def test_learning_a_weight():
    pairs = [("a", "b"), ("a", "c"), ("b", "a"), ("b", "b"), ("b", "c"), ("c", "c")]
    model = MarkovLogic("P = {a, b, c} r(P, P)", [(0, "exists=2 Y: r(X,Y)")])
    (learnt,) = learn_weights(model, Evidence(tuple(Fact(mx.Atom("r", pair)) for pair in pairs))).formulas
    assert learnt.value == approx(math.log(5 / 6))  # of a row's 8 values 3 have two; so has 1 row of the 3
