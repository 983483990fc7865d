"""The process in which runs happen. It is started as a script, so a job's memory holds only what the job imports.

It reads one request a line from a socket. It answers with the stages that it enters, each with the fields of the row
so far, and so a row says how far a killed run got.
"""

from __future__ import annotations

import ctypes
import gc
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

_ORPHAN_SECONDS = 10.0

Fields = dict[str, Any]


class MissingError(Exception):
    """A solver, function or command that the suite names is not there."""

    status = "missing"


class Monitor:
    """The worker's end of the line to the harness."""

    def __init__(self, channel: socket.socket, settings: Mapping[str, Any]) -> None:
        self.channel, self.settings = channel, settings
        self.peak_memory: float | None = None

    def timed(self, **fields: Any) -> None:
        """From here on, the time limit applies."""
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # Linux: forget the peak so far
        self._enter("timed", self.settings["time_limit"], fields)

    def untimed(self, **fields: Any) -> None:
        """From here on, the limit on set-up and checking applies."""
        self._enter("untimed", self.settings["setup_limit"], fields)

    def note(self, **fields: Any) -> None:
        """Add to the row, in case the run is killed."""
        self.send({"fields": fields})

    def measured(self, **fields: Any) -> None:
        """The timed part is over."""
        with suppress(OSError, IndexError):
            self.peak_memory = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        self.untimed(**fields)

    def _enter(self, stage: str, seconds: float, fields: Fields) -> None:
        # If the harness itself is killed, this ends a worker even inside native code that holds the interpreter.
        signal.alarm(int(min(seconds + _ORPHAN_SECONDS, 1e9)))
        self.send({"stage": stage, "fields": fields})

    def send(self, message: Fields) -> None:
        self.channel.sendall(json.dumps(message, default=_plain).encode() + b"\n")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def imported(path: str) -> Any:
    """The object that ``"module:name"`` stands for."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise MissingError(f"cannot import '{path}': {error}") from None


def call_function(task: Fields, monitor: Monitor) -> Fields:
    text = {"text": task["text"]} if "text" in task else {}
    work = imported(task["function"])(**text, **task["parameters"])
    if not callable(work):
        raise TypeError(f"{task['function']} must return the function to time, not {type(work).__name__}")
    calls = monitor.settings["calls"]
    gc.collect()
    monitor.timed()
    started, used = time.perf_counter(), time.process_time()
    for _ in range(calls):
        figures = work()
    times = {"seconds": (time.perf_counter() - started) / calls, "cpu_seconds": (time.process_time() - used) / calls}
    monitor.measured()
    return {"status": "done", **times, "figures": figures if isinstance(figures, dict) else {}}


def call_command(task: Fields, monitor: Monitor) -> Fields:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        file = Path(scratch, f"instance.{task.get('format', 'kb').lstrip('.')}")
        if "text" in task:
            file.write_text(task["text"], encoding="utf-8")
        words = task["command"]
        for name, value in {"python": sys.executable, "file": file, "scratch": scratch}.items():
            words = [word.replace(f"{{{name}}}", str(value)) for word in words]
        monitor.timed()
        started = time.perf_counter()
        try:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        except OSError as error:
            raise MissingError(f"cannot start '{words[0]}': {error.strerror}") from None
        _, status, usage = os.wait4(process.pid, 0)
        fields: Fields = {"seconds": time.perf_counter() - started, "cpu_seconds": usage.ru_utime + usage.ru_stime}
        process.returncode = code = os.waitstatus_to_exitcode(status)
        monitor.untimed()
        monitor.peak_memory = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 1024)
        out.seek(0)
        err.seek(max(0, err.tell() - 500))
        printed, complaint = out.read(2**16), err.read()
    if code != task["exit_code"]:
        message = f"exit code {code}: {(complaint or printed[-500:]).decode(errors='replace').strip()}"
        return fields | {"status": "crashed" if code < 0 else "failed", "message": message}
    with suppress(ValueError):
        fields["figures"] = figures if isinstance(figures := json.loads(printed), dict) else {}
    return fields | {"status": "done"}


def _repeated(task: Fields, monitor: Monitor) -> Fields:
    """The fields of the best or the median repeat, or of the first that did not succeed."""
    kinds: dict[str, Callable[[Fields, Monitor], Fields]] = {"function": call_function, "command": call_command}
    settings, repeats = monitor.settings, list[Fields]()
    for _ in range(settings["warmup"] + settings["repeats"]):
        monitor.untimed()
        fields = (kinds.get(task["kind"]) or imported("maxent_cvx.bench.solving:measure"))(task, monitor)
        repeats.append(fields | {"peak_memory": monitor.peak_memory})
        if fields["status"] not in ("done", "optimal", "local") and not fields.get("detected"):
            return repeats[-1]
    repeats = repeats[settings["warmup"] :]
    ordered = sorted(repeats, key=_seconds)
    chosen = ordered[0 if settings["statistic"] == "best" else len(ordered) // 2]
    return chosen | {"samples": list(map(_seconds, repeats))}


def _seconds(fields: Fields) -> Any:
    """As `runs.headline`, which a job's worker must not import."""
    return fields.get("times", {}).get("solve", fields["seconds"])


def failure(error: BaseException) -> Fields:
    """The status and message of a run that raised."""
    status = "memory" if isinstance(error, MemoryError) else "missing" if isinstance(error, ImportError) else "failed"
    own = isinstance(error, MissingError) or type(error).__module__.startswith("maxent_cvx.")
    if own and hasattr(error, "status"):
        return {"status": error.status, "message": str(error)[:2000]}
    return {"status": status, "message": f"{type(error).__name__}: {error}"[:2000]}


def _release_memory() -> None:
    """The GNU C library keeps freed memory, which would count towards the next run's peak."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _follow_harness() -> None:
    """The harness holds the other end of standard input. When it is gone, so are this process and its children."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main(descriptor: int, directory: str) -> None:
    threading.Thread(target=_follow_harness, daemon=True).start()
    if directory:
        sys.path.insert(0, directory)
        with suppress(OSError):  # a machine of a cluster may not have it
            os.chdir(directory)
    channel = socket.socket(fileno=descriptor)
    for line in channel.makefile("rb"):
        request = json.loads(line)
        monitor = Monitor(channel, request["settings"])
        try:
            fields = _repeated(request["task"], monitor)
            _release_memory()
            monitor.send({"stage": "done", "fields": fields})
        except Exception as error:
            monitor.send({"stage": "done", "fields": failure(error)})
        signal.alarm(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
