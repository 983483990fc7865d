"""The stages from a base to its support. Each is a function from one immutable value to the next.

base ─► system ─► components ─► plan ─► support

A *bundle* is a set of components that share one circuit and one solve. All components start as one bundle, which is
the fastest. A bundle that floats do not plainly solve is halved, so a hard component ends up alone, with the precision,
the exact arithmetic and the limits all to itself.
"""

from __future__ import annotations

import functools
import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from maxent_cvx import collector
from maxent_cvx.arguments import chosen
from maxent_cvx.circuits.passes import Weighing
from maxent_cvx.circuits.theory import NoWorldError, Theory
from maxent_cvx.compilers.components import Components
from maxent_cvx.compilers.dense import SOLVING
from maxent_cvx.compilers.formulations import FORMULATIONS, LISTING, Compiled, build
from maxent_cvx.compilers.plans import CountsTooLargeError
from maxent_cvx.errors import InconsistentError, TooLargeError
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Conditional, Count, cite
from maxent_cvx.logic.formulas import conjunction
from maxent_cvx.logic.grounding import free_variables
from maxent_cvx.logic.orbits import Named
from maxent_cvx.logic.worlds import Feature
from maxent_cvx.programs.narrow import NarrowParts
from maxent_cvx.programs.subsystems import Split, Subsystem
from maxent_cvx.programs.system import System, linear_system
from maxent_cvx.reasoning.solving import weights_of
from maxent_cvx.semantics import LinearlyStructured
from maxent_cvx.solvers.newton.method import concluded
from maxent_cvx.solvers.result import Result
from maxent_cvx.solvers.support.computed import folded
from maxent_cvx.solvers.support.faces import Face
from maxent_cvx.solvers.support.wide import narrow_reductions, support

LEVELS = ("none", "declared", "full")
FORMS = ("primal", "dual")
# The search for a narrow conflict may take about a twentieth of the time of a solve. That is counted in rows of tables.
_LONG_WORK, _ROWS_A_RULE, _ROWS_A_PART = 2**20, 1000, 500_000
_FEW_NAMED = 4  # individuals: grounding over so few more costs less than a second circuit


@dataclass(frozen=True)
class Settings:
    """How a base is compiled. With `conic`, the formulation `auto` chooses for a conic solver.

    `form` and `parameters` say what its CVXPY problem is. With `dense`, options are listed only once they are needed.
    """

    formulation: str = "auto"
    presolve: str = "full"
    conic: bool = False
    form: str = "primal"
    parameters: bool = False
    dense: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "presolve", chosen("presolve level", self.presolve, LEVELS))
        object.__setattr__(self, "formulation", chosen("formulation", self.formulation, FORMULATIONS))
        object.__setattr__(self, "form", chosen("form", self.form, FORMS))


@collector.paused()
def system_of(
    kb: KnowledgeBase,
    semantics: LinearlyStructured,
    settings: Settings,
    prior: Theory | None = None,
    counts: Sequence[Feature] = (),
) -> System:
    """The rows of a base over a prior. The further `counts` come last, and are then linear in the flows too."""
    start = replace(prior, signature=prior.signature + kb.signature) if prior else Theory(kb.signature)
    # Interchangeable instances share a row, which changes no answer. The ground formulations keep a row for each.
    named = _naming(kb, start.counting(counts)) if settings.formulation in ("auto", "lifted") else lambda rule: {}
    system = linear_system(kb.rules, semantics, start, named, presolve=settings.presolve != "none")
    return system.with_rows((), counts)


def _naming(kb: KnowledgeBase, others: Theory) -> Callable[[Conditional], Named]:
    """For a rule with variables, the constants that its component tells apart."""

    def count(rule: Conditional) -> Count:
        return Count(conjunction(rule.consequent, rule.antecedent), rule.constraint)

    @functools.cache
    def components() -> Components:
        return Components(others.counting(map(count, kb)))

    @functools.cache
    def named_in(touched: frozenset[int]) -> Named:
        return components().subtheory(touched).theory.named()

    def named(rule: Conditional) -> Named:
        if not free_variables(rule.formulas, others.signature):
            return {}
        return named_in(frozenset(components().touching([count(rule)])))

    return named


def planned(system: System, settings: Settings, *, searching: bool = True) -> Compiled:
    """The engine of the worlds that the strict rules leave.

    Before long work or a refusal, narrow parts are searched for a conflict. A refusal names the rules that cause it.
    """
    # Only the full presolve refuses to compile an inconsistent base.
    searching &= settings.presolve == "full" and not settings.parameters
    parts = _narrow_parts(system)

    def foresee(rows: float) -> None:
        if searching and rows > _LONG_WORK + _ROWS_A_RULE * len(system.rows):
            for part in itertools.islice(parts, int(min(rows / _ROWS_A_PART, sys.maxsize))):
                with _inconsistency():
                    narrow_reductions(part)

    # What a doubt about the prior becomes is found by a solve that may need more digits.
    passes = SOLVING if settings.dense and not system.theory.doubts else 0
    try:
        return build(system.theory, settings.formulation, conic=settings.conic, passes=passes, foresee=foresee)
    except NoWorldError:
        rules = system.strict_rules
        raise InconsistentError(f"the base is inconsistent: no world satisfies{cite(rules)}", rules) from None
    except TooLargeError as error:
        foresee(math.inf)
        if not isinstance(error, CountsTooLargeError):
            raise
        theory = system.theory
        origin = {theory.counts[count]: row.rule for row in system.rows for count in row.premise if row.rule}
        origin |= {theory.forbidden[at]: rule for at, rule in system.strict.items()}
        rules = list(dict.fromkeys(origin[count] for count in error.counts if count in origin))
        raise TooLargeError(f"{error}.\nThe rules that cause it:{cite(rules)}" if rules else str(error)) from None


