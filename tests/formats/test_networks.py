"""Readers and writers of networks, evidence and cases."""

import math
from pathlib import Path

import numpy as np
import pytest
from networks.definition import Definition, random_model, random_network
from pytest import approx

import maxent_cvx as mx
from maxent_cvx.networks import BayesianNetwork, MarkovLogic, MarkovNetwork, Node, observe

VARIABLES = "variable a { type discrete [ 2 ] { y, n }; }\nvariable b { type discrete [ 3 ] { <5, 5-12, 12+ }; }\n"
PRIOR = VARIABLES + "probability ( a ) { table 0.3, 0.7; }\n"
XML = "<BIF><NETWORK>\n<VARIABLE><NAME>a</NAME><OUTCOME>y</OUTCOME><OUTCOME>n</OUTCOME></VARIABLE>\n%s</NETWORK></BIF>"
SMOKES = "person = {A, B}\nSmokes(person)\nFriends(person, person)\n"


@pytest.mark.filterwarnings("ignore:a .uai file has no names")
@pytest.mark.parametrize("extension", ["bif", "xmlbif", "uai"])
def test_networks_are_read_back_bit_for_bit(extension, write):
    odd = [
        Node('a "b", {c}', [0.1, 0.2, 0.7], values=["// x", "<&>", "a|b"]),
        Node("é", [0.5, 1e-300, 1], 'a "b", {c}'),
    ]
    for network in (BayesianNetwork(odd), *(random_network(seed)[0] for seed in range(5))):
        mx.save(network, f"net.{extension}")
        for before, after in zip(network.nodes.values(), mx.load(f"net.{extension}").nodes.values(), strict=True):
            assert np.array_equal(before.table, after.table)
            if extension != "uai":
                assert (before.name, before.parents, before.labels) == (after.name, after.parents, after.labels)


@pytest.mark.parametrize(
    "table",
    [
        "probability ( b | a ) { (n) 0.5, 0.25, 0.25; (y) 0.1, 0.2, 0.7; }",
        'Probability ( "b" "a" ) { table 0.1 0.5 0.2 0.25 0.7 0.25; property "x = (1, 2);"; }',
        "probability(b|a){\r\n default .5,.25,.25; /* a comment */ (y) 0.1001, 0.2002, 0.7007;}",
    ],
)
def test_bif_rows_go_by_their_labels(table, write):
    network = mx.load(write("n.bif", PRIOR + table))
    assert network.nodes["b"].table == approx(np.array([[0.1, 0.2, 0.7], [0.5, 0.25, 0.25]]))
    assert network.query('b="12+"') == approx(0.3 * 0.7 + 0.7 * 0.25)


def test_in_uai_the_last_variable_varies_fastest(write):
    network = mx.load(write("n.uai", "MARKOV\n3\n2 3 2\n1\n2 1 0 # the scope\n6\n1 2 3 4 5 6\n"))
    assert network.log_z == approx(math.log(42))
    assert network.query("x0=1, x1=0") == approx(2 / 21)


def test_any_network_is_written_as_a_ground_markov_network(write):
    markov = MarkovNetwork("a, b", {("a", "b"): [[1, 2], [3, 4]]}, [(0.5, "a ^^ b"), (math.inf, "a; b")])
    for network in (markov, mx.load("smokers.mln")):
        with pytest.warns(UserWarning, match="no names"):
            mx.save(network, "net.uai")
        assert mx.load("net.uai").log_z == approx(network.log_z)


def test_cnf_weights(write):
    text = "c t wmc\np cnf 4 2\nc p weight 1 1/4 0\nc p weight 2 3 0\nc p weight -2 5e-1 0\n1 2\n0 -3 1 0\n%\n0\n"
    assert mx.load(write("f.cnf", text)).count() == approx(2 * (0.25 * 3.5 * 2 + 0.75 * 3))
    assert mx.load(write("f.cnf", "p cnf 1 2\n1 0\n0\n")).count() == 0


@pytest.mark.parametrize(
    ("written", "weight", "meant"),
    [
        ("1.5 !Smokes(x) ^ Smokes(y) v Friends(x,y) => Smokes(x) <=> Smokes(y)", 1.5, None),
        ("-2 EXIST y Friends(x,y) ^ Smokes(y)", -2, "exists Y: Friends(X,Y), Smokes(Y)"),
        ("1 Exist x,y (Friends(x,y) ^ !(x = y))", 1, "exists X, Y: Friends(X,Y), X != Y"),
        ("1e-1 FORALL x Smokes(x)", 0.1, "Smokes(X)"),
        ("1 (Friends(v, w) v\n   v =/= w)  // two lines", 1, "Friends(X,Y); X != Y"),
        ("log(0.2 / 0.8) * 2 Friends(x, A)", 2 * math.log(0.25), "Friends(X,A)"),
        ("logx(0) Smokes(a)", -100, "Smokes(X)"),
        ("1 EXIST ?y Friends(?x, ?y)", 1, "exists Y: Friends(X,Y)"),
        ("Friends(x,y) => Friends(y,x).", math.inf, "Friends(X,Y) => Friends(Y,X)"),
    ],
)
def test_mln_formulas(written, weight, meant, write):
    meant = meant or "((((!Smokes(X)), Smokes(Y)); Friends(X,Y)) => Smokes(X)) <=> Smokes(Y)"
    model = mx.load(write("m.mln", SMOKES + written))
    expected = Definition(MarkovLogic(model.signature, [(weight, meant)]))
    assert Definition(model).scores == approx(expected.scores)


