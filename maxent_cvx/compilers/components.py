"""Components: the parts of a theory that share no atom, and so are independent under every distribution here.

Where a predicate occurs with a variable, all its atoms count as one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from maxent_cvx.circuits.theory import Potential, Theory
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import Quantifier, leaves, subformulas
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import Feature

T = TypeVar("T")
Atoms = tuple[str, tuple[str, ...] | None]
"""A predicate with the arguments of one atom, or with None for all its atoms."""


def connected(items: Sequence[T], keys: Callable[[T], Iterable[Hashable]]) -> Iterator[list[T]]:
    """The sets of items that shared keys connect, in the order of their first items.

    >>> list(connected(["ab", "cd", "be"], set))
    [['ab', 'be'], ['cd']]
    """
    keys_of = [list(keys(item)) for item in items]
    holders = defaultdict(list)
    for at, found in enumerate(keys_of):
        for key in found:
            holders[key].append(at)
    unseen = dict.fromkeys(reversed(range(len(items))))
    while unseen:
        component = [unseen.popitem()[0]]
        for member in component:
            for other in (other for key in keys_of[member] for other in holders.pop(key, ()) if other in unseen):
                del unseen[other]
                component.append(other)
        yield [items[member] for member in component]


def mentioned(piece: Feature | Potential, signature: Signature) -> list[Atoms]:
    """The atoms on which a count or a potential depends. A function may depend on all."""
    if isinstance(piece, Potential):
        return list(piece.variables)
    if not isinstance(piece, Count):
        return [(name, None) for name in signature.predicates]
    if not signature.sorts:
        return [(leaf.name, ()) for leaf in leaves(piece.formula)]
    bound = {part.variable for part in subformulas(piece.formula) if isinstance(part, Quantifier)}
    atoms: list[Atoms] = []
    for leaf in leaves(piece.formula):
        places = zip(leaf.args, signature.predicates[leaf.name].sorts, strict=True)
        ground = all(term not in bound and term in signature.sorts[sort] for term, sort in places)
        atoms.append((leaf.name, leaf.args if ground else None))
    return atoms


def mentioned_together(pieces: Iterable[Feature | Potential], signature: Signature) -> list[list[Atoms]]:
    """The atoms of each piece. A predicate that any of them mentions whole counts as whole in all."""
    atoms = [mentioned(piece, signature) for piece in pieces]
    whole = {name for own in atoms for name, args in own if args is None}
    return [[(name, None if name in whole else args) for name, args in own] for own in atoms]


@dataclass(frozen=True, eq=False)
class Subtheory:
    """Some components as a theory of their own, with the positions that its pieces have in the whole, in order."""

    theory: Theory
    counts: list[int]
    forbidden: list[int]


class Components:
    """The components of a theory, which are known by their numbers.

    A *piece* is a count, a forbidden count or a potential, numbered in that order. The counts of a cut stay in one
    component, and so do those at each of the `ties`.
    """

    def __init__(self, theory: Theory, ties: Iterable[Iterable[int]] = ()) -> None:
        self.theory = theory
        pieces = (*theory.counts, *theory.forbidden, *theory.potentials)
        self._atoms = mentioned_together(pieces, theory.signature)
        keys: list[list[Hashable]] = [list(own) for own in self._atoms]
        for number, tie in enumerate([*theory.cuts, *ties]):
            for count in tie:
                keys[count].append(number)
        self.pieces = list(connected(range(len(pieces)), keys.__getitem__))
        self.of_piece = [0] * len(pieces)
        for component, members in enumerate(self.pieces):
            for piece in members:
                self.of_piece[piece] = component

    def __len__(self) -> int:
        return len(self.pieces)

    @cached_property
    def of_atoms(self) -> dict[str, dict[tuple[str, ...] | None, int]]:
        """By predicate and arguments, the component of each atom that occurs."""
        found: dict[str, dict[tuple[str, ...] | None, int]] = {}
        for component, atoms in zip(self.of_piece, self._atoms, strict=True):
            for name, args in atoms:
                found.setdefault(name, {})[args] = component
        return found

    @property
    def with_variables(self) -> list[int]:
        """The components in which a predicate occurs with a variable."""
        return sorted({holders[None] for holders in self.of_atoms.values() if None in holders})

    def touching(self, counts: Iterable[Feature]) -> set[int]:
        """The components that share an atom with some further counts."""
        found: set[int] = set()
        for name, args in (atoms for count in counts for atoms in mentioned(count, self.theory.signature)):
            holders = self.of_atoms.get(name, {})
            if args is None or None in holders:
                found.update(holders.values())
            elif args in holders:
                found.add(holders[args])
        return found

    def subtheory(self, components: Iterable[int], asked: Iterable[Feature] = ()) -> Subtheory:
        """Some components, over just their own predicates and those of the `asked` counts."""
        theory, pieces = self.theory, sorted(piece for component in components for piece in self.pieces[component])
        first_forbidden, first_potential = len(theory.counts), len(theory.counts) + len(theory.forbidden)
        counts = [piece for piece in pieces if piece < first_forbidden]
        forbidden = [piece - first_forbidden for piece in pieces if first_forbidden <= piece < first_potential]
        names = {name for piece in pieces for name, _ in self._atoms[piece]}
        names.update(name for count in asked for name, _ in mentioned(count, theory.signature))
        predicates = map(theory.signature.predicates.__getitem__, sorted(names, key=self._declared.__getitem__))
        position = {old: new for new, old in enumerate(counts)}
        cuts = ({position[at]: weight for at, weight in cut.items() if at in position} for cut in theory.cuts)
        doubts = (doubt.renumbered(position) for doubt in theory.doubts)
        part = Theory(
            Signature([*theory.signature.sorts.values(), *predicates]),
            tuple(theory.counts[at] for at in counts),
            theory.weights[counts],
            tuple(theory.forbidden[at] for at in forbidden),
            tuple(theory.potentials[piece - first_potential] for piece in pieces if piece >= first_potential),
            tuple(cut for cut in cuts if cut),
            tuple(doubt for doubt in doubts if doubt.shift),
        )
        return Subtheory(part, counts, forbidden)

    @cached_property
    def _declared(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.theory.signature.predicates)}


def joined(signature: Signature, theories: Iterable[Theory]) -> Theory:
    """The theory whose pieces are those of some theories, one after the other."""
    counts: list[Feature] = []
    renumbered = []
    for theory in theories:
        position = {at: len(counts) + at for at in range(len(theory.counts))}
        cuts = tuple({position[at]: weight for at, weight in cut.items()} for cut in theory.cuts)
        renumbered.append(replace(theory, cuts=cuts, doubts=tuple(d.renumbered(position) for d in theory.doubts)))
        counts += theory.counts
    return Theory(
        signature,
        tuple(counts),
        np.concatenate([np.zeros(0), *(theory.weights for theory in renumbered)]),
        tuple(count for theory in renumbered for count in theory.forbidden),
        tuple(potential for theory in renumbered for potential in theory.potentials),
        tuple(cut for theory in renumbered for cut in theory.cuts),
        tuple(doubt for theory in renumbered for doubt in theory.doubts),
    )
