"""Drawing whole worlds from an engine, from the root down."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.circuits.circuit import Circuit, Engine, Members, Plate, Table
from maxent_cvx.circuits.contraction import Contraction, DenseFlow
from maxent_cvx.circuits.engines import listed
from maxent_cvx.circuits.passes import Flow, Weighing, maximum
from maxent_cvx.circuits.schedule import drawn_between
from maxent_cvx.compilers.closure import ClosedWorld
from maxent_cvx.logic.formulas import Variable
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import Worlds, value_type

# A visit is a column: its choice, its world, its multiplicity, then the individual for each representative.
_CHOICE, _WORLD, _MULTIPLICITY, _INDIVIDUALS = range(4)


def sample(flow: Weighing, signature: Signature, size: int, rng: np.random.Generator) -> Worlds:
    """`size` independent worlds."""
    values = _unassigned(flow.engine, signature, size, rng)
    if isinstance(flow, Flow):
        _Descent(flow.circuit, signature, flow.shares, size, rng, values).run()
    elif isinstance(flow, DenseFlow):
        _assign(values, signature, flow.sample(size, rng))
    return Worlds(signature, size, arrays=values)


def best_world(engine: Engine, signature: Signature, scores: Floats) -> tuple[Worlds, float]:
    """One world with the highest score, and that score."""
    rng = np.random.default_rng(0)
    values = _unassigned(engine, signature, 1, rng)
    if isinstance(engine, Contraction):
        world, highest = engine.best_world(scores)
        _assign(values, signature, world)
    else:
        totals, best = maximum(circuit := listed(engine), scores)
        _Descent(circuit, signature, (totals == best[circuit.owner]).astype(float), 1, rng, values).run()
        highest = float(best[-1])
    return Worlds(signature, 1, arrays=values), highest


def _unassigned(engine: Engine, signature: Signature, size: int, rng: np.random.Generator) -> dict[str, Ints]:
    """Worlds whose variables are uniform, but for those that are fixed."""
    limits.require("options", size * signature.variable_count / 4, "the worlds to draw would fill {} options")
    values = {
        name: rng.integers(0, predicate.size, (size, *signature.shape(name)), value_type([predicate.size]))
        for name, predicate in signature.predicates.items()
    }
    for name, mentioned in engine.fixed.mentioned.items() if isinstance(engine.fixed, ClosedWorld) else ():
        unsettled = np.zeros(signature.shape(name), bool)
        for args in mentioned:
            unsettled[signature.cell((name, args))] = True
        values[name] *= unsettled
    _assign(values, signature, engine.fixed)
    return values


def _assign(values: dict[str, Ints], signature: Signature, assigned: Mapping[Variable, Ints | int]) -> None:
    for variable, value in assigned.items():
        if variable[0] in values:
            values[variable[0]][:, *signature.cell(variable)] = value


@dataclass
class _Descent:
    circuit: Circuit
    signature: Signature
    shares: Floats
    size: int
    rng: np.random.Generator
    values: dict[str, Ints]

    def __post_init__(self) -> None:
        self.group_of = {term: group for group in self.circuit.groups for term in group.representatives}
        self.row = {term: _INDIVIDUALS + at for at, term in enumerate(self.group_of)}
        self.types: dict[tuple[object, str], Ints] = {}  # of each individual in each world, by census and sort
        self.members = {}
        for group in self.circuit.groups:
            sort = self.signature.sorts[group.sort]
            self.members[group] = np.delete(np.arange(len(sort)), [sort.position(name) or 0 for name in group.named])

    def run(self) -> None:
        self.tables = sorted(self.circuit.tables, key=lambda table: table.options.start)
        firsts = [table.options.start for table in self.tables]
        self.table_of = np.searchsorted(firsts, self.circuit.starts[:-1], "right") - 1
        root = np.full((_INDIVIDUALS + len(self.row), self.size), -1)
        root[_CHOICE], root[_WORLD] = self.circuit.choice_count - 1, np.arange(self.size)
        self.pending: dict[Table, list[Ints]] = defaultdict(list, {self.tables[-1]: [root]})
        # Pairs and searches wait for a second sweep, when every individual has its type.
        for dealt in (False, True):
            for table in reversed(self.circuit.tables):
                waits = table.plate and table.plate.types and not table.plate.members
                if table in self.pending and (dealt or not waits):
                    self._visit(table, np.concatenate(self.pending.pop(table), axis=1))

    def _visit(self, table: Table, visits: Ints) -> None:
        limits.checkpoint("drawing worlds")
        if table.plate:
            visits = self._through_plate(visits, table, table.plate)
        options = self._pick(table, visits[_CHOICE])
        for variable in table.assigned:
            self._assign(variable, visits, table.column(variable)[options - table.options.start])
        edges = self.circuit.children[options].tocoo()
        onward = visits[:, edges.row]
        onward[_CHOICE], onward[_MULTIPLICITY] = edges.col, edges.data
        order = np.argsort(self.table_of[edges.col], kind="stable")
        children, starts = np.unique(self.table_of[edges.col][order], return_index=True)
        for child, part in zip(children, np.split(onward[:, order], starts[1:], axis=1), strict=False):
            self.pending[self.tables[child]].append(part)

    def _pick(self, table: Table, choices: Ints) -> Ints:
        firsts, ends = (self.circuit.starts[choices + side] - table.options.start for side in (0, 1))
        return drawn_between(self.shares[table.options], firsts, ends, self.rng) + int(table.options.start)

    def _assign(self, variable: Variable, visits: Ints, values: Ints) -> None:
        name, args = variable
        if name in self.values:
            cell = [
                self.members[self.group_of[term]][visits[self.row[term]]] if term in self.row else position
                for term, position in zip(args, self.signature.cell(variable), strict=True)
            ]
            self.values[name][visits[_WORLD], *cell] = values

    def _through_plate(self, visits: Ints, table: Table, plate: Plate) -> Ints:
        """A visit for each individual or pair that the arriving visits stand for."""
        groups = [self.group_of[term] for term in plate.representatives]
        first_rows = self.circuit.starts[visits[_CHOICE]] - table.options.start
        types = [table.column(variable)[first_rows] for variable in plate.types]
        if plate.members:
            return self._deal(visits, types[0], plate, plate.members)
        if plate.searched_by is not None:
            return self._search(visits, types[0], plate, plate.searched_by)
        fits = [np.ones((visits.shape[1], group.size), bool) for group in groups]
        for fit, group, wanted in zip(fits, groups, types, strict=False):
            fit &= self.types[plate.census, group.sort][visits[_WORLD]] == wanted[:, None]
        if len(types) == 1:
            chosen = fits[0]
        elif len(groups) == 1:
            (other,) = set(groups[0].representatives) - set(plate.representatives)
            chosen = np.arange(groups[0].size) != visits[self.row[other]][:, None]
        else:
            chosen = fits[0][:, :, None] & fits[1][:, None, :]
            if groups[0] is groups[1]:
                ordered = np.triu(np.ones(chosen.shape[1:], bool), 1)
                chosen &= ordered | (types[0] != types[1])[:, None, None] if types else ordered
        arriving, *individuals = np.nonzero(chosen)
        visits = visits[:, arriving]
        visits[[self.row[term] for term in plate.representatives]] = individuals
        return visits

    def _deal(self, visits: Ints, types: Ints, plate: Plate, members: Members) -> Ints:
        """Shuffle a cohort of each world among the cell types that its census chose."""
        term = plate.representatives[0]
        group = self.group_of[term]
        listed = [self.signature.sorts[group.sort].position(name) or 0 for name in members.listed]
        individuals = np.flatnonzero(np.isin(self.members[group], listed) == members.only)
        order = np.argsort(visits[_WORLD], kind="stable")
        order = np.repeat(order, visits[_MULTIPLICITY, order])
        visits = visits[:, order]
        visits[self.row[term]] = self.rng.permuted(np.tile(individuals, (self.size, 1)), axis=1).ravel()
        dealt = self.types.setdefault((plate.census, group.sort), np.empty((self.size, group.size), types.dtype))
        dealt[visits[_WORLD], visits[self.row[term]]] = types[order]
        return visits

    def _search(self, visits: Ints, types: Ints, plate: Plate, holders: tuple[str, ...]) -> Ints:
        """A visit for each of a holder's targets. It meets those of a type in a random order."""
        visits, types = np.repeat(visits, visits[_MULTIPLICITY], axis=1), np.repeat(types, visits[_MULTIPLICITY])
        term = plate.representatives[0]
        group = self.group_of[term]
        searchers = [self.row[holder] for holder in holders]
        visits = visits[:, np.lexsort([types, *visits[searchers], visits[_WORLD]])]
        within = any(self.group_of[holder] is group for holder in holders)
        firsts = visits[:, :: group.size - within]
        ranks = self.types[plate.census, group.sort][firsts[_WORLD]] + self.rng.random((firsts.shape[1], group.size))
        if within:
            ranks[np.arange(len(ranks)), firsts[searchers[0]]] = np.inf
        visits[self.row[term]] = np.argsort(ranks, axis=1)[:, : group.size - within].ravel()
        return visits
