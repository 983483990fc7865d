"""Files mean what the programs that own their formats take them to mean."""

import math
import random
import re
from pathlib import Path

import numpy as np
import pytest
import random_bases
from networks.definition import Definition
from pytest import approx
from reference import AllWorlds

import maxent_cvx as mx
from maxent_cvx.logic.formulas import Quantifier
from maxent_cvx.networks import MarkovLogic, Weight, WeightedFormula, observe

PEOPLE = "person = {ann, bo}\nsings(person)\nknows(person, person)\n"
SAME_PEOPLE = "person = {ann, bo}  sings(person), knows(person, person)"


def saved(value, name):
    mx.save(value, name)
    return Path(name).read_text("utf-8")


def logistic(weight):
    return 1 / (1 + math.exp(-weight))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1 knows(?x, ?x)\n1 sings(ann)", ["knows(X,X)", "sings(ann)"]),
        ("1 sings(ann) ^ knows(ann, bo)", ["sings(ann), knows(ann,bo)"]),
        ("1 knows(+?x, bo)", ["knows(X,bo)"]),
        ("1 sings(+?x) ^ knows(?x, ?x)", ["sings(X), knows(Y,Y)"]),
        ("1 FORALL y sings(+x) ^ knows(x, y)", ["sings(X), knows(X,Y)"]),
        ("1 EXIST ?y (knows(?x, ?y)) => sings(?x)", ["(exists Y: knows(X,Y)) => sings(X)"]),
        ("1 EXIST ?y,?z (knows(?z, ?y)) ^ sings(?x)", ["(exists Y, Z: knows(Z,Y)), sings(X)"]),
        ("1 EXIST y knows(x, y) => sings(x)", ["exists Y: knows(X,Y) => sings(X)"]),
        # Alchemy and pracmln group these differently, to the same effect.
        ("1 EXIST y (knows(x, y)) v sings(x)", ["(exists Y: knows(X,Y)); sings(X)"]),
        ("1 EXIST y (sings(y)) ^ EXIST z (knows(z, z))", ["(exists Y: sings(Y)), (exists Z: knows(Z,Z))"]),
        ("1 sings(x) ^ knows(x, x) v sings(x)", ["sings(X)"]),
        # Only Alchemy reads the first formula, and so the file.
        ("0 EXIST y sings(y)\n1 sings(x) ^ sings(y) v knows(x, y)", ["(sings(X), sings(Y)); knows(X,Y)"]),
        ("1 sings(x) => knows(x, y) => sings(y)", ["(sings(X) => knows(X,Y)) => sings(Y)"]),
        ("1 EXIST x (sings(x) ^ (EXIST x knows(x, x)))", ["(exists X: sings(X)), (exists X: knows(X,X))"]),
    ],
)
def test_the_dialect_belongs_to_the_mln_file(written, meant, write):
    model = mx.load(write("m.mln", PEOPLE + written))
    expected = MarkovLogic(SAME_PEOPLE, [(1, formula) for formula in meant])
    assert Definition(model).scores == approx(Definition(expected).scores)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("1 sings(x) ^ sings(y) v knows(x, y)", "StandardGrammar.*add parentheses"),
        ("1 sings(x) <=> sings(y) => sings(y) v sings(x) ^ knows(x, y)", "StandardGrammar.*add parentheses"),
        ("1 EXIST y (knows(x, y)) => sings(x)", "StandardGrammar.*add parentheses"),
        ("EXIST y (knows(x, y)) ^ sings(y).", "StandardGrammar.*add parentheses"),
        ("1 sings(+x) ^ knows(x, x)", "one variable to Alchemy, and two to pracmln"),
        ("1 (EXIST y (knows(x, y))) ^ sings(y)", "pracmln mixes the two up"),
        ("1 EXIST ?y (knows(?x, ?y)) ^ sings(?y)", "pracmln mixes the two up"),
    ],
)
def test_a_formula_with_two_meanings_is_refused(written, cause, write):
    with pytest.raises(mx.InputError, match=f"line 4.*{cause}"):
        mx.load(write("m.mln", PEOPLE + written))


