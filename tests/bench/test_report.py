"""Statistics against figures worked out by hand, and names that must stay text."""

import base64
import csv
import json
import math
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import maxent_cvx as mx
from maxent_cvx.bench import figures, tables
from maxent_cvx.bench.statistics import performance_ratios

NASTY = r"=_<b>x</b> | $\frac$ & 5% [a](b) *c*"


def row(instance, method, seconds, status="optimal", **fields):
    return {
        **{"format": "maxent-cvx-results/1", "key": f"{instance}{method}", "kind": "solve", "problem": str(instance)},
        **{"family": NASTY, "parameters": {"n": instance}, "instance": f"{NASTY} {instance}", "method": method},
        **{"status": status, "solved": status in ("optimal", "local"), "seconds": seconds, "peak_memory": 50},
        **{"entropy": 1.0, "residual": 1e-9, "gap": 0, "answers": {"q": 0.5}, "marginals": {}, "baseline": "plain"},
        **{"settings": {"time_limit": 7.99, "tol": 1e-6}, "versions": {}, "hardware": {}, **fields},
    }


def saved(directory, *rows):
    (directory / "results.jsonl").write_text("".join(json.dumps(line) + "\n" for line in rows))
    return mx.bench.read(directory)


@pytest.fixture
def results(tmp_path):
    return saved(
        tmp_path,
        row(1, "plain", 1.99, answers={"q": 0.5004}),
        row(1, NASTY, 0.99, residual=1e-15),
        row(2, "plain", 8.5, "limit"),
        row(2, NASTY, 3.99),
        row(3, "plain", 1, "inconsistent", detected=False),
        row(3, NASTY, 1, "inconsistent", detected=True),
    )


def test_the_summary(results):
    table = tables.summary(results)
    plain, ours = (dict(zip(table.columns, line, strict=True)) for line in table.rows)
    assert (plain["runs"], plain["solved (%)"], plain["not solved"]) == (2, 50, "1 limit")
    assert plain["mean time (s)"] == pytest.approx(math.sqrt(2 * 8) - 0.01)
    assert ours["mean time (s)"] == pytest.approx(math.sqrt(1 * 4) - 0.01)
    assert ours["speed-up"] == pytest.approx(1.99 / 0.99)
    assert (plain["worst error"], ours["worst error"]) == (pytest.approx(0.0004), 0)
    assert [line[2] for line in tables.detection(results).rows] == [0, 1]
    assert "> 2.13" in tables.runs(results).rows[3]


def test_the_profile(results):
    assert performance_ratios(results.rows[:4]) == {"plain": [pytest.approx(1.99 / 0.99), math.inf], NASTY: [1, 1]}
    assert [list(line.get_ydata()) for line in figures.profile(results).axes[0].lines] == [
        [0, 50, 50],
        [0, 50, 100, 100],
    ]


def test_of_local_maxima_the_highest_is_the_reference(tmp_path):
    low, high = row(1, "low", 1, "local", residual=0), row(1, "high", 1, "local", entropy=2, answers={"q": 0.75})
    assert [(r["reference"], r["error"]) for r in saved(tmp_path, low, high).rows] == [("high", 0.25), ("high", 0)]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_everywhere(results, tmp_path):
    page = Page(mx.bench.report(tmp_path).read_text())
    assert NASTY in page.text and not page.tags & {"b", "script", "link"}
    assert all(source.startswith(("data:", "#")) for source in page.sources)
    drawings = [base64.b64decode(source.partition(",")[2]) for source in page.sources if source.startswith("data:")]
    assert len(drawings) == 3 and all(NASTY in ElementTree.fromstring(drawing).itertext() for drawing in drawings)
    rendered = Page(MarkdownIt().enable("table").render((tmp_path / "summary.md").read_text()))
    assert NASTY in rendered.text and rendered.tags == {"table", "thead", "tbody", "tr", "th", "td"}
    escaped = r"=\_\textless{}b\textgreater{}x\textless{}/b\textgreater{} \textbar{} \$\textbackslash{}frac\$ \& 5\% [a"
    assert escaped in (tmp_path / "summary.tex").read_text()
    with (tmp_path / "results.csv").open(newline="") as file:
        assert [line["method"] for line in csv.DictReader(file)][:2] == ["plain", "'" + NASTY]
    assert results.frame().loc[1, ["method", "settings.time_limit"]].tolist() == [NASTY, 7.99]
    assert NASTY in Page(results._repr_html_()).text


