import pytest
from pytest import approx

NETWORK = "MARKOV\n3\n2 3 2\n2\n2 0 1\n2 1 2\n6\n1 2 3 4 5 6\n6\n1 1 1 3 2 2\n"


@pytest.mark.parametrize(
    "text", ["2 1 2 2 0", "1\n2 1 2 2 0\n", "2\r\n 1 2\r\n 2 0\r\n\r\n", "\ufeff1 2\t1 2\t2 0", "1 1 2", "1\n1 1 2"]
)
def test_evidence_with_or_without_the_number_of_samples(run, write, text):
    result = run("query", write("n.uai", NETWORK), "x0=1", "--evidence", write("n.uai.EVID", text))
    assert result["values"] == approx([6 / 9])


@pytest.mark.parametrize("text", ["0", "1\n0\n"])
def test_no_evidence(run, write, text):
    result = run("query", write("n.uai", NETWORK), "x0=1", "--evidence", write("n.evid", text))
    assert result["values"] == approx([(8 + 20 + 24) / (2 + 8 + 12 + 52)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2 1 2", "2 observations need 4 numbers"),
        ("2\n1 1 2\n1 0 1", "2 samples"),
        ("2\n0\n1 1 2", "2 samples"),
        ("1 1 x", "whole numbers"),
        ("1 7 0", "x7"),
        ("1 1 3", "no value of 'x1'"),
    ],
)
def test_bad_evidence_is_placed(run, write, text, cause):
    result = run("query", write("n.uai", NETWORK), "x0=1", "--evidence", write("n.evid", text))
    assert result["status"] == "error" and cause in result["message"] and "n.evid, line" in result["message"]
