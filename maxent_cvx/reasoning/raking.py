"""Cases as a prior. Revising them by rules gives each case a new weight, which for margins is *raking*."""

from __future__ import annotations

from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.circuits.theory import Listing, Theory
from maxent_cvx.compilers.assignments import row_keys
from maxent_cvx.compilers.factors import Space
from maxent_cvx.errors import InputError
from maxent_cvx.inference import vouching
from maxent_cvx.inference.weighted import Weighted
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.cases import Cases, column_name
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import Variable, leaves
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import value_type


class Weights(np.ndarray[Any, np.dtype[np.float64]]):
    """An array with a new weight for each case. They have the same sum as the old ones."""

    @property
    def effective_size(self) -> float:
        """Kish's: so many cases of equal weight would give as precise a mean. It takes each row as one case."""
        return float(np.sum(self) ** 2 / np.sum(self**2))

    @property
    def largest(self) -> float:
        return float(np.max(self))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from the weights is a plain array or number."""
        return array[()] if return_scalar else np.asarray(array)


def listed(cases: Cases, kb: KnowledgeBase) -> Theory:
    """The distribution of the cases, over a base's variables and those of the other columns."""
    mentioned = {leaf.name for rule in kb for formula in rule.formulas for leaf in leaves(formula)}
    cases.require_named_weights(mentioned)
    taken = set(cases.variables(kb.signature).values())
    signature = kb.signature + Signature(p for name, p in cases.signature.predicates.items() if name not in taken)
    names = cases.variables(signature)
    if not names or (mentioned and mentioned.isdisjoint(name for name, _ in names)):
        raise InputError(f"no rule is about a column of the cases, which are {', '.join(list(cases.columns)[:20])}")
    columns = _positions(cases, names, signature)
    _, first, codes = np.unique(_keys(columns, names, signature), return_index=True, return_inverse=True)
    with np.errstate(divide="ignore"):
        log_weights = np.log(np.bincount(codes, cases.weights / cases.weights.sum()))
    return Theory(signature, potentials=(Listing(tuple(names), log_weights, columns[:, first], cases.weights_name),))


def _positions(cases: Cases, names: dict[Variable, str], signature: Signature) -> Ints:
    columns = np.empty((len(names), len(cases)), value_type(Space(signature).shape(names)))
    for at, (variable, name) in enumerate(names.items()):
        positions = cases.column(name).positions(signature.predicates[variable[0]])
        if positions.min() < 0:
            raise InputError(
                f"case {positions.argmin() + 1:,} has no value for '{name}': fill it in, leave the case out, or give "
                "such cases a value of their own"
            )
        columns[at] = positions
    return columns


def _keys(columns: Ints, variables: Any, signature: Signature) -> Any:
    return row_keys(columns, Space(signature).shape(variables))


def apart_from_cases(theory: Theory) -> list[str]:
    """The predicates of the rules that mention no column. Most likely a column is missing, or has another name."""
    columns = {name for name, _ in theory.listing.variables} if theory.listing else set()
    names = ([leaf.name for leaf in leaves(count.formula)] for count in theory.counts if isinstance(count, Count))
    return list(dict.fromkeys(name for own in names if columns.isdisjoint(own) for name in own))


def reweighted(weighted: Weighted, table: Any) -> Weights:
    """Each case's share of the probability of its values, in proportion to its old weight."""
    signature, listing = weighted.theory.signature, weighted.theory.listing
    if listing is None:
        raise InputError("only a model whose prior is a table of cases can reweight them")
    if absent := apart_from_cases(weighted.theory):
        raise InputError(f"no weights can meet the rules about '{absent[0]}', since the cases have no such column")
    cases = table if isinstance(table, Cases) else Cases(table, listing.weights_name)
    names = {variable: column_name(variable) for variable in listing.variables}
    found = cases.variables(signature)
    keys = _keys(_positions(cases, {v: found.get(v, name) for v, name in names.items()}, signature), names, signature)
    known = _keys(listing.columns, names, signature)
    codes = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    masses = np.bincount(codes, cases.weights, len(known))
    if np.any(known[codes] != keys) or not np.allclose(masses / masses.sum(), np.exp(listing.log_weights), 1e-9, 0):
        raise InputError("these are not the cases that were the prior")
    ratios = _probabilities(weighted, listing) / np.where(masses > 0, masses, 1)
    weights: Weights = (cases.weights * ratios[codes] * masses.sum()).view(Weights)
    return weights


def _probabilities(weighted: Weighted, listing: Listing) -> Floats:
    """The probability of each listed case. Its number is the first variable of the circuit's one table."""
    part = weighted.about([Count(weighted.theory.signature.literal(listing.variables[0], 0))])
    vouching.require_whole(part, "the weights")
    flow = part.flow if part.engine.tables else Weighted(part.theory).flow
    return np.bincount(flow.engine.tables[0].columns[0], flow.flows, len(listing.log_weights)).astype(float)
