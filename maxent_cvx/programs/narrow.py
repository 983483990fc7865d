"""The narrow parts of a wide base. What one of them rules out, the whole base rules out too."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from maxent_cvx.circuits.theory import Theory
from maxent_cvx.compilers.components import Atoms, mentioned_together
from maxent_cvx.logic.signature import Signature
from maxent_cvx.programs.subsystems import Subsystem
from maxent_cvx.programs.system import System

_MOST_ATOMS = 10  # in a part; a predicate with variables counts as one
_MOST_SEEDS = 48
_MOST_NEIGHBOURS = 200  # of the sets that an atom is in, only so many are tried for growing a part


@dataclass
class _Members:
    """The rows and the strict rules over one set of atoms, by position."""

    rows: list[int] = field(default_factory=list)
    strict: list[int] = field(default_factory=list)


class NarrowParts:
    """A part has all rules over some atoms. It grows from a *seed*, the atoms of one rule."""

    def __init__(self, system: System) -> None:
        self.system, theory = system, system.theory
        keys = list(map(frozenset, mentioned_together((*theory.counts, *theory.forbidden), theory.signature)))
        self.members: dict[frozenset[Atoms], _Members] = defaultdict(_Members)
        self.of_rows = [frozenset[Atoms]().union(*(keys[count] for count in row.counts)) for row in system.rows]
        for at, own in enumerate(self.of_rows):
            self.members[own].rows.append(at)
        for at in system.strict:
            self.members[keys[len(theory.counts) + at]].strict.append(at)
        uses = Counter(atom for own in self.members for atom in own)
        self.touching: dict[Atoms, list[frozenset[Atoms]]] = defaultdict(list)
        self.by_rarest: dict[Atoms, list[frozenset[Atoms]]] = defaultdict(list)
        for own in filter(None, self.members):
            self.by_rarest[min(sorted(own, key=str), key=uses.__getitem__)].append(own)
            for atom in own:
                self.touching[atom].append(own)

    def __iter__(self) -> Iterator[Subsystem]:
        """First the seeds with the most rules for their size, then each a little larger, then each at its largest."""
        seeds = [own for own in self.members if 0 < len(own) <= _MOST_ATOMS]
        seeds = sorted(seeds, key=lambda own: -self._rules(own) / len(own))[:_MOST_SEEDS]
        growing = (self._grown(seed, len(seed) + 1) for seed in seeds)
        seen = set()
        for atoms in itertools.chain(seeds, growing, (self._grown(seed, _MOST_ATOMS) for seed in seeds)):
            if atoms not in seen and self._rules(atoms) > 1:
                seen.add(atoms)
                yield self._part(atoms)

    def around(self, rows: Iterable[int]) -> Subsystem:
        """The part over the atoms of some rows, and over those of the strict rules that touch them, if they are few."""
        atoms = frozenset[Atoms]().union(*(self.of_rows[row] for row in rows))
        strict = [own for atom in atoms for own in self.touching[atom] if self.members[own].strict]
        return self._part(wider if len(wider := atoms.union(*strict)) <= len(atoms) + _MOST_ATOMS else atoms)

    def _within(self, atoms: frozenset[Atoms]) -> list[_Members]:
        return [self.members[own] for atom in atoms for own in self.by_rarest[atom] if own <= atoms]

    def _rules(self, atoms: frozenset[Atoms]) -> int:
        return sum(len(members.rows) + len(members.strict) for members in self._within(atoms))

    def _grown(self, atoms: frozenset[Atoms], size: int) -> frozenset[Atoms]:
        """The atoms with those that the most rules lack, a few at a time, up to a size."""
        while True:
            near = (own for atom in sorted(atoms, key=str) for own in self.touching[atom][:_MOST_NEIGHBOURS])
            lacking = Counter(own - atoms for own in dict.fromkeys(near) if 0 < len(own - atoms) <= size - len(atoms))
            if not lacking:
                return atoms
            atoms |= max(lacking, key=lambda new: lacking[new] / len(new))

    def _part(self, atoms: frozenset[Atoms]) -> Subsystem:
        """Without the prior, which can only rule out more worlds."""
        system, theory, within = self.system, self.system.theory, self._within(atoms)
        places = sorted(at for members in within for at in members.rows)
        rows = [system.rows[at] for at in places]
        strict = sorted(at for members in within for at in members.strict)
        position = {old: new for new, old in enumerate(sorted({count for row in rows for count in row.counts}))}
        predicates = [theory.signature.predicates[name] for name in sorted({name for name, _ in atoms})]
        own = Theory(Signature([*theory.signature.sorts.values(), *predicates]))
        part = System(
            own.counting(theory.counts[at] for at in position).forbidding(theory.forbidden[at] for at in strict),
            tuple(row.renumbered(position) for row in rows),
            dict(enumerate(system.strict[at] for at in strict)),
        )
        return Subsystem(part, places, list(position))
