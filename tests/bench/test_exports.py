"""CBF and .npz files are read back by code that knows only their formats, and solved."""

import csv
import json
import math

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx.cli.main import main

KEYWORDS = ["VER", "OBJSENSE", "VAR", "CON", "OBJACOORD", "OBJBCOORD", "ACOORD", "BCOORD"]
BIRDS = "bird, flies, penguin, unused\n(flies | bird)[0.9] (bird | penguin)[1] (penguin)[0.01, 0.1] (bird)[0.2, 0.9]"
CASES = [
    (BIRDS, "worlds"),
    (BIRDS, "classes"),
    (BIRDS, "factored"),
    ("a, b", "worlds"),
    ("(a)[1]", "worlds"),
    ("(a)[0.3] (a, b)[0.3]", "worlds"),
    (mx.bench.generate("band", atoms=12, width=3), "factored"),
    (mx.bench.generate("relational", people=5), "lifted"),
]


def matrices(path):
    """The data of a file, which must keep the manual's rules on layout, order and coordinates."""
    text = path.read_text(encoding="ascii")
    assert max(map(len, text.splitlines())) <= 509
    blocks = [[line for line in block.splitlines() if not line.startswith("#")] for block in text.split("\n\n")]
    items = {keyword: lines for keyword, *lines in blocks}
    assert [block[0] for block in blocks] == [keyword for keyword in KEYWORDS if keyword in items]
    assert items["VER"] == ["2"]

    def domains(keyword):
        header, *lines = (line.split() for line in items[keyword])
        assert [int(word) for word in header] == [sum(int(size) for _, size in lines), len(lines)]
        return int(header[0]), [(name, int(size)) for name, size in lines]

    def coordinates(keyword, *shape):
        count, *lines = (line.split() for line in items[keyword])
        entries = {tuple(map(int, indices)): float(value) for *indices, value in lines}
        assert int(count[0]) == len(lines) == len(entries)
        return sparse.coo_array((list(entries.values()), tuple(zip(*entries, strict=True))), shape)

    (n, free), (m, cones) = domains("VAR"), domains("CON")
    assert free == [("F", n)]
    c, constant = coordinates("OBJACOORD", n).toarray(), float(items.get("OBJBCOORD", [0])[0])
    A, b = coordinates("ACOORD", m, n).tocsr(), coordinates("BCOORD", m).toarray()
    return c, constant, A, b, cones, items["OBJSENSE"][0]


def read_cbf(path):
    c, constant, A, b, cones, sense = matrices(path)
    x = cp.Variable(len(c))
    g = A @ x + b
    constraints, triples, at = [], [], 0
    for name, size in cones:
        if name == "EXP":
            assert size == 3
            triples.append(at)
        else:
            constraints.append({"L=": g[at : at + size] == 0, "L+": g[at : at + size] >= 0}[name])
        at += size
    first = np.array(triples)
    # CBF: g1 ≥ g2·exp(g3/g2). CVXPY: z ≥ y·exp(x/y).
    constraints.append(cp.ExpCone(g[first + 2], g[first + 1], g[first]))
    return cp.Problem({"MAX": cp.Maximize, "MIN": cp.Minimize}[sense](c @ x + constant), constraints), x


@pytest.mark.parametrize(("text", "formulation"), CASES)
def test_a_cbf_file_has_the_entropy_as_its_optimum(text, formulation, tmp_path):
    program = mx.compile(mx.parse(text), formulation=formulation)
    mx.save(program, tmp_path / "out.cbf")
    problem, x = read_cbf(tmp_path / "out.cbf")
    model = program.solve()
    assert problem.solve(solver="CLARABEL") == pytest.approx(model.entropy, abs=1e-6)
    assert x.value[: program.A.shape[1]] == pytest.approx(model.weighted.flow.flows, abs=2e-3)


@pytest.mark.parametrize(("text", "formulation"), [*CASES, ("die in {1..6} E[die] = 4.5", "worlds")])
def test_an_exported_solution_meets_the_conditions_of_optimality(text, formulation, tmp_path):
    (line,) = mx.bench.export({"formulation": formulation, "instances": [{"text": text}]}, tmp_path)
    c, constant, A, b, cones, _ = matrices(tmp_path / line["file"])
    solution = json.loads((tmp_path / line["solution"]).read_text())
    x, y = np.array(solution["x"]), np.array(solution["y"])
    g, kinds = A @ x + b, np.repeat(*zip(*cones, strict=True))
    assert max(abs(g[kinds == "L="])) < 1e-12 and min([0, *g[kinds == "L+"], *y[kinds == "L+"]]) > -1e-12
    (g1, g2, g3), (y1, y2, y3) = (vector[kinds == "EXP"].reshape(-1, 3).T for vector in (g, y))
    assert min(g1 - g2 * np.exp(g3 / g2)) > -1e-12 and min(y1 + y3 * np.exp(y2 / y3 - 1)) > -1e-12
    assert max(abs(c + A.T @ y)) < 1e-11
    assert [c @ x + constant, b @ y + constant] == pytest.approx([line["objective"]] * 2, abs=1e-11)


