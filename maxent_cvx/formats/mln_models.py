"""Any model as a Markov logic network with the same distribution.

Weighted counts are weighted formulas already. A cut is not: it makes worlds null by a sum of counts. So hard formulas
are sought that hold in the model, until an exact pass shows that they leave the cuts nothing to remove.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Bools
from maxent_cvx.circuits.support import exact_maximum
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.compilers.factors import Space
from maxent_cvx.compilers.formulations import build
from maxent_cvx.compilers.grading import in_ordinary_counts
from maxent_cvx.errors import InputError, SolverError, TooLargeError
from maxent_cvx.formats import mln_writer
from maxent_cvx.formats.mln_cases import indivisible
from maxent_cvx.formats.mln_rewriting import REFUSAL
from maxent_cvx.formats.notation import drop_queries
from maxent_cvx.inference.vouching import require_everywhere
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import (
    TRUE,
    And,
    Compound,
    Forall,
    Formula,
    Quantifier,
    Truth,
    Variable,
    conjunction,
    conjuncts,
    negation,
)
from maxent_cvx.logic.grounding import free_variables, substitute
from maxent_cvx.logic.means import Mean
from maxent_cvx.logic.signature import Signature
from maxent_cvx.networks.clauses import require_first_order
from maxent_cvx.networks.markov_logic import MarkovLogic, Weight
from maxent_cvx.reasoning.model import Model
from maxent_cvx.reasoning.reasoner import Reasoner

_MOST_PARTS = 6


def write(value: Any) -> str:
    if not isinstance(value, Reasoner):
        raise InputError(f"a .mln file holds a network or a solved model, which a {type(value).__name__} is not")
    if isinstance(value, MarkovLogic):
        return mln_writer.write(_in_weights(value))
    if isinstance(value, Model):
        check_base(value.program.kb)
    return mln_writer.write(as_markov_logic(value))


def _in_weights(network: MarkovLogic) -> MarkovLogic:
    """The network with weights that do the work of its probability constraints, which Alchemy does not have."""
    for name in network.closed:
        raise InputError(
            f"{REFUSAL} that {network.declared.predicates[name]} is closed, since Alchemy and pracmln reject the *: "
            "leave it open in the model, and name it in --closed when you query"
        )
    if not network.rules:
        return network
    for sort in sorted(network.vacant - network.sizes.keys()):
        raise InputError(
            f"{REFUSAL} a probability constraint, as in {network.rules[0].cited()}, and its weights depend on the "
            f"constants of '{sort}': declare them, or use --size {sort}=N"
        )
    check_base(KnowledgeBase(network.rules, network.signature))
    marked = {functional.formula(network.signature) for functional in network.functional}  # the declarations say these
    formulas = [
        weight for weight in as_markov_logic(network).formulas if not (weight.hard and weight.formula in marked)
    ]
    return network.replaced(formulas=tuple(formulas), rules=())


def check_base(kb: KnowledgeBase) -> None:
    """Say what the file of this base's model cannot hold, while the rules are still known."""
    for rule in kb:
        formulas = rule.formulas[1:] if isinstance(rule, Mean) else rule.formulas
        require_first_order(And(*formulas), REFUSAL, rule.cited())
    drop_queries(kb, "mln")


def as_markov_logic(model: Reasoner) -> MarkovLogic:
    theory = in_ordinary_counts(model.weighted.theory)
    if theory.needs_whole_worlds:
        raise InputError("a .mln file cannot hold a model whose semantics counts with functions")
    if theory.listing:
        raise InputError("a .mln file cannot hold a model of cases: write them with their new weights")
    if not model.possible:
        raise InputError("the observations are impossible, so there is no distribution to write")
    require_everywhere(model.weighted, "the .mln file")
    _require_float_weights(model.weighted)
    totals: dict[Any, Any] = {}
    for count, weight in zip(theory.counts, theory.weights, strict=True):
        totals[count] = totals.get(count, 0) + weight
    forbidden: list[Any] = [*theory.forbidden, *_null_counts(theory)]
    for potential in theory.potentials:
        for cell in np.argwhere(potential.log_weights):
            count = Count(And(*map(theory.signature.literal, potential.variables, cell)))
            totals[count] = totals.get(count, 0) + potential.log_weights[tuple(cell)]
    forbidden += [count for count, weight in totals.items() if weight == -math.inf]
    finite = {count: float(weight) for count, weight in totals.items() if weight and weight > -math.inf}
    soft = _soft(finite, theory.signature)
    hard = [Weight(math.inf, negation(count.formula), count.constraint) for count in dict.fromkeys(forbidden)]
    # A weight on what a hard formula settles has no effect here. Alchemy adds the two, and may flip the hard one.
    settled = {_pattern(conjunction(count.constraint, count.formula), theory.signature) for count in forbidden}
    soft = [
        weight
        for weight in soft
        if settled.isdisjoint(_pattern(side, theory.signature) for side in (weight.formula, negation(weight.formula)))
    ]
    return MarkovLogic(theory.signature, [*soft, *hard], semantics=model.semantics)


