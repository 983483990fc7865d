"""Learning the weights of a Markov logic network by exact maximum likelihood.

The negative log-likelihood, log Z(w) − w·n(data), is the dual of maximising entropy subject to E[nᵢ] = nᵢ(data). So
the weights are the multipliers of those rows, and the solver and the certificate are those of the main job.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Ints
from maxent_cvx.compilers.dense import SOLVING
from maxent_cvx.compilers.formulations import build
from maxent_cvx.errors import InputError, SolverError
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.evaluation import evaluate
from maxent_cvx.logic.formulas import (
    Atom,
    Equal,
    Formula,
    Quantifier,
    negation,
)
from maxent_cvx.logic.grounding import free_variables
from maxent_cvx.logic.signature import Signature
from maxent_cvx.networks.markov_logic import MarkovLogic, Weight
from maxent_cvx.networks.observations import Evidence
from maxent_cvx.programs.system import Row, System, stating
from maxent_cvx.solvers.dual import Dual
from maxent_cvx.solvers.newton.iteration import advance, start
from maxent_cvx.solvers.support.wide import support


class _World:
    """The one world in which the facts hold and all else is false, as an array for each predicate."""

    def __init__(self, signature: Signature, data: Evidence) -> None:
        limits.require("options", signature.variable_count / 16, "the data has {} times 16 atoms")
        self.signature = signature
        self.values = {name: np.full(signature.shape(name), -1, np.int32) for name in signature.predicates}
        for fact in data.checked(signature):
            atom, values = fact.atom, signature.predicates[fact.atom.name].values
            if fact.truth is None:
                raise data.fault(fact, f"learning needs every atom's value, but '{atom}' is unknown")
            if values is None or fact.truth:
                cell = signature.cell(atom.variable)
                value = fact.truth if values is None else values.position(str(atom.value)) or 0
                if self.values[atom.name][cell] not in (-1, value):
                    raise data.fault(fact, f"an earlier line gives '{Atom(atom.name, atom.args)}' another value")
                self.values[atom.name][cell] = value
        for name, predicate in signature.predicates.items():
            if predicate.values is not None and self.values[name].min() < 0:
                raise InputError(f"learning needs a value for each variable, but some of '{name}' have none")

    def count(self, count: Count) -> tuple[int, int]:
        """The number of true groundings, and the number of all."""
        variables = free_variables((count.formula, count.constraint), self.signature)
        shape = tuple(len(self.signature.sorts[sort]) for sort in variables.values())
        limits.require("options", math.prod(shape) / 16, f"'{count}' has {{}} times 16 groundings in the data")
        axes = dict(zip(variables, zip(variables.values(), np.indices(shape, sparse=True), strict=True), strict=True))
        admitted = np.broadcast_to(self._truth(count.constraint, axes), shape)
        return int(np.count_nonzero(admitted & self._truth(count.formula, axes))), int(np.count_nonzero(admitted))

    def _truth(self, formula: Formula, axes: Mapping[str, tuple[str, Ints]]) -> Any:
        """A formula's truth values. Each variable has a sort, and the positions in it along an axis of its own."""
        return evaluate(formula, lambda part: self._truth_of_part(part, axes))

    def _truth_of_part(self, formula: Formula, axes: Mapping[str, tuple[str, Ints]]) -> Any:
        sorts = self.signature.sorts
        if isinstance(formula, Atom):
            places = zip(formula.args, self.signature.predicates[formula.name].sorts, strict=True)
            cell = tuple(axes[term][1] if term in axes else sorts[sort].position(term) for term, sort in places)
            return self.signature.holds(formula, self.values[formula.name][cell])
        if isinstance(formula, Equal):
            sides = formula.left, formula.right
            sort = next((axes[term][0] for term in sides if term in axes), None)
            left, right = (axes[t][1] if t in axes else sorts[sort].position(t) if sort else t for t in sides)
            return np.asarray(left == right)
        assert isinstance(formula, Quantifier)
        inner = {name: (sort, at[..., None]) for name, (sort, at) in axes.items()}
        inner[formula.variable] = formula.sort, np.arange(len(sorts[formula.sort]))
        limits.require("options", math.prod(at.size for _, at in inner.values()) / 16, "the data needs {} options")
        truth, individuals = np.atleast_1d(self._truth(formula.operands[0], inner)), len(sorts[formula.sort])
        # A body that does not depend on the variable has one value for all individuals.
        witnesses = np.broadcast_to(truth, (*truth.shape[:-1], individuals)).sum(axis=-1)
        least, most = formula.span(individuals)
        return (least <= witnesses) & (witnesses <= most)


