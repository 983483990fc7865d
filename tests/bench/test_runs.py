"""Real suites in real workers."""

import json
import math
import subprocess
import sys

import psutil
import pytest

import maxent_cvx as mx
from maxent_cvx.cli.main import main

COIN = {"name": "coin", "text": "(heads)[0.25]"}


def by(results, field="method"):
    return {row[field]: row for row in results.rows}


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    suite = {
        "formulation": "worlds",
        "presolve": ["none", "full"],
        "solvers": ["newton", "clarabel", {"solver": "SCS", "name": "loose", "options": {"eps": 0.1}}, "NOWHERE"],
        "instances": [
            {"name": "hidden", "text": "(a)[0.3] (a, b)[0.3] ? b | !a"},
            {"name": "none", "text": "(a)[0.3] (a)[0.6]"},
            {"name": "typo", "text": "(a)[0.3"},
            {"name": "large", "text": "(a, b, c)[0.3]", "limits": {"worlds": 4}},
        ],
    }
    return {(r["instance"], r["method"]): r for r in mx.bench.run(suite, tmp_path_factory.mktemp("out")).rows}


def test_a_row_holds_phases_sizes_and_both_verdicts(solved):
    row = solved["hidden", "clarabel, presolve full"]
    assert row["solved"] and row["solver_status"].startswith("optimal") and row["residual"] <= 1e-6
    assert set(row["times"]) == {"parse", "presolve", "build", "compile", "solve", "query"}
    assert min(row["times"].values()) > 0 and row["seconds"] == pytest.approx(sum(row["times"].values()))
    assert row["entropy"] == pytest.approx(-0.3 * math.log(0.3) - 0.7 * math.log(0.35))
    assert row["answers"] == {"(b | !a)": pytest.approx(0.5)} and row["error"] < 1e-6
    assert row["primal_residual"] < 1e-8 and row["iterations"] > 0 and row["peak_memory"] > 20
    assert row["options"]["tol_feas"] == 1e-12 and row["versions"]["cvxpy"] and row["hardware"]["cores"]


def test_solvers_get_the_same_problem_and_the_presolve_shrinks_it(solved):
    for level, columns in [("none", 4), ("full", 3)]:
        sizes = {
            solved["hidden", f"{name}, presolve {level}"]["size"]["columns"] for name in ("newton", "clarabel", "loose")
        }
        assert sizes == {columns}
    assert solved["hidden", "newton, presolve none"]["times"]["presolve"] == 0


def test_the_certificate_overrides_the_solver(solved):
    row = solved["hidden", "loose, presolve none"]
    assert (row["solver_status"], row["status"], row["solved"]) == ("optimal", "inaccurate", False)
    assert row["error"] == pytest.approx(max(abs(row["marginals"]["a"] - 0.3), abs(row["marginals"]["b"] - 0.65)))


def test_failures_are_rows(solved):
    assert solved["hidden", "NOWHERE, presolve full"]["status"] == "missing"
    assert solved["large", "newton, presolve full"]["status"] == "too_large"
    assert "line 1" in solved["typo", "newton, presolve full"]["message"]


def test_inconsistency_is_detected_but_not_solved(solved):
    for method in ("newton, presolve full", "clarabel, presolve none"):
        row = solved["none", method]
        assert (row["status"], row["detected"], row["solved"]) == ("inconsistent", True, False)


def test_a_users_solvers_and_generator_join_by_import_path(home):
    suite = {
        "formulation": "worlds",
        "solvers": ["plugins:bfgs", "plugins:liar"],
        "instances": [{"generator": "plugins:coin", "bias": 0.25}],
    }
    rows = by(mx.bench.run(suite, "out"))
    assert rows["plugins:bfgs"]["solved"] and rows["plugins:bfgs"]["marginals"] == {"heads": pytest.approx(0.25)}
    assert not rows["plugins:liar"]["solved"] and rows["plugins:liar"]["error"] == pytest.approx(0.25)


def test_a_users_semantics_joins_by_import_path(home):
    (home / "readings.py").write_text(
        "import maxent_cvx as mx\n"
        "class Contrary(mx.LinearlyStructured):\n"
        "    def verifying(self, conditional): return conditional.falsifying\n"
        "    def falsifying(self, conditional): return conditional.verifying\n"
    )
    (row,) = mx.bench.run({"semantics": "readings:Contrary", "instances": [COIN]}, "out").rows
    assert row["marginals"] == {"heads": pytest.approx(0.75)}


