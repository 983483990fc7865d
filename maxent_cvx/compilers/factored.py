"""The `factored` formulation: bucket elimination over the ground atoms."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from maxent_cvx import limits
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.compilers.closure import closing
from maxent_cvx.compilers.elimination import WIDEST, WIDEST_IF_HARD, buckets_at, widest
from maxent_cvx.compilers.factors import (
    FORBIDDEN,
    Factor,
    Space,
    cut_factors,
    hard_factors,
    propagate,
    require_instances,
    soft_factors,
)
from maxent_cvx.compilers.narrowing import WIDE, Narrower
from maxent_cvx.compilers.ordering import Order, TooWideError, elimination_order
from maxent_cvx.compilers.plans import SMALL_ENOUGH, CountsTooLargeError, Plan, culprits
from maxent_cvx.compilers.scopes import Scopes
from maxent_cvx.compilers.values import with_fewer_values
from maxent_cvx.errors import InputError
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import Formula, Quantifier, Variable, leaves, subformulas
from maxent_cvx.logic.grounding import Grounder
from maxent_cvx.logic.signature import Signature

# Grounding takes long, so a few individuals are tried first: the whole is at least as large as their part.
_TRIAL_INSTANCES = 6000  # to see whether any plan is possible
_RIVAL_TRIAL_INSTANCES = 1000  # to see whether it can be smaller than another plan
_ROWS_A_FACTOR = 2000  # what looking for fewer values and a better order costs
_WORTH_A_TRIAL = 3  # times the instances of the trial


@dataclass(frozen=True, eq=False)
class Elimination:
    """A theory's ground factors and an order of their variables: what both engines are built from."""

    theory: Theory
    space: Space
    factors: list[Factor]
    order: Order
    fixed: Mapping[Variable, int]

    def plan(self) -> Plan:
        root = buckets_at(self.order.placement, self.factors, [], self.space)
        return Plan("factored", self.theory, self.space, root, self.fixed)

    def build(self) -> Circuit:
        return self.plan().build()


def factored(theory: Theory, smaller_than: float = math.inf, effort: float = 1.0, cutting: bool = False) -> Elimination:
    """The elimination. It may be refused early where it would not be `smaller_than` so many options.

    `effort` is what a row of a table will cost, as a share of a listed one. It sets the search for a smaller plan.
    With `cutting`, narrow cuts become hard factors, and leave the theory.
    """
    if theory.needs_whole_worlds:
        raise InputError("a semantics whose counts are functions needs the formulation 'worlds' or 'classes'")
    signature, space = theory.signature, Space(theory.signature)
    theory, known, grounder, unlisted = closing(theory)
    instances = require_instances(theory, grounder)
    # Observations come first: what they settle is never grounded as a variable.
    observed = [count for count in theory.forbidden if isinstance(count, Count) and len(leaves(count.formula)) == 1]
    hard = propagate(hard_factors(observed, grounder), signature, known)
    simple = set(map(id, observed))
    rest = replace(theory, forbidden=tuple(count for count in theory.forbidden if id(count) not in simple))
    # An observation with a quantifier may settle nothing, and tie many atoms together.
    tried = rest.forbidding(c for c in observed if any(isinstance(part, Quantifier) for part in subformulas(c.formula)))
    if signature.sorts and smaller_than < math.inf and instances > _WORTH_A_TRIAL * _RIVAL_TRIAL_INSTANCES:
        part = _trial_factors(tried, grounder, _RIVAL_TRIAL_INSTANCES)
        _require_width(part, signature, math.ceil(math.log2(smaller_than)))
    if signature.sorts and instances > _WORTH_A_TRIAL * _TRIAL_INSTANCES:
        part = _trial_factors(tried, grounder, _TRIAL_INSTANCES)
        # A chain does little to keep a table sparse, so only narrow hard formulas allow a greater width.
        sparse = any(factor.role == FORBIDDEN and not _is_wide(factor) for factor in part)
        _require_width(part, signature, (WIDEST_IF_HARD if sparse else WIDEST) // 2 + 4)
    hard = propagate(hard + hard_factors(rest.forbidden, grounder), signature, known)
    soft = soft_factors(theory, grounder) + unlisted
    if cutting and theory.cuts and not unlisted and (cuts := cut_factors(theory.cuts, soft, space)) is not None:
        theory, hard = replace(theory, cuts=()), hard + cuts
    factors = _narrowed(hard + soft, space)
    with suppress(TooWideError):
        if (order := _order(factors, space, effort=0)).rows <= (SMALL_ENOUGH + _ROWS_A_FACTOR * len(factors)) / effort:
            return Elimination(theory, space, factors, order, known)
    factors = with_fewer_values(factors, space) or factors
    with _refusing_wide(factors):
        return Elimination(theory, space, factors, _order(factors, space, effort), known)


def _order(factors: list[Factor], space: Space, effort: float = 1.0, width: int | None = None) -> Order:
    width = widest(factors) if width is None else width
    return elimination_order(Scopes([factor.scope for factor in factors]), space, width, effort)


def _is_wide(factor: Factor) -> bool:
    return len(factor.scope) > WIDE and isinstance(factor.source, Formula)


def _narrowed(factors: list[Factor], space: Space) -> list[Factor]:
    wide = [factor for factor in factors if _is_wide(factor)]
    if not wide:
        return factors
    narrow = [factor for factor in factors if not _is_wide(factor)]
    order: list[Variable] = []
    with suppress(TooWideError):  # the whole is refused later, with its cause
        order = _order(narrow, space, width=WIDEST_IF_HARD).variables
    narrower = Narrower(space, {variable: at for at, variable in enumerate(order)})
    for factor in wide:
        limits.checkpoint("narrowing a formula over %d atoms", len(factor.scope))
        narrow.append(Factor.of(narrower.narrow(factor.source), factor.role, factor.origin))
    return narrow + narrower.definitions


def _trial_factors(theory: Theory, grounder: Grounder, instances: int) -> list[Factor]:
    """The factors of as many individuals as have at most so many instances."""
    sorts, counts = theory.signature.sorts, [c for c in theory.counts + theory.forbidden if isinstance(c, Count)]
    for size in (100, 60, 30, 12, 6, 3):
        part = replace(grounder, domains={name: list(itertools.islice(sort, size)) for name, sort in sorts.items()})
        if sum(part.size(count.formula, count.constraint) for count in counts) <= instances:
            return hard_factors(theory.forbidden, part) + soft_factors(theory, part)
    return []


def _require_width(factors: list[Factor], signature: Signature, width: int) -> None:
    space = Space(signature)
    factors = _narrowed(factors, space)
    with _refusing_wide(factors):
        _order(factors, space, width=width)


@contextmanager
def _refusing_wide(factors: list[Factor]) -> Iterator[None]:
    try:
        yield
    except TooWideError as error:
        raise CountsTooLargeError(
            f"the factored circuit has a width of at least {len(error.clique) - 1}, and a table's size is 2^width. The "
            f"limit 'options' is {limits.magnitude(limits.maximum('options'))}, and no machine could raise it so far; "
            "use fewer individuals, or rules that tie fewer atoms together",
            culprits(error.clique, factors),
        ) from None
