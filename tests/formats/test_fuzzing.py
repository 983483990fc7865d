"""Any text gives a result or a clear refusal, in every reader."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maxent_cvx as mx
from maxent_cvx.formats import READERS, read
from maxent_cvx.formats.files import Source
from maxent_cvx.logic.grammar import tidy

SAMPLES = {
    "kb": 'P = {a, p1..p2}\nq(P), e\nv(P) in {1, "x y"}\n(q(X) | v(Y)=1; !e)[0.2, 1/3] <X != Y>\n'
    "(forall X: q(X) => one_of(e, q(a), v(X)!=1))[90%]\n? e | q(a)",
    "rcl": "signature\nP = {a, b}\nq(P) e()\nconditionals\nkb{ (q(X) | q(Y) * e)[.5]<X==a> }\nask{ (e) }",
    "pcl": "(a||b|+)[0.5]\n(!a&&b|a)[0.0]",
    "rpcl": "P = {a,b}\ntype(q(P))\n(q(X)|q(a))[0.7]",
    "cl": "signature\na, can-b\nconditionals\nkb{ (can-b | a), (!a | Top) }",
    "clq": "(a | b), (!a | (b;c))",
    "bif": "network n { }\nvariable a { type discrete [ 2 ] { x, y }; }\nvariable b { type discrete [ 2 ] { x, y }; }\n"
    "probability ( a ) { table 0.5, 0.5; }\nprobability ( b | a ) { (x) 0.1, 0.9; (y) 1, 0; }",
    "xmlbif": '<BIF VERSION="0.3"><NETWORK><NAME>n</NAME><VARIABLE><NAME>a</NAME><OUTCOME>x</OUTCOME>'
    "<OUTCOME>y</OUTCOME></VARIABLE><DEFINITION><FOR>a</FOR><TABLE>0.4 0.6</TABLE></DEFINITION></NETWORK></BIF>",
    "uai": "MARKOV\n2\n2 3\n2\n1 0\n2 0 1\n2\n0.5 1.5\n6\n1 2 3 4 5 0",
    "cnf": "p cnf 3 2\nc p weight 1 0.3 0\nc p weight -1 0.7 0\n1 -2 0\n2 3 0",
    "mln": "t = {A, B}\nP(t)\nR(t, t!)\nlog(2)*1.5 P(x) ^ R(x,y) => EXIST z P(z)\nP(A) v !P(B).\n0.5 P(+x)",
    "db": "P(A)\n!R(A, B)\n",
    "evid": "1\n2 0 1 3 2\n",
    "csv": "a,b\nx,1\ny,2\n",
}
SAMPLES["alchemy"] = SAMPLES["mln"]
SAMPLES["pracmln"] = "t = {A, B}\nP(t)\nR(t, t!)\n1.5 P(x) ^ P(+y) v EXIST z (R(x, z)) => P(A)"
PIECES = [
    *'()[]{}<>|,;!=.:?#/*"\\-+^%\n\t 019aXé∀¬\0',
    "..",
    "=>",
    "1e999",
    "9" * 30,
    "nan",
    "true",
    "not ",
    "exists X",
]

edits = st.lists(
    st.tuples(st.integers(0, 300), st.integers(0, 6), st.sampled_from(PIECES) | st.text(max_size=2)), max_size=4
)
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def edited(text, changes):
    for place, dropped, inserted in changes:
        at = place % (len(text) + 1)
        text = text[:at] + inserted + text[at + dropped :]
    return text


@pytest.mark.parametrize("extension", READERS)
def test_the_samples_read(extension):
    assert read(Source(SAMPLES[extension], "sample"), extension) is not None


@pytest.mark.parametrize("extension", READERS)
@seeded
@given(changes=edits)
def test_a_damaged_file_gives_a_result_or_an_input_error(extension, changes):
    with suppress(mx.InputError, mx.TooLargeError):
        value = read(Source(tidy(edited(SAMPLES[extension], changes)), "sample"), extension)
        if isinstance(value, mx.KnowledgeBase):
            assert mx.parse(str(value)) == value


@seeded
@given(changes=edits)
def test_a_damaged_query_gives_a_probability_or_an_input_error(changes):
    model = mx.Distribution("P = {a, b}\nq(P)", [0.1, 0.2, 0.3, 0.4])
    with suppress(mx.InputError):
        value = model.query(edited("(q(X); exists Z: q(Z), Z != X | q(Y)) <X != Y>", changes))
        assert value is None or 0 <= value <= 1
