"""Success rates, shifted geometric means and performance profiles."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from maxent_cvx.bench.runs import Row, headline


def grouped(rows: Iterable[Row], field: str) -> dict[str, list[Row]]:
    """Rows by the value of a field, in the order of first appearance."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[field], []).append(row)
    return groups


def by_consistency(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The rows whose problem may have a model, and the solvers' rows whose problem is proved to have none."""
    refuted = {row["problem"] for row in rows if row["status"] == "inconsistent" and "problem" in row}
    return [r for r in rows if r.get("problem") not in refuted], [r for r in rows if r.get("problem") in refuted]


def shared(rows: Sequence[Row]) -> list[Row]:
    """The rows of the instances on which all the methods ran. Only over these can the methods be compared."""
    methods = len(grouped(rows, "method"))
    common = {name for name, runs in grouped(rows, "instance").items() if len(grouped(runs, "method")) == methods}
    return [row for row in rows if row["instance"] in common]


def shifted_geometric_mean(rows: Sequence[Row], shift: float) -> float:
    """exp(mean(log(t + shift))) − shift, where a run that is not solved takes its time limit."""
    times = [headline(row) if row["solved"] else row["settings"]["time_limit"] for row in rows]
    return geometric_mean(seconds + shift for seconds in times) - shift


def performance_ratios(rows: Sequence[Row]) -> dict[str, list[float]]:
    """For each method, its time over the best time on each of its instances, in order; infinite where not solved."""
    best = {
        instance: min((headline(row) for row in runs if row["solved"]), default=math.inf)
        for instance, runs in grouped(rows, "instance").items()
    }
    return {
        method: sorted(headline(row) / best[row["instance"]] if row["solved"] else math.inf for row in runs)
        for method, runs in grouped(rows, "method").items()
    }
