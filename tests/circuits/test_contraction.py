"""Dense tables against the listed circuit, and both against the table of all worlds."""

import itertools
import math
import pickle

import numpy as np
import pytest
import random_bases
from pytest import approx
from reference import Reference
from scipy.special import logsumexp

import maxent_cvx as mx
from benchmarks.averaging import random_base
from maxent_cvx.circuits import schedule
from maxent_cvx.circuits.contraction import Contraction
from maxent_cvx.circuits.engines import weigh
from maxent_cvx.circuits.theory import NoWorldError, Potential, Theory
from maxent_cvx.compilers import dense, factored, pairing
from maxent_cvx.compilers.formulations import build
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.worlds import all_worlds
from maxent_cvx.networks import MarkovNetwork, Network
from maxent_cvx.solvers.newton.estimate import Estimate

SPREADS = [1, 100, 400, 5000]  # of log weights: the last two underflow within a product, and within one table


@pytest.fixture(autouse=True, params=["as it is", "as if large"])
def small_plans_are_dense(request, monkeypatch):
    """The second way also takes the paths that only large tables take."""
    monkeypatch.setattr(dense, "_ROWS_A_STEP", 0)
    if request.param == "as if large":
        for module, values in [
            (dense, {"SMALL_ENOUGH": 0, "_ENTRIES_A_ROTATION": 1, "_FEWEST_ROTATIONS": 1, "_MOST_ROTATIONS": 400}),
            (factored, {"SMALL_ENOUGH": 0, "_ROWS_A_FACTOR": 0}),
            (pairing, {"_SMALL_ARRAY": 4, "_LONG_BATCH": 2}),
            (schedule, {"_LARGE_ARRAY": 8, "_RUN": 4, "_LONG_AXIS": 4, "_TERMS_AT_ONCE": 8}),
        ]:
            for name, value in values.items():
                monkeypatch.setattr(module, name, value)
        monkeypatch.setattr("maxent_cvx.circuits.scaled._TERMS_AT_ONCE", 8)


def random_theory(seed):
    """Potentials with zeros, weighted counts and hard formulas; and each world's log weight, by the definition."""
    rng, spread = np.random.default_rng(seed), SPREADS[seed % len(SPREADS)]
    sizes = rng.choice([1, 2, 2, 3, 4], 7).tolist()
    declared = (f"v{at} in {{{', '.join(map(str, range(size)))}}}" for at, size in enumerate(sizes))
    signature, variables = mx.parse("\n".join(declared)).signature, [(f"v{at}", ()) for at in range(7)]
    worlds = all_worlds(signature)
    logs, potentials = np.zeros(len(worlds)), []
    for _ in range(rng.integers(2, 10)):
        scope = rng.choice(7, rng.integers(1, 4), replace=False)
        table = spread * rng.standard_normal([sizes[at] for at in scope])
        table[rng.random(table.shape) < 0.08 * (table.size > 1)] = -np.inf
        potentials.append(Potential(tuple(variables[at] for at in scope), table))
        logs += table[tuple(worlds.column(variables[at]) for at in scope)]

    def cube():
        chosen = {variables[at]: int(rng.integers(sizes[at])) for at in rng.choice(7, 3, replace=False)}
        holds = np.all([worlds.column(variable) == value for variable, value in chosen.items()], axis=0)
        return mx.And(*(signature.literal(*item) for item in chosen.items())), holds

    soft, hard, weights = [cube() for _ in range(4)], [cube() for _ in range(seed % 3)], spread * rng.standard_normal(4)
    logs += weights @ [holds for _, holds in soft]
    for _, holds in hard:
        logs[holds] = -np.inf
    counts, forbidden = (tuple(Count(formula) for formula, _ in cubes) for cubes in (soft, hard))
    return Theory(signature, counts, weights, forbidden, tuple(potentials)), worlds, logs, [cube() for _ in range(4)]


def on_both_engines(theory):
    engines = [build(theory, "factored", passes=passes).engine for passes in (dense.ASKING, 0)]
    assert isinstance(engines[0], Contraction) and not isinstance(engines[1], Contraction)
    return [Weighted.on(theory, engine) for engine in engines]


