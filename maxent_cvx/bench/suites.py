"""Suites: from a TOML file, or the same data in Python, to a list of runs."""

from __future__ import annotations

import glob
import itertools
import json
import math
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from maxent_cvx import arguments, limits
from maxent_cvx.bench.environment import source_digest, versions
from maxent_cvx.bench.generators import generate
from maxent_cvx.bench.runs import Run, Settings, digest
from maxent_cvx.compilers.formulations import FORMULATIONS
from maxent_cvx.errors import InputError, suggestion
from maxent_cvx.formats.files import read_text
from maxent_cvx.reasoning.solving import is_conic
from maxent_cvx.reasoning.stages import FORMS, LEVELS
from maxent_cvx.semantics import NAMES
from maxent_cvx.solvers import accuracy

SHIFT = 0.01  # seconds; the customary 10 would hide every difference among solves of milliseconds

_SETTINGS = [setting.name for setting in fields(Settings)]
_BUILT_IN = {"smoke": "smoke.toml", "standard": "standard-1.toml", "standard-1": "standard-1.toml"}
_PROGRAM_AXES = {"semantics": "aggregating", "formulation": "auto", "presolve": "full"}
_CONIC_AXES = {"form": "primal", "scaling": True, "accuracy": None}
_AXES: dict[str, Any] = {"solvers": "newton", **_PROGRAM_AXES, **_CONIC_AXES}
_SHARED = [*_SETTINGS, "baseline", "packages"]
_SUITE_KEYS = ["name", "description", "shift", "instances", "jobs", *_AXES, *_SHARED]
_JOB_KEYS = ["name", "case", "function", "command", "parameters", "instances", "exit_code", *_SHARED]
_SOURCES = ("generator", "files", "text", "suite")
_INSTANCE_KEYS = [*_SOURCES, "name", "format", "base", "size", "queries", "limits", *_AXES, *_SHARED]
_placeholder = re.compile(r"\{(\w+)\}")

Table = Mapping[str, Any]


@dataclass(frozen=True)
class Suite:
    """`shift` is that of the report's geometric means, in seconds."""

    name: str
    description: str
    shift: float
    runs: tuple[Run, ...]


@dataclass(frozen=True)
class _Instance:
    labels: Table
    content: Table
    table: Table


def load(suite: str | Path | Table, programs: bool = False) -> Suite:
    """The suite in a TOML file, in a dictionary of the same shape, or a built-in one by its name.

    With `programs`, it has just one run for each program, whatever its solvers and jobs.
    """
    if isinstance(suite, Mapping):
        return _Expansion(suite, Path.cwd()).suite("suite", programs)
    path = _built_in(str(suite)) if suite in _BUILT_IN and not Path(suite).is_file() else Path(suite)
    text = read_text(path)
    try:
        return _Expansion(tomllib.loads(text), path.resolve().parent).suite(path.stem, programs)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except InputError as error:
        place = error.subject and re.search(rf"^[^#\n]*?(?<!\w)({re.escape(error.subject)})(?!\w)", text, re.MULTILINE)
        error.file = str(path)
        raise (error.locate(text, place.start(1), str(path)) if place else error) from None


def _built_in(name: str) -> Path:
    return Path(__file__).with_name(_BUILT_IN[_one_of(name, list(_BUILT_IN), "built-in suite")])


