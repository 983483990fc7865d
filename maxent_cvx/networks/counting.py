"""Weighted model counting, and the encoding of a Bayesian network as a weighted theory."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping

import numpy as np

from maxent_cvx.circuits.theory import Potential, Theory
from maxent_cvx.errors import InputError
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.formulas import And, Atom, Formula, Iff, Not, OneOf, Variable
from maxent_cvx.logic.grounding import free_variables
from maxent_cvx.logic.names import inferred_signature
from maxent_cvx.logic.parsing import KB, as_formula, as_signature
from maxent_cvx.logic.signature import Signature
from maxent_cvx.networks.bayesian import BayesianNetwork
from maxent_cvx.networks.ganak import Counted
from maxent_cvx.networks.network import Network, logarithms
from maxent_cvx.reasoning.reasoner import forbidden_by


class WeightedFormula(Network):
    """A theory Γ of one or more formulas. A model of it weighs the product of the weights of its literals.

    Parameters
    ----------
    formulas
        Γ.
    weights
        By literal. One that has none weighs 1.
    signature
        Without one, the atoms are the propositional ones that occur.

    Examples
    --------
    >>> round(WeightedFormula("a; b", {"a": 0.3, "!a": 0.7, "b": 0.4, "!b": 0.6}).count(), 12)
    0.58
    """

    def __init__(
        self,
        formulas: Formula | str | Iterable[Formula | str],
        weights: Mapping[Formula, float] | Mapping[str, float] | None = None,
        signature: Signature | str | None = None,
    ) -> None:
        formulas = [formulas] if isinstance(formulas, Formula | str) else list(formulas)
        if signature is None:
            written = [*formulas, *(weights or ())]
            parsed = [KB.parse(f, "formula", "query") if isinstance(f, str) else Conditional(f) for f in written]
            signature = inferred_signature(parsed, Signature())
        signature = as_signature(signature)
        self.formulas = tuple(as_formula(formula, signature) for formula in formulas)
        self.weights: dict[Variable, list[float]] = {}
        for literal, weight in (weights or {}).items():
            variable, position = _assignment(as_formula(literal, signature), signature)
            self.weights.setdefault(variable, [1.0] * signature.predicates[variable[0]].size)[position] = weight
        potentials = tuple(
            Potential((variable,), logarithms(values, f"the weights of '{Atom(*variable)}'"))
            for variable, values in self.weights.items()
        )
        forbidden = tuple(forbidden_by(self.formulas, signature))
        super().__init__(Counted(Theory(signature, forbidden=forbidden, potentials=potentials)))

    def count(self, *also: Formula | str) -> float:
        """W(Γ ∪ also). Past the range of floats, use `log_z`."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.given(*also).log_z))

    def __repr__(self) -> str:
        return f"<WeightedFormula of {len(self.formulas):,} formulas over {self.signature.variable_count:,} atoms>"


def _assignment(literal: Formula, signature: Signature) -> tuple[Variable, int]:
    atom = literal.operands[0] if isinstance(literal, Not) else literal
    if not isinstance(atom, Atom) or free_variables([atom], signature) or (atom.value and atom is not literal):
        raise InputError(f"only ground literals have weights, such as a, !a or x=v; '{literal}' is none")
    values = signature.predicates[atom.name].values
    return atom.variable, int(atom is literal) if values is None else values.position(str(atom.value)) or 0


def encode(network: BayesianNetwork) -> WeightedFormula:
    """The theory Γ with W(Γ) = 1 and W(Γ ∪ {B_v}) = P(X = v) (Holliday and Icard 2014, Part II).

    B_v is the atom ``"X=v"``. C_{v,u} is ``"X=v|U=u"``, and weighs P(X = v | U = u).

    Parameters
    ----------
    network
        A Bayesian network.
    """
    indicators = {name: [Atom(f"{name}={value}") for value in node.labels] for name, node in network.nodes.items()}
    formulas: list[Formula] = [OneOf(*atoms) for atoms in indicators.values()]
    weights: dict[Formula, float] = {}
    for name, node in network.nodes.items():
        rows = itertools.product(*(indicators[member] for member in (*node.parents, name)))
        for (*given, own), weight in zip(rows, node.table.ravel().tolist(), strict=True):
            parameter = Atom(f"{own.name}|{','.join(atom.name for atom in given)}")
            formulas.append(Iff(parameter, And(own, *given)))
            weights[parameter] = weight
    names = [str(getattr(atom, "name", "")) for atom in itertools.chain(*indicators.values(), weights)]
    if len(set(names)) < sum(map(len, indicators.values())) + sum(node.table.size for node in network.nodes.values()):
        raise InputError("names that hold '=', '|' or ',' would make two atoms of the encoding alike: rename them")
    return WeightedFormula(formulas, weights, Signature(names))