@pytest.mark.parametrize("seed", range(60))
def test_dense_and_listed_answers_are_those_over_all_worlds(seed):
    theory, worlds, logs, cubes = random_theory(seed)
    if logs.max() == -np.inf:
        assert Weighted(theory).log_z == -math.inf
        with pytest.raises(NoWorldError):
            build(theory, passes=dense.SOLVING)
        return
    log_p = logs - logsumexp(logs)
    p = np.exp(log_p)
    for weighted in on_both_engines(theory):
        assert weighted.log_z == approx(logsumexp(logs), abs=1e-9)
        assert weighted.entropy == approx(-p[p > 0] @ log_p[p > 0], abs=1e-8)
        for variable in theory.signature.variables():
            assert weighted.marginal(variable) == approx(np.bincount(worlds.column(variable), p), abs=1e-10)
        # In logarithms, so that an event of probability e^−5000 differs from one that is impossible.
        for formula, holds in cubes:
            log_mass = np.logaddexp.reduce(log_p[holds], initial=-np.inf)
            assert weighted.log_expected([Count(formula)]) == approx([log_mass], abs=1e-9)
            given = weighted.given([Count(~part) for part in formula.operands])
            assert given.log_z - weighted.log_z == approx(log_mass, abs=1e-9)
        best, log_probability = weighted.most_probable()
        assert [log_p[positions(best, theory)][0], log_probability] == approx([log_p.max()] * 2, abs=1e-9)


def positions(worlds, theory):
    shape = [predicate.size for predicate in theory.signature.predicates.values()]
    return np.ravel_multi_index([worlds.column(variable) for variable in theory.signature.variables()], shape)


@pytest.mark.parametrize("seed", range(16))
def test_samples_covariances_and_batches(seed):
    theory, worlds, logs, cubes = random_theory(seed)
    if logs.max() == -np.inf:
        return
    log_p, (weighted, listed) = logs - logsumexp(logs), on_both_engines(theory)
    p, drawn = np.exp(log_p), positions(weighted.sample(20_000, np.random.default_rng(0)), theory)
    assert np.all(log_p[drawn] > -np.inf)
    assert np.all(np.abs(np.bincount(drawn, minlength=len(p)) - 20_000 * p) <= 5 * np.sqrt(20_000 * p) + 2)
    assert weighted.flow.covariance(np.eye(4)) == approx(listed.flow.covariance(np.eye(4)), abs=1e-10)
    assert weighted.engine.occurring.tolist() == listed.engine.occurring.tolist()

    cases = [{"v0": "0", "v3": str(value)} for value in range(theory.signature.predicates["v3"].size)] + [{}]
    found = Network(weighted).posteriors(cases, [cubes[0][0]])
    for at, case in enumerate(cases):
        agrees = np.all([worlds.column((name, ())) == int(value) for name, value in case.items()], axis=0)
        given = np.where(agrees, log_p, -np.inf)
        total = np.logaddexp.reduce(given)
        assert found.log_evidence[at] == approx(total, abs=1e-9)
        if total > -np.inf:
            assert found.marginals["v5"][at] == approx(
                np.bincount(worlds.column(("v5", ())), np.exp(given - total)), abs=1e-10
            )
            assert found.answers[0][at] == approx(np.exp(given - total)[cubes[0][1]].sum(), abs=1e-10)


