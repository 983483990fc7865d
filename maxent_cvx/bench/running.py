"""Running a suite, on this machine or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import Any

from maxent_cvx.bench import cluster, suites
from maxent_cvx.bench.results import Results, read, recording
from maxent_cvx.bench.runs import Row, Run
from maxent_cvx.bench.supervisor import Supervisor
from maxent_cvx.errors import InputError


def run(
    suite: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Callable[[Row, int, int], None] = lambda row, finished, planned: None,
) -> Results:
    """Carry out the runs of a suite that a directory does not hold yet.

    Parameters
    ----------
    suite
        A TOML file, a dictionary of the same shape, ``"smoke"`` or ``"standard"``.
    out
        The directory of the results.
    jobs
        So many runs happen at once.
    scheduler
        The address of a Dask cluster, which then decides that.
    progress
        Called with each new row, the number of finished runs, and that of all.
    """
    if jobs < 1:
        raise InputError(f"at least one run happens at once, not {jobs}")
    plan = suites.load(suite)
    with recording(Path(out), plan) as (known, record):
        waiting = [run for run in plan.runs if run.key not in known]
        with closing(cluster.rows(waiting, scheduler) if scheduler and waiting else _rows(waiting, jobs)) as rows:
            for finished, row in enumerate(rows, len(plan.runs) - len(waiting) + 1):
                record(row)
                progress(row, finished, len(plan.runs))
    return read(out)


def _rows(runs: Sequence[Run], jobs: int) -> Generator[Row]:
    supervisor, threads = Supervisor(), ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([threads.submit(supervisor.perform, run) for run in runs]):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        supervisor.close()
        threads.shutdown()
