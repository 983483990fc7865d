"""Writing bases and models, tested by reading them back."""

from pathlib import Path

import numpy as np
import pytest
import random_bases
from reasoning.all_worlds import Textbook, small_bases

import maxent_cvx as mx


def again(value, path):
    mx.save(value, path)
    return mx.load(path)


@pytest.mark.filterwarnings("ignore:the stored queries")
@pytest.mark.parametrize("extension", ["kb", "rcl", "pcl", "rpcl"])
def test_a_base_keeps_its_meaning_or_is_refused(extension, tmp_path):
    written = 0
    for kb in [make(seed) for seed in range(25) for make in (random_bases.propositional, random_bases.relational)]:
        try:
            read = again(kb, tmp_path / f"base.{extension}")
        except mx.InputError as error:
            assert extension != "kb" and f"a .{extension} file cannot say" in str(error)
            continue
        assert read.signature == kb.signature
        ours, theirs = Textbook(kb, "grounding"), Textbook(read, "grounding")
        assert np.array_equal(ours.equal, theirs.equal) and np.array_equal(ours.at_least, theirs.at_least)
        written += 1
    assert written >= 4


def test_each_program_gets_its_own_spelling(tmp_path):
    kb = mx.parse("(a => b | c, !(a; b))[1e-9]")
    assert again(kb, tmp_path / "x.pcl") == kb
    assert (tmp_path / "x.pcl").read_text() == "(a=>b|c&&!(a||b))[0.000000001]\n"
    defaults = mx.parse("(a ^^ b) (!a | b, c)")
    assert again(defaults, tmp_path / "x.cl").rules[1] == defaults.rules[1]
    assert "((a,!b);(b,!a)|Top)" in (tmp_path / "x.cl").read_text()


@pytest.mark.parametrize(
    ("text", "extension", "cause"),
    [
        ("(a)[0.1]\n(b)[0.2, 0.3]", "rcl", "an interval.* line 2"),
        ("(b | a)", "rcl", "a default"),
        ("(b | a)[0.5]", "cl", "a probability"),
        ("P = {p} c(P)", "pcl", "arguments"),
        ("P = {p} c(P) (c(X))[1/3]", "rpcl", "finite decimal"),
        ("P = {Anna} c(P)", "rpcl", "Anna"),
        ('("a b")[0.5]', "pcl", "the name"),
        ("(a)[0.5]", "txt", "cannot tell how to write"),
        ("(a)[0.5]", "mln", "solved model"),
    ],
)
def test_a_refusal_names_the_cause_and_keeps_the_old_file(text, extension, cause, tmp_path):
    (path := tmp_path / f"x.{extension}").write_text("old")
    with pytest.raises(mx.InputError, match=cause):
        mx.save(mx.parse(text), path)
    assert path.read_text() == "old"


def test_an_interrupted_write_leaves_only_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    (path := tmp_path / "x.kb").write_text("old")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        mx.save(mx.parse("(a)[0.5]"), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.filterwarnings("ignore:the stored queries")
@pytest.mark.parametrize("ground", [False, True])
def test_a_model_as_markov_logic_has_the_same_distribution(ground, tmp_path, monkeypatch):
    if ground:
        monkeypatch.setattr("maxent_cvx.formats.mln_models._null_patterns", lambda theory: [])
    cases = [*small_bases(range(20)), *((random_bases.hard(seed), "standard", "auto") for seed in range(10))]
    cut = 0
    for kb, semantics, formulation in cases:
        model, textbook = mx.solve(kb, semantics, formulation=formulation, repair=True), Textbook(kb)
        read = textbook.table(again(model, tmp_path / "model.mln"))
        assert np.allclose(read, textbook.table(model), rtol=1e-6, atol=0), str(kb)
        cut += bool(model.weighted.theory.cuts)
    assert cut >= 10


def test_hidden_null_worlds_stay_lifted(tmp_path):
    kb = mx.parse("P = {p1..p5000} a(P), b(P) (a(X))[0.3] (a(X), b(X))[0.3]")
    read = again(mx.solve(kb), tmp_path / "model.mln")
    assert len(read.formulas) < 8 and read.query("a(p1) | a(p2), !b(p2)") is None
    assert read.query("a(p1)") == pytest.approx(0.3)


def test_a_revised_table_becomes_markov_logic(tmp_path):
    model = mx.solve(mx.parse("(c | a)[0.9]"), prior=mx.Distribution("a, m in {x, y}", [0.1, 0, 0.6, 0.3])).given(
        "a; c"
    )
    textbook = Textbook(mx.KnowledgeBase([], model.signature))
    assert np.allclose(textbook.table(again(model, tmp_path / "x.mln")), textbook.table(model), rtol=1e-9, atol=0)


def test_the_command(run, write):
    result = run("convert", write("x.kb", "(a)[0.7] (b | a)[0.5] ? (b)"), "x.pcl")
    assert result["code"] == 0 and "queries are left out" in result["warnings"][0]
    assert run("convert", "x.pcl", "x.MLN")["code"] == 0
    assert run("query", "x.MLN", "a, b")["values"] == pytest.approx([0.35])
    assert run("convert", "x.MLN", "y.kb")["code"] == 2 and not Path("y.kb").exists()
    assert "No such file" in run("convert", "x.kb", "absent/x.kb")["message"]
