"""The table of tolerances, against CVXPY's list of solvers and against the solvers that are installed."""

import statistics

import cvxpy as cp
import pytest
from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC

import maxent_cvx as mx
from maxent_cvx.solvers.accuracy import DIALECTS, options_for

INSTALLED = [
    name for name in ("CLARABEL", "DIFFCP", "ECOS", "ECOS_BB", "MOREAU", "SCS") if name in cp.installed_solvers()
]


def compiled(family, **parameters):
    return mx.compile(mx.parse(mx.bench.generate(family, **parameters)), presolve="none")


def test_the_table_has_each_solver_with_the_cone():
    assert {name for name, s in SOLVER_MAP_CONIC.items() if cp.ExpCone in s.SUPPORTED_CONSTRAINTS} <= set(DIALECTS)


@pytest.mark.parametrize("solver", INSTALLED)
def test_a_solver_heeds_its_tolerances(solver):
    program = compiled("random", atoms=4)
    rough, fine = (program.run(solver, accuracy=level, solves=1) for level in (1e-3, 1e-9))
    assert rough.iterations < fine.iterations
    assert program.checked(fine).certificate.residual < program.checked(rough).certificate.residual / 10
    assert program.solve(solver).certificate.passed


@pytest.mark.parametrize("solver", ["CLARABEL", "SCS"])
def test_its_own_accuracy_is_that_of_a_plain_solve(solver):
    program = compiled("random", atoms=4)
    result = program.run(solver, accuracy="own", scaling=False)
    program.problem.solve(solver=solver)
    assert result.iterations == program.problem.solver_stats.num_iters
    assert result.primal == pytest.approx(program.p.value, abs=1e-14)


def test_a_users_options_win_also_within_a_group():
    found = options_for("moreau", {"accuracy": 1e-6, "ipm_settings": {"tol_feas": 0.1}})
    assert found == {"ipm_settings": {"tol_gap_abs": 1e-6, "tol_gap_rel": 1e-6, "tol_feas": 0.1}}
    assert options_for("MOSEK", {"eps": 0.1}) == {"eps": 0.1}
    assert options_for("COPT", {"accuracy": 1e-3}) == {"FeasTol": 1e-4, "DualTol": 1e-4}


@pytest.mark.parametrize("level", ["high", 0, 1, True, float("nan")])
def test_a_bad_accuracy_is_refused(level):
    with pytest.raises(mx.InputError, match="an accuracy is"):
        compiled("chain", atoms=2).run("SCS", accuracy=level)


@pytest.mark.parametrize("family", ["random", "hidden", "deterministic", "extreme"])
@pytest.mark.parametrize("solver", [name for name in INSTALLED if DIALECTS[name].tuning])
def test_tuning_at_most_doubles_the_iterations(solver, family):
    ratios = []
    for seed in range(4):
        program = compiled(family, atoms=7, seed=seed)
        tuned, plain = (program.run(solver, solves=1, accuracy=level) for level in (None, DIALECTS[solver].tight))
        ratios.append(tuned.iterations / plain.iterations)
    assert statistics.geometric_mean(ratios) <= 2