def test_the_first_releases_files_migrate_with_alchemys_grouping(write, run):
    """Someone may type the same bytes for pracmln, so they get no answer until the user says whose they are."""
    text = "t = {A}\np(t)\nq(t)\nr(t)\n\np(x) ^ q(x) v r(x).\n"
    with pytest.raises(mx.InputError, match=r"line 6.*StandardGrammar.*0\.1\.0.*convert --format alchemy"):
        mx.load(write("m.mln", text))
    assert mx.load("m.mln", format="alchemy").query("r(A)") == approx(4 / 5)
    run("convert", "m.mln", "migrated.mln", "--format", "alchemy")
    assert mx.load("migrated.mln").query("r(A)") == approx(4 / 5)
    with pytest.raises(mx.InputError, match="StandardGrammar"):
        mx.load(write("m.mln", "// by hand\n" + text))


@pytest.mark.parametrize(
    ("written", "alchemys", "pracmlns"),
    [
        ("p(x) ^ q(x) v r(x).", 4 / 5, 2 / 3),
        ("EXIST y (p(y)) => r(x).", 7 / 13, 5 / 7),
        ("1 r(+x) ^ r(x)", 1 / (1 + 1 / math.e), (math.e + math.e**4) / (1 + 2 * math.e + math.e**4)),
    ],
)
def test_a_named_dialect_settles_the_meaning(written, alchemys, pracmlns, write, run):
    write("m.mln", f"t = {{A, B}}\np(t)\nq(t)\nr(t)\n{written}")
    assert run("query", "m.mln", "r(A)", "--format", "alchemy")["values"] == approx([alchemys])
    assert run("query", "m.mln", "r(A)", "--format", "pracmln")["values"] == approx([pracmlns])


def test_pracmlns_variables_are_not_alchemys(write):
    path = write("m.mln", PEOPLE + "1 sings(?x)")
    assert mx.load(path, format="pracmln").log_z == approx(mx.load(path).log_z)
    with pytest.raises(mx.InputError, match=r"line 4.*no file for Alchemy"):
        mx.load(path, format="alchemy")


def test_constants_with_apostrophes_and_dots(write):
    model = mx.load(write("m.mln", "sells(shop, item)\n2 sells(Mum's, tea.n.01)\n0 sells(?s, ?i)"))
    assert model.query('sells("Mum\'s", "tea.n.01")') == approx(logistic(2))


def test_tuffys_closed_predicate(write, run):
    model = mx.load(write("m.mln", "t = {A, B}\n*Owes(t, t)\nSad(t)\n2 Owes(x, y) => Sad(x)"))
    assert [model.query("Owes(A,B)"), model.query("Sad(A)")] == approx([0, 0.5])
    assert observe(model, "Owes(A,B)").query("Sad(A)") == approx(logistic(2))
    found = run("query", "m.mln", "Sad(A)", "Sad(C)", "--evidence", write("e.db", "Owes(C, A)"))
    assert (found["values"], found["closed"]) == (approx([0.5, logistic(2)]), ["Owes"])
    with pytest.raises(mx.InputError, match=r"Owes\(t, t\) is closed.*--closed"):
        mx.save(model, "again.mln")


def test_probcogs_probability_constraint(write):
    model = mx.load(write("m.mln", "t = {A, B}\nP(t)\nq(t)\n1 P(x)\nP(P(x) ^ !q(x)) = 0.15"))
    assert model.query("P(A), !q(A)") == approx(0.15)
    assert not re.search(r"(?m)^P\(|\[", saved(model, "again.mln"))
    assert mx.load("again.mln").marginals() == approx(model.marginals())
    with pytest.raises(mx.InputError, match=r"probability constraint, as in .* line 2.*--size t=N"):
        mx.save(mx.load(write("m.mln", "q(t)\nP(q(x)) = 0.15")), "again.mln")