def learn_weights(model: MarkovLogic, data: Evidence, *, sigma: float | None = None, tol: float = 1e-9) -> MarkovLogic:
    """The model with the weights under which the data, read as one closed world, is most likely.

    Parameters
    ----------
    model
        Its weights play no part. Its probability constraints are kept, to revise the learnt network.
    data
        Ground atoms. What they do not mention is false.
    sigma
        The standard deviation of a Gaussian prior of mean 0 on each weight. Without it, a formula that the data makes
        always true or always false has an infinite weight: it becomes hard, with a warning.
    tol
        The largest error in a formula's share of true groundings.
    """
    if not isinstance(model, MarkovLogic) or not isinstance(data, Evidence):
        raise InputError("learning weights needs a Markov logic model, and evidence such as a .db file holds")
    if sigma is not None and not 1e-100 < sigma < 1e100:
        raise InputError(f"sigma is a standard deviation, so it must be positive and finite, not {sigma}")
    if not data.facts:
        raise InputError(f"{data.file or 'the data'} has no atoms to learn from")
    model = data.extending(model)
    world, formulas = _World(model.signature, data), list(model.expanded())
    hard = model.replaced(formulas=tuple(weight for weight in formulas if weight.hard))
    for count in hard.theory.forbidden:
        assert isinstance(count, Count)
        if broken := world.count(count)[0]:
            raise InputError(f"the data breaks the hard formula '{negation(count.formula)}' in {broken:,} groundings")
    counted: dict[int, tuple[int, int]] = {}
    for at, weight in enumerate(formulas):
        if weight.hard:
            continue
        true, total = world.count(weight.count)
        if sigma is None and total and true in (0, total):
            formulas[at] = replace(weight, value=math.inf, formula=weight.formula if true else negation(weight.formula))
            warnings.warn(
                f"{weight.cited()} is {'always' if true else 'never'} true in the data, so its weight is infinite and "
                "it became a hard formula; a Gaussian prior (--sigma) keeps weights finite",
                stacklevel=2,
            )
        else:
            formulas[at], counted[at] = replace(weight, value=0.0), (true, total)
    soft = [formulas[at] for at in counted]
    found = _multipliers(model.replaced(formulas=tuple(formulas)), soft, list(counted.values()), sigma, tol)
    for at, value in zip(counted, found, strict=True):
        formulas[at] = replace(formulas[at], value=value)
    return model.replaced(formulas=tuple(formulas))


def _multipliers(
    model: MarkovLogic, soft: Sequence[Weight], counted: Sequence[tuple[int, int]], sigma: float | None, tol: float
) -> list[float]:
    if not soft:
        return []
    # Each row is that of the fact (formula)[true / total], whose multiplier is the formula's weight.
    theory = model.theory.counting(Count(negation(weight.formula), weight.constraint) for weight in soft)
    rows = []
    for at, (true, total) in enumerate(counted):
        share, both = Fraction(true, total or 1), (at, len(soft) + at)
        rows.append(Row(stating(share, *both), both))
    system, engine = System(theory, tuple(rows)), build(theory, passes=SOLVING).engine
    if sigma is None:
        face = support(system, engine)
        if face.reductions:
            involved = sorted({count % len(soft) for reduction in face.reductions for count in reduction.cut})
            raise InputError(
                "no finite weights maximise the likelihood, because the data is an extreme case of "
                f"{', '.join(soft[at].cited() for at in involved[:8])}: give a Gaussian prior with --sigma"
            )
        iteration = face.survey.iteration
    else:
        iteration = start(Dual.of(system, engine, penalty=sigma**-2, cutoff=-math.inf))
    iteration = advance(iteration)
    errors = np.abs(iteration.point.gradient) / np.maximum([total for _, total in counted], 1)
    if not errors.max() <= tol:
        raise SolverError(
            f"learning stopped with an error of {errors.max():.1e} in a formula's share of true groundings; the "
            f"tolerance is {tol:g}",
            "inaccurate",
            iteration.result(),
        )
    return list(map(float, iteration.point.multipliers))
