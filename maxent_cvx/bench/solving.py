"""Measuring one solver on one problem, inside a worker."""

from __future__ import annotations

import functools
import gc
import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx import formats, limits
from maxent_cvx.api import solve
from maxent_cvx.averaging.steps import NEAR, Step
from maxent_cvx.bench.exact import Exact
from maxent_cvx.bench.runs import distance
from maxent_cvx.bench.worker import Fields, MissingError, Monitor, failure, imported
from maxent_cvx.errors import AmbiguousError, Error, InconsistentError, InputError, SolverError
from maxent_cvx.formats.files import Source
from maxent_cvx.inference.products import product
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.parsing import as_query, parse
from maxent_cvx.reasoning.model import Model, UncertifiedError
from maxent_cvx.reasoning.program import Program
from maxent_cvx.reasoning.reasoner import Reasoner, resolution
from maxent_cvx.reasoning.solving import Solver, is_conic
from maxent_cvx.reasoning.stages import Settings
from maxent_cvx.semantics import LinearlyStructured, Structured, by_name
from maxent_cvx.solvers import calls
from maxent_cvx.solvers.result import Result

_MOST_MARGINALS = 64
_REFUSALS = ("infeasible", "unbounded")  # Newton's method minimises the dual, which is then unbounded
_REHEARSAL = "S = {s1..s2}, p(S), q(S)\n(p(X))[0.4] (q(X) | p(X))[0.7] (q(X) | !p(X))[0] ? p(s1) | q(s2)"


def measure(task: Fields, monitor: Monitor) -> Fields:
    """The fields of a solver's row."""
    solver, semantics = task["solver"], semantics_of(task)
    if ":" in solver:
        solver = imported(solver)
    elif is_conic(solver):
        from maxent_cvx.solvers.conic import installed

        try:
            installed(solver)
        except InputError as error:
            raise MissingError(str(error)) from None
    _rehearse("newton" if ":" in task["solver"] else solver, task["semantics"], task["formulation"], task["format"])
    measurement = _Measurement(task, monitor, solver, semantics)
    with limits.limit(**task["limits"]):
        try:
            measurement.take()
        except Error as error:
            measurement.fields |= failure(error)
    return measurement.outcome()


def semantics_of(task: Mapping[str, Any]) -> Structured:
    semantics = imported(task["semantics"]) if ":" in task["semantics"] else task["semantics"]
    return by_name(semantics() if isinstance(semantics, type) else semantics)


def base_of(task: Mapping[str, Any]) -> KnowledgeBase:
    kb = formats.read(Source(task["text"], "the instance", task["base"]), task["format"])
    if not isinstance(kb, KnowledgeBase):
        raise InputError("the instance is no base of rules; time it with a job")
    return kb.resized(**task["size"])


@functools.cache
def _rehearse(solver: str, semantics: str, formulation: str, format: str) -> None:
    """Much is imported or set up on first use. A tiny base pays for that, outside the timing."""
    with suppress(Error):
        formats.read(Source("", "rehearsal"), format)
    kb = parse(_REHEARSAL)
    with suppress(Error):
        model = solve(kb, "averaging" if semantics == "averaging" else "aggregating", solver, formulation)
        model.query(kb.queries[0])
        model.query("p(s1)")
    gc.freeze()  # so that no run pays for the collector's walk through these imports


