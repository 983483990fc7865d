"""The plots of a report. Each takes results and gives a Matplotlib figure, or None if it has nothing to show."""

from __future__ import annotations

import io
import itertools
import math
from collections.abc import Sequence
from statistics import median
from typing import Any

from maxent_cvx.bench.results import Results
from maxent_cvx.bench.runs import Row, headline
from maxent_cvx.bench.statistics import by_consistency, grouped, performance_ratios, shared
from maxent_cvx.display.canvas import SMALLEST_ERROR, legend, literal, style, tidied

_ERRORS = {
    "residual": "largest error in a rule's probability",
    "error": "largest error in an answer or a marginal",
    "primal_error": "error of the primal point",
    "dual_error": "error of the dual point",
}
_MARKER_SPACING = 0.15  # along a profile, as a share of the panel's diagonal
_MOST_TICKS = 6
_LOGARITHMIC_SPAN = 20  # sizes that span this factor get a logarithmic axis
_MOST_PANELS = 24


def profile(results: Results) -> Any:
    """Dolan and Moré's performance profile: the share of instances solved within a factor of the best time.

    Each accuracy has a panel of its own.
    """
    rows = _plain_methods(shared(by_consistency(results.rows)[0]))
    levels = {level: performance_ratios(runs) for level, runs in grouped(rows, "level").items()}
    finite = [ratio for ratios in levels.values() for found in ratios.values() for ratio in found if ratio < math.inf]
    if not finite or all(len(ratios) < 2 for ratios in levels.values()):
        return None
    panels = _panels(len(levels), 2, 8.5, 4.2 if len(levels) == 1 else 3)
    styles, end = _styles(results), max(2.0, 1.5 * max(finite))
    for ax, (level, ratios) in zip(panels, levels.items(), strict=True):
        for at, (method, found) in enumerate(ratios.items()):
            reached = [ratio for ratio in found if ratio < math.inf]
            shares = [100 * solved / len(found) for solved in range(len(reached) + 1)]
            staggered = (_MARKER_SPACING * at / len(ratios), _MARKER_SPACING)
            ax.step([1, *reached, end], [*shares, shares[-1]], where="post", markevery=staggered, **styles[method])
        ax.set(title=level, xscale="log", xlim=(1, end), ylim=(0, 102))
        ax.set(xlabel="time, as a multiple of the best", ylabel="instances solved (%)")
        _plain_ticks(ax.xaxis)
    return _with_legend(panels[0].figure, {method: styles[method] for method in grouped(rows, "method")})


def scaling(results: Results) -> Any:
    """Time against size, for each family of instances: the median over seeds, where most were solved.

    Of several accuracies, it shows the one with the most solved runs.
    """
    levels = grouped(_plain_methods(by_consistency(results.rows)[0]), "level")
    level = max(levels, key=lambda name: sum(row["solved"] for row in levels[name]), default="")
    series = list(itertools.islice(_series(levels.get(level, [])).items(), _MOST_PANELS))
    if not series:
        return None
    panels, styles = _panels(len(series), 3, 3.3 * min(3, len(series)) + 2.4, 3), _styles(results)
    if level:
        panels[0].figure.suptitle(level)
    drawn: dict[str, dict[str, Any]] = {}
    for ax, ((title, parameter), rows) in zip(panels, series, strict=True):
        for method, runs in grouped(rows, "method").items():
            by_size = sorted(grouped(runs, "x").items())
            times = [median(headline(r) if r["solved"] else math.inf for r in alike) for _, alike in by_size]
            ax.plot([size for size, _ in by_size], times, **drawn.setdefault(method, styles[method]))
        ax.set(title=literal(title, 36), xlabel=literal(parameter), ylabel="seconds")
        sizes = sorted({row["x"] for row in rows})
        if any(map(math.isfinite, itertools.chain(*(line.get_ydata() for line in ax.lines)))):
            ax.set(xscale="log" if 0 < _LOGARITHMIC_SPAN * sizes[0] <= sizes[-1] else "linear", yscale="log")
            _plain_ticks(ax.yaxis)
            if len(sizes) <= _MOST_TICKS:
                ax.set_xticks(sizes, [f"{size:g}" for size in sizes])
        else:
            ax.set(xticks=[], yticks=[])
            ax.text(0.5, 0.5, "too few runs were solved", ha="center", transform=ax.transAxes)
    return _with_legend(panels[0].figure, drawn)