class _Expansion:
    def __init__(self, table: Table, directory: Path) -> None:
        self.table, self.directory = _checked(table, _SUITE_KEYS, "a suite"), directory
        try:
            json.dumps(table)
        except (TypeError, ValueError) as error:
            raise InputError(f"a suite holds only text, numbers, lists and tables: {error}") from None
        # A job may import any module beside the suite, so a change to one of them makes its rows stale.
        self.modules = source_digest(file for file in directory.glob("*.py") if file.is_file())

    def suite(self, name: str, programs: bool) -> Suite:
        instances = self._instances(self.table.get("instances", []))
        if programs:
            return Suite(name, "", SHIFT, tuple(self._programs(instances)))
        runs = [run for instance in instances for run in self._solver_runs(instance)]
        runs += [run for job in _listed(self.table.get("jobs", [])) for run in self._job_runs(job, instances)]
        if not runs:
            raise InputError("the suite has no runs: give it [[instances]] or [[jobs]]")
        cells: dict[tuple[str, str], Run] = {}
        for run in runs:
            instance, method = cell = run.labels["instance"], run.labels["method"]
            if cells.setdefault(cell, run) != run:
                raise InputError(f"two different runs are both called '{method}' on '{instance}': give each a name")
        methods = {method for _, method in cells}
        for baseline in {run.baseline for run in runs if run.baseline} - methods:
            raise InputError(
                f"the baseline '{baseline}' is no method{suggestion(baseline, methods)}", subject="baseline"
            )
        shift = _positive("shift", self.table.get("shift", SHIFT), float)
        description = str(self.table.get("description", ""))
        return Suite(str(self.table.get("name", name)), description, shift, tuple(cells.values()))

    def _programs(self, instances: list[_Instance]) -> list[Run]:
        for job in _listed(self.table.get("jobs", [])):
            if (own := _checked(job, _JOB_KEYS, "a job").get("instances", True)) not in (True, False):
                instances = instances + self._instances(own)
        if not instances:
            raise InputError("the suite has no programs: give it [[instances]]")
        runs = {}
        for instance in instances:
            chosen = {**_AXES, **self.table, **instance.table}
            for how in map(_program, _crossed({axis: chosen[axis] for axis in _PROGRAM_AXES})):
                run = self._run({**instance.labels, **how}, {**instance.content, **how}, {}, [], True)
                runs[run.key] = run
        return list(runs.values())

    def _instances(self, tables: Any) -> list[_Instance]:
        return [instance for table in _included(tables) for instance in self._family(table)]

    def _family(self, table: Any) -> Iterator[_Instance]:
        sizes = _checked(table.get("size", {}), None, "size")
        reading = {
            "base": table.get("base"),
            "queries": _listed(table.get("queries", [])),
            "limits": _checked(table.get("limits", {}), list(limits.DEFAULTS), "limits"),
        }
        for (family, parameters, text, extension), size in itertools.product(self._texts(table), _crossed(sizes)):
            content = {"text": text, "format": table.get("format", extension), "size": size, **reading}
            labels = {"family": family, "parameters": parameters | size}
            yield _Instance(labels | {"instance": _label(family, labels["parameters"])}, content, table)

    def _texts(self, table: Table) -> Iterator[tuple[str, dict[str, Any], str, str]]:
        if "text" in table:
            yield str(table.get("name", "text")), {}, str(table["text"]), "kb"
        for pattern in map(str, _listed(table.get("files", []))):
            literal = (self.directory / pattern).is_file()
            files = [pattern] if literal else sorted(glob.glob(pattern, root_dir=self.directory, recursive=True))  # noqa: PTH207
            if not files:
                raise InputError(f"no file matches '{pattern}' in {self.directory}", subject=pattern)
            for file in files:
                name = f"{table.get('name', '')} {file} {table.get('base', '')}".strip()
                yield name, {}, read_text(self.directory / file), Path(file).suffix
        for generator in map(str, _listed(table.get("generator", []))):
            for parameters in _crossed({key: value for key, value in table.items() if key not in _INSTANCE_KEYS}):
                with importable(self.directory):
                    text = generate(generator, **parameters)
                yield str(table.get("name", generator)), parameters, text, "kb"

    def _solver_runs(self, instance: _Instance) -> Iterator[Run]:
        chosen = {**_AXES, **self.table, **instance.table}
        for choice in _crossed({axis: chosen[axis] for axis in _AXES}):
            for name, solver, options in _solvers(choice["solvers"]):
                conic = ":" not in solver and is_conic(solver)
                how = _program(choice) | _treatment(choice, conic) | {"solver": solver}
                method, problem = ("".join(_words(axis, how) for axis in axes) for axes in self._named_axes)
                labels = {**instance.labels, **how, "method": name + method}
                labels |= {label: labels[label] + problem for label in ("family", "instance")}
                labels["problem"] = digest([instance.content, how["semantics"]])
                ours = {key: how[key] for key in ("scaling", "accuracy") if conic and how[key] != _AXES[key]}
                task = {"kind": "solve", **instance.content, **_CONIC_AXES, **how, "options": ours | dict(options)}
                # A run is held to the accuracy that it was asked for, unless the suite names a tolerance.
                tol = {"tol": how["accuracy"]} if isinstance(how["accuracy"], float) and "tol" not in chosen else {}
                package = None if ":" in solver else accuracy.dialect(solver).package
                own = ":" in solver + how["semantics"]
                yield self._run(labels, task, {**instance.table, **tol}, [package] if package else [], own)

    @cached_property
    def _named_axes(self) -> tuple[list[str], list[str]]:
        """The axes that tell methods apart, and those that tell instances apart. It is the same for the whole suite."""
        of_methods, of_instances = list[str](), list[str]()
        tables = _included(self.table["instances"])
        for axis in (*_PROGRAM_AXES, *_CONIC_AXES):
            default = self.table.get(axis, _AXES[axis])
            lists = [_listed(table.get(axis, default)) for table in tables]
            varies = len({str(value).lower() for values in lists for value in values}) > 1
            if axis != "semantics" and any(len(values) > 1 for values in lists):
                of_methods.append(axis)
            elif varies:
                (of_methods if axis in _CONIC_AXES else of_instances).append(axis)
        return of_methods, of_instances

    def _job_runs(self, job: Any, shared: list[_Instance]) -> Iterator[Run]:
        _checked(job, _JOB_KEYS, "a job")
        if ("function" in job) == ("command" in job) or "name" not in job:
            raise InputError("a job has a name, and either a function or a command", subject="jobs")
        if "command" in job and not (isinstance(job["command"], list) and job["command"]):
            raise InputError('a command is a list of words, such as ["ls", "-l"]', subject="command")
        name, given = str(job["name"]), job.get("instances")
        instances: Sequence[_Instance | None] = shared if given is True else self._instances(given) if given else [None]
        crossed = _crossed(_checked(job.get("parameters", {}), None, "parameters"))
        for instance, parameters in itertools.product(instances, crossed):
            of_case = {key: value for key, value in parameters.items() if key not in _placeholder.findall(name)}
            family = " ".join(filter(None, [str(job.get("case", "")), instance and instance.labels["family"]]))
            of_case = {**(instance.labels["parameters"] if instance else {}), **of_case}
            labels = {"family": family, "parameters": of_case, "instance": _label(family, of_case) or "all"}
            task: dict[str, Any] = {"kind": "function", "function": job.get("function"), "parameters": parameters}
            if "command" in job:
                words = [_filled(str(word), parameters) for word in job["command"]]
                task = {"kind": "command", "command": words, "exit_code": job.get("exit_code", 0)}
            if instance:
                if instance.content["size"] or instance.content["base"]:
                    raise InputError("a job gets its instance's text: pass size or base as parameters", subject=name)
                task |= {"text": instance.content["text"], "format": instance.content["format"]}
            yield self._run(labels | {"method": _filled(name, parameters)}, task, job, [], True)

    def _run(self, labels: Table, task: Table, table: Table, solvers: list[str], own_code: bool) -> Run:
        chosen = {**self.table, **table}
        software: dict[str, str | None] = {name: version for name, version in versions(solvers).items() if version}
        software |= versions(map(str, _listed(chosen.get("packages", []))))
        software |= {"modules": self.modules} if own_code else {}
        baseline = str(chosen["baseline"]) if chosen.get("baseline") else None
        return Run(labels, task, _settings(chosen), software, str(self.directory) if own_code else "", baseline)