class _Measurement:
    def __init__(self, task: Fields, monitor: Monitor, solver: Solver, semantics: Structured) -> None:
        self.task, self.monitor, self.solver, self.semantics = task, monitor, solver, semantics
        self.times: dict[str, float] = {}
        self.fields: Fields = {}
        self.exact: Exact | None = None

    def outcome(self) -> Fields:
        return self.fields | {"seconds": sum(self.times.values()), "times": self.times}

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.times[name] = time.perf_counter() - started

    @contextmanager
    def _solving(self, around: str) -> Iterator[list[calls.Call]]:
        """The part under the time limit. The solver's own calls are the phase `solve`, and the rest is `around`."""
        self.monitor.timed()
        seconds, used = self.monitor.settings["time_limit"], time.process_time()
        try:
            with calls.recorded() as made, self._phase("solve"), limits.limit(seconds=seconds):
                yield made
        finally:
            whole = self.times["solve"]
            own = made or [calls.Call(whole, time.process_time() - used)]  # a function is one call
            self.times["solve"] = sum(call.seconds for call in own)
            self.times[around] = whole - self.times["solve"]
            reported = [call.reported_seconds for call in own if call.reported_seconds is not None]
            self.fields["cpu_seconds"] = sum(call.cpu_seconds for call in own)
            self.fields["solver_seconds"] = sum(reported) if reported else None
            self.monitor.measured(**self.fields, times=self.times)

    def take(self) -> None:
        task = self.task
        gc.collect()
        with self._phase("parse"):
            kb = base_of(task)
            queries = [as_query(query, kb.signature) for query in task["queries"]] or kb.queries
        self.fields["size"] = {"atoms": kb.signature.variable_count, "rules": len(kb)}
        model = self._linear(kb) if isinstance(self.semantics, LinearlyStructured) else self._structured(kb)
        if model is None:
            return
        self.monitor.note(**self.fields)
        try:
            self._answer(model, queries)
        except SolverError as error:
            self.fields |= failure(error)
            self._answer(_unvouched(model), queries)
        if self.exact:
            truth = _answers(_unvouched(self.exact.model), queries, nullcontext())
            entropy_error = abs(self.fields["entropy"] - truth["entropy"])
            self.fields |= {"error": distance(self.fields, truth), "entropy_error": entropy_error}

    def _answer(self, model: Reasoner, queries: Sequence[Conditional]) -> None:
        # An answer of a run that is not solved is no claim: it only measures how far off the run is.
        self.fields |= _answers(model, queries, self._phase("query"))

    def _linear(self, kb: KnowledgeBase) -> Reasoner | None:
        program = self._compiled(kb)
        # A second solve would be in the units of the first one's result, and so of another program for each solver.
        once = {"solves": 1} if is_conic(self.solver) else {}
        try:
            with self._solving("compile"):
                result = program.run(self.solver, **once | self.task["options"])
        except SolverError as error:
            if not isinstance(error.result, Result):
                raise
            result = error.result
        self._account(result)
        self.fields["detected"] = False
        if result.primal is not None:
            self.fields["primal_residual"] = _violation(program, result.primal)
        try:
            with suppress(SolverError):  # then the run is compared with the best of the others
                self.exact = Exact(program)  # this finds the true support, if the presolve has not
        except InconsistentError:
            self.fields["detected"] = result.status.startswith(_REFUSALS)
            raise
        if self.exact:
            self.fields |= {"reference": "exact", "error": None, "entropy_error": None, **self.exact.errors(result)}
        checked = program.checked(result, self.monitor.settings["tol"])
        try:
            self._verdict(model := Model(program, checked))
            return model
        except UncertifiedError as error:
            self._verdict(error)
            return _unvouched(Reasoner(checked.weighted, self.semantics, resolution(error.certificate.residual)))

    def _verdict(self, judged: Any) -> None:
        self.fields |= {"status": judged.status, "residual": judged.certificate.residual, "gap": judged.certificate.gap}

    def _compiled(self, kb: KnowledgeBase) -> Program:
        """The program, chosen without regard to the solver: each gets the same problem."""
        assert isinstance(self.semantics, LinearlyStructured)
        try:
            with self._phase("build"):
                settings = Settings(self.task["formulation"], self.task["presolve"], form=self.task["form"])
                program = Program.of(kb, self.semantics, settings)
                _ = program.declared
            self.times["presolve"] = 0.0
            with self._phase("presolve") if program.settings.presolve == "full" else nullcontext():
                circuit = program.circuit
        except InconsistentError:
            self.fields["detected"] = True
            raise
        self.fields["built"] = program.formulation
        self.fields["size"] |= {
            "rows": len(program.rows),
            "columns": circuit.option_count,
            "choices": circuit.choice_count,
            "nonzeros": int(circuit.counts.nnz + circuit.children.nnz),
        }
        self.monitor.note(**self.fields, times=self.times)
        return program

    def _account(self, result: Result) -> None:
        self.fields |= {
            "solver_status": result.status,
            "iterations": result.iterations,
            "solves": result.solves,
            "scale": result.scale,
            "options": dict(result.options),
        }

    def _structured(self, kb: KnowledgeBase) -> Any:
        """A semantics that is not linear has no one program. The solver's part is the convex steps of a search."""
        task, tol = self.task, self.monitor.settings["tol"]
        try:
            with self._solving("search") as steps:
                model = solve(
                    kb, self.semantics, self.solver, task["formulation"], task["presolve"], tol=tol, **task["options"]
                )
        except InconsistentError:
            self.fields["detected"] = True
            raise
        finally:
            self.fields |= {"solves": len(steps), "failed_steps": sum(step.failed for step in steps)}
            self.fields["options"] = task["options"] | (steps[0].options if steps else {})
        self._verdict(model)
        self.fields |= {"built": model.formulation, "iterations": len(model.trace), "stationarity": model.stationarity}
        if model.trace:
            self._judge_steps(model.trace, max(tol, NEAR))  # the convex steps aim no nearer
        return model

    def _judge_steps(self, trace: Sequence[Step], tol: float) -> None:
        """The polish is the same for every solver and can make up for any, so the verdict is on the point before it."""
        handed = [
            step
            for step, following in itertools.pairwise(trace)
            if step.kind in ("start", "convex", "rejected") and following.kind == "polish"
        ]
        fields = self.fields
        fields["polished_residual"], fields["residual"] = fields["residual"], max(step.violation for step in handed)
        if 0 < fields["solves"] == fields["failed_steps"]:
            fields |= {"status": "failed", "message": "every convex step failed"}
        elif fields["residual"] > tol:
            message = f"the convex steps left a violation of {fields['residual']:.1e} to the polish"
            fields |= {"status": "inaccurate", "message": message}


def _answers(model: Reasoner, queries: Sequence[Conditional], timer: AbstractContextManager[None]) -> Fields:
    """The `timer` is for the queries, or for the marginals if there are none."""
    with timer:
        answers = {str(query): _answer(model, query) for query in queries} if queries else model.marginals()
    return {
        "entropy": model.entropy,
        "answers": answers if queries else {},
        "marginals": dict(itertools.islice((model.marginals() if queries else answers).items(), _MOST_MARGINALS)),
    }


def _unvouched(model: Reasoner) -> Reasoner:
    """The same distribution, which answers whatever its doubts."""
    parts = [Weighted(replace(part.theory, doubts=()), part.flow, part.log_factors) for part in model.weighted.parts]
    return Reasoner(product(model.signature, parts), model.semantics, model.tol)


def _answer(model: Reasoner, query: Conditional) -> float | None:
    try:
        return model.query(query)
    except AmbiguousError:  # tied maxima differ on it
        return None


def _violation(program: Program, primal: Any) -> float:
    """‖Ap‖∞, where the row of an interval counts only below 0."""
    values = program.A @ primal
    return float(np.max(np.abs(np.where(program.system.inequalities, np.minimum(values, 0), values)), initial=0))
