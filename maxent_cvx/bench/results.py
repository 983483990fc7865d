"""The directory of a suite's results: `results.jsonl`, a row a line, and `suite.json`, which says what was asked."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maxent_cvx.bench.runs import Row, distance, flattened, headline
from maxent_cvx.bench.suites import SHIFT, Suite
from maxent_cvx.bench.tables import summary
from maxent_cvx.errors import InputError
from maxent_cvx.formats.files import write_atomically

FORMAT = "maxent-cvx-results/1"
_SAME_ENTROPY = 1e-6


@dataclass(frozen=True, repr=False)
class Results:
    """The finished rows of a suite, in its order. `planned` counts the unfinished ones too."""

    name: str
    description: str
    shift: float
    planned: int
    rows: tuple[Row, ...]

    def frame(self) -> Any:
        """A `pandas.DataFrame`, a row for each run. Nested fields have names such as ``times.solve``."""
        import pandas

        return pandas.DataFrame([flattened(row) for row in self.rows])

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Results of {self.name}: {sum(row['solved'] for row in self.rows):,} of {self.planned:,} runs solved>"

    def _repr_html_(self) -> str:
        return summary(self).html()


def read(directory: str | Path) -> Results:
    """The results of the suite that was last run into a directory, finished or not.

    Parameters
    ----------
    directory
        The `out` of `run`.
    """
    plan, stored = Path(directory, "suite.json"), _stored(Path(directory, "results.jsonl"))
    if not plan.exists() and not stored:
        raise InputError(f"there are no results in '{directory}': make some with `bench run SUITE --out DIR`")
    # The rows alone are enough: people copy and join such files.
    runs = {key: row.get("baseline") for key, row in stored.items()}
    asked: Row = {"name": Path(directory).resolve().name, "description": "", "shift": SHIFT, "runs": runs}
    asked |= _decoded(plan.read_bytes(), str(plan)) if plan.exists() else {}
    rows = [stored[key] | {"baseline": baseline} for key, baseline in asked["runs"].items() if key in stored]
    return Results(asked["name"], asked["description"], asked["shift"], len(asked["runs"]), tuple(_compared(rows)))


@contextmanager
def recording(directory: Path, suite: Suite) -> Iterator[tuple[set[str], Callable[[Row], None]]]:
    """The keys of the rows that are there, and a function that adds a row."""
    import fcntl  # Windows lacks it, and must still start the other commands

    path = directory / "results.jsonl"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = (directory / ".lock").open("a")
    except OSError as error:
        raise InputError(f"cannot write results to '{directory}': {error.strerror}") from None
    with lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise InputError(f"another run is writing to '{directory}'") from None
        stored = _stored(path)
        _rewrite(path, stored.values())  # without the half of a line that a kill may have left
        plan = {"format": FORMAT, "name": suite.name, "description": suite.description, "shift": suite.shift}
        write_atomically(directory / "suite.json", json.dumps(plan | {"runs": {r.key: r.baseline for r in suite.runs}}))
        with path.open("a", encoding="utf-8") as file:
            yield set(stored), lambda row: print(_encoded(row), end="", file=file, flush=True)
        # Errors and ratios compare rows, so they are known only now.
        _rewrite(path, (_stored(path) | {row["key"]: row for row in read(directory).rows}).values())


def _rewrite(path: Path, rows: Iterable[Row]) -> None:
    write_atomically(path, "".join(map(_encoded, rows)))


def _encoded(row: Row) -> str:
    # JSON has no infinities.
    return json.dumps(json.loads(json.dumps({"format": FORMAT, **row}), parse_constant=lambda _: None)) + "\n"


def _stored(path: Path) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for number, line in enumerate(path.read_bytes().splitlines(keepends=True) if path.is_file() else [], 1):
        try:
            if line.strip():
                row = _decoded(line, f"{path}, line {number}")
                rows.setdefault(row["key"], row)
        except InputError:
            ours = json.dumps({"format": FORMAT})[:-1].encode()
            if line.endswith(b"\n") or not ours.startswith(line[: len(ours)]):
                raise
    return rows


def _decoded(content: bytes, place: str) -> Row:
    try:
        value = json.loads(content)
    except ValueError:
        raise InputError(f"{place}: this is not JSON; mend or remove it") from None
    if not isinstance(value, dict) or value.get("format") != FORMAT:
        found = value.get("format") if isinstance(value, dict) else None
        raise InputError(f"{place}: the format is {found or 'not named'}, but this version reads {FORMAT}")
    return value


def _compared(rows: list[Row]) -> list[Row]:
    """Add each row's `speedup`. One that had no exact solution gets its `error` against the best certified run."""
    cells = {(row["instance"], row["method"]): row for row in rows}
    certified = defaultdict(list)
    for row in rows:
        if row["solved"] and "problem" in row:
            certified[row["problem"]].append(row)
    best = {problem: _best(candidates) for problem, candidates in certified.items()}
    for row in rows:
        other = cells.get((row["instance"], row["baseline"]))
        timed = other and other["solved"] and row["solved"]
        row["speedup"] = headline(other) / headline(row) if other and timed else None
        if "problem" in row and row.get("reference") != "exact":
            reference = best.get(row["problem"]) if row.get("entropy") is not None else None
            row["error"] = reference and distance(row, reference)
            row["entropy_error"] = reference and abs(row["entropy"] - reference["entropy"])
            row["reference"] = reference and reference["method"]
    return rows


def _best(rows: list[Row]) -> Row:
    """The best certificate; but of local maxima, first the highest."""
    if all(row["status"] == "optimal" for row in rows):
        return min(rows, key=lambda row: max(row["residual"], row["gap"]))
    highest = max(row["entropy"] for row in rows) - _SAME_ENTROPY
    return min((row for row in rows if row["entropy"] >= highest), key=lambda row: row["residual"])