def test_mln_constants_and_marks(write):
    text = "at(thing, place!)\nowns(thing, place?)\nn = {1,...,3}\nbig(n)\n1 at(?x, home)\n0 at(Cup, Shop)\n2 *big(2)"
    model = mx.load(write("m.mln", text))
    assert [list(model.signature.sorts[sort]) for sort in ("thing", "place", "n")] == [
        ["Cup"],
        ["home", "Shop"],
        list("123"),
    ]
    assert model.query("at(Cup,home)") == approx(math.e / (1 + math.e))
    assert model.query("owns(Cup,home)") == approx(1 / 3)
    assert model.query("big(2)") == approx(0.5)


def test_evidence_may_name_a_constant_like_a_variable(write):
    model = mx.load(write("m.mln", "Smokes(person)\nFriends(person, person)\n1 Friends(x,y) => Smokes(x)"))
    observed = observe(model, mx.load(write("e.db", "Friends(X, Y)\n?Friends(Y, X)\nperson = {Z}")), closed="Friends")
    assert observed.query("Smokes(X)") == approx(math.e / (1 + math.e))
    assert observed.query("Friends(Y,X)") == approx((math.e + 1) / (3 * math.e + 1))
    assert observed.query("Smokes(Z)") == approx(0.5)


@pytest.mark.parametrize("seed", range(30))
def test_markov_logic_is_read_back(seed, write):
    model = random_model(seed)[0]
    try:
        mx.save(model, "m.mln")
    except mx.InputError as error:
        assert "no world satisfies" in str(error) and not Definition(model).p.any()
        return
    assert Definition(mx.load("m.mln")).p == approx(Definition(model).p, rel=1e-9, abs=0)


def test_constraints_and_functions_are_written(write):
    text = SMOKES + "at(person, person!)\n1 Smokes(+x)\n(Smokes(x) | Friends(x,y) ^ at(x,y))[0.2, 0.3] <x != y>"
    model = mx.load(write("m.mln", text))
    mx.save(model, "again.mln")
    assert not mx.load("again.mln").rules and mx.load("again.mln").functional == model.functional
    assert mx.load("again.mln").marginals() == approx(model.marginals())
    assert model.query("Smokes(A) | Friends(A,B), at(A,B)") == approx(0.3)


