"""Ground formulas on a circuit that did not compile them: by the flows already found, or by masks over options."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.circuits.circuit import Circuit, Engine
from maxent_cvx.circuits.engines import weigh
from maxent_cvx.circuits.passes import SAFE_FROM_UNDERFLOW, Weighing, log_sum
from maxent_cvx.compilers.closure import Closure
from maxent_cvx.compilers.factors import Factor, Space, hard_factors
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import FALSE, TRUE, Formula, Variable, conjuncts, negation
from maxent_cvx.logic.grounding import Grounder
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import grid

Cube = dict[Variable, Bools]
"""For some variables, which of their values are allowed."""

_MOST_CUBES = 32
_BATCH_CELLS = 2**23


def marginal(flow: Weighing, signature: Signature, variable: Variable) -> Floats:
    """The probability of each of a variable's values."""
    engine, size = flow.engine, signature.predicates[variable[0]].size
    if variable in engine.fixed:
        return np.array(np.arange(size) == engine.fixed[variable], float)
    masses: list[Any] = [
        np.bincount(table.column(image), flow.flows[table.options], size)
        for image in _images(engine, signature, variable)
        if (table := engine.assigning.get(image))
    ]
    total: Floats = sum(masses[1:], masses[0]) if masses else np.ones(size)
    return total / total.sum()  # type: ignore[no-any-return]


def in_cohort(engine: Engine, signature: Signature, variable: Variable) -> bool:
    """Whether the flows mix a variable with those of individuals of whom something else is known."""
    places = list(zip(signature.predicates[variable[0]].sorts, variable[1], strict=True))
    return any(g.observed and g.sort == sort and term not in g.named for g in engine.groups for sort, term in places)


def siblings(engine: Engine, signature: Signature, variable: Variable) -> list[Variable]:
    """The variables that one circuit can count with this: their last individuals each have a cohort to themselves."""
    name, args = variable
    for group in engine.groups:
        if group.sort == signature.predicates[name].sorts[-1] and args[-1] in group.stated:
            return [(name, (*args[:-1], last)) for last in group.stated]
    return [variable]


def _images(engine: Engine, signature: Signature, variable: Variable) -> Iterable[Variable]:
    """The variables that stand for a ground one, with representatives for its interchangeable individuals."""
    if not engine.groups:
        return [variable]
    name, args = variable
    groups = {group.sort: group for group in engine.groups}
    images: dict[Variable, None] = {}
    for swapped in (0, 1):
        seen: dict[str, list[str]] = {sort: [] for sort in groups}
        terms = list(args)
        for at, (term, sort) in enumerate(zip(args, signature.predicates[name].sorts, strict=True)):
            if sort in groups and term not in groups[sort].named:
                seen[sort] += [] if term in seen[sort] else [term]
                if len(seen[sort]) > 2:
                    return []
                terms[at] = groups[sort].representatives[seen[sort].index(term) ^ swapped]
        images[name, tuple(terms)] = None
    return images


def log_probability(flow: Weighing, signature: Signature, formula: Formula, may_pass: bool) -> float | None:
    """The log probability of a ground formula, or None if it needs a circuit of its own."""
    if formula is TRUE or formula is FALSE:
        return 0.0 if formula is TRUE else -math.inf
    engine, factor = flow.engine, Factor.of(formula, 0)
    if engine.groups:
        if len(factor.scope) > 1 or in_cohort(engine, signature, factor.scope[0]):
            return None
        total = marginal(flow, signature, factor.scope[0])[factor.by_value(signature)].sum()
        return math.log(total) if total > SAFE_FROM_UNDERFLOW else None
    for table in dict.fromkeys(engine.assigning.get(variable) for variable in factor.scope):
        if table and all(variable in table.variables for variable in factor.scope):
            true = factor.values(table.column, table.columns.shape[1], signature)
            return flow.log_mass(table.options.start + np.flatnonzero(true))
    cubes = _cubes(formula, signature) if may_pass else None
    if cubes is None:
        return None
    if not isinstance(engine, Circuit):
        logs = [weigh(engine, flow.log_shares + _mask(engine, cube)).log_total for cube in cubes]
        return float(np.logaddexp.reduce(logs, initial=-math.inf))
    batch, total = max(1, _BATCH_CELLS // engine.option_count), -math.inf
    for start in range(0, len(cubes), batch):
        masks = np.column_stack([_mask(engine, cube) for cube in cubes[start : start + batch]])
        total = np.logaddexp.reduce(log_sum(engine, flow.log_shares[:, None] + masks)[1][-1], initial=total)
    return float(total)


def observation(engine: Engine, signature: Signature, forbidden: Sequence[Count]) -> Floats | None:
    """Log factors for the options that make the counts 0, if each is about one variable that the circuit assigns."""
    if engine.groups or not engine.tables or any(isinstance(count, Closure) for count in forbidden):
        return None
    cube: Cube = {}
    for factor in hard_factors(forbidden, Grounder(signature, engine.fixed)):
        if len(factor.scope) != 1 or factor.scope[0] not in engine.assigning:
            return None
        cube[factor.scope[0]] = cube.get(factor.scope[0], True) & ~factor.by_value(signature)
    return _mask(engine, cube)


def _cubes(formula: Formula, signature: Signature) -> list[Cube] | None:
    """Disjoint cubes whose union is the formula, if there are few."""
    common: Cube = {}
    joint = []
    for factor in (Factor.of(part, 0) for part in conjuncts(formula)):
        if len(factor.scope) == 1:
            common[factor.scope[0]] = common.get(factor.scope[0], True) & factor.by_value(signature)
        else:
            joint.append(factor)
    scope, space = list(dict.fromkeys(variable for factor in joint for variable in factor.scope)), Space(signature)
    if len(joint) == 1 and len(scope) <= _MOST_CUBES:
        literals = [Factor.of(part, 0) for part in conjuncts(negation(joint[0].source))]
        if all(len(literal.scope) == 1 for literal in literals):
            return _by_first_failure(common, literals, signature)
    if space.rows(scope) > _MOST_CUBES:
        return None
    columns = grid(space.shape(scope))
    true = np.ones(columns.shape[1], bool)
    for factor in joint:
        true &= factor.values(lambda variable: columns[scope.index(variable)], len(true), signature)
    return [
        common
        | {v: common.get(v, True) & (np.arange(space.size(v)) == value) for v, value in zip(scope, row, strict=True)}
        for row in columns.T[true]
    ]


def _by_first_failure(start: Cube, literals: Sequence[Factor], signature: Signature) -> list[Cube]:
    """A cube for each of the literals, in which it is the first to fail."""
    cubes, so_far = [], dict(start)
    for literal in literals:
        variable, holding = literal.scope[0], literal.by_value(signature)
        cubes.append(so_far | {variable: so_far.get(variable, True) & ~holding})
        so_far[variable] = so_far.get(variable, True) & holding
    return cubes


def _mask(engine: Engine, cube: Cube) -> Floats:
    """Log factors for the options: −∞ outside the cube. A variable that no option assigns is uniform."""
    mask = np.zeros(engine.option_count)
    for variable, allowed in cube.items():
        if table := engine.assigning.get(variable):
            mask[table.options][~allowed[table.column(variable)]] = -np.inf
        else:
            mask[engine.root] += math.log(allowed.mean()) if allowed.any() else -np.inf
    return mask
