import pytest

import maxent_cvx as mx
from maxent_cvx.bench.suites import load

CHAIN = '[[instances]]\ngenerator = "chain"\natoms = 3\n'


def suite(home, text):
    (home / "suite.toml").write_bytes(text.encode())
    return load(home / "suite.toml")


def test_all_lists_are_crossed(home):
    runs = suite(
        home,
        """semantics = ["aggregating", "Grounding"]
        formulation = ["worlds", "factored"]
        presolve = ["none", "FULL"]
        solvers = ["newton", { solver = "SCS", options = { eps = [1e-3, 1e-6] } }]
        [[instances]]
        generator = "chain"
        atoms = [3, 4]
        seed = [0, 1]""",
    ).runs
    assert len({run.key for run in runs}) == len(runs) == 2 * 2 * 2 * 3 * 4
    assert len({run.labels["problem"] for run in runs}) == 8
    assert runs[-1].labels["method"] == "SCS eps=1e-06, factored, presolve full"
    assert runs[-1].labels["instance"] == "chain atoms=4 seed=1, grounding"


def test_a_file_saved_on_windows_is_the_same_suite(home):
    assert suite(home, "\ufeff" + CHAIN.replace("\n", "\r\n")) == suite(home, CHAIN)


def test_the_key_follows_content_options_versions_and_own_code(home, monkeypatch):
    text = 'solvers = "plugins:bfgs"\n[[instances]]\nfiles = "*.kb"'
    (home / "a.kb").write_text("(a)[0.5]")
    keys = [suite(home, text).runs[0].key]
    assert suite(home, "# a remark\n" + text).runs[0].key == keys[0]
    keys.append(suite(home, "tol = 1e-7\n" + text).runs[0].key)
    (home / "a.kb").write_text("(a)[0.6]")
    keys.append(suite(home, text).runs[0].key)
    (home / "plugins.py").write_text("")
    keys.append(suite(home, text).runs[0].key)
    monkeypatch.setattr("platform.python_version", lambda: "4.0")
    keys.append(suite(home, text).runs[0].key)
    assert len(set(keys)) == 5


def test_a_parameter_in_a_jobs_name_makes_methods_and_the_others_make_instances(home):
    job = {"name": "by {how}", "case": "sort", "function": "m:f", "parameters": {"how": ["a", "b"], "n": [1, 2]}}
    cells = [(run.labels["method"], run.labels["instance"]) for run in load({"jobs": [job]}).runs]
    assert cells == [("by a", "sort n=1"), ("by a", "sort n=2"), ("by b", "sort n=1"), ("by b", "sort n=2")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no runs"),
        ("solvers = [", "not valid TOML"),
        ('# solver\nsolver = "SCS"\n' + CHAIN, "line 2, column 1.*nearest known name is 'solvers'"),
        ('presolve = "ful"\n' + CHAIN, "line 1, column 13.*'full'"),
        ('semantics = "groundng"\n' + CHAIN, "line 1.*'grounding'"),
        ('time_limit = "1 min"\n' + CHAIN, "'time_limit' must be a number above 0"),
        ("repeats = 1.5\n" + CHAIN, "whole number"),
        ('baseline = "newtn"\n' + CHAIN, "nearest known name is 'newton'"),
        ("solvers = [3]\n" + CHAIN, "a solver must be a table"),
        ('solvers = [{ solver = "SCS", eps = 1 }]\n' + CHAIN, "no key 'eps'"),
        ('solvers = [{ solver = "SCS", name = "x" }, { solver = "gis", name = "x" }]\n' + CHAIN, "both called 'x'"),
        (CHAIN + "tolerance = 1", "takes atoms, seed"),
        (CHAIN + 'files = "a.kb"', "exactly one"),
        ('instances = ["a.kb"]', "an instance must be a table"),
        ('[[instances]]\nfiles = "none/*.kb"', "line 2.*no file matches"),
        ('[[jobs]]\nname = "x"', "either a function or a command"),
        ('[[jobs]]\nname = "x"\ncommand = "ls -l"', "list of words"),
        ('accuracy = "high"\n' + CHAIN, "line 1.*an accuracy is"),
        ('scaling = "no"\n' + CHAIN, "line 1.*true or false"),
        ('form = "duel"\n' + CHAIN, "line 1.*'dual'"),
        ('form = "dual"\nsolvers = "SCS"\nsemantics = "averaging"\n' + CHAIN, "line 3.*under averaging"),
        ('[[instances]]\nsuite = "standard-9"', "line 2.*unknown built-in suite"),
        ("name = 2027-01-01", "only text, numbers"),
    ],
)
def test_a_bad_suite_is_refused_with_its_cause(home, text, message):
    with pytest.raises(mx.InputError, match=message) as caught:
        suite(home, text)
    assert "suite.toml" in str(caught.value)
