"""Ground observations, and the predicates that they close."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from maxent_cvx.compilers.closure import Closure
from maxent_cvx.errors import InputError, suggestion
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import TRUE, TRUTH_WORDS, Atom, Formula, Not, leaves
from maxent_cvx.logic.grounding import Grounder
from maxent_cvx.logic.parsing import as_formula
from maxent_cvx.logic.signature import Predicate, Signature
from maxent_cvx.networks.markov_logic import MarkovLogic, closed_predicates
from maxent_cvx.reasoning.reasoner import Reasoner, forbidden_by


@dataclass(frozen=True)
class Fact:
    """A ground atom that is true, false, or with None stays unknown even if its predicate is closed."""

    atom: Atom
    truth: bool | None = True
    offset: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Evidence:
    """What a `.db` or `.evid` file says: facts, and further constants of sorts. Errors are placed in its `text`."""

    facts: tuple[Fact, ...] = ()
    constants: Mapping[str, Sequence[str]] = field(default_factory=dict)
    text: str = field(default="", repr=False, compare=False)
    file: str | None = field(default=None, compare=False)

    def fault(self, fact: Fact, cause: str) -> InputError:
        error = InputError(cause)
        return error if fact.offset is None else error.locate(self.text, fact.offset, self.file)

    def _declared(self, signature: Signature) -> Iterator[tuple[Fact, Predicate]]:
        """Each fact with its predicate. A many-valued variable's value may be written as a last argument."""
        for fact in self.facts:
            atom, predicate = fact.atom, signature.predicates.get(fact.atom.name)
            if predicate is None:
                raise self.fault(fact, f"unknown predicate '{atom.name}'{suggestion(atom.name, signature.predicates)}")
            if predicate.values is not None and atom.value is None and len(atom.args) == len(predicate.sorts) + 1:
                fact = Fact(Atom(atom.name, atom.args[:-1], atom.args[-1]), fact.truth, fact.offset)
            elif predicate.values is None and (truth := TRUTH_WORDS.get(str(atom.value).lower())) is not None:
                fact = Fact(
                    Atom(atom.name, atom.args), fact.truth if fact.truth is None else truth == fact.truth, fact.offset
                )
            if len(fact.atom.args) != len(predicate.sorts):
                raise self.fault(fact, f"'{atom}' does not fit the declaration {predicate}")
            yield fact, predicate

    def extending(self, model: MarkovLogic) -> MarkovLogic:
        """The model with the constants of the evidence in its sorts."""
        sorts = model.declared.sorts
        for name in self.constants.keys() - sorts.keys():
            raise InputError(f"{self.file or 'the evidence'} has the unknown sort '{name}'{suggestion(name, sorts)}")
        found = defaultdict(list, {name: list(constants) for name, constants in self.constants.items()})
        spellings: dict[tuple[str, str], str] = {}
        for name, sort in sorts.items():
            spellings |= {(name, constant.casefold()): constant for constant in [*sort.landmarks(), *found[name]]}
        listed = {(name, constant) for name, constants in found.items() for constant in constants}
        for fact, predicate in self._declared(model.declared):
            for constant, name in zip(fact.atom.args, predicate.sorts, strict=True):
                other = spellings.setdefault((name, constant.casefold()), constant)
                if other != constant and constant not in sorts[name] and (name, constant) not in listed:
                    raise self.fault(
                        fact,
                        f"'{constant}' and '{other}' differ only in letter case: spell them alike, or declare both",
                    )
                found[name].append(constant)
        return model.with_constants(found)

    def checked(self, signature: Signature) -> Iterator[Fact]:
        """The facts, whose constants and values the signature must have."""
        for fact, predicate in self._declared(signature):
            atom = fact.atom
            for constant, name in zip(atom.args, predicate.sorts, strict=True):
                if constant not in signature.sorts[name]:
                    hint = suggestion(constant, signature.sorts[name].landmarks())
                    raise self.fault(fact, f"'{constant}' is no constant of the sort '{name}'{hint}")
            if atom.value is not None or predicate.values is not None:
                try:
                    as_formula(atom, signature)
                except InputError as error:
                    raise self.fault(fact, error.cause) from None
            yield fact


def observations(
    model: Any, evidence: Evidence, closed: str | Iterable[str] = (), given: Iterable[Formula | str] = ()
) -> tuple[Any, list[Count]]:
    """The model or base with the evidence's constants, and the counts that the evidence and the closure forbid.

    Atoms that the formulas `given` mention are not closed. Those formulas themselves are not among the counts.
    """
    if not isinstance(evidence, Evidence):
        raise InputError(f"evidence is what mx.load reads from a .db or .evid file, not a {type(evidence).__name__}")
    own: Sequence[str] = ()
    if isinstance(model, MarkovLogic):
        own, model = model.closed, evidence.extending(model)
        if own:
            model = model.replaced(closed=())  # the counts close them instead, around the evidence
    signature = model.signature
    facts = list(evidence.checked(signature))
    forbidden = [Count(Not(fact.atom) if fact.truth else fact.atom) for fact in facts if fact.truth is not None]
    mentioned: dict[str, set[tuple[str, ...]]] = {name: set() for name in [*own, *closed_predicates(closed, signature)]}
    others = [
        leaf for formula in given if mentioned for leaf in _ground_atoms(as_formula(formula, signature), signature)
    ]
    for atom in [*(fact.atom for fact in facts), *others]:
        mentioned.get(atom.name, set()).add(atom.args)
    return model, forbidden + [Closure.of(name, listed, signature) for name, listed in mentioned.items()]


def _ground_atoms(formula: Formula, signature: Signature) -> Iterator[Atom]:
    for instance in Grounder(signature).instances(formula, TRUE):
        yield from (leaf for leaf in leaves(instance) if isinstance(leaf, Atom))


def observe(model: Reasoner, *seen: Evidence | Formula | str, closed: str | Iterable[str] = ()) -> Any:
    """A distribution, conditioned on observations.

    Parameters
    ----------
    model
        Any model or network.
    seen
        Evidence, formulas, or their text. What they do not mention stays unknown.
    closed
        The predicates that are false wherever nothing is seen, beside those that a Markov logic model closes itself.
    """
    files = [item for item in seen if isinstance(item, Evidence)]
    given = [item for item in seen if not isinstance(item, Evidence)]
    if len(files) > 1:
        raise InputError("give one set of evidence at a time, since each says which atoms stay open")
    model, forbidden = observations(model, files[0] if files else Evidence(), closed, given)
    return model.without(forbidden + forbidden_by(given, model.signature))
