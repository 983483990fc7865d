"""`maxent-cvx bench`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

from maxent_cvx import bench as harness
from maxent_cvx.bench import tables
from maxent_cvx.bench.runs import Row, headline
from maxent_cvx.cli.reports import Report, failure
from maxent_cvx.errors import Error
from maxent_cvx.tables import shown

_MOST_RUNS_SHOWN = 60


def _reported(command: Callable[..., Report]) -> Callable[..., Report]:
    """The harness sets its own limits and must see Ctrl-C itself, to stop its workers. So it is no `job`."""

    @click.option("--json", is_flag=True, expose_value=False, help="Print one JSON object.")
    @functools.wraps(command)
    def guarded(**arguments: Any) -> Report:
        try:
            return command(**arguments)
        except KeyboardInterrupt:
            return Report("interrupted", {"message": "stopped by the user; the same command resumes"})
        except Error as error:
            return failure(error)

    return guarded


@click.group()
def bench() -> None:
    """Run benchmark suites, and report on them."""


@bench.command()
@click.argument("suite")
@click.option("--out", required=True, metavar="DIR", help="Where the results go. Rows that are there are kept.")
@click.option("--jobs", type=click.IntRange(1), default=1, metavar="N", help="Runs at once on this machine (1).")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
@click.option("--quiet", is_flag=True, help="Show no line for each finished run.")
@_reported
def run(suite: str, out: str, jobs: int, scheduler: str | None, quiet: bool) -> Report:
    """Run SUITE, a TOML file, `smoke` or `standard`. After a stop, the same command resumes."""
    fresh = []

    def progress(row: Row, finished: int, planned: int) -> None:
        fresh.append(row["key"])
        if not quiet:
            time = f" in {headline(row):.3g} s" if headline(row) else ""
            click.echo(
                shown(f"{finished}/{planned} {row['instance']}: {row['method']}: {row['status']}{time}"), err=True
            )

    results = harness.run(suite, out, jobs=jobs, scheduler=scheduler, progress=progress)
    note = f"{len(fresh):,} runs made and {len(results) - len(fresh):,} resumed; for plots, run `bench report` on {out}"
    return _overview(results) + Report("optimal", {"out": out, "resumed": len(results) - len(fresh)}, notes=[note])


@bench.command()
@click.argument("directory", metavar="DIR")
@_reported
def report(directory: str) -> Report:
    """Write report.html, with its tables and plots as files, from the results in DIR."""
    page = str(harness.report(directory))
    return _overview(harness.read(directory)) + Report("optimal", {"report": page}, notes=[f"wrote {page}"])


@bench.command()
@click.argument("suite")
@click.argument("directory", metavar="DIR")
@_reported
def export(suite: str, directory: str) -> Report:
    """Write the programs of SUITE into DIR as CBF files, with their exact solutions and index.csv."""
    index = harness.export(suite, directory)
    written = sum(line["file"] is not None for line in index)
    notes = [f"{line['instance']}: {line['message']}" for line in index if line["message"]]
    notes.append(f"wrote {written:,} of {len(index):,} programs to {directory}; index.csv lists them")
    return Report("optimal", {"out": directory, "written": written, "programs": index}, notes=notes)


def _overview(results: harness.Results) -> Report:
    """Jobs differ too much for a mean to say all, so a person sees each of their runs."""
    summary = tables.summary(results)
    few_jobs = len(results) <= _MOST_RUNS_SHOWN and any(row["kind"] != "solve" for row in results.rows)
    table = tables.runs(results) if few_jobs or not summary.rows else summary
    fields = {
        "planned": results.planned,
        "runs": len(results),
        "solved": sum(row["solved"] for row in results.rows),
        "summary": [dict(zip(summary.columns, line, strict=True)) for line in summary.rows],
    }
    return Report("optimal", fields, [table.columns, *(list(map(table.text, line)) for line in table.rows)])
