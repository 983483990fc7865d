import pickle
import random
from fractions import Fraction

import pytest
import random_bases

import maxent_cvx as mx

a, b, c, d = mx.atoms("a b c d")
PEOPLE = "P = {anna, bob}\nT = {one}\ncold(P), r(P, P), t(T)\nseason in {winter, summer}\n"


def formula(text, declarations=""):
    return mx.parse(f"{declarations}\n({text})[0.5]").rules[0].consequent


@pytest.mark.parametrize(
    ("spellings", "meaning"),
    [
        ("true|Top|TOP|⊤", mx.TRUE),
        ("false|bottom|⊥", mx.FALSE),
        ("!a|~a|not a|¬a|NOT(a)", ~a),
        ("a,b|a&b|a && b|a and b|a∧b", a & b),
        ("a;b|a or b|a∨b", mx.Or(a, b)),
        ("a^^b|a xor b|a⊕b", a ^ b),
        ("a=>b|a->b|a→b|a⊃b", a >> b),
        ("a<=>b|a<->b|a↔b|a≡b", mx.Iff(a, b)),
        ("!a, b; c ^^ d => a => b <=> c", mx.Iff((mx.Or(~a & b, c) ^ d) >> (a >> b), c)),
        ("one_of(a, b; c, (a, d))", mx.OneOf(a, mx.Or(b, c), a & d)),
        ("order, nothing, android", mx.And(*mx.atoms("order nothing android"))),
        ('"true", "a \\" b", größe', mx.And(mx.Atom("true"), mx.Atom('a " b'), mx.Atom("größe"))),
    ],
)
def test_spellings_and_precedence(spellings, meaning):
    for text in [*spellings.split("|"), str(meaning)]:
        assert formula(text) == meaning


def test_a_double_bar_is_or():
    assert mx.parse("(a || b | c)[1]").rules[0] == mx.Conditional(mx.Or(a, b), c, 1)


def test_quantifiers_reach_right_only_with_a_colon():
    cold, winter = mx.Atom("cold")("X"), mx.Atom("season").equals("winter")
    assert formula("forall X: cold(X), season=winter", PEOPLE) == mx.Forall("X", cold & winter)
    assert formula("∀X(cold(X)), season=winter", PEOPLE) == mx.Forall("X", cold) & winter
    assert formula("!exists X: cold(X); X != bob", PEOPLE) == ~mx.Exists("X", mx.Or(cold, ~mx.Equal("X", "bob")))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (".5", "1/2"),
        ("1/3", "1/3"),
        ("1e-12", "1e-12"),
        ("90%", "9/10"),
        ("0,9", "9/10"),
        ("1,0", "1"),
        ("12,5 %", "1/8"),
        ("0, 1", "0 1"),
        ("0.2,0.4", "1/5 2/5"),
        ("0,2; 0,4", "1/5 2/5"),
    ],
)
def test_probabilities_are_exact(text, value):
    bounds = mx.parse(f"(a)[{text}]").rules[0].bounds
    assert set(bounds) == set(map(Fraction, value.split()))


def test_an_argument_list_opens_on_its_names_line():
    kb = mx.parse("P = {x}\nlikes (P, P)\nholiday\n(likes (U, V) |\n holiday)\n[0.5]")
    assert list(kb.signature.predicates) == ["likes", "holiday"]
    assert str(kb.rules[0]) == "(likes(U,V) | holiday)[0.5]"


def test_ranges_are_not_listed():
    sort = mx.parse("P = {anna, p1..p999999999999, bob, q08..q11}").signature.sorts["P"]
    assert (len(sort), sort[1], sort[10**12], sort[10**12 + 1]) == (10**12 + 5, "p1", "bob", "q08")
    assert "p5000" in sort
    assert "p05" not in sort


@pytest.mark.parametrize("seed", range(30))
def test_bases_print_as_text_that_parses_to_them(seed):
    for kb in (random_bases.propositional(seed), random_bases.relational(seed), random_bases.hard(seed)):
        assert mx.parse(str(kb)) == kb
        assert pickle.loads(pickle.dumps(kb)) == kb


def test_bases_built_in_python_equal_parsed_ones_and_combine():
    built = mx.KnowledgeBase([mx.Conditional(a, b, 0.9)]) + mx.Conditional(c, probability=(0.1, "1/3"))
    assert built == mx.parse("(a | b)[0.9]") + mx.parse("(c)[0.1, 1/3]")
    assert hash(built) == hash(mx.parse(str(built)))


def test_ambiguous_python_operators_raise():
    with pytest.raises(mx.InputError, match="'or' or 'given'"):
        a | b
    with pytest.raises(TypeError):
        bool(a)