def test_export_lists_what_it_cannot_solve_and_keeps_names_as_text(tmp_path, capsys):
    (tmp_path / "suite.toml").write_text(
        """presolve = "declared"
        solvers = ["SCS", "newton"]
        instances = [
            { name = "=../null worlds", text = "(a)[0.3] (a, b)[0.3]" },
            { name = "none", text = "(a)[1] (a)[0]" },
            { name = "curved", generator = "averaging", people = 2, semantics = "averaging" },
            { name = "typo", text = "(a)[0.3" },
        ]"""
    )
    assert main(["bench", "export", str(tmp_path / "suite.toml"), str(tmp_path / "out"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["written"] == 2
    with (tmp_path / "out" / "index.csv").open(newline="") as file:
        index = list(csv.DictReader(file))
    assert [line["status"] for line in index] == ["optimal", "infeasible", "error", "error"]
    assert (index[0]["instance"], index[0]["file"]) == ("'=../null worlds", "001-null-worlds.cbf")
    solution = json.loads((tmp_path / "out" / index[0]["solution"]).read_text())
    assert sorted(solution["x"][:4]) == pytest.approx([0, 0.3, 0.35, 0.35]) and solution["y"] is None
    problem, _ = read_cbf(tmp_path / "out" / index[1]["file"])
    problem.solve(solver="CLARABEL")
    assert problem.status == cp.INFEASIBLE and "no convex program" in index[2]["message"]


def test_convert_writes_cbf_with_a_known_optimum(tmp_path, capsys):
    (tmp_path / "coin.kb").write_text("(heads)[0.25]")
    assert main(["convert", str(tmp_path / "coin.kb"), str(tmp_path / "coin.CBF"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["format"] == "cbf"
    entropy = -0.25 * math.log(0.25) - 0.75 * math.log(0.75)
    assert read_cbf(tmp_path / "coin.CBF")[0].solve(solver="CLARABEL") == pytest.approx(entropy, abs=1e-7)


def test_an_inconsistent_base_without_presolve_is_an_infeasible_file(tmp_path):
    mx.save(mx.compile(mx.parse("(a)[0.3] (a)[0.6]"), presolve="none"), tmp_path / "out.cbf")
    problem, _ = read_cbf(tmp_path / "out.cbf")
    problem.solve(solver="CLARABEL")
    assert problem.status == cp.INFEASIBLE


@pytest.mark.parametrize(("text", "formulation"), CASES)
def test_an_npz_file_holds_the_whole_program(text, formulation, tmp_path):
    program = mx.compile(mx.parse(text), formulation=formulation)
    mx.save(program, tmp_path / "out.npz")
    stored, A = dict(np.load(tmp_path / "out.npz", allow_pickle=False)), sparse.load_npz(tmp_path / "out.npz")

    def matrix(name):
        return sparse.csr_array(
            tuple(stored[f"{name}_{p}"] for p in ("data", "indices", "indptr")), stored[f"{name}_shape"]
        )

    assert stored["content"] == "maxent-cvx-program/1"
    p, bounds = cp.Variable(A.shape[1]), stored["inequalities"]
    inflow = (matrix("children").T @ p + stored["b"])[stored["owner"]]
    constraints = [matrix("B") @ p == stored["b"]]
    constraints += [A[[row]] @ p >= 0 if bound else A[[row]] @ p == 0 for row, bound in enumerate(bounds)]
    entropy = stored["log_weight"] @ p + stored["offset"] - cp.sum(cp.rel_entr(p, inflow))
    problem = cp.Problem(cp.Maximize(entropy), constraints)
    problem.solve(solver="CLARABEL")
    assert problem.solution.opt_val == pytest.approx(program.solve().entropy, abs=1e-5)


def test_npz_labels_its_rows_and_worlds(tmp_path):
    mx.save(mx.compile(mx.parse("a, b\n(b | a)[0.75]")), tmp_path / "out.npz")
    stored, A = np.load(tmp_path / "out.npz"), sparse.load_npz(tmp_path / "out.npz").toarray()
    assert stored["rows"].tolist() == ["(b | a)[0.75]"] and stored["atoms"].tolist() == ["a", "b"]
    entries = dict(zip(map(tuple, stored["worlds"].tolist()), A[0], strict=True))
    assert entries == {(0, 0): 0, (0, 1): 0, (1, 0): -0.75, (1, 1): 0.25}


@pytest.mark.parametrize("name", ["out.cbf", "out.npz"])
def test_only_a_program_is_written(name, tmp_path):
    with pytest.raises(mx.InputError, match=r"mx\.compile"):
        mx.save(mx.parse("(a)[0.5]"), tmp_path / name)
    assert not list(tmp_path.iterdir())