def _soft(weights: Mapping[Count, float], signature: Signature) -> list[Weight]:
    """Weighted counts as formulas that Alchemy reads alike, where there are such. The writer abbreviates the others."""
    found: list[Weight] = []
    for count, weight in weights.items():
        if isinstance(count.formula, Truth):
            continue
        formula = conjunction(count.constraint, count.formula)
        require_first_order(formula, REFUSAL, f"'{count}'")
        parts = indivisible(formula, weight, signature)
        if parts is None:
            # A leading ∀ would be weighted per grounding.
            parts = [(-weight, negation(formula))] if type(formula) is Forall else [(weight, formula)]
        found += itertools.starmap(Weight, parts)
    return found


def _pattern(formula: Formula, signature: Signature) -> frozenset[Formula]:
    """A conjunction, apart from the order of its parts and the names of its variables."""
    parts = sorted(conjuncts(formula), key=str)
    numbered = {variable: f"\0{at}" for at, variable in enumerate(free_variables(parts, signature))}
    return frozenset(substitute(part, numbered) for part in parts)


def _require_float_weights(weighted: Weighted) -> None:
    """Rules that nearly conflict have huge weights, whose differences floats may not hold."""
    theory = weighted.theory
    if np.max(np.abs(theory.weights), initial=0) > 1e6:
        rounded = Weighted(replace(theory, weights=theory.weights.astype(float)))
        if not np.allclose(rounded.flow.expected, Weighted(theory).flow.expected, rtol=1e-7, atol=0):
            raise SolverError("this model's weights need more digits than a .mln file holds", "inaccurate")


def _null_counts(theory: Theory) -> list[Count]:
    """Counts that, once forbidden, do the work of the theory's cuts."""
    if not theory.cuts:
        return []
    # Counts outside the cuts would only make the circuits larger.
    kept = {old: new for new, old in enumerate(sorted({count for cut in theory.cuts for count in cut}))}
    cuts = tuple({kept[count]: weight for count, weight in cut.items()} for cut in theory.cuts)
    support = replace(theory, counts=tuple(theory.counts[at] for at in kept), weights=np.zeros(len(kept)), cuts=cuts)
    found: list[Count] = []
    for search in (_null_patterns, lambda t: _null_rows(t, "factored"), lambda t: _null_rows(t, "worlds")):
        try:
            found += search(support)
        except TooLargeError as error:
            raise TooLargeError(f"the null worlds of this model are too many to write as formulas: {error}") from None
        uncut = build(replace(support, cuts=()).forbidding(found)).circuit
        if all(exact_maximum(uncut, {at: -weight for at, weight in cut.items()})[0] == 0 for cut in cuts):
            break
    return found


def _null_patterns(theory: Theory) -> list[Count]:
    """The impossible combinations of the parts of each count's formula. They keep its variables, and so stay lifted."""
    scopes: dict[Any, None] = {}
    for count in theory.counts:
        assert isinstance(count, Count)
        if 0 < len(parts := tuple(dict.fromkeys(_parts(count.formula)))) <= _MOST_PARTS:
            scopes[parts, count.constraint] = None
    patterns = [
        Count(And(*literals), constraint)
        for parts, constraint in scopes
        for literals in itertools.product(*([negation(part), part] for part in parts))
    ]
    occurring = iter(build(theory.counting(patterns)).circuit.occurring[len(theory.counts) :])
    found = []
    for parts, constraint in scopes:
        null = ~np.fromiter(occurring, bool, 2 ** len(parts)).reshape((2,) * len(parts))
        # A constraint needs all of its variables to stay in the formula.
        for cell in _covers(null) if constraint == TRUE else map(dict, map(enumerate, np.argwhere(null))):
            found.append(Count(And(*(parts[at] if v else negation(parts[at]) for at, v in cell.items())), constraint))
    return found


def _parts(formula: Formula) -> Iterator[Formula]:
    if isinstance(formula, Compound) and not isinstance(formula, Quantifier):
        for operand in formula.operands:
            yield from _parts(operand)
    elif not isinstance(formula, Truth):
        yield formula


def _null_rows(theory: Theory, formulation: str) -> list[Count]:
    """The ground assignments that are missing from the tables of a circuit."""
    circuit, signature = build(theory, formulation).circuit, theory.signature
    found = [Count(negation(signature.literal(*fixed))) for fixed in circuit.fixed.items()]
    for table in circuit.tables:
        places = [at for at, (name, _) in enumerate(table.variables) if name in signature.predicates]
        found += _missing(signature, [table.variables[at] for at in places], table.columns[places])
    return found


def _missing(signature: Signature, variables: Sequence[Variable], columns: Any) -> Iterator[Count]:
    limits.require("instances", Space(signature).rows(variables), "one of its tables has {} rows")
    null = np.ones(Space(signature).shape(variables), bool)
    null[tuple(columns.astype(int))] = False
    for cell in _covers(null):
        yield Count(And(*(signature.literal(variables[at], value) for at, value in cell.items())))


def _covers(null: Bools) -> Iterator[dict[int, int]]:
    """Short assignments to the axes of a table that together select just its true cells."""
    left = null.copy()
    while left.any():
        limits.checkpoint("writing null worlds as formulas")
        cell: list[Any] = list(np.unravel_index(left.argmax(), left.shape))
        for axis in range(null.ndim):
            if null[(*cell[:axis], slice(None), *cell[axis + 1 :])].all():
                cell[axis] = slice(None)
        left[tuple(cell)] = False
        yield {axis: int(value) for axis, value in enumerate(cell) if not isinstance(value, slice)}