def test_an_averaging_run_gives_its_best_maximum(home):
    text = "S = {a, b}, p(S), q(S), r(S), s(S)\n(q(X), r(X), s(X) | p(X))[0.7]"
    instance = {"text": text, "queries": ["q(X), r(X), s(X) | p(X)", "p(a)"]}
    (row,) = mx.bench.run({"semantics": "averaging", "instances": [instance]}, "out").rows
    assert row["solved"] and row["entropy"] == pytest.approx(4.8599864) and row["iterations"] > 0
    assert list(row["answers"].values()) == [pytest.approx(0.7), None]


def test_a_solver_that_hangs_is_killed_and_its_row_says_how_far_it_got(home):
    (row,) = mx.bench.run({"time_limit": 0.5, "solvers": "plugins:stuck", "instances": [COIN]}, "out").rows
    assert row["status"] == "limit" and row["size"]["rows"] == 1


def test_the_suite_goes_on_after_hangs_crashes_and_swelling(home, until):
    expected = {
        **{"hang": "limit", "spawn": "limit", "crash": "crashed", "exit": "crashed", "raise": "failed"},
        **{"swell": "memory", "hold": "done", "nothing": "done"},
    }
    job = {"name": "{does}", "function": "plugins:job"}
    jobs = [
        job | {"parameters": {"does": does}, "time_limit": 0.5 if status == "limit" else 60}
        for does, status in expected.items()
    ]
    jobs.append({"name": "absent", "function": "plugins:absent"})
    rows = by(mx.bench.run({"memory_limit": 150, "jobs": jobs}, "out", jobs=2))
    assert {name: row["status"] for name, row in rows.items()} == expected | {"absent": "missing"}
    assert "gave up" in rows["exit"]["message"] and "ZeroDivisionError" in rows["raise"]["message"]
    until(lambda: gone(int((home / "child.pid").read_text())))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the peak is sampled")
def test_the_peak_of_memory_is_each_runs_own(home):
    job = {"name": "{does}", "function": "plugins:job", "parameters": {"does": ["hold", "nothing"]}}
    rows = by(mx.bench.run({"jobs": [job]}, "out"))
    assert rows["hold"]["peak_memory"] - rows["nothing"]["peak_memory"] == pytest.approx(60, abs=5)


def test_jobs_get_text_and_give_figures_repeats_and_ratios(home):
    function = {"name": "function", "function": "plugins:job", "parameters": {"does": "nothing"}, "instances": True}
    script = "import json, sys; print(json.dumps({'read': open(sys.argv[1]).read(), 'word': sys.argv[2]}))"
    command = function | {"name": "command", "command": ["{python}", "-c", script, "{file}", "$({does}); x"]}
    del command["function"]
    failing = {"name": "failing", "command": ["{python}", "-c", "raise SystemExit('no')"]}
    jobs = [function | {"statistic": "best"}, command, failing, {"name": "absent", "command": ["no-such-program"]}]
    suite = {"solvers": [], "instances": [COIN], "repeats": 3, "warmup": 1, "baseline": "command", "jobs": jobs}
    rows = by(mx.bench.run(suite, "out"))
    assert rows["function"]["figures"] == {"text": COIN["text"], "nan": None}
    assert rows["command"]["figures"] == {"read": COIN["text"], "word": "$(nothing); x"}
    assert rows["function"]["seconds"] == min(rows["function"]["samples"])
    assert len(rows["command"]["samples"]) == 3 and rows["command"]["seconds"] == sorted(rows["command"]["samples"])[1]
    assert rows["function"]["speedup"] == rows["command"]["seconds"] / rows["function"]["seconds"]
    assert (rows["failing"]["message"], rows["absent"]["status"]) == ("exit code 1: no", "missing")


def test_the_smoke_suite_from_the_command_line(home, capsys):
    assert main(["bench", "run", "smoke", "--out", "out", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["runs"] == printed["planned"] == 80
    rates = {line["method"]: line["solved (%)"] for line in printed["summary"]}
    assert rates["newton, presolve full"] == rates["newton, presolve none"] == 100
    assert main(["bench", "report", "out"]) == 0
    assert (home / "out" / "report.html").read_text().count("<img") == 3
    assert main(["bench", "report", "nowhere"]) == 2


def test_the_help_needs_no_module_that_windows_lacks():
    script = "import sys; sys.modules['fcntl'] = None; from maxent_cvx.cli.main import main; sys.exit(main(['--help']))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "bench" in done.stdout