@pytest.mark.parametrize(
    ("name", "text", "meant"),
    [
        ("t.pcl", "(top|true&&+)[0.9]", '("top" | "true", true)[0.9]'),
        ("t.pcl", "(sea-level^^b^^c||2nd|!-)[0.9]", '(("sea-level" ^^ b) ^^ (c; "2nd") | !false)[0.9]'),
        ("t.rpcl", "type(bottom)\n(bottom)[0.9]", '("bottom")[0.9]'),
        ("l.rcl", "signature top() conditionals (top)[0.9]", '("top")[0.9]'),
        ("l.pcl", "signature false conditionals kb{(false)[0.9]}", '("false")[0.9]'),
    ],
)
def test_tweety_and_log4kr_have_no_truth_words(name, text, meant, write):
    kb = mx.load(write(name, text))
    assert kb == mx.parse(meant)
    mx.save(kb, name)
    assert mx.load(name) == kb


def test_bif_states_may_be_intervals(write):
    text = """variable a { type discrete [ 3 ] { (-inf, 0.5], (0.5, 1e+03], [1000, inf) }; }
        variable b { type discrete [ 2 ] { 0, 1 }; }
        variable c { type discrete [ 2 ] { y, n }; }
        probability ( a ) { table 0.2, 0.3, 0.5; }
        probability ( b ) { table 0.5, 0.5; }
        probability ( c | b, a ) { default 0, 1; ( 0, (0.5, 1e+03] ) 1, 0; (1, [1000, inf)) 1, 0; }"""
    network = mx.load(write("n.bif", text))
    assert network.query('a="(0.5, 1e+03]" | c=y') == approx(0.3 / 0.8)
    for name in ("again.bif", "again.xml", "again.bifxml"):
        mx.save(network, name)
        assert mx.load(name).marginals() == network.marginals()


def test_uai_with_evidence_folded_in(write):
    zeros = mx.load(write("n.uai", "BAYES 2 2 2 2 1 0 2 0 1\n2 0.25 0.75\n4 0 0.6 0 0.2"))
    one_value = mx.load(write("n.uai", "BAYES 2 2 1 2 1 0 2 0 1\n2 0.25 0.75\n2 0.6 0.2"))
    for network in (zeros, one_value):
        assert (network.log_z, network.query("x0=0")) == approx((math.log(0.3), 0.5))


def test_pyagrums_uai_is_refused_only_where_the_order_matters(write):
    text = "BAYES\n3\n2 2 2\n3\n1 0 # a\n1 1 # b\n3 0 1 2 # c\n2 .5 .5\n2 .9 .1\n8 1 0 .3 .7 %s 0 1"
    assert mx.load(write("n.uai", text % ".3 .7")).query("x2=0 | x0=1, x1=0") == approx(0.3)
    with pytest.raises(mx.InputError, match=r"pyAgrum.*\.bif"):
        mx.load(write("n.uai", text % ".6 .4"))
    assert mx.load(write("n.uai", re.sub("#.*", "", text % ".6 .4"))).query("x2=0 | x0=1, x1=0") == approx(0.6)


def test_pgmpys_uai_is_refused_though_its_rows_sum_to_one_in_both_orders(write):
    text = "BAYES\n2\n3 3\n2\n1 0\n2 0 1\n\n3\n0.5 0.3 0.2\n9\n"
    turning = "0.1 0.2 0.7 0.7 0.1 0.2 0.2 0.7 0.1"
    with pytest.raises(mx.InputError, match=r"pgmpy.*\.bif"):
        mx.load(write("n.uai", text + turning))
    spaced = mx.load(write("n.uai", text.replace("\n9", "\n\n9") + turning))
    mx.save(spaced, "again.uai")
    assert mx.load("again.uai").query("x1=1 | x0=0") == approx(0.2)
    symmetric = mx.load(write("n.uai", text + "0.1 0.2 0.7 0.2 0.7 0.1 0.7 0.1 0.2"))
    assert symmetric.query("x1=1 | x0=0") == approx(0.2)


