import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import maxent_cvx as mx

NAME = r"_$\nonsense$"


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.savefig(io.BytesIO(), format="svg")  # drawing fails on a name that is taken for maths


def test_marginals_side_by_side(ax):
    model = mx.solve(mx.KnowledgeBase([mx.Conditional(mx.Atom(NAME), probability=0.3)], mx.Signature([NAME, "b"])))
    mx.plot.marginals({NAME: model, "given b": model.given("b"), "never": model.given("b, !b")}, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.3, 0.5, 0.3, 1, 0, 0])
    assert len(ax.get_legend().get_texts()) == 3 and ax.texts[-1].get_text() == "undefined"


def test_too_many_marginals_are_refused(ax):
    model = mx.solve(mx.parse(mx.bench.generate("chain", atoms=70)))
    with pytest.raises(mx.TooLargeError, match="atoms="):
        mx.plot.marginals(model, ax=ax)
    assert len(mx.plot.marginals(model, ["a1", "a70 | a1"], ax=ax).patches) == 2


def test_the_graph_has_an_arrow_from_each_premise(ax):
    mx.plot.graph(mx.parse('a, b, c, alone, "$^$"\n(c | a, b)[0.5] (b | a)[1] (a, "$^$")[0.1]'), ax=ax)
    assert len(ax.texts) == 5
    assert sorted(arrow.get_linestyle() for arrow in ax.patches) == ["dotted", "solid", "solid", "solid"]


@pytest.mark.parametrize("text", ["", "(a)[0.5]", mx.bench.generate("cold", people=1000)])
def test_graphs_of_few_predicates(text, ax):
    kb = mx.parse(text)
    assert len(mx.plot.graph(kb, ax=ax).texts) == len(kb.signature.predicates)


def test_convergence_ends_at_each_solvers_certificate(ax):
    program = mx.compile(mx.parse(mx.bench.generate("chain", atoms=3)))
    mx.plot.convergence(program, ["newton", "gis", "clarabel"], ax=ax)
    for line, solver in zip(ax.lines, ["newton", "gis", "clarabel"], strict=True):
        model = program.solve(solver)
        assert line.get_xdata()[-1] == model.result.iterations and line.get_ydata()[0] > 1e-4
        assert list(line.get_xdata()) == sorted(line.get_xdata())
        assert line.get_ydata()[-1] == pytest.approx(model.certificate.residual, abs=1e-16)


def test_a_sweep_marks_inconsistent_points(ax):
    mx.plot.sweep(mx.sweep(mx.parse("(a)[0.5] (a, b)[0.1]"), 1, "b | a", [0.1, 0.4, 0.8]), ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [0.2, 0.8, np.nan])
    assert list(ax.lines[1].get_xdata()) == [0.8]


@pytest.mark.parametrize("plot", ["marginals", "graph", "convergence", "sweep"])
def test_a_wrong_argument_is_named(plot):
    with pytest.raises(mx.InputError, match="not str"):
        getattr(mx.plot, plot)("(a)[0.5]")