def _included(tables: Any) -> list[Table]:
    """Checked tables of instances, with those of a built-in suite in place of each that names one."""
    found: list[Table] = []
    for table in _listed(tables):
        _checked(table, table if isinstance(table, Mapping) and "generator" in table else _INSTANCE_KEYS, "an instance")
        if sum(source in table for source in _SOURCES) != 1:
            raise InputError("an instance has exactly one of generator, files, text and suite", subject="instances")
        if "suite" not in table:
            found.append(table)
            continue
        other = tomllib.loads(read_text(_built_in(str(table["suite"]))))
        shared = {axis: other[axis] for axis in _PROGRAM_AXES if axis in other}
        own = {key: value for key, value in table.items() if key != "suite"}
        found += [shared | family | own for family in other["instances"]]
    return found


def _program(choice: Table) -> dict[str, Any]:
    """What makes a program of an instance."""
    semantics = str(choice["semantics"])
    return {
        "semantics": semantics if ":" in semantics else _one_of(semantics, NAMES, "semantics"),
        "formulation": _one_of(str(choice["formulation"]), FORMULATIONS, "formulation"),
        "presolve": _one_of(str(choice["presolve"]), LEVELS, "presolve level"),
    }


def _treatment(choice: Table, conic: bool) -> dict[str, Any]:
    """How a solver is given the program. Only a conic one has a form and a scaling."""
    form, scaling = _one_of(str(choice["form"]), FORMS, "form"), choice["scaling"]
    if not isinstance(scaling, bool):
        raise InputError(f"'scaling' is true or false, not {scaling!r}", subject="scaling")
    level = {"accuracy": None if choice["accuracy"] is None else accuracy.level(choice["accuracy"])}
    if conic and str(choice["semantics"]).lower() == "averaging" and (form, scaling) != ("primal", True):
        raise InputError("under averaging, give the instance form = 'primal' and scaling = true", subject="averaging")
    return {"form": form, "scaling": scaling, **level} if conic else level