def test_log4kr_gets_named_blocks_with_commas(write):
    kb = mx.parse("(!!a | b)[1/3] (b)[0.2] ? a")
    expected = "signature a, b conditionals kb{ (!(!a)|b)[1/3], (b)[0.2] } queries{ (a) }"
    assert saved(kb, "x.pcl").split() == expected.split()
    assert mx.load("x.pcl") == kb


@pytest.mark.parametrize(
    ("rule", "name", "line"),
    [
        ("(p(X))[0.5] <a != X>", "x.rcl", "(p(X))[0.5]<X!=a>"),
        ("(forall X: p(X) | exists Y: !p(Y))[0.5]", "x.rpcl", "(p(a)&&p(b)|!p(a)||!p(b))[0.5]"),
        ("(p(X) => p(a) | p(b) => p(X))[0.5]", "x.rpcl", "(p(X)=>p(a)|(p(b)=>p(X)))[0.5]"),
    ],
)
def test_a_rule_is_respelled_for_its_owner(rule, name, line, write):
    kb = mx.parse("P = {a, b}  p(P)\n" + rule)
    assert line in saved(kb, name).split()
    worlds = AllWorlds(kb.signature)
    assert np.array_equal(worlds.counts(kb.rules[0], "grounding"), worlds.counts(mx.load(name).rules[0], "grounding"))


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("N = {1, 2}  p(N)\n(p(1))[0.5]", "x.rcl", "the name '1', as in .* line 2"),
        ("m in {1, 2}\n(m=1)[0.5]", "x.pcl", "the name '1', as in .* line 2"),
        ("m in {only}", "x.pcl", "just one value"),
        ("P = {a, b}  p(P)\n(p(X))[0.5] <a != b>", "x.rcl", "two constants, as in .* line 2"),
        ("P = {a}  Q = {a}  p(P)", "x.rcl", "two sorts"),
        ("P = {a}  Q = {a}  p(P)", "x.rpcl", "two sorts"),
        ("My_sort = {a}  p(My_sort)", "x.rpcl", "the name 'My_sort'"),
        ("types = {a}  p(types)", "x.rpcl", "the name 'types'"),
        ("(a_b)[0.5]", "x.rpcl", "the name 'a_b', as in .* line 1"),
        ("(a)[1e-30]", "x.rcl", "18 decimals"),
        ("(a)[1/3000000001]", "x.rcl", "denominator"),
        ("(a)[0.99999999999999999]", "x.pcl", "cannot tell from 1"),
    ],
)
def test_what_the_owner_would_lose_is_refused(text, name, cause, write):
    with pytest.raises(mx.InputError, match=cause):
        mx.save(mx.parse(text), name)


@pytest.mark.parametrize("seed", range(40))
def test_written_formulas_avoid_what_alchemy_and_pracmln_misread(seed, write):
    rng = random.Random(seed)
    atoms = ["p(X)", "!p(Y)", "true", "a = b", "!(p(X) ^^ g)", "(forall X: !p(X); exists X: r(X,Y))", "!(!g; p(a))"]
    formulas = [(weight, random_bases.formula(rng, atoms, 2)) for weight in (0.7, -1.1)]
    model = MarkovLogic("P = {a, b}  p(P), r(P, P), g", formulas)
    text = saved(model, "m.mln").partition("\n\n")[2]
    assert not re.search(r"!(?:\(|(?:EXIST|FORALL) \w+ )*!", text)
    assert not re.search(r'true|false|"\w" = "|(EXIST|FORALL) \w+ [^(]', text)
    while "(" in text:
        for inner in re.findall(r"\(([^()]*)\)", text):
            assert len(set(re.findall(r" (v|\^|<?=>) ", inner))) <= 1
        text = re.sub(r"\([^()]*\)", "", text)
    assert Definition(mx.load("m.mln")).p == approx(Definition(model).p)


def test_names_that_alchemy_would_confuse_are_respelled_and_read_back(write):
    declarations = 'Bird = {Al, 7}  bird(Bird), Al(Bird), x(Bird), "a b", "top"'
    model = MarkovLogic(declarations, [(1, 'bird(X), Al(Al), x(7), "a b", "top"')])
    lines = saved(model, "m.mln").splitlines()
    assert 'bird_1 = {"Al", "7"}' in lines
    assert '1.0 bird(x1) ^ Al("Al") ^ x("7") ^ a_b_ ^ top_' in lines
    assert mx.load("m.mln").signature == model.signature
    assert mx.load("m.mln").marginals() == approx(model.marginals())


