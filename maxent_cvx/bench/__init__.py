"""The benchmark harness: suites of runs under hard limits, their results, and reports."""

from maxent_cvx.bench import figures, generators, tables
from maxent_cvx.bench.exporting import export
from maxent_cvx.bench.generators import generate
from maxent_cvx.bench.reporting import report
from maxent_cvx.bench.results import Results, read
from maxent_cvx.bench.running import run

__all__ = ["Results", "export", "figures", "generate", "generators", "read", "report", "run", "tables"]
