"""The options by which each of CVXPY's solvers with the exponential cone is asked for an accuracy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from maxent_cvx.errors import InputError

OWN = "own"
"""The accuracy that leaves a solver at its defaults."""


@dataclass(frozen=True)
class Dialect:
    """What a solver calls its options. `package` has its version, unless the solver is written in Julia.

    Where no accuracy is named, its `tolerances` are set to `tight` and it gets the `tuning` too: its own defaults
    leave errors far above the certificate's. If it has a `group`, that option holds the tolerances as a dictionary.
    """

    package: str | None
    tolerances: tuple[str, ...]
    tight: float
    iteration_limit: str | None = None
    time_limit: str | None = None
    group: str | None = None
    accepted: tuple[float, float] = (0.0, 1.0)
    tuning: Mapping[str, Any] = field(default_factory=dict)


_CLARABEL = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
_ECOS = ("abstol", "reltol", "feastol")
_SCS = ("eps_abs", "eps_rel")
_MOSEK = ("MSK_DPAR_INTPNT_CO_TOL_PFEAS", "MSK_DPAR_INTPNT_CO_TOL_DFEAS", "MSK_DPAR_INTPNT_CO_TOL_REL_GAP")
# With longer steps Clarabel gives up early on one base in ten. Shorter ones double its iterations on degenerate bases.
_SHORT_STEPS = {"max_step_fraction": 0.875}

DIALECTS: Mapping[str, Dialect] = {
    "CLARABEL": Dialect("clarabel", _CLARABEL, 1e-12, "max_iter", "time_limit", tuning=_SHORT_STEPS),
    "COPT": Dialect("coptpy", ("FeasTol", "DualTol"), 1e-9, "BarIterLimit", "TimeLimit", accepted=(1e-9, 1e-4)),
    "COSMO": Dialect(None, _SCS, 1e-9, "max_iter", "time_limit"),
    "CUCLARABEL": Dialect(None, _CLARABEL, 1e-12, "max_iter", "time_limit"),
    "DIFFCP": Dialect("diffcp", _SCS, 1e-9, "max_iters"),
    "ECOS": Dialect("ecos", _ECOS, 1e-11, "max_iters"),
    "ECOS_BB": Dialect("ecos", _ECOS, 1e-11, "max_iters"),
    "KNITRO": Dialect("knitro", ("feastol", "opttol"), 1e-10, "maxit"),
    "MOREAU": Dialect("moreau", _CLARABEL, 1e-12, "max_iter", "time_limit", group="ipm_settings"),
    "MOSEK": Dialect("mosek", _MOSEK, 1e-11, group="mosek_params"),
    "PDCS": Dialect(None, ("abs_tol", "rel_tol"), 1e-9, time_limit="time_limit_secs"),
    "SCS": Dialect("scs", _SCS, 1e-9, "max_iters", "time_limit_secs"),
}


def dialect(solver: str) -> Dialect:
    """A solver that the table lacks has no known options, and a package of its own name."""
    return DIALECTS.get(solver.upper(), Dialect(solver.lower(), (), 0.0))


def level(accuracy: Any) -> float | str:
    """An accuracy that a user named."""
    if isinstance(accuracy, str) and accuracy.lower() == OWN:
        return OWN
    if isinstance(accuracy, Real) and 0 < float(accuracy) < 1:
        return float(accuracy)
    message = f'an accuracy is "{OWN}" or a number between 0 and 1, such as 1e-6, not {accuracy!r}'
    raise InputError(message, subject="accuracy")


def options_for(solver: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """A user's options, with `accuracy` put into the solver's own words. What the user set by name stays.

    >>> options_for("SCS", {"accuracy": 1e-3, "eps_rel": 0.0})
    {'eps_abs': 0.001, 'eps_rel': 0.0}
    """
    known, theirs = dialect(solver), dict(options)
    named = theirs.pop("accuracy", None)
    accuracy = known.tight if named is None else level(named)
    if named is None:
        theirs = {**known.tuning, **theirs}
    elif accuracy != OWN and not known.tolerances:
        raise InputError(f"the tolerances of {solver} are not known: set them by name, not by an accuracy")
    if isinstance(accuracy, str) or "eps" in theirs:  # CVXPY's one name for all tolerances of SCS or MOSEK
        return theirs
    least, most = known.accepted
    tolerances = dict.fromkeys(known.tolerances, min(max(accuracy, least), most))
    if known.group is None:
        return tolerances | theirs
    if isinstance(group := theirs.get(known.group, {}), Mapping):  # it may be an object of the solver's own
        theirs[known.group] = {**tolerances, **group}
    return theirs
