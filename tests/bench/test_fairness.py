"""Accuracies, forms and errors in real runs, against solutions that are known in closed form."""

import numpy as np
import pytest

import maxent_cvx as mx
from maxent_cvx.bench.exact import Exact
from maxent_cvx.bench.runs import digest
from maxent_cvx.bench.suites import load

RAIN = "rain, wet\n(rain)[0.7] (wet | rain)[0.9]"
WORLDS = np.array([0.15, 0.15, 0.07, 0.63])


def test_each_point_is_judged_by_itself():
    program = mx.compile(mx.parse(RAIN))
    result = mx.Result("made up", "optimal", np.zeros(2), primal=WORLDS + np.array([0.01, -0.01, 0, 0]))
    errors = Exact(program).errors(result)
    assert errors == pytest.approx({"primal_error": 0.02, "dual_error": np.abs(WORLDS - 0.25).sum()})


@pytest.mark.parametrize("presolve", ["none", "declared"])
def test_the_exact_solution_is_0_in_null_worlds(presolve):
    program = mx.compile(mx.parse("a, b\n(a)[0.3] (a, b)[0.3]"), presolve=presolve)
    flows = Exact(program).flow.flows
    assert flows[2] == 0 and flows == pytest.approx([0.35, 0.35, 0, 0.3], abs=1e-14)


def test_accuracy_form_and_scaling_reach_the_solver(tmp_path):
    crossed = {"accuracy": ["own", 1e-3, 1e-9], "form": ["primal", "dual"], "scaling": [True, False]}
    suite = {"formulation": "worlds", "solvers": ["SCS", "newton"], "instances": [{"text": RAIN}], **crossed}
    rows = {row["method"]: row for row in mx.bench.run(suite, tmp_path).rows}
    assert len(rows) == 12 + 3 and rows["newton, accuracy 1e-09"]["solved"]
    rough, fine, own = (rows[f"SCS, primal, scaled, accuracy {level}"] for level in (1e-3, 1e-9, "own"))
    assert (rough["options"]["eps_abs"], fine["options"]["eps_abs"]) == (1e-3, 1e-9) and "eps_abs" not in own["options"]
    assert [row["settings"]["tol"] for row in (rough, fine, own)] == [1e-3, 1e-9, 1e-6]
    assert fine["primal_error"] < 1e-8 < rough["primal_error"] and fine["dual_error"] < 1e-8 < rough["dual_error"]
    assert rough["error"] == pytest.approx(max(abs(np.subtract(list(rough["marginals"].values()), [0.7, 0.78]))))
    assert (fine["scale"], rows["SCS, primal, unscaled, accuracy 1e-09"]["scale"], rough["solves"]) == (4, 1, 1)
    dual = rows["SCS, dual, scaled, accuracy 1e-09"]
    assert "primal_error" not in dual and dual["dual_error"] < 1e-8
    assert min(fine["cpu_seconds"], fine["solver_seconds"]) > 0 and fine["samples"] == [fine["times"]["solve"]]


def test_a_named_tolerance_holds_at_each_accuracy():
    suite = {"tol": 1e-4, "accuracy": [1e-3, 1e-9], "solvers": "MOREAU", "instances": [{"text": RAIN}]}
    assert [run.settings.tol for run in load(suite).runs] == [1e-4, 1e-4]


def test_the_polish_does_not_count_for_a_solver(home):
    solvers = [
        "CLARABEL",
        {"solver": "CLARABEL", "name": "idle", "options": {"max_iter": 0, "restarts": 0}},
        {"solver": "CLARABEL", "name": "careless", "options": {"accuracy": 0.9, "restarts": 0}},
    ]
    instance = {"generator": "averaging", "people": 2, "properties": 4, "seed": 2}
    suite = {"semantics": "averaging", "solvers": solvers, "instances": [instance]}
    sound, idle, careless = mx.bench.run(suite, "out").rows
    assert sound["solved"] and sound["failed_steps"] == 0 < sound["solves"]
    assert idle["status"] == "failed" and idle["failed_steps"] == idle["solves"] > 0
    assert careless["status"] == "inaccurate" and careless["failed_steps"] < careless["solves"]
    assert careless["polished_residual"] < 1e-12 and careless["residual"] > 1e-2


def test_the_instances_of_standard_1_never_change():
    runs = load("standard-1", programs=True).runs
    fixed = [[run.labels["instance"], *(run.task[key] for key in ("text", "formulation", "presolve"))] for run in runs]
    assert (len(runs), digest(fixed)) == (104, "4e1f3e88dd42452a33e2")


def test_a_suite_takes_its_instances_from_a_built_in_one():
    ours = load({"solvers": "SCS", "instances": [{"suite": "standard"}]}).runs
    theirs = [run for run in load("standard").runs if run.labels["method"] == "SCS"]
    assert [(run.labels, run.task) for run in ours] == [(run.labels, run.task) for run in theirs]
