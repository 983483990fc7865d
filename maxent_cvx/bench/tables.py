"""The tables of a report."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import geometric_mean, median
from typing import Any, Protocol

from maxent_cvx.bench.runs import Row, flattened, headline
from maxent_cvx.bench.statistics import by_consistency, grouped, shared, shifted_geometric_mean
from maxent_cvx.solvers.accuracy import dialect
from maxent_cvx.tables import Table

PHASES = ("parse", "build", "presolve", "compile", "search", "solve", "query")
_LONGEST_NOTE = 160


class Measured(Protocol):
    """What the tables read of `Results`."""

    @property
    def rows(self) -> tuple[Row, ...]: ...

    @property
    def shift(self) -> float: ...


def summary(results: Measured) -> Table:
    """A line for each method, over the consistent instances that all ran on. Without any, there are no means."""
    consistent = by_consistency(results.rows)[0]
    common, by_method, lines = shared(consistent), grouped(consistent, "method"), []
    for method, rows in grouped(common or consistent, "method").items():
        solved = [row for row in rows if row["solved"]]
        speedups = [row["speedup"] for row in solved if row["speedup"]]
        failures = Counter(row["status"] for row in rows if not row["solved"])
        lines.append(
            {
                "method": method,
                "runs": len(rows),
                "left out": len(by_method[method]) - len(rows) or None,
                "solved": len(solved),
                "solved (%)": round(100 * len(solved) / len(rows)),
                "mean time (s)": shifted_geometric_mean(rows, results.shift) if common else None,
                "speed-up": geometric_mean(speedups) if speedups else None,
                "worst error": max((row["error"] for row in solved if row.get("error") is not None), default=None),
                "failed steps": _failed_steps(rows),
                "peak (MiB)": _mebibytes(max((row["peak_memory"] or 0 for row in solved), default=0)),
                "not solved": ", ".join(f"{count} {status}" for status, count in failures.most_common()),
            }
        )
    return _table("Summary", lines)


def errors(results: Measured) -> Table:
    """How far each method's two points are from the exact solution, whatever the verdict."""
    rows = shared(by_consistency(results.rows)[0])
    known = {row["instance"] for row in rows if row.get("reference") == "exact"}
    lines = []
    for method, runs in grouped((row for row in rows if row["instance"] in known), "method").items():
        line: dict[str, Any] = {"method": method, "runs": len(runs)}
        for point in ("primal", "dual"):
            found = [math.inf if row.get(f"{point}_error") is None else row[f"{point}_error"] for row in runs]
            right = sum(error <= row["settings"]["tol"] for error, row in zip(found, runs, strict=True))
            given = min(found) < math.inf
            line[f"{point} within tol"] = right if given else None
            line[f"median {point} error"] = median(found) if given else None
        lines.append(line)
    return _table("Errors", lines)


def detection(results: Measured) -> Table:
    """How often each method said that an inconsistent base has no model."""
    lines = [
        {
            "method": method,
            "runs": len(rows),
            "detected": sum(bool(row.get("detected")) for row in rows),
            "the solver said": ", ".join(sorted({row["solver_status"] for row in rows if row.get("solver_status")})),
        }
        for method, rows in grouped(by_consistency(results.rows)[1], "method").items()
    ]
    return _table("Inconsistent bases", lines)


def phases(results: Measured) -> Table:
    """The median time of each phase, over the instances on which each method's solve came to an end."""
    ended = shared([row for row in by_consistency(results.rows)[0] if "solve" in row.get("times", {})])
    lines = []
    for method, rows in grouped(ended, "method").items():
        line: dict[str, Any] = {"method": method, "runs": len(rows)}
        line |= {f"{phase} (s)": _median(row["times"].get(phase) for row in rows) for phase in PHASES}
        line["CPU (s)"] = _median(row.get("cpu_seconds") for row in rows)
        line["reported (s)"] = _median(row.get("solver_seconds") for row in rows)
        lines.append(line)
    return _table("Phases", lines)


def runs(results: Measured) -> Table:
    """A line for each run."""
    lines = [
        {
            "instance": row["instance"],
            "method": row["method"],
            "status": row["status"],
            "the solver said": row.get("solver_status"),
            "time (s)": headline(row),
            "speed-up": row["speedup"] or _beyond_limit(row, results),
            "peak (MiB)": _mebibytes(row["peak_memory"]),
            "iterations": row.get("iterations"),
            "failed steps": _failed_steps([row]),
            "residual": row.get("residual"),
            "primal error": row.get("primal_error"),
            "dual error": row.get("dual_error"),
            "error": row.get("error"),
            "notes": _notes(row),
        }
        for rows in grouped(results.rows, "instance").values()
        for row in rows
    ]
    return _table("Runs", lines)


def options(results: Measured) -> Table:
    """The version of each method's solver, and the options that were in force; several lines where they differ."""
    lines = {}
    for row in results.rows:
        if "options" in row:
            known = dialect(row["solver"])
            # The time that was left differs from run to run.
            given = {name: value for name, value in flattened(row["options"]).items() if name != known.time_limit}
            text = ", ".join(f"{name}={value}" for name, value in given.items())
            line = {"method": row["method"], "version": row["versions"].get(known.package), "options": text}
            lines[row["method"], text] = line | {"tol": row["settings"]["tol"]}
    return _table("Options", list(lines.values()))


def everything(results: Measured) -> Table:
    """Every field of every row."""
    flat = [flattened(row) for row in results.rows]
    lines = [{k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()} for row in flat]
    return _table("Results", lines)


def environment(results: Measured) -> Table:
    """The hardware, versions and settings; several values where rows differ."""
    values: dict[str, dict[str, None]] = {}
    for row in results.rows:
        for name, value in (row["hardware"] | row["versions"] | row["settings"]).items():
            values.setdefault(name.replace("_", " "), {})["not installed" if value is None else str(value)] = None
    return Table("Environment", ("what", "value"), [(name, "; ".join(seen)) for name, seen in values.items()])


def _beyond_limit(row: Row, results: Measured) -> str | None:
    """A lower bound on the speed-up, where the baseline ran out of time."""
    if not row["solved"] or not row["baseline"]:
        return None
    for other in results.rows:
        if (other["instance"], other["method"], other["status"]) == (row["instance"], row["baseline"], "limit"):
            return headline(other) and f"> {headline(other) / headline(row):.3g}"
    return None


def _failed_steps(rows: Sequence[Row]) -> str | None:
    searches = [row for row in rows if "failed_steps" in row]
    failed, steps = (sum(row[field] for row in searches) for field in ("failed_steps", "solves"))
    return f"{failed} of {steps}" if searches else None


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _notes(row: Row) -> str:
    figures = {name: value for name, value in row.get("figures", {}).items() if not isinstance(value, list | dict)}
    shown = ", ".join(f"{k}={v:.6g}" if isinstance(v, float) else f"{k}={v}" for k, v in figures.items())
    text: str = row.get("message") or shown
    return text if len(text) <= _LONGEST_NOTE else text[: _LONGEST_NOTE - 3] + "..."


def _mebibytes(memory: float | None) -> int | None:
    return round(memory) if memory else None


def _table(title: str, lines: list[dict[str, Any]]) -> Table:
    """A table without its empty columns."""
    columns = list({name: None for line in lines for name in line})
    columns = [name for name in columns if any(line.get(name) not in (None, "") for line in lines)]
    return Table(title, columns, [[line.get(name) for name in columns] for line in lines])