@pytest.mark.parametrize(
    ("name", "text", "line", "message"),
    [
        ("n.bif", PRIOR + "probability ( b | a ) {\n(y) 0.1, 0.2, 0.7; }", 4, "the row of 'b' for a=n is missing"),
        ("n.bif", PRIOR + "probability ( b | a ) { (y) 1, 0, 0;\n(n) 0.1, 0.2, 0.5; }", 5, "for a=n sums to 0.8"),
        ("n.bif", PRIOR + "probability ( b | a ) { (y) 1, 0, 0;\n(y) 1, 0, 0; }", 5, "given twice"),
        ("n.bif", PRIOR + "probability ( b | a ) { (y) 1, 0, 0;\n(N) 1, 0, 0; }", 5, "nearest known name is 'n'"),
        ("n.bif", PRIOR + "probability ( b ) { table 0,1, 0,2, 0,7; }", 4, "decimal points"),
        ("n.bif", PRIOR, 2, "'b' has no table"),
        ("n.bif", PRIOR + "probability ( b ) { table 0.5, 0.5", 4, "'}' is missing"),
        (
            "n.bif",
            VARIABLES + "probability (a|b) { default 1, 0; }\nprobability (b|a) { default 1, 0, 0; }",
            3,
            "cycle",
        ),
        ("n.bif", "network n {}", 1, "no variables"),
        ("n.xmlbif", XML % "<DEFINITION><FOR>a</FOR><TABLE>0.5 0.2</TABLE></DEFINITION>", 3, "sums to 0.7"),
        ("n.xmlbif", XML % "<DEFINITION><FOR>a</FOR><TABLE>1</TABLE></DEFINITION>", 3, "1 numbers, not 2"),
        ("n.xmlbif", XML % "<DEFINITION>", 3, "well-formed"),
        ("n.uai", "BAYES 2 2 2 2 1 0 2 0 1\n2 .5 .5\n4 .5 .5\n.5 .1", 4, "'x1' for x0=1 sums to 0.6"),
        ("n.uai", "BAYES 2 2 2 2 1 0 2 0 1\n2 .5 .5\n4 .5 0\n.6 .9", 3, "sums to 0.5"),
        ("n.uai", "BAYES 2 2 2 2 1 0 2 0 1\n2 .5 .5\n4 .1 .3 .9 .7", 3, "pgmpy.*save the network as .bif"),
        ("n.uai", "MARKOV 1 2 1 1 0\n2 1", 2, "ends before"),
        ("n.uai", "MARKOV 1 2 1 1 0\n2 1 -1", 2, "from 0 up"),
        ("f.cnf", "p cnf 2 1\n1 3 0", 2, "'3' is no literal"),
        ("f.cnf", "p cnf 2 2\n1 2 0", 1, "the file has 1"),
        ("f.cnf", "p cnf 2 0\nc p weight 1 -0.5 0", 2, "a weight is"),
        ("f.cnf", "p cnf 2 0\nc p weight 1 2 0", 2, "-1 needs a weight"),
        ("f.cnf", "p cnf 2 0\nc p show 1 0", 2, "projected"),
        ("f.cnf", "p cnf 2 0\nc p show 0", 2, "projected"),
        ("f.cnf", "p cnf 2 0\nc ind 1 -1 0", 2, "projected"),
        ("m.mln", "t = {ann}\nr(t, t)\n1 r(x, ann)", 3, "'ann' is declared as a constant"),
        ("m.mln", SMOKES + "1 EXIST y Friends(?x, y)", 4, "variables start with"),
        ("m.mln", SMOKES + "R(Smokes(A)) = 0.2", 4, "soft evidence"),
        ("m.mln", SMOKES + "top\n1 top", 4, "truth value"),
        ("t.pcl", "(a)[0.5]\n(a=>b=>c)[0.5]", 2, "add parentheses"),
        ("t.rpcl", "P = {Al, bo}\ntype(p(P))\n(p(Al))[0.5]", 3, "Tweety reads it as a variable"),
        ("m.mln", SMOKES + "1 Smoke(x)", 4, "nearest known name is 'Smokes'"),
        ("m.mln", SMOKES + "1 Smokes(x, y)", 4, "declared with 1"),
        ("m.mln", SMOKES + "1,5 Smokes(x)", 4, "decimal point"),
        ("m.mln", SMOKES + "1 Smokes(x).", 4, "not both"),
        ("m.mln", SMOKES + "log(0) Smokes(x)", 4, "no finite number"),
        ("m.mln", SMOKES + "\n1 Smokes(x) => => Smokes(y)", 5, "unexpected"),
        ("m.mln", SMOKES + "1 EXIST z Smokes(x)", 4, "stands in no atom"),
        ("m.mln", '#include "other.mln"', 1, "directive"),
        ("e.db", "Smokes(A)\nSmokes(B", 2, "one ground atom"),
        ("e.db", "0.7 Smokes(A)", 1, "as a rule"),
        ("e.db", "Smokes(A)\n---\nSmokes(B)", 2, "several databases"),
        ("d.csv", "a,b\nx,y\nx\nx,y", 3, "1 cells"),
        ("d.csv", "a,a\nx,y", 1, "two columns"),
        ("d.csv", "a,b\nx,y\nx,NA", 3, "--missing"),
        ("d.csv", "yes,no\nyes,yes\nno,no", 1, "header missing"),
        ("d.csv", "a,b\nx,1\ny,0\nTotal,1", 4, "total"),
        ("d.csv", 'a,b\nx,"y\nx,y\n', 2, "never closed"),
    ],
)
def test_faults_are_placed(name, text, line, message, write):
    with pytest.raises(mx.InputError, match=message) as caught:
        mx.load(write(name, text))
    assert (caught.value.file, caught.value.line) == (name, line)


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\nyes,1.5,x\nno,2,\nyes,2,y\n",
        "\ufeffsep=;\r\na;b;c\r\nyes;1,50;x\r\nno;2;?\r\nYES;2,0;y\r\n;;\r\n",
        "Exported,today,\na,b,c\nyes,1.5,x\nno,2,\nyes.,2,y\n",
        'My survey,,\n\n"a","b","c"\n yes , 1.5 ,x\n\nno,2,\nyes,2,y',
        "\ta\tb\tc\t\n0\tyes\t1.5\tx\t\n1\tno\t2\t\t\n2\tyes\t2\ty\t\n",
    ],
)
def test_csv_as_spreadsheets_save_it(text, write):
    expected = {"a": ["yes", "no", "yes"], "b": ["1.5", "2", "2"], "c": ["x", None, "y"]}
    assert mx.load(write("d.csv", text), spellings="merge").columns == expected


def test_a_refused_write_keeps_the_old_file(write):
    with pytest.raises(mx.InputError, match="Bayesian network"):
        mx.save(mx.load("smokers.mln"), write("old.bif", "old"))
    assert Path("old.bif").read_text() == "old"
