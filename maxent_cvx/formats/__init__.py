"""One reader or writer for each file format, chosen by extension."""

from __future__ import annotations

import os
import pkgutil
from pathlib import Path
from typing import Any

from maxent_cvx import collector
from maxent_cvx.arguments import called, typed
from maxent_cvx.errors import InputError, suggestion
from maxent_cvx.formats.files import Source, read_text, write_atomically
from maxent_cvx.logic.signature import Signature

# Named, not imported, so that reading a base does not load the code of networks.
READERS = {
    "kb": "kb:read",
    "rcl": "log4kr:read",
    "pcl": "tweety:read_propositional",
    "rpcl": "tweety:read",
    "cl": "infocf:read",
    "clq": "infocf:read_queries",
    "bif": "bif:read",
    "xmlbif": "xmlbif:read",
    "uai": "uai:read",
    "cnf": "cnf:read",
    "mln": "mln:read",
    "alchemy": "mln:read_alchemys",
    "pracmln": "mln:read_pracmlns",
    "db": "db:read",
    "evid": "evid:read",
    "csv": "csv:read",
}
# A writer takes the value and its own keyword options, and returns text or bytes. It refuses what it cannot say.
WRITERS = {
    "kb": "kb:write",
    "rcl": "log4kr:write",
    "pcl": "tweety:write_propositional",
    "rpcl": "tweety:write",
    "cl": "infocf:write",
    "bif": "bif:write",
    "xmlbif": "xmlbif:write",
    "uai": "uai:write",
    "cnf": "cnf:write",
    "mln": "mln_models:write",
    "csv": "csv:write",
    "cbf": "cbf:write",
    "npz": "npz:write",
}
ALIASES = {"bifxml": "xmlbif", "xml": "xmlbif"}
PROGRAM_FORMATS = ("cbf", "npz")  # these hold a compiled program, not a base


def load(
    path: str | Path,
    *,
    format: str | None = None,
    base: str | None = None,
    known: Signature | None = None,
    **options: Any,
) -> Any:
    """The base or network in a file.

    Parameters
    ----------
    path
        The file.
    format
        An extension that overrides the file's own. ``"alchemy"`` and ``"pracmln"`` also say whose `.mln` file it is.
    base
        The name of one of several bases in the file.
    known
        A signature whose names a base may use without declaring them.
    options
        They go to the format's reader. That of a `.csv` file takes `missing`, `spellings` and `weights`.
    """
    name = input_format(path, format)
    text = read_text(path)
    if not text.strip() and name != "db":  # no evidence is evidence too
        raise InputError(f"{path} is empty")
    return read(Source(text, str(path), base, known), name, **options)


@collector.paused()
def read(source: Source, format: str, **options: Any) -> Any:
    """The base or network in a text of the named format."""
    reader = pkgutil.resolve_name(f"{__name__}.{READERS[input_format(source.file, format)]}")
    return called(f"the reader of '{source.file}'", reader, source, **options)


def _named_format(path: str | Path, format: str | None) -> str:
    file = Path(typed(path, str | os.PathLike, "a path"))
    if "\0" in str(file):
        raise InputError(f"{str(file)!r} is no path")
    name = typed(format or file.suffix, str, "the name of a format").lower().lstrip(".")
    return ALIASES.get(name, name)


def input_format(path: str | Path, format: str | None = None) -> str:
    """The name of the format in which `load` would read."""
    name = _named_format(path, format)
    if name not in READERS:
        if os.path.isdir(path):  # noqa: PTH112, since Path.is_dir raises for a name that is too long
            raise InputError(f"'{path}' is a directory, not a file")
        raise InputError(
            f"cannot tell how to read '{path}': the formats are {', '.join(READERS)}{suggestion(name, READERS, 0.6)}. "
            "Name one with --format"
        )
    return name


def save(value: Any, path: str | Path, *, format: str | None = None, **options: Any) -> None:
    """Write a value in the format of the path's extension.

    Parameters
    ----------
    value
        A base, a model, a program, a network, or a sample.
    path
        The file. An existing one is replaced only when the new one is whole.
    format
        An extension that overrides the file's own.
    options
        They go to the format's writer.
    """
    writer = pkgutil.resolve_name(f"{__name__}.{WRITERS[output_format(path, format)]}")
    write_atomically(path, called(f"the writer of '{path}'", writer, value, **options))


def output_format(path: str | Path, format: str | None = None) -> str:
    """The name of the format in which `save` would write."""
    name = _named_format(path, format)
    if name not in WRITERS:
        hint = suggestion(name, WRITERS, 0.6)
        raise InputError(f"cannot tell how to write '{path}': end its name in one of {', '.join(WRITERS)}{hint}")
    return name
