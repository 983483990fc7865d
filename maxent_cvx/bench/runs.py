"""One run of a suite, as plain data that can travel to any worker."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]
"""One line of `results.jsonl`."""


@dataclass(frozen=True)
class Settings:
    """How runs are limited and repeated. Times are in seconds, and memory is in MiB."""

    tol: float = 1e-6
    time_limit: float = 60
    setup_limit: float = 120
    memory_limit: float = 4096
    repeats: int = 1
    statistic: str = "median"
    warmup: int = 0
    calls: int = 1
    threads: int = 1


@dataclass(frozen=True)
class Run:
    """`labels` go into the row as they are. `task` is what the worker does; its `kind` is solve, function or command.

    `software` has the versions of the packages, and the digests of the user's modules, on which the outcome depends.
    """

    labels: Mapping[str, Any]
    task: Mapping[str, Any]
    settings: Settings
    software: Mapping[str, str | None]
    directory: str = ""  # the suite's, if the run uses the user's code
    baseline: str | None = None

    @property
    def key(self) -> str:
        """What a resumed suite knows the run by. Moving the suite or changing its baseline keeps it."""
        return digest([self.labels, self.task, vars(self.settings), self.software])


def digest(value: Any) -> str:
    """A short fingerprint of JSON data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def headline(row: Mapping[str, Any]) -> Any:
    """The seconds by which runs are compared: a solver's own solve, if it got so far, and all of a job."""
    return row.get("times", {}).get("solve", row["seconds"])


def distance(row: Row, reference: Row) -> float:
    """The largest difference in an answer or a marginal. It is 1 where only one of the two is defined."""
    pairs = [
        (row[kind].get(name), value) for kind in ("answers", "marginals") for name, value in reference[kind].items()
    ]
    return max((float(a != b) if a is None or b is None else abs(a - b) for a, b in pairs), default=0.0)


def flattened(row: Mapping[str, Any], prefix: str = "") -> Row:
    """A row without nesting. Answers stay together: their names differ from instance to instance."""
    flat: Row = {}
    for name, value in row.items():
        nested = isinstance(value, dict) and name not in ("answers", "marginals")
        flat |= flattened(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat
