"""The closed-world assumption, which settles most ground instances without listing them."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.compilers.factors import Factor, require_instances
from maxent_cvx.logic.conditionals import Conditional, Count
from maxent_cvx.logic.formulas import (
    FALSE,
    TRUE,
    And,
    Atom,
    Equal,
    Forall,
    Formula,
    Or,
    Quantifier,
    Truth,
    Variable,
    negation,
    subformulas,
)
from maxent_cvx.logic.grounding import Binding, Grounder, between, free_variables
from maxent_cvx.logic.orbits import orbits
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import Feature

Arguments = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Closure(Count):
    """The true atoms of a predicate other than the `mentioned` ones. To forbid them closes the predicate."""

    name: str = ""
    mentioned: frozenset[Arguments] = frozenset()

    @classmethod
    def of(cls, name: str, mentioned: Iterable[Arguments], signature: Signature) -> Closure:
        places = tuple(f"\0{place}" for place in range(len(signature.predicates[name].sorts)))
        listed = frozenset(mentioned)
        exceptions = Or(*[And(*map(Equal, places, args)) for args in sorted(listed)])
        return cls(Atom(name, places), negation(exceptions), name, listed)

    def __str__(self) -> str:
        return f"the closed predicate {self.name}"


class ClosedWorld(dict[Variable, int]):
    """Known values, among which are the unmentioned atoms of closed predicates, though they are not stored."""

    def __init__(self, closures: Iterable[Closure]) -> None:
        super().__init__()
        self.mentioned: dict[str, frozenset[Arguments]] = {}
        for closure in closures:
            self.mentioned[closure.name] = closure.mentioned & self.mentioned.get(closure.name, closure.mentioned)
        self._indexes: dict[tuple[str, tuple[int, ...]], dict[Arguments, list[Arguments]]] = {}

    def __bool__(self) -> bool:
        return True

    def __contains__(self, variable: Any) -> bool:
        return self.get(variable) is not None

    def __missing__(self, variable: Variable) -> int:
        if variable not in self:
            raise KeyError(variable)
        return 0

    def get(self, variable: Variable, default: Any = None) -> Any:
        if variable[0] in self.mentioned and variable[1] not in self.mentioned[variable[0]]:
            return 0
        return super().get(variable, default)

    def matching(self, name: str, values: Mapping[int, str]) -> Sequence[Arguments]:
        """The mentioned atoms of a predicate that have these constants in these places."""
        key = name, tuple(values)
        if key not in self._indexes:
            self._indexes[key] = defaultdict(list)
            for args in sorted(self.mentioned[name]):
                self._indexes[key][tuple([args[place] for place in values])].append(args)
        return self._indexes[key].get(tuple(values.values()), ())


def known_counts(known: Mapping[Variable, int], signature: Signature) -> Counter[str]:
    """For each predicate, how many of its variables are known."""
    counts = Counter(name for name, _ in known)
    for name, mentioned in known.mentioned.items() if isinstance(known, ClosedWorld) else ():
        counts[name] += math.prod(signature.shape(name)) - len(mentioned)
    return counts


class _Folder(Grounder):
    """It folds known atoms into a formula that still has variables."""

    def ground(self, formula: Formula, binding: Binding) -> Formula:
        return formula if isinstance(formula, Equal | Quantifier) else super().ground(formula, binding)


@dataclass(frozen=True)
class ClosedGrounder(Grounder):
    """It lists only the instances whose *guards* may be true: the closed atoms that settle a formula when false.

    The other instances have one truth value. If that is ⊤, one of them is listed, and `unlisted` has the rest.
    """

    known: ClosedWorld

    def __post_init__(self) -> None:
        object.__setattr__(self, "_found", {})

    def guards(self, formula: Formula) -> tuple[Formula, list[Atom]]:
        """The value of an instance in which one of the guards is false, and the guards."""
        found: dict[int, tuple[Formula, Formula, list[Atom]]] = self.__dict__["_found"]
        if id(formula) not in found:
            by_value: dict[Formula, list[Atom]] = defaultdict(list)
            for atom in dict.fromkeys(subformulas(formula)):
                if isinstance(atom, Atom) and atom.name in self.known.mentioned:
                    value = _Folder(self.signature, {atom.variable: 0}).ground(formula, {})
                    if isinstance(value, Truth):
                        by_value[value].append(atom)
            found[id(formula)] = formula, *max(by_value.items(), key=lambda item: len(item[1]), default=(FALSE, []))
        return found[id(formula)][1:]

    def _joined(self, guards: Sequence[Atom], variables: Mapping[str, str], binding: Binding) -> Iterator[Binding]:
        """The values of some of the `variables` under which every guard is a mentioned atom."""
        if not guards:
            yield binding
            return
        guard = min(guards, key=lambda atom: sum(term in variables and term not in binding for term in atom.args))
        terms = list(enumerate(guard.args))
        unbound = [(at, term) for at, term in terms if term in variables and term not in binding]
        bound = {at: binding.get(term, term) for at, term in terms if (at, term) not in unbound}
        for args in self.known.matching(guard.name, bound):
            extended = dict(binding)
            if all(
                extended.setdefault(term, args[at]) == args[at] and args[at] in self.domain(variables[term])
                for at, term in unbound
            ):
                yield from self._joined([atom for atom in guards if atom is not guard], variables, extended)

    def _split(self, formula: Formula, constraint: Formula) -> tuple[Iterator[Binding], dict[str, str]]:
        """The bindings of the variables that stand in guards, and the other variables."""
        variables, guards = free_variables((formula, constraint), self.signature), self.guards(formula)[1]
        others = {name: sort for name, sort in variables.items() if not any(name in atom.args for atom in guards)}
        return self._joined(guards, variables, {}), others

    def size(self, formula: Formula, constraint: Formula = TRUE) -> int:
        joined, others = self._split(formula, constraint)
        matches = sum(1 for _ in itertools.islice(joined, int(min(limits.maximum("instances"), 2**62)) + 1))
        return matches * math.prod(len(self.domain(s)) for s in others.values()) * max(1, self._expansion(formula))

    def _expansion(self, formula: Formula) -> int:
        return 1 if isinstance(formula, Quantifier) and self._passes_over(formula) else super()._expansion(formula)

    def _passes_over(self, quantifier: Quantifier) -> bool:
        """Whether the individuals for which a guard is false make no difference to a quantifier."""
        value, guards = self.guards(quantifier.operands[0])
        neutral = TRUE if isinstance(quantifier, Forall) else FALSE
        return value is neutral and any(quantifier.variable in atom.args for atom in guards)

    def ground(self, formula: Formula, binding: Binding) -> Formula:
        if not isinstance(formula, Quantifier) or not self._passes_over(formula):
            return super().ground(formula, binding)
        body, outer = formula.operands[0], {name: value for name, value in binding.items() if name != formula.variable}
        joined = self._joined(self.guards(body)[1], {formula.variable: formula.sort}, outer)
        parts = [self.ground(body, inner) for inner in joined]
        return between(*formula.span(len(parts)), parts)

    def _listed(self, formula: Formula, constraint: Formula) -> Iterator[Binding]:
        joined, others = self._split(formula, constraint)
        for first in joined:
            for rest in self.bindings(others):
                if constraint is TRUE or self.ground(constraint, {**first, **rest}) is TRUE:
                    yield {**first, **rest}

    def _true_by_guards(self, formula: Formula, constraint: Formula) -> int:
        if self.guards(formula)[0] is not TRUE or self.domains:
            return 0
        unnamed = dict.fromkeys(self.signature.sorts, ())
        total = sum(o.size for o in orbits(Conditional(formula, constraint=constraint), self.signature, unnamed))
        return total - sum(1 for _ in self._listed(formula, constraint))

    def instances(self, formula: Formula, constraint: Formula = TRUE) -> list[Formula]:
        limits.require("instances", self.size(formula, constraint), "a formula has {} ground instances")
        listed = [self.ground(formula, binding) for binding in self._listed(formula, constraint)]
        return [*listed, TRUE] if self._true_by_guards(formula, constraint) else listed

    def unlisted(self, counts: Sequence[Feature]) -> list[Factor]:
        """What the true instances that are not listed add to each count."""
        return [
            Factor((), np.array(float(number - 1)), role, count)
            for role, count in enumerate(counts)
            if isinstance(count, Count) and (number := self._true_by_guards(count.formula, count.constraint)) > 1
        ]


def closing(theory: Theory) -> tuple[Theory, dict[Variable, int], Grounder, list[Factor]]:
    """The theory without its closures, the values that they settle, a grounder that reads those, and what it omits."""
    closures = [count for count in theory.forbidden if isinstance(count, Closure)]
    if not closures:
        known: dict[Variable, int] = {}
        return theory, known, Grounder(theory.signature, known), []
    rest = replace(theory, forbidden=tuple(count for count in theory.forbidden if not isinstance(count, Closure)))
    grounder = ClosedGrounder(theory.signature, ClosedWorld(closures))
    require_instances(rest, grounder)
    return rest, grounder.known, grounder, grounder.unlisted(theory.counts)