def _narrow_parts(system: System) -> Iterator[Subsystem]:
    """They are found on first use. Floats alone found the numbers of an inexact system, so it has no exact conflict."""
    if not system.inexact:
        yield from NarrowParts(system)


@dataclass(frozen=True, eq=False)
class Bundle:
    """Some components, their circuit after the strict rules, and their true support."""

    part: Subsystem
    declared: Compiled
    face: Face

    @property
    def system(self) -> System:
        return self.part.system

    @cached_property
    def reference(self) -> tuple[Result, Weighing | None]:
        """The most precise result there is, from the run that found the support; and its flow, if that is known."""
        result, flow = concluded(self.face.survey)
        solved = self.face.survey.system
        if solved is not None and solved is not self.system and result.multipliers is not None:
            multipliers = folded(result.multipliers, solved, self.system)
            result = replace(result, multipliers=multipliers, weights=weights_of(result, solved))
        return result, flow


def supported(part: Subsystem, declared: Compiled, give_up: Callable[[], bool] = lambda: False) -> Bundle:
    """Some components as one bundle. Finding the support proves them consistent, or raises `InconsistentError`."""
    with _inconsistency(part.system.strict_rules):
        return Bundle(part, declared, support(part.system, declared.engine, give_up))


@contextmanager
def _inconsistency(strict: Sequence[Conditional] = ()) -> Iterator[None]:
    """Say of a proof that it makes the base inconsistent, given some strict rules."""
    try:
        yield
    except InconsistentError as error:
        premise = "\ngiven the rules with probability 0 or 1" if strict else ""
        rules = list({id(rule): rule for rule in [*error.rules, *strict]}.values())
        raise InconsistentError(f"the base is inconsistent: {error}{premise}", rules) from None


@dataclass(frozen=True, eq=False)
class Failure:
    """A component that has no model, or is past a limit."""

    part: Subsystem
    error: InconsistentError | TooLargeError


def outcomes(
    system: System, settings: Settings, whole: Callable[[], Compiled] | None = None, *, locating: bool = True
) -> Iterator[Bundle | Failure]:
    """Bundles and failures that cover a system, small components first. `whole` gives the system's own circuit.

    Without `locating`, a bundle that is proved inconsistent is not halved to find the component at fault.
    """
    split = Split(system)

    def attempt(components: Sequence[int] | None) -> Bundle | Failure | None:
        """The outcome of some components, unless they must be halved. All of them, as None, are not even sought."""
        part = split.whole if components is None else split.subsystem(components)

        def divisible() -> bool:
            return len(split if components is None else components) > 1

        outcome: Bundle | Failure
        try:
            declared = whole() if whole and components is None else planned(part.system, settings)
            outcome = bundle = supported(part, declared, divisible)
            final = bundle.face.proved and bundle.face.survey.plain
        except (InconsistentError, TooLargeError) as error:
            outcome = Failure(part, error)
            # Whoever asks for a list of the worlds means those of the whole base.
            final = settings.formulation in LISTING if isinstance(error, TooLargeError) else not locating
        return outcome if final or not divisible() else None

    pending: list[Sequence[int] | None] = [None]
    if settings.formulation in ("auto", "lifted") and _spoils_lifting(split):
        relational = set(split.components.with_variables)
        ground = [component for component in range(len(split)) if component not in relational]
        groups = [ground, *([component] for component in sorted(relational))]
        pending = [group for group in reversed(groups) if group]
    while pending:
        components = pending.pop()
        if outcome := attempt(components):
            yield outcome
        else:
            pending += reversed(split.halves(range(len(split)) if components is None else components))


def _spoils_lifting(split: Split) -> bool:
    """Whether one circuit would ground some component over many individuals that only other components name."""

    def named(theory: Theory) -> int:
        return sum(map(len, theory.named().values()))

    theory = split.system.theory
    if not theory.signature.sorts or (everyone := named(theory)) <= _FEW_NAMED:
        return False
    components = split.components
    return any(named(components.subtheory([one]).theory) + _FEW_NAMED < everyone for one in components.with_variables)


def bundles_of(system: System, settings: Settings, whole: Callable[[], Compiled] | None = None) -> tuple[Bundle, ...]:
    """The bundles of a consistent system. A conflict in one component counts, whatever limit another is past."""
    bundles, refusals = [], []
    for outcome in outcomes(system, settings, whole, locating=False):
        if isinstance(outcome, Bundle):
            bundles.append(outcome)
        elif isinstance(outcome.error, InconsistentError):
            raise outcome.error
        else:
            refusals.append(outcome.error)
    if refusals:
        raise refusals[0]
    return tuple(bundles)
