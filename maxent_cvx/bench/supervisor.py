"""Carrying out runs in a worker process, which is killed when it passes a limit."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

from maxent_cvx.bench.environment import hardware
from maxent_cvx.bench.runs import Row, Run

_POLL_SECONDS = 0.02
_GRACE_SECONDS = 0.5  # for a solver to stop by itself, and say how far it got
_MOST_IDLE = 6  # workers kept for each busy one
_LEFTOVER_MIB = 12  # a worker that keeps more than this after a run would blur the next one's peak
_LIMITED_PHASES = ("compile", "search", "solve")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")


class _Worker:
    """A process that serves runs of one `purpose`, so that none pays in memory for another's imports."""

    def __init__(self, run: Run) -> None:
        self.purpose = _purpose(run)
        self.channel, other_end = socket.socketpair()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(run.settings.threads))
        # Commands find the programs of this Python's environment, activated or not.
        environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        with other_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("worker.py"), str(other_end.fileno()), run.directory],
                stdin=subprocess.PIPE,
                stdout=self.log,
                stderr=self.log,
                pass_fds=[other_end.fileno()],
                env=environment,
                start_new_session=True,
            )
        self.family = [psutil.Process(self.process.pid)]
        self.resting: float | None = None
        self.spent = False

    def perform(self, run: Run) -> Row:
        """The fields that the run adds to its row."""
        settings, row = run.settings, dict[str, Any]()
        stage, since, peak, counted = "untimed", time.monotonic(), 0.0, time.monotonic()
        self.spent = True
        for message in self._messages({"task": run.task, "settings": vars(settings)}):
            now = time.monotonic()
            row |= message["fields"] if message else {}
            if message and "stage" in message:
                stage, since = message["stage"], now
            if now - counted > 5 * _POLL_SECONDS:  # looking for children takes far longer than reading their memory
                with suppress(psutil.Error):
                    self.family[1:], counted = self.family[0].children(recursive=True), now
            memory = self._memory()
            if stage == "timed":
                self.resting = self.resting or memory
                peak = max(peak, memory)
            if stage == "done":
                self.spent = memory > (self.resting or memory) + _LEFTOVER_MIB
                return _within_limits(row | {"peak_memory": row.get("peak_memory") or peak or None}, run)
            if memory > settings.memory_limit:
                return row | _over_memory(run, memory)
            if stage == "timed" and now - since > settings.time_limit + _GRACE_SECONDS:
                return row | _over_time(run) | {"seconds": now - since, "peak_memory": peak}
            if stage == "untimed" and now - since > settings.setup_limit:
                return row | {"status": "limit", "message": f"set-up or checking took over {settings.setup_limit:g} s"}
        return row | {"status": "crashed", "message": self._last_words()}

    def _messages(self, request: Row) -> Iterator[Row | None]:
        """Send a request. Give each answer, and None at short intervals between them, until the process is gone."""
        pending = b""
        with suppress(ConnectionError):
            self.channel.settimeout(None)
            self.channel.sendall(json.dumps(request).encode() + b"\n")
            self.channel.settimeout(_POLL_SECONDS)
            while True:
                try:
                    received = self.channel.recv(2**20)
                except TimeoutError:
                    if self.process.poll() is not None:  # a child of its own may still hold the line open
                        return
                    yield None
                    continue
                if not received:
                    return
                *lines, pending = (pending + received).split(b"\n")
                yield from map(json.loads, lines)

    def _memory(self) -> float:
        total = 0
        for process in self.family:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total / 2**20

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.kill()
        code = self.process.wait()
        self.log.seek(max(0, self.log.seek(0, os.SEEK_END) - 500))
        cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
        return f"the worker ended with {cause}. {self.log.read().decode(errors='replace')}".strip()

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self.process.communicate()
        self.channel.close()
        self.log.close()


def _purpose(run: Run) -> tuple[Any, ...]:
    task = run.task
    code = [task.get(name) for name in ("kind", "function", "solver", "semantics")]
    return *code, run.directory, run.settings.threads, run.software


def _within_limits(row: Row, run: Run) -> Row:
    """A run that passed a limit between two looks has passed it all the same."""
    if (row["peak_memory"] or 0) > run.settings.memory_limit:
        return row | _over_memory(run, row["peak_memory"])
    if run.task["kind"] == "solve":
        seconds = sum(row.get("times", {}).get(phase, 0) for phase in _LIMITED_PHASES)
    else:
        seconds = row.get("seconds", 0) * (run.settings.calls if run.task["kind"] == "function" else 1)
    if seconds > run.settings.time_limit:
        return row | _over_time(run)
    return row


def _over_time(run: Run) -> Row:
    return {"status": "limit", "message": f"over the time limit of {run.settings.time_limit:g} s", "detected": False}


def _over_memory(run: Run, memory: float) -> Row:
    message = f"over the memory limit of {run.settings.memory_limit:g} MiB"
    return {"status": "memory", "message": message, "peak_memory": memory, "detected": False}


class Supervisor:
    """Hands each run to an idle worker. Threads may share it."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._lock = threading.Lock()
        self._closed = False

    def perform(self, run: Run) -> Row:
        with self._worker(run) as worker:
            return row_of(run, worker.perform(run))

    @contextmanager
    def _worker(self, run: Run) -> Iterator[_Worker]:
        with self._lock:
            if self._closed:
                raise RuntimeError("the suite was stopped")
            worker = next((idle for idle in self._idle if idle.purpose == _purpose(run)), None)
            if worker:
                self._idle.remove(worker)
            if worker and worker.process.poll() is not None:
                worker.close()
                worker = None
            self._busy.add(worker := worker or _Worker(run))
            while len(self._idle) > _MOST_IDLE * len(self._busy):
                self._idle.pop(0).close()
        try:
            yield worker
        finally:
            with self._lock:
                self._busy.remove(worker)
                if worker.spent or self._closed:
                    worker.close()
                else:
                    self._idle.append(worker)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()


def row_of(run: Run, fields: Row) -> Row:
    """The whole row of a run, from what was measured."""
    return {
        "key": run.key,
        "kind": run.task["kind"],
        **run.labels,
        "status": fields["status"],
        "solved": fields["status"] in ("optimal", "local", "done"),
        "seconds": None,
        "peak_memory": None,
        **fields,
        "settings": vars(run.settings),
        "versions": run.software,
        "hardware": hardware(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
