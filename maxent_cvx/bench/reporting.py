"""Writing the report of a suite: one HTML page, and tables for papers and spreadsheets."""

from __future__ import annotations

import base64
import html
from pathlib import Path
from string import Template

from maxent_cvx.bench import figures, tables
from maxent_cvx.bench.latex import latex
from maxent_cvx.bench.results import Results, read
from maxent_cvx.formats.files import write_atomically
from maxent_cvx.tables import Table

_SECTIONS = {
    "summary": (
        tables.summary,
        "All methods are compared on the same instances: one that some method did not run on is left out, and if that "
        "leaves none there are no means. A solver's run is solved only if the certificate passes, and its time is the "
        "solver's own. The mean is geometric and shifted by {shift:g} s; in it, a run that is not solved takes its "
        "time limit. The worst error, in an answer or a marginal, and the memory are those of solved runs.",
    ),
    "profile": (
        figures.profile,
        "A curve's height at τ is the share of the summary's instances solved within τ times the best time.",
    ),
    "errors": (
        tables.errors,
        "The distance from the exact solution in the 1-norm, relative to its size: of the solver's p, and of the "
        "distribution that its multipliers define. A run that gave no such point counts as infinitely far.",
    ),
    "scaling": (
        figures.scaling,
        "The median time over seeds. A point is left out unless most of its runs were solved.",
    ),
    "accuracy": (figures.accuracy, "A point for each run. Lines are tolerances. Errors of 0 are drawn at 1e-17."),
    "phases": (
        tables.phases,
        "Medians over the instances on which each method's solve came to an end. CPU is the processor time of the "
        "solve, and reported is what the solver says it took.",
    ),
    "detection": (tables.detection, "These bases are proved to have no model, and are left out of all the above."),
    "options": (tables.options, "What each solver was given, beside the time limit, and the tolerance it is held to."),
    "runs": (tables.runs, "A speed-up is the baseline's time on the same instance over the run's."),
    "environment": (tables.environment, "Times are in seconds, and the limit on memory is in MiB."),
}
_PLOT_TITLES = {"profile": "Performance profile", "scaling": "Scaling", "accuracy": "Accuracy against time"}


def report(directory: str | Path) -> Path:
    """Write `report.html`, its tables and its plots beside the results, and return the page's path.

    Parameters
    ----------
    directory
        The `out` of `run`.
    """
    results, sections = read(directory), {}
    files: dict[str, str | bytes] = {"results.csv": tables.everything(results).csv()}
    for name, (make, caption) in _SECTIONS.items():
        made = make(results)
        if isinstance(made, Table) and made.rows:
            files |= {f"{name}.csv": made.csv(), f"{name}.md": made.markdown(), f"{name}.tex": latex(made)}
            title, body = made.title, made.html()
        elif made is not None and not isinstance(made, Table):
            files[f"{name}.svg"] = drawing = figures.svg(made)
            files[f"{name}.pdf"] = figures.pdf(made)
            title = _PLOT_TITLES[name]
            body = f'<img alt="{title}" src="data:image/svg+xml;base64,{base64.b64encode(drawing).decode()}">'
        else:
            continue
        sections[name] = title, f'<p>{caption.format(shift=results.shift)}</p>\n<div class="wide">{body}</div>'
    for name, content in (files | {"report.html": _page(results, sections)}).items():
        write_atomically(Path(directory, name), content)
    return Path(directory, "report.html")


def _page(results: Results, sections: dict[str, tuple[str, str]]) -> str:
    solved, missing = sum(row["solved"] for row in results.rows), results.planned - len(results)
    unfinished = f" <b>{missing:,} more are not finished.</b>" if missing > 0 else ""
    return Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(results.name),
        description=html.escape(results.description),
        count=f"{len(results):,} runs, {solved:,} solved.{unfinished}",
        links="".join(f'<a href="#{name}">{title}</a>' for name, (title, _) in sections.items()),
        sections="\n".join(f'<h2 id="{name}">{title}</h2>\n{body}' for name, (title, body) in sections.items()),
    )
