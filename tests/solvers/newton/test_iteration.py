"""Newton's method and its parts, against closed forms, finite differences and SciPy's L-BFGS-B."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

import maxent_cvx as mx
from maxent_cvx.solvers.dual import Dual, Point
from maxent_cvx.solvers.newton.curvature import Curvature
from maxent_cvx.solvers.newton.iteration import advance, start
from maxent_cvx.solvers.newton.line_search import FIRST_RADIUS, line_search
from maxent_cvx.solvers.newton.survey import Survey


def compiled(text):
    program = mx.compile(mx.parse(text), formulation="factored", presolve="declared")
    return program.system, program.circuit


def dual_of(text, **fields):
    return Dual.of(*compiled(text), **fields)


@pytest.mark.parametrize("x", [0.5, 0.3, 1e-9, 1e-200])
def test_the_multiplier_of_a_fact_is_its_log_odds(x):
    ended = advance(start(dual_of(f"(a)[{x}]")))
    assert ended.point.multipliers[0] == pytest.approx(math.log(x / (1 - x)), abs=1e-11)
    assert ended.steps < 20


def test_it_converges_quadratically():
    errors = advance(start(dual_of(mx.bench.generate("random", atoms=8)))).history
    near = [(before, after) for before, after in itertools.pairwise(errors) if 1e-7 < before < 1e-2]
    assert near and all(after < 20 * before**2 for before, after in near)


def test_a_state_is_a_value_from_which_a_run_resumes():
    first = start(dual_of(mx.bench.generate("random", atoms=8)))
    paused = advance(first, 2)
    assert (first.steps, paused.steps, paused.status) == (0, 2, None)
    assert advance(paused).history == advance(first).history


def test_inconsistent_rows_are_unbounded():
    assert advance(start(dual_of("(a)[0.2] (a)[0.8]"))).status == "unbounded"


@pytest.mark.parametrize("seed", range(10))
def test_limits_offsets_and_a_penalty_give_the_minimum_of_another_method(seed):
    rng, plain = np.random.default_rng(seed), dual_of(mx.bench.generate("random", atoms=5, seed=seed))
    lower, upper = -rng.uniform(0, 0.4, plain.size), rng.uniform(0, 0.4, plain.size)
    offsets = rng.normal(0, 0.03, plain.size)
    fields = {"offsets": offsets, "penalty": 0.05 * (seed % 2), "cutoff": -math.inf}
    dual = replace(plain, lower=lower, upper=upper, **fields)
    theirs = minimize(lambda at: Point(dual, at).value, np.zeros(dual.size), bounds=np.c_[lower, upper], tol=1e-14)
    ours = advance(start(dual)).point
    assert ours.value <= theirs.fun + 1e-13
    assert ours.multipliers == pytest.approx(theirs.x, abs=1e-4)
    assert ours.resting.any()


@pytest.mark.parametrize(("atoms", "direct"), [(10, True), (300, False), (300, True)])
def test_each_way_to_solve_with_the_hessian_inverts_finite_differences(atoms, direct):
    dual, rng = dual_of(mx.bench.generate("band", atoms=atoms)), np.random.default_rng(0)
    at, step = rng.normal(0, 0.3, (2, dual.size))
    change = (Point(dual, at + 1e-6 * step).gradient - Point(dual, at - 1e-6 * step).gradient) / 2e-6
    curvature = Curvature(Point(dual, at), direct)
    assert curvature.times(step) == pytest.approx(change, abs=1e-8)
    assert curvature.solve(change, np.ones(dual.size, bool), 1e-10) == pytest.approx(step, abs=1e-5)
    assert curvature.direct == direct


@pytest.mark.parametrize("length", [1e-3, 1, 1e6])
def test_the_line_search_goes_downhill_whatever_the_length_of_the_step(length):
    point = Point(dual_of("(a)[0.9] (b | a)[0.2]"), np.zeros(2))
    found, radius = line_search(point, -length * point.gradient, FIRST_RADIUS)
    assert found.value < point.value and radius > 0
    assert line_search(point, length * point.gradient, FIRST_RADIUS)[0] is None


TABLE = "v in {r, g, b}\na\n(v=r | a)[0.2] (v=g | a)[0.3] (v=b | a)[0.5]"
TOTAL = "(a)[0.5] (b | a)[0.8] (b | !a)[0.4] (c | b)[0.5] (c | !b)[0.25] (c)[{}]"
RARE = "P = {p1..p80}\nill(P), rain\n(rain)[0.3] (rain | exists X: ill(X))[0.3]"


@pytest.mark.parametrize(
    ("text", "repeats", "hidden"),
    [
        ("(a)[0.3] (b | a)[0.9]", 0, False),
        (TABLE, 1, False),
        (TOTAL.format(0.4), 1, False),
        (TOTAL.format("0.4000000000000001"), 1, False),
        (TOTAL.format(f"{12 * 10**21 + 1}/{3 * 10**22}"), 0, True),
        ("(b | a)[0.5] (b | a, c)[0.500000000001] (b | a, !c)[0.499999999997]", 0, True),
        (RARE, 0, True),
    ],
)
def test_the_survey_tells_a_redundancy_from_a_hidden_constraint(text, repeats, hidden):
    system, circuit = compiled(text)
    survey = Survey(system, advance(start(Dual.of(system, circuit))))
    assert (np.count_nonzero(~survey.independent), survey.hidden.any(), survey.plain) == (repeats, hidden, not hidden)
