"""The two ways in which Alchemy changes the meaning of a hard formula when it makes clauses.

It swaps ∃ with a ∀ inside it. And it adds up the weights of equal clauses, where a hard one counts as 1, and negates a
hard clause if that turns the sign.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress

from maxent_cvx import limits
from maxent_cvx.errors import InputError, TooLargeError
from maxent_cvx.formats.mln_abbreviations import Unabbreviated
from maxent_cvx.logic.formulas import (
    TRUE,
    And,
    Atom,
    Compound,
    Exists,
    Forall,
    Formula,
    Not,
    Or,
    Quantifier,
    subformulas,
)
from maxent_cvx.logic.grounding import substitute
from maxent_cvx.logic.signature import Signature
from maxent_cvx.networks.clauses import expanded, shares
from maxent_cvx.networks.markov_logic import MarkovLogic, Weight

_CURE = "leave out --split-clauses, or convert the file to a .mln that Alchemy reads as it is meant"
_MOST_CLAUSES = 10_000  # of one formula, to compare with others
_MOST_WITNESSES = 64  # over more constants, ∃ is compared as it stands


class MarkovLogicFile(MarkovLogic):
    """A network from a `.mln` file, whose `split_clauses` is what Alchemy makes of that file."""

    def split_clauses(self) -> MarkovLogic:
        whole = [weight for weight in self.formulas if isinstance(weight, Unabbreviated)]
        others = [weight for weight in self.formulas if not isinstance(weight, Unabbreviated)]
        rest = self.replaced(formulas=tuple(others))
        _require_hard_formulas_kept(rest)
        return self.replaced(formulas=(*MarkovLogic.split_clauses(rest).formulas, *whole))


def _require_hard_formulas_kept(model: MarkovLogic) -> None:
    weights = list(model.expanded())
    hard: dict[Hashable, tuple[Weight, float]] = {}
    for weight in (weight for weight in weights if weight.hard):
        if _has_forall_in_exists(weight.formula):
            raise InputError(f"Alchemy swaps ∃ and ∀ in the hard formula {weight.cited()}: {_CURE}")
        hard |= {outline: (weight, share) for outline, share in outlines(weight.formula, model.signature).items()}
    against: dict[Hashable, float] = defaultdict(float)
    for weight in (weight for weight in weights if hard and not weight.hard):
        found = outlines(weight.formula, model.signature)
        for outline in (outline for outline in found if outline in hard):
            other, sign = hard[outline]
            against[outline] += max(0, -math.copysign(1, sign) * found[outline] * (weight.value or 0))
            if against[outline] >= 1:
                raise InputError(
                    f"Alchemy adds the weight of {weight.cited()} to a clause of the hard formula {other.cited()}, and "
                    f"negates that clause: {_CURE}"
                )


def _has_forall_in_exists(formula: Formula, positive: bool = True, inside: bool = False) -> bool:
    """Whether ∀ stands within ∃ once all negations are moved inwards."""
    if type(formula) is Not:
        return _has_forall_in_exists(formula.operands[0], not positive, inside)
    if type(formula) is Forall or type(formula) is Exists:
        universal = (type(formula) is Forall) == positive
        return (universal and inside) or _has_forall_in_exists(formula.operands[0], positive, not universal)
    if type(formula) is And or type(formula) is Or:
        return any(_has_forall_in_exists(operand, positive, inside) for operand in formula.operands)
    quantified = any(isinstance(part, Quantifier) for part in subformulas(formula))
    return quantified and _has_forall_in_exists(expanded(formula), positive, inside)


def outlines(formula: Formula, signature: Signature) -> dict[Hashable, float]:
    """Alchemy's clauses, without tautologies, each with its share of the weight, which is negative for a conjunction.

    Clauses that differ just in their order and in the names of variables have one key.
    """
    found: dict[Hashable, float] = defaultdict(float)
    with suppress(TooLargeError), limits.limit(instances=_MOST_CLAUSES):
        for part, share in shares(formula, TRUE, signature).items():
            found[_outline(part, signature)] += -share if type(part) is And else share
    return found


def _outline(part: Formula, signature: Signature) -> Hashable:
    """The literals, with each variable replaced by the places in which it stands."""
    # Alchemy stores a conjunction of literals as the clause that is its negation.
    literals = set(_literals(part, type(part) is not And, signature))
    places = defaultdict(set)
    for sign, atom in literals:
        for at, term in enumerate(atom.args):
            places[term].add((sign, atom.name, at))
    keys = {term: term if signature.is_constant(term) else frozenset(found) for term, found in places.items()}
    return frozenset((sign, atom.name, atom.value, *map(keys.get, atom.args)) for sign, atom in literals)


def _literals(formula: Formula, sign: bool, signature: Signature) -> Iterator[tuple[bool, Atom]]:
    if type(formula) is Atom:
        yield sign, formula
    elif type(formula) is Exists and len(signature.sorts[formula.sort]) <= _MOST_WITNESSES:
        for member in signature.sorts[formula.sort]:
            yield from _literals(substitute(formula.operands[0], {formula.variable: member}), sign, signature)
    elif isinstance(formula, Compound):
        for operand in formula.operands:
            yield from _literals(operand, sign != (type(formula) is Not), signature)