def _series(rows: Sequence[Row]) -> dict[tuple[str, str], list[Row]]:
    """For each panel's title and parameter, its rows with their `x`. Files have no parameters, but have atoms."""
    series: dict[tuple[str, str], list[Row]] = {}
    for family, members in grouped(rows, "family").items():
        names = dict.fromkeys(name for row in members for name in row["parameters"] if name != "seed")
        values = {name: [row["parameters"].get(name) for row in members] for name in names}
        varied = [name for name in names if len(set(map(str, values[name]))) > 1]
        size = next((name for name in varied if all(type(value) in (int, float) for value in values[name])), None)
        # Numbers that grow with the size, such as that of the rules, do not make a panel of their own.
        sizes = len(set(values[size])) if size else 0
        apart = [n for n in varied if size and len(set(zip(values[size], map(str, values[n]), strict=True))) > sizes]
        for row in members:
            if size:
                title = [family, *(f"{name}={row['parameters'].get(name)}" for name in apart)]
                series.setdefault((" ".join(title), size), []).append(row | {"x": row["parameters"][size]})
            elif not names and "size" in row:
                series.setdefault(("files", "atoms"), []).append(row | {"x": row["size"]["atoms"]})
    return {panel: members for panel, members in series.items() if len({row["x"] for row in members}) > 1}


def accuracy(results: Results) -> Any:
    """Each run's residual and errors over its time."""
    rows = [row for row in _plain_methods(results.rows) if row.get("residual") is not None and headline(row)]
    fields = [field for field in _ERRORS if any(row.get(field) is not None for row in rows)]
    if not fields:
        return None
    panels, styles = _panels(len(fields), 2, 10.5, 3.6), _styles(results)
    dots = {method: styles[method] | {"linestyle": "", "alpha": 0.75} for method in grouped(rows, "method")}
    for ax, field in zip(panels, fields, strict=True):
        for method, runs in grouped((row for row in rows if row.get(field) is not None), "method").items():
            ax.plot(list(map(headline, runs)), [max(row[field], SMALLEST_ERROR) for row in runs], **dots[method])
        ax.set(xscale="log", yscale="log", xlabel="seconds", ylabel=_ERRORS[field])
        _plain_ticks(ax.xaxis)
        for tol in sorted({row["settings"]["tol"] for row in rows}):
            ax.axhline(tol, color="#555", linewidth=0.8)
    return _with_legend(panels[0].figure, dots)


def svg(figure: Any) -> bytes:
    """The same figure always gives the same bytes."""
    return _saved(figure, "svg", ("Date", "Creator", "Format", "Type"))


def pdf(figure: Any) -> bytes:
    """As `svg`. Its fonts are embedded as TrueType, since publishers refuse Matplotlib's usual Type 3."""
    return _saved(figure, "pdf", ("CreationDate", "Creator", "Producer"))


def _saved(figure: Any, format: str, left_out: Sequence[str]) -> bytes:
    import matplotlib

    out = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "maxent-cvx", "pdf.fonttype": 42}):
        figure.savefig(out, format=format, metadata=dict.fromkeys(left_out))
    return out.getvalue()


def _panels(count: int, most_columns: int, width: float, height: float) -> list[Any]:
    from matplotlib.figure import Figure

    columns = min(most_columns, count)
    lines = math.ceil(count / columns)
    figure = Figure((width, height * lines))
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.08)
    return [tidied(figure.add_subplot(lines, columns, at + 1)) for at in range(count)]


def _plain_methods(rows: Sequence[Row]) -> list[Row]:
    """The rows with the accuracy moved from the method's name to `level`, so that a solver has one look at all."""
    moved = []
    for row in rows:
        level = f"accuracy {row.get('accuracy')}"
        method = row["method"].removesuffix(f", {level}")
        moved.append(row | {"method": method, "level": "" if method == row["method"] else level})
    return moved


def _styles(results: Results) -> dict[str, dict[str, Any]]:
    """A colour and a marker for what a method's name says before its first comma, and a dash for what it says after."""
    parts = {method: method.partition(", ")[::2] for method in grouped(_plain_methods(results.rows), "method")}
    heads, tails = (list(dict.fromkeys(part[at] for part in parts.values())) for at in (0, 1))
    return {
        method: style(heads.index(head), tails.index(tail) if len(tails) > 1 else None)
        for method, (head, tail) in parts.items()
    }


def _with_legend(figure: Any, styles: dict[str, dict[str, Any]]) -> Any:
    from matplotlib.lines import Line2D

    lines = [Line2D([], [], **look) for look in styles.values()]
    figure.set_figheight(max(figure.get_figheight(), 0.21 * len(lines) + 0.3))
    legend(figure, lines, list(styles), loc="outside right upper", fontsize=9, handlelength=3)
    return figure


def _plain_ticks(axis: Any) -> None:
    from matplotlib import ticker

    low, high = axis.get_view_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5) if high > 4 * low else "all"))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(ticker.NullFormatter())
