"""The two entry points, `compile` and `solve`. They choose between the convex pipeline and the search for maxima."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from maxent_cvx import limits
from maxent_cvx.arguments import number, typed
from maxent_cvx.errors import InputError
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.parsing import as_query
from maxent_cvx.reasoning.program import Program
from maxent_cvx.reasoning.reasoner import Query
from maxent_cvx.reasoning.revision import kept_rules, revised, theory_of
from maxent_cvx.reasoning.solving import Solver, is_conic
from maxent_cvx.reasoning.stages import Settings
from maxent_cvx.semantics import LinearlyStructured, Structured, by_name
from maxent_cvx.solvers.tolerances import DEFAULT_TOL


def compile(
    kb: KnowledgeBase,
    semantics: Structured | str = "aggregating",
    formulation: str = "worlds",
    presolve: str = "full",
    *,
    prior: Any = None,
    parameters: bool = False,
    formulas: Iterable[Query] = (),
    form: str = "primal",
) -> Program:
    """The base as an entropy program, with its `cvxpy.Problem` and its sparse matrices.

    Parameters
    ----------
    kb
        The base.
    semantics
        "standard", "aggregating", "grounding", or a `LinearlyStructured` of your own.
    formulation
        "worlds" for the textbook program, "classes", "factored", "lifted", or "auto" for the smallest.
    presolve
        The null worlds that a solver does not see: "none", the "declared" ones, or with "full" all of them.
    prior
        A model, a distribution, a network or cases. The objective is then minus the relative entropy to it.
    parameters
        Whether the rules' probabilities are the `cvxpy.Parameter` ``program.x``.
    formulas
        Those whose `probability` or `expectation` a problem of your own will use. `worlds` needs none.
    form
        "primal", or "dual" for the log-sum-exp program whose variables are the multipliers.

    Raises
    ------
    InconsistentError
        If the presolve finds that no model exists.

    Examples
    --------
    >>> mx.compile(mx.parse("a, b\\n(b | a)[0.9]")).A.toarray()
    array([[ 0. ,  0. , -0.9,  0.1]])
    """
    _require_base(kb)
    if not isinstance(reading := by_name(semantics), LinearlyStructured):
        raise InputError(f"the {reading.name} semantics is not linearly structured, so it has no convex program")
    theory = None if prior is None else theory_of(prior, kb)
    signature = kb.signature if theory is None else theory.signature + kb.signature
    listed = [formulas] if isinstance(formulas, Query) else typed(formulas, Iterable, "a list of formulas")
    asked = [as_query(formula, signature) for formula in listed]
    counts = [count for query in asked for count in (query.verifying, query.falsifying)]
    program = Program.of(kb, reading, Settings(formulation, presolve, False, form, bool(parameters)), theory, counts)
    _ = program.circuit  # so that a base without one is refused here, and under the limits that hold here
    return program


def solve(
    kb: KnowledgeBase,
    semantics: Structured | str = "aggregating",
    solver: Solver | None = None,
    formulation: str = "auto",
    presolve: str = "full",
    *,
    prior: Any = None,
    repair: bool = False,
    keep: Any = (),
    certify: bool = False,
    form: str = "primal",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    **options: Any,
) -> Any:
    """The maximum-entropy model of a base.

    Parameters
    ----------
    kb
        The base.
    semantics
        "standard", "aggregating", "grounding", "averaging", or a `Structured` of your own.
    solver
        "newton", which is the default, "gis", a CVXPY solver with the exponential cone, or a function.
    formulation, presolve, form
        As for `compile`.
    prior
        A model, a distribution, a network or cases. The result is the model closest to it in relative entropy.
    repair
        Whether an inconsistent base gets the model of least violation.
    keep
        The rules that a repair leaves as written: "strict" for those of 0 and 1, their lines, or the rules.
    certify
        Whether to prove the maximum global, where the semantics is not linear.
    tol
        The largest error in a rule's probability, and in an answer.
    time_limit
        In seconds.
    options
        They go to the solver. Where the semantics is not linear, `restarts` and `seed` steer the search.

    Returns
    -------
    A `Model`, or where the semantics is not linear, its `Maxima`.

    Raises
    ------
    InconsistentError
        If no model exists.
    SolverError
        If the certificate does not pass at `tol`.

    Examples
    --------
    >>> round(mx.solve(mx.parse("(rain)[0.7] (wet | rain)[0.9]")).query("wet"), 6)
    0.78
    """
    _require_base(kb)
    reading, settings = (
        by_name(semantics),
        Settings(formulation, presolve, is_conic(solver), form, dense=not is_conic(solver)),
    )
    tol = number("the tolerance", tol, 0, 1)
    kept = kept_rules(kb, keep)
    if keep and not repair:
        raise InputError("rules are kept only by a repair: add --repair, or repair=True")
    with limits.limit(seconds=time_limit):
        if isinstance(reading, LinearlyStructured):
            program = Program.of(kb, reading, settings, None if prior is None else theory_of(prior, kb))
            return revised(program, solver, tol, options, kept if repair else None)
        if prior is not None or repair:
            raise InputError(f"priors and repair need a linearly structured semantics, which {reading.name} is not")
        from maxent_cvx.averaging.solving import solve_structured

        return solve_structured(kb, reading, solver, settings, certify, tol, options)


def _require_base(kb: KnowledgeBase) -> None:
    if not isinstance(kb, KnowledgeBase):
        raise InputError(f"a base is needed here, not {type(kb).__name__}: use mx.parse for text, mx.load for files")
