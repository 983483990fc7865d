"""Python's garbage collector walks all live objects again and again while many are made, which can double a time."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 20_000


@contextmanager
def paused() -> Iterator[None]:
    """For work that makes many lasting objects, and no cycles of garbage."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            if gc.get_count()[0] > _MANY_OBJECTS:
                gc.collect(1)  # one walk makes them old, where the collector's own way takes two
            gc.enable()