def _words(axis: str, how: Table) -> str:
    """What a choice adds to a label."""
    value = how.get(axis)
    if value is None:
        return ""
    if axis == "scaling":
        return ", scaled" if value else ", unscaled"
    return f", {axis} {value}" if axis in ("presolve", "accuracy") else f", {value}"


def _solvers(entry: Any) -> Iterator[tuple[str, str, Table]]:
    """The label, the solver and the options of each variant of an entry of `solvers`."""
    table = _checked({"solver": entry} if isinstance(entry, str) else entry, ["solver", "name", "options"], "a solver")
    if not isinstance(table.get("solver"), str):
        raise InputError(
            'a solver is a name, or a table such as { solver = "SCS", options = {...} }', subject="solvers"
        )
    for options in _crossed(_checked(table.get("options", {}), None, "options")):
        name = _filled(str(table["name"]), options) if "name" in table else _label(table["solver"], options)
        yield name, table["solver"], options


def _settings(table: Table) -> Settings:
    settings = replace(Settings(), **{name: table[name] for name in _SETTINGS if name in table})
    for name in ("tol", "time_limit", "setup_limit", "memory_limit"):
        _positive(name, getattr(settings, name), float)
    for name in ("repeats", "calls", "threads"):
        _positive(name, getattr(settings, name), int)
    if settings.warmup != 0:
        _positive("warmup", settings.warmup, int)
    return replace(settings, statistic=_one_of(str(settings.statistic), ("median", "best"), "statistic"))


def _positive(name: str, value: Any, kind: type) -> float:
    if type(value) not in (int, kind) or not 0 < value < math.inf:
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"'{name}' must be {wanted} above 0, not {value!r}", subject=name)
    return float(value)


def _one_of(value: str, known: Sequence[str], what: str) -> str:
    try:
        return arguments.chosen(what, value, known)
    except InputError as error:
        error.subject = value  # by which the message finds its line
        raise


def _checked(table: Any, keys: Any, what: str) -> Table:
    if not isinstance(table, Mapping):
        raise InputError(f"{what} must be a table, not {table!r}", subject=str(table))
    for key in (key for key in table if keys is not None and key not in keys):
        raise InputError(f"{what} has no key '{key}'{suggestion(str(key), keys)}", subject=str(key))
    return table


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _crossed(table: Table) -> list[dict[str, Any]]:
    """Every way to pick one from each list of a table."""
    lists = [_listed(value) for value in table.values()]
    limits.require("instances", math.prod(map(len, lists)), "the lists of one table cross to {} runs")
    return [dict(zip(table, values, strict=True)) for values in itertools.product(*lists)]


def _label(name: str, parameters: Table) -> str:
    return " ".join([name, *(f"{key}={value}" for key, value in parameters.items())]).strip()


def _filled(template: str, values: Table) -> str:
    return _placeholder.sub(lambda match: str(values.get(match[1], match[0])), template)


@contextmanager
def importable(directory: Path) -> Iterator[None]:
    """Within the block, the modules beside a suite can be imported."""
    sys.path.insert(0, str(directory))
    try:
        yield
    finally:
        sys.path.remove(str(directory))