@pytest.mark.parametrize(
    ("text", "line", "column", "mentions"),
    [
        ("(a)[0.5]\n(b | a)[1.2]", 2, 9, "1.2 is not a probability"),
        ("(a)[0,1]", 1, 5, "[0, 1] or [0.1]"),
        ("(a)[0,5%]", 1, 5, "two readings"),
        ("(a)[0.4, 0.2]", 1, 5, "empty"),
        ("(a)[1/0]", 1, 5, "not a probability"),
        ("bird, flies\n# flys\n(flys | bird)[1]", 3, 2, "'flies'"),
        ("(bird)[0.5]\n(Bird)[0.5]", 2, 2, "letter case"),
        (PEOPLE + "(cold(Anna))[1]", 5, 7, "'anna'"),
        (PEOPLE + "(cold(Ana))[1]", 5, 7, "'anna'"),
        (PEOPLE + "(cold(ana))[1]", 5, 7, "'anna'"),
        (PEOPLE + "(cold(one))[1]", 5, 7, "sort 'P'"),
        (PEOPLE + "(cold(X), t(X))[1]", 5, 7, "two sorts"),
        (PEOPLE + "(r(X))[1]", 5, 2, "r(P, P)"),
        (PEOPLE + "(season=wintr)[1]", 5, 9, "'winter'"),
        (PEOPLE + "(season)[1]", 5, 2, "many-valued"),
        (PEOPLE + "(cold(X))[1] <X != Bobb>", 5, 20, "'bob'"),
        ("cold(Persn)\nPerson = {a}", 1, 6, "'Person'"),
        ("(a ^^ b ^^ c)[1]", 1, 4, "one_of"),
        ("(a | b | c)[1]", 1, 8, "one bar"),
        ("((a | b), c)[1]", 1, 2, "part of a formula"),
        ("a | b [0.9]", 1, 3, "parentheses"),
        ("Birds and penguins\n(a)[1]", 1, 7, "comment"),
        ("(a)[0.5", 1, 4, "never closed"),
        ("(a,", 1, 4, "ends too early"),
    ],
)
def test_errors_give_the_place_and_the_cause(text, line, column, mentions):
    with pytest.raises(mx.InputError) as caught:
        mx.parse(text, file="my.kb")
    message = str(caught.value)
    assert message.startswith(f"my.kb, line {line}, column {column}: ")
    assert mentions in message
    assert text.split("\n")[line - 1] in message


def test_long_chains_are_shallow_and_deep_nesting_is_refused():
    assert formula("(" * 5000 + "a" + "; b)" * 5000).depth == 1
    with pytest.raises(mx.TooLargeError, match="--limit nesting"):
        formula("!" * 100_000 + "a")
    deepest = mx.parse("(" + "a => " * 148 + "b)[0.9]")
    assert mx.parse(str(deepest)) == deepest
    assert mx.solve(deepest).query("a, !b") == pytest.approx(0.1)


@pytest.mark.parametrize("seed", range(40))
def test_rules_over_literals_read_as_any_others(seed):
    """A tab keeps a rule from being taken as one token."""
    rng = random.Random(seed)
    names = ["a", "b1", "nota", "Or_", "e", "E", "true", "Bottom", "not c", "äö", "bß", "exists1", "in1", "top_"]

    def literal():
        return rng.choice(["", " "]) + rng.choice(["", "!"]) + rng.choice(names) + rng.choice(["", "  "])

    def read(text):
        try:
            kb = mx.parse(text)
            return kb.rules, [rule.line for rule in kb], kb.queries
        except mx.InputError as error:
            return error.cause, error.line

    def rule():
        premise = rng.choice(["", f"|{literal()}", f"|{literal()},{literal()}"])
        return f"({literal()}{premise}@)[{rng.choice(['0.3', '1', '.5', '0.25', '0'] * 3 + ['7', '0.1.2'])}]"

    text = "".join(rule() + rng.choice([" ", "\n", "\n? a\n", ", "]) for _ in range(3))
    assert read(text.replace("@", "")) == read(text.replace("@", "\t"))


@pytest.mark.parametrize(
    "text",
    [
        "a@, b@, c (a | b)[0.3]",
        "a@, b@, c in {x@, y@, z} (c=x)[0.3] ? a@, b@, c=y",
        "P = {x@, y@, z} a@, b@, p(P), c@, d@,\ne",
        "these are@, as you see@, words",
        "a@, b@, c d",
        "a@, true@, b@, c",
        "a@, a@, b@, A",
    ],
)
def test_a_run_of_atoms_reads_as_single_ones(text):
    def read(spelt):
        try:
            return mx.parse(spelt)
        except mx.InputError as error:
            return error.cause, error.line

    assert read(text.replace("@", "")) == read(text.replace("@", " "))
