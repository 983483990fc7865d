"""A record of the calls of solvers, so that the harness can tell their time and their failures from ours."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Call:
    """`reported_seconds` is what the solver says it took. A call has `failed` unless it claims a solution."""

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    reported_seconds: float | None = None
    iterations: int | None = None
    options: dict[str, Any] = field(default_factory=dict)
    failed: bool = True


_record: ContextVar[list[Call] | None] = ContextVar("calls", default=None)


@contextmanager
def recorded() -> Iterator[list[Call]]:
    """The calls that are made within a block."""
    calls: list[Call] = []
    token = _record.set(calls)
    try:
        yield calls
    finally:
        _record.reset(token)


@contextmanager
def timed() -> Iterator[Call]:
    """Time a block as one call. The caller fills in its outcome."""
    call, record = Call(), _record.get()
    if record is not None:
        record.append(call)
    started, used = time.perf_counter(), time.process_time()
    try:
        yield call
    finally:
        call.seconds, call.cpu_seconds = time.perf_counter() - started, time.process_time() - used