def test_a_value_that_underflows_from_both_ends_may_still_win():
    """The third class falls 10^400 behind at either end of the chain, and gains 10^1000 in the middle."""
    same = np.eye(3)
    odds = [1e-10] * 40 + [1e10] * 100 + [1e-10] * 40
    potentials = [((f"c{at}",), [1, 1, own]) for at, own in enumerate(odds)]
    potentials += [((f"c{at}", f"c{at + 1}"), same) for at in range(len(odds) - 1)]
    network = MarkovNetwork("\n".join(f"c{at} in {{x, y, z}}" for at in range(len(odds))), potentials)
    assert network.log_z == approx(200 * math.log(10))
    assert network.query("c0=x") == approx(1e-200, rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", [*range(25), 2357])
@pytest.mark.parametrize("family", ["propositional", "relational", "hard"])
def test_bases_are_solved_as_by_the_definition(family, seed):
    reference = Reference(kb := getattr(random_bases, family)(seed), "aggregating")
    if reference.p is None:
        with pytest.raises(mx.InconsistentError):
            mx.solve(kb, formulation="factored")
        return
    model = pickle.loads(pickle.dumps(mx.solve(kb, formulation="factored")))
    assert model.entropy == approx(reference.entropy, abs=1e-7)
    assert [model.query(query) for query in kb.queries] == approx(list(map(reference.query, kb.queries)), abs=1e-7)


@pytest.mark.parametrize(
    "extra", ["", "(a1)[0.5] (a2 | a1)[0.5] (a2 | !a1)[0.5] (a2)[0.5]", "x in {1..4} E[x | a1] = 3"]
)
def test_ordinary_bases_are_never_listed(extra, monkeypatch):
    """Not even where rules repeat each other. The estimate of the Hessian is used too."""
    monkeypatch.setattr(schedule.Schedule, "stored", math.inf)
    pairs = " ".join(f"(a{i} | a{j})[0.5{i}]" for i, j in itertools.combinations(range(2, 8), 2))
    kb = mx.parse(f"{', '.join(f'a{i}' for i in range(1, 8))}\n{pairs} (a3 | a1)[0.4] (a4; a5; a6)[1]\n{extra}")
    model, expected = mx.solve(kb, formulation="factored"), mx.solve(kb, formulation="worlds")
    assert isinstance(model.weighted.engine, Contraction) and "listed" not in vars(model.weighted.engine)
    assert model.marginals() == approx(expected.marginals(), abs=1e-10)
    assert dict(model.why("a7 | a1")) == approx(dict(expected.why("a7 | a1")), abs=1e-7)
    assert model.program.A @ model.program.p.value == approx(0, abs=1e-10)


@pytest.mark.parametrize(
    "extra",
    [
        "(z)[0.3] (z, a1)[0.3]",
        "(y | z)[0.2] (y | z)[0.8] (a1 | y)[0.6]",
        "(z | y)[1] (z | y, a2)[0.7]",
        "(z)[0.4] (z, a1)[0.1] (z, !a1, a2)[0.3] (y)[0.2] (y, a7)[0.2]",
        "(z | a1)[1e-12] (z | !a1)[1e-12] (a2 | z)[0.9]",
    ],
)
def test_null_and_rare_worlds_in_a_narrow_part_need_no_listing(extra):
    kb = mx.parse(extra + " ".join(f"(a{i} | a{j})[0.5{i}]" for i, j in itertools.combinations(range(1, 8), 2)))
    model, expected = mx.solve(kb, formulation="factored"), mx.solve(kb, formulation="worlds")
    assert isinstance(model.weighted.engine, Contraction) and "listed" not in vars(model.weighted.engine)
    queries = ["a3 | z, !a1", "a5 | z", "(a3 ^^ a4) ^^ (a5 ^^ a6) | (a7 ^^ a2) ^^ (z ^^ a1)"]
    assert list(map(model.query, queries)) == approx(list(map(expected.query, queries)), abs=1e-9)
    assert model.program.presolve.log_worlds_left == approx(expected.program.presolve.log_worlds_left)
    assert model.vacuous == expected.vacuous


@pytest.mark.parametrize("difference", ["(a, b)[0.3]", "(a, b)[0.299999999999]"])
def test_sampled_worlds_never_hide_a_flat_direction(difference, monkeypatch):
    monkeypatch.setattr(schedule.Schedule, "stored", math.inf)
    verdicts, judge = [], Estimate.is_clearly_curved
    monkeypatch.setattr(Estimate, "is_clearly_curved", lambda *given: verdicts.append(judge(*given)) or verdicts[-1])
    chain = " ".join(f"(c{i + 1} | c{i})[0.6]" for i in range(10))
    model = mx.solve(mx.parse(f"(a)[0.3] {difference} (c0 | a)[0.4] {chain}"), formulation="factored")
    assert not verdicts[0]  # later ones are for fewer rows
    assert model.query("a, !b") == approx(0 if difference == "(a, b)[0.3]" else 1e-12, rel=1e-6, abs=0)


@pytest.mark.parametrize("seed", [1, 2, 4, 6])
def test_averaging_finds_the_same_maxima(seed):
    kb = mx.parse(str(random_base(seed)))
    try:
        expected = mx.solve(kb, "averaging", formulation="classes", restarts=2)
    except mx.InconsistentError:
        return
    assert mx.solve(kb, "averaging", formulation="factored", restarts=2).entropy == approx(expected.entropy, abs=1e-8)


def test_flows_of_a_weighing_sum_to_one_in_each_table():
    engine = on_both_engines(random_theory(0)[0])[0].engine
    flows = weigh(engine, engine.log_weight).flows
    assert [flows[table.options].sum() for table in engine.tables] == approx([1] * len(engine.tables))