def test_a_report_without_any_success(tmp_path):
    failed = {"residual": None, "entropy": None, "peak_memory": None}
    saved(tmp_path, row(1, "a", None, "missing", **failed), row(2, "a", None, "crashed", **failed))
    assert "1 missing, 1 crashed" in mx.bench.report(tmp_path).read_text()


def test_methods_are_compared_on_the_instances_that_all_ran_on(tmp_path):
    results = saved(tmp_path, row(1, "a", 2), row(1, "b", 1), row(2, "a", 0.001), row(3, "a", 1, "limit"))
    table = tables.summary(results)
    a, b = (dict(zip(table.columns, line, strict=True)) for line in table.rows)
    assert (a["runs"], a["left out"], a["mean time (s)"], b["mean time (s)"]) == pytest.approx((1, 2, 2, 1))
    assert [list(line.get_ydata()) for line in figures.profile(results).axes[0].lines] == [[0, 100, 100]] * 2
    apart = saved(tmp_path, row(1, "a", 2), row(2, "b", 1))
    assert "mean time (s)" not in tables.summary(apart).columns and figures.profile(apart) is None


def test_a_solvers_time_is_its_own_solve(tmp_path):
    slow_start = row(1, "a", 9, times={"presolve": 8, "solve": 1})
    results = saved(tmp_path, slow_start, row(1, "plain", 2, times={"presolve": 0, "solve": 2}))
    assert performance_ratios(results.rows) == {"a": [1], "plain": [2]} and results.rows[0]["speedup"] == 2


def test_a_run_without_a_point_counts_as_infinitely_far(tmp_path):
    errors = [{"primal_error": 1e-9, "dual_error": 1e-3}, {"primal_error": 1e-7, "dual_error": 1e-2}, {}]
    results = saved(tmp_path, *(row(n, "a", 1, reference="exact", **found) for n, found in enumerate(errors)))
    assert tables.errors(results).rows == [["a", 3, 2, 1e-7, 0, 1e-2]]


def test_curves_differ_without_colour_and_each_accuracy_has_a_panel(tmp_path):
    methods = [f"{solver}, {form}" for solver in "abcd" for form in ("primal", "dual")]
    rows = [row(1, f"{method}, accuracy {level}", 1, accuracy=level) for method in methods for level in ("own", 0.001)]
    panels = figures.profile(saved(tmp_path, *rows)).axes
    assert [panel.get_title() for panel in panels] == ["accuracy own", "accuracy 0.001"]
    assert len({(line.get_marker(), line.get_linestyle()) for line in panels[0].lines}) == 8
    mx.bench.report(tmp_path)
    assert (tmp_path / "profile.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_tables_fit_an_article(tmp_path):
    wide = {
        **{"message": "W" * 80 + " a word" * 20, "solver_status": "infeasible_inaccurate", "iterations": 100_000},
        **{"reference": "exact", "error": 1.23e-11, "primal_error": 1.23e-11, "dual_error": 1.23e-11},
        **{"solver": "SCS", "options": {f"a_long_option_{n}": 1e-9 for n in range(9)}},
        **{"times": dict.fromkeys(tables.PHASES, 0.000123), "cpu_seconds": 0.000123},
    }
    saved(tmp_path, *(row(n, method, 1, **wide) for n in range(30) for method in ("plain", NASTY, "[M]" * 30)))
    mx.bench.report(tmp_path)
    inputs = "".join(rf"\input{{{file.name}}}" for file in tmp_path.glob("*.tex"))
    article = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
    (tmp_path / "paper.tex").write_text(article)
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True)
    assert "runs.tex" in inputs and done.returncode == 0 and b"Overfull" not in done.stdout