def test_a_truth_value_brings_no_constant_into_an_empty_sort(write):
    mx.save(mx.load(write("m.mln", "p(t)\ng\n1 p(x) ^ true")), "again.mln")
    assert observe(mx.load("again.mln"), mx.load(write("e.db", "?p(A)"))).marginals() == approx(
        {"p(A)": logistic(1), "g": 0.5}
    )


def test_a_solved_model_is_the_same_when_weights_are_divided_among_clauses(write):
    kb = mx.parse(
        """P = {a, b}  p(P), q(P), r(P, P)
        (p(X) <=> q(Y) | r(X,Y); p(Y))[0.95] <X != Y>
        (q(X) | p(X); r(X,X))[0.9]
        (q(Y) | p(Y))[0.8]
        (exists Y: r(X,Y))[0.6]"""
    )
    model = mx.solve(kb)
    mx.save(model, "m.mln")
    worlds, probabilities = model.table()
    split = Definition(mx.load("m.mln").split_clauses())
    assert split.p[split.positions(worlds)] == approx(probabilities)


def test_no_weight_stands_on_what_a_hard_formula_forbids(write):
    text = saved(mx.solve(mx.parse("(a, b)[0] (a | b; c)[0.3]")), "m.mln")
    conjunctions = [set(re.findall(r"!?\b[abc]\b", line)) for line in text.partition("\n\n")[2].splitlines()]
    assert conjunctions.count({"a", "b"}) == 1
    assert mx.load("m.mln").query("a | b; c") == approx(0.3)


@pytest.mark.parametrize(
    "formulas",
    [
        [(1.1, "r(X,Y) => (p(X) <=> p(Y))")],
        [(0.8, "exists Y: r(X,Y), p(Y)")],
        [(-0.6, "p(X) <=> (forall Y: r(X,Y); X = Y)")],
        [(0.7, "p(X), (a = a)")],
        [(math.inf, "exists X: forall Y: r(X,Y)"), (0.4, "r(X,X)")],
        [(math.inf, "r(X,Y) => p(X)"), (-3, "p(Y); !r(Y,X)")],
    ],
)
def test_a_network_is_written_so_that_alchemys_clauses_mean_the_same(formulas, write):
    model = MarkovLogic("P = {a, b}  p(P), r(P, P)", formulas)
    text = saved(model, "m.mln")
    for read in (mx.load("m.mln"), mx.load("m.mln").split_clauses()):
        assert read.signature == model.signature
        assert Definition(read).p == approx(Definition(model).p)
    # Without the remarks, abbreviations are predicates like any other, as they are to Alchemy.
    alchemys = mx.load(write("plain.mln", text.replace("// maxent_cvx reads its definition", ""))).split_clauses()
    found = alchemys.marginals()
    assert {atom: found[atom] for atom in model.marginals()} == approx(model.marginals())


def test_alchemy_gets_no_nested_quantifiers_and_no_contradiction(write):
    text = saved(MarkovLogic("P = {a, b}  r(P, P)", [(math.inf, "!(exists X, Y: r(X,Y))")]), "m.mln")
    assert max(line.count("EXIST") for line in text.splitlines()) == 1
    with pytest.raises(mx.InputError, match=r"no world .* line 3"):
        mx.save(mx.load(write("m.mln", "g\nh\ng ^ h.\n!g v !h.")), "again.mln")


def test_an_abbreviation_covers_the_constants_of_later_evidence(write):
    model = mx.load(write("m.mln", "p(t)\nr(t, t)\n0.8 EXIST y (r(x, y) ^ p(y))"))
    mx.save(model, "again.mln")
    evidence = mx.load(write("e.db", "r(A, B)\n!p(C)"))
    assert observe(mx.load("again.mln"), evidence).marginals() == approx(observe(model, evidence).marginals())


