"""Probabilistic entailment, against the linear program over all worlds and closed forms."""

import pytest
import random_bases
from reasoning.all_worlds import Textbook, small_bases

import maxent_cvx as mx


def chain(atoms, number):
    return "".join(f"(a{atom + 1} | a{atom})[{number}]" for atom in range(atoms))


def test_bounds_are_those_over_all_worlds_and_hold_the_maximum_entropy_answer(engine):
    compared = 0
    for kb, semantics, formulation in small_bases(range(12)):
        if (textbook := Textbook(kb, semantics)).consistent:
            model = mx.solve(kb, semantics)
            for query in kb.queries[:2]:
                lower, upper = found = mx.bounds(kb, query, semantics, formulation)
                assert found == pytest.approx(textbook.bounds(query), abs=1e-7), (str(kb), query)
                value = model.query(query)
                assert value is None or lower - 1e-8 <= value <= upper + 1e-8
                compared += lower is not None
    assert compared > 30


@pytest.mark.parametrize("seed", [3, 11, 40, 125])
def test_floats_do_not_change_the_bounds_of_nearly_conflicting_rules(seed, monkeypatch):
    kb = random_bases.hard(seed)
    exact = [mx.bounds(kb, query) for query in kb.queries]
    monkeypatch.setattr("maxent_cvx.solvers.linear.choice._FEW_ROWS", 0)
    for query, wanted in zip(kb.queries, exact, strict=True):
        assert mx.bounds(kb, query) == pytest.approx(wanted, abs=2e-8)


@pytest.mark.parametrize(
    ("text", "query", "wanted"),
    [
        ("(a)[1e-12] (b | a)[0.3]", "b | a", (0.3, 0.3)),
        ("(a)[1e-12] (a | g)[2e-12]", "g", (0, 0.5)),
        ("(c)[1e-15] (b | c)[1] (b | d, !c)[0]", "b | c; d", (1e-15, 1)),
        ("(b | a)[0.2] (b | a)[0.8]", "b | a", (None, None)),
        ("a", "a", (0, 1)),
    ],
)
def test_rare_premises_are_not_impossible_ones(engine, text, query, wanted):
    assert mx.bounds(mx.parse(text), query) == pytest.approx(wanted, abs=1e-9)


def test_a_long_chain_has_its_closed_form():
    kb = mx.parse("(a0)[0.9]" + chain(200, 0.999))
    lowest = 0.9 * 0.999**200
    assert mx.bounds(kb, "a200") == pytest.approx((lowest, 1 - 0.001 * lowest / 0.999), abs=1e-8)


@pytest.mark.parametrize("stay", ["0.9999", "0.9999, 0.99995"])
def test_the_interior_point_method_alone_bounds_a_long_chain(stay, monkeypatch):
    """The ends differ at most as often as all links together do, and the links can undo each other."""
    monkeypatch.delattr("maxent_cvx.solvers.linear.ratios.FlowPolytope")
    monkeypatch.delattr("maxent_cvx.solvers.linear.ratios.float_polytope")
    links = "".join(f"(a{n + 1} | a{n})[{stay}] (!a{n + 1} | !a{n})[{stay}]" for n in range(600))
    assert mx.bounds(mx.parse("(a0)[0.5]" + links), "a600 <=> a0") == pytest.approx((1 - 600 * 0.0001, 1), abs=1e-8)


def test_the_interior_point_method_gives_the_bounds_over_all_worlds(monkeypatch):
    monkeypatch.setattr("maxent_cvx.solvers.linear.choice._FEW_ROWS", 0)
    monkeypatch.setattr("maxent_cvx.solvers.linear.ratios._LONG", 0)
    compared = 0
    for kb, semantics, formulation in small_bases(range(12, 24)):
        if (textbook := Textbook(kb, semantics)).consistent:
            for query in kb.queries[:2]:
                assert mx.bounds(kb, query, semantics, formulation) == pytest.approx(textbook.bounds(query), abs=1e-7)
                compared += 1
    assert compared > 30


def test_a_rare_premise_among_many_rules():
    kb = mx.parse("(r)[1e-12] (s | r)[0.3] (a0 | s)[0.5]" + chain(150, 0.6))
    assert mx.bounds(kb, "s | r") == pytest.approx((0.3, 0.3), abs=1e-8)


def test_one_individual_is_not_bounded_by_the_mean():
    kb = mx.parse("P = {p1..p1000} cold(P) (cold(X))[0.9995]")
    assert mx.bounds(kb, "cold(p1)") == pytest.approx((0.5, 1))
    assert mx.bounds(kb, "cold(X)") == pytest.approx((0.9995, 0.9995))
    assert mx.bounds(kb, "cold(p1)", "grounding") == pytest.approx((0.9995, 0.9995))
    assert mx.bounds(kb, "cold(p1)", given="cold(X)") == (1, 1)


def test_a_semantics_with_counts_of_its_own():
    class Doubled(mx.LinearlyStructured):
        def verifying(self, conditional):
            return lambda worlds: 2 * worlds.satisfy(conditional.verifying.formula)

    assert mx.bounds(mx.parse("P = {p} b, a(P) (a(p))[0.5]"), "a(p), b", Doubled()) == pytest.approx((0, 0.5))


def test_the_command_and_the_flag(run):
    base = "(a)[0.7] (b | a)[0.5] ? (b)"
    wanted = {"query": "(b)", "lower": pytest.approx(0.35), "upper": pytest.approx(0.65)}
    assert run("bounds", "x.kb", x_kb=base) == (0, {"status": "optimal", "answers": [wanted]})
    assert run("query", "x.kb", "--bounds")[1]["answers"] == [wanted | {"value": pytest.approx(0.5)}]
    (answer,) = run("query", "x.kb", "b", "--bounds", "--given", "!a")[1]["answers"]
    assert (answer["lower"], answer["upper"]) == (0, 1)


def test_the_table_has_bounds_for_queries_but_not_for_their_instances(run):
    _, table = run("query", "x.kb", "c(X)", "--bounds", "--instances", x_kb="P = {p, q} c(P) (c(X))[0.2]", table=True)
    assert [line.split()[-3:] for line in table.splitlines()[:2]] == [["probability", "lower", "upper"], ["0.2"] * 3]


def test_what_has_no_bounds_is_refused(run):
    assert "name a query" in run("bounds", "x.kb", x_kb="(a)[0.2] (a)[0.8]")[1]["message"]
    assert run("bounds", "x.kb", "a")[1]["status"] == "inconsistent"
    assert "linearly structured" in run("bounds", "x.kb", "a", "--semantics", "averaging")[1]["message"]
    assert run("query", "x.kb", "a", "--repair", "--bounds")[1]["answers"][0]["lower"] is None
