"""Which terms of a `.mln` file are variables, and their names here."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, auto

from maxent_cvx.errors import InputError
from maxent_cvx.logic.formulas import Atom, Compound, Equal, Exists, Forall, Formula
from maxent_cvx.logic.grounding import terms
from maxent_cvx.logic.signature import Signature
from maxent_cvx.networks.clauses import unused_variables


class Owner(Enum):
    """Whose parser gives a file its meaning: Alchemy's, pracmln's default, or pracmln's StandardGrammar."""

    ALCHEMY = auto()
    PRACMLN = auto()
    STANDARD = auto()


def settled(term: str, owner: Owner) -> str:
    """A term with the sign "=" for a constant or "?" for a variable."""
    if term[0] == "+":
        return f"?{term[2:]}" if owner is Owner.ALCHEMY else f"?+{term[2:]}"  # to pracmln, +x is not x
    if term[0] == "~":
        return ("=" if owner is Owner.PRACMLN else "?") + term[1:]
    return term


class Terms:
    """Terms as the `.kb` language has them: variables start upper-case, and are no constants."""

    def __init__(self, signature: Signature, owner: Owner, aliases: Mapping[str, str]) -> None:
        self.signature, self.owner, self.aliases = signature, owner, aliases
        self.variables: dict[str, str] = {}

    def term(self, term: str) -> str:
        signed = settled(term, self.owner)
        if signed[0] == "=":
            return signed[1:]
        if signed not in self.variables:
            name, taken = signed[1:].upper(), self.variables.values()
            usable = len(name) < 3 and name[0].isupper() and name.isidentifier()
            free = name not in taken and name not in self.signature.predicates and not self.signature.is_constant(name)
            self.variables[signed] = name if usable and free else next(unused_variables(self.signature, taken))
        return self.variables[signed]

    def atom(self, atom: Atom) -> Atom:
        name, args = self.aliases.get(atom.name, atom.name), tuple(map(self.term, atom.args))
        if self.signature.predicates[name].values is None:
            return Atom(name, args, atom.value)
        if settled(atom.args[-1], self.owner)[0] != "=":
            raise InputError(f"the value of the many-valued '{atom.name}' must be a constant", subject=atom.name)
        return Atom(name, args[:-1], args[-1])

    def formula(self, formula: Formula) -> Formula:
        if isinstance(formula, Atom):
            return self.atom(formula)
        if isinstance(formula, Equal):
            return Equal(self.term(formula.left), self.term(formula.right))
        if isinstance(formula, Forall | Exists):
            if "?" + formula.variable not in {settled(term, self.owner) for term in terms(formula)}:
                start = "lower-case" if self.owner is not Owner.PRACMLN else "with ?, in a file that has such variables"
                raise InputError(
                    f"the variable '{formula.variable}' stands in no atom; variables start {start}",
                    subject=formula.variable,
                )
            return type(formula)(self.term("?" + formula.variable), self.formula(formula.operands[0]))
        return formula.over(list(map(self.formula, formula.operands))) if isinstance(formula, Compound) else formula