@pytest.mark.parametrize(
    ("lines", "cause"),
    [("1 d(x)", "needs a definition"), ("d(x) <=> !d(x).", "needs a definition"), ("d(x) <=> p(y).", "variables of")],
)
def test_an_abbreviation_must_be_defined(lines, cause, write):
    with pytest.raises(mx.InputError, match=f"line 4.*{cause}"):
        mx.load(write("m.mln", "t = {A}\np(t)\nd(t)  // maxent_cvx reads its definition\n" + lines))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("EXIST x FORALL y knows(x, y).", "swaps ∃ and ∀ .* line 4"),
        ("knows(x, y) => sings(x).\n2 !sings(y) ^ knows(y, x)", "weight of .* line 5 .* line 4"),
    ],
)
def test_no_split_where_alchemy_changes_a_hard_formula(lines, cause, write):
    model = mx.load(write("m.mln", PEOPLE + lines))
    with pytest.raises(mx.InputError, match=cause):
        model.split_clauses()


def test_a_weight_that_leaves_hard_clauses_alone_is_split(write):
    lines = "knows(x, y) => knows(y, x).\n2 knows(x, y) => knows(y, x)\n-2 knows(x, y) => knows(y, z)"
    model = mx.load(write("m.mln", PEOPLE + lines))
    assert model.split_clauses().log_z == approx(model.log_z)


def test_at_most_one_is_written_as_a_hard_formula(write):
    model = mx.load(write("m.mln", "t = {A, B}\nowns(t, t?)\n1 owns(x, A)"))
    assert "?" not in saved(model, "again.mln")
    assert mx.load("again.mln").marginals() == approx(model.marginals())


def test_a_range_is_listed_or_refused(write):
    model = MarkovLogic("P = {p1..p10001}  p(P)", [(1, "p(X)")])
    assert '"p5000", ' in saved(model, "m.mln")
    with pytest.raises(mx.TooLargeError, match=r"would list all .* members of P"):
        mx.save(model.resized(P=10**9), "m.mln")


@pytest.mark.parametrize("semantics", ["aggregating", "averaging"])
def test_mln_says_once_that_it_drops_stored_queries(semantics, run, write):
    base = write("x.kb", "P = {a, b}  p(P), q(P)  (p(X) | q(X))[0.6]  ? p(a)")
    (warning,) = run("convert", base, "x.mln", "--semantics", semantics)["warnings"]
    assert "queries are left out" in warning


class Most(Quantifier):
    """A quantifier that no format knows."""

    __slots__ = ()
    symbol = "most"


def test_an_unknown_quantifier_is_never_taken_for_another(write):
    signature, most = mx.parse("P = {a, b}  p(P)").signature, Most("X", mx.Atom("p", ("X",)), "P")
    kb = mx.KnowledgeBase([mx.Conditional(~most, probability=0.5, line=7)], signature)
    network = MarkovLogic(signature, [Weight(1.0, ~most, line=7)])
    for value, name in [(kb, "x.rcl"), (kb, "x.rpcl"), (network, "x.mln")]:
        with pytest.raises(mx.InputError, match=r"cannot say 'most X.* line 7"):
            mx.save(value, name)
    with pytest.raises(mx.InputError, match=r"no clauses for 'most X.* line 7"):
        network.split_clauses()
    with pytest.raises(mx.InputError, match="cannot say 'most X"):
        mx.save(WeightedFormula(most, signature=signature), "x.cnf")


@pytest.mark.parametrize("extension", ["rcl", "pcl", "rpcl", "cl", "mln"])
def test_a_counting_quantifier_is_refused_by_every_other_program(extension, tmp_path):
    number = "" if extension == "cl" else "[0.3]"
    kb = mx.parse(f"P = {{i, j, k}}\np(P)\n(exists>=2 X: p(X)){number}")
    with pytest.raises(mx.InputError, match="cannot say"):
        mx.save(mx.solve(kb) if extension == "mln" else kb, tmp_path / f"base.{extension}")
