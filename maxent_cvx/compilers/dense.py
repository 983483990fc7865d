"""Building the contraction of an elimination order, where that is less work than listing its tables."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx import limits
from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.circuit import Table
from maxent_cvx.circuits.contraction import Contraction
from maxent_cvx.circuits.schedule import Schedule, Scope
from maxent_cvx.circuits.theory import NoWorldError
from maxent_cvx.compilers.annealing import annealed, cost
from maxent_cvx.compilers.factored import Elimination
from maxent_cvx.compilers.factors import FORBIDDEN, WEIGHT, Factor
from maxent_cvx.compilers.pairing import Tree, paired, scheduled
from maxent_cvx.compilers.plans import SMALL_ENOUGH, culprits, free_log_sizes, refuse
from maxent_cvx.logic.worlds import grid

ASKING, SOLVING = 3, 100  # about how many forward passes each job is worth

_ROWS_A_STEP = 4  # each further step of a pass costs as much Python time as so many listed rows cost in all
_ENTRIES_A_ROTATION = 600  # annealing gets about a quarter of the time that the passes would take without it
_FEWEST_ROTATIONS, _MOST_ROTATIONS = 3000, 4_000_000
_ANNEALING_MAY_GAIN = 2**8  # a tree that is further past the limit is refused at once
_HOPELESS = 2**24  # times the limit: no pairing brings tables of so many rows within it
_BYTES_AN_OPTION, _BYTES_AN_ENTRY = 120, 8
_WORKING_COPIES = 3  # of the largest array, beside those that wait for the reverse pass


def effort(passes: int) -> float:
    """What a row of a plan costs in so many passes, as a share of a row that is listed and solved."""
    return min(1.0, passes / SOLVING) or 1.0


def pays(elimination: Elimination, passes: int) -> bool:
    """Whether so many passes are faster on dense tables. A circuit is slow to build, but passes a layer at once."""
    if not passes or elimination.theory.cuts:  # a wide cut takes an exact pass over a circuit
        return False
    if elimination.order.thin:  # even one pass would take a step for each of thousands of tables
        return False
    fewest = _ROWS_A_STEP * (passes - ASKING) * (1 + len(elimination.factors))
    return fewest <= elimination.order.rows < _HOPELESS * limits.maximum("options")


def improved(tree: Tree, passes: int) -> Tree:
    """The tree, annealed for as long as so many passes over it repay."""
    rotations = int(min(cost(tree) * passes // _ENTRIES_A_ROTATION, _MOST_ROTATIONS))
    if rotations < _FEWEST_ROTATIONS or _needs(tree, passes)[0] > _ANNEALING_MAY_GAIN * limits.maximum("options"):
        return tree
    return annealed(tree, rotations)


def _needs(tree: Tree, passes: int) -> tuple[int, int]:
    """The entries of the largest array, and the bytes of the passes."""
    entries = list(map(tree.entries, tree.scopes))
    each = _BYTES_AN_ENTRY * (2 if passes > ASKING else 1)  # the Hessian's products are complex
    largest, leaves = max(entries), sum(entries[: len(tree.leaves)])
    return largest, _BYTES_AN_OPTION * leaves + each * (sum(entries) + _WORKING_COPIES * largest)


class Dense:
    """A plan for dense tables. Each factor joins a leaf that has all its variables. The first leaf has none."""

    def __init__(self, elimination: Elimination, passes: int) -> None:
        self.elimination, self.passes, self.variables = elimination, passes, elimination.order.variables
        self.sizes = elimination.space.shape(self.variables)
        self.number = {variable: at for at, variable in enumerate(self.variables)}
        self.scopes: list[Scope] = [()]
        self.members: list[list[Factor]] = [[]]
        holding: dict[int, list[int]] = defaultdict(list)
        for factor in sorted(elimination.factors, key=lambda factor: -len(factor.scope)):
            scope = tuple(map(self.number.__getitem__, factor.scope))
            near = min(map(holding.__getitem__, scope), key=len, default=[0])
            leaf = next((leaf for leaf in near if all(map(self.scopes[leaf].__contains__, scope))), len(self.scopes))
            if leaf == len(self.scopes):
                self.scopes.append(scope)
                self.members.append([])
                for variable in scope:
                    holding[variable].append(leaf)
            self.members[leaf].append(factor)
        self.tree = paired(self.scopes, self.sizes)

    def build(self) -> Contraction:
        """The contraction, with the theory's weights as its prior."""
        tree = self.tree
        if self.elimination.order.rows > SMALL_ENOUGH:
            tree = improved(tree, self.passes)
        self._require(tree)
        elimination, schedule = self.elimination, scheduled(tree)
        tables = self._tables(schedule)
        log_size, log_prior, counts = self._filled(tables)
        assigned = Counter(name for name, _ in self.variables)
        contraction = Contraction(
            "factored",
            log_size,
            log_prior + counts @ elimination.theory.weights,
            counts,
            math.fsum(free_log_sizes(elimination.space.signature, elimination.fixed, assigned)),
            tables,
            elimination.fixed,
            schedule=schedule,
            variables=self.variables,
            listing=elimination.build,
        )
        # A question finds out by its own pass whether any world is left.
        if self.passes > ASKING and not contraction.possible.any():
            raise NoWorldError
        return contraction

    def _require(self, tree: Tree) -> None:
        """Refuse a tree that is past a limit, and say what causes it."""
        (largest, memory), width = _needs(tree, self.passes), self.elimination.order.width
        if largest > limits.maximum("options") or memory > limits.maximum("memory"):
            clique = [self.variables[number] for number in max(tree.scopes, key=tree.entries)]
            what = f"the factored plan has width {width} and needs"
            refuse(what, largest, "options in one table", memory, culprits(clique, self.elimination.factors))

    def _tables(self, schedule: Schedule) -> tuple[Table, ...]:
        tables = []
        for scope, options in zip(schedule.scopes, schedule.entries, strict=True):
            columns = grid(tuple(map(self.sizes.__getitem__, scope)))
            tables.append(Table(options, tuple(map(self.variables.__getitem__, scope)), columns, len(scope)))
        return tuple(tables)

    def _filled(self, tables: Sequence[Table]) -> tuple[Floats, Floats, csr_array]:
        """The log sizes, the log weights of the potentials, and the increments of all options."""
        size, signature = tables[-1].options.stop, self.elimination.space.signature
        log_size, log_prior = np.zeros(size), np.zeros(size)
        options, roles, increments = [np.zeros(0, int)], [], [np.zeros(0)]
        for at, (table, factors) in enumerate(zip(tables, self.members, strict=False)):
            if not at % 256:
                limits.checkpoint("building table %d of %d", at + 1, len(tables))
            for factor in factors:
                if isinstance(factor.source, np.ndarray) and factor.scope == table.variables:
                    values: Any = factor.source.ravel()
                else:
                    values = factor.values(table.column, table.columns.shape[1], signature)
                if factor.role == WEIGHT:
                    log_prior[table.options] += values
                elif factor.role == FORBIDDEN:
                    log_size[table.options][values != 0] = -np.inf
                else:
                    (found,) = (values := np.atleast_1d(values)).nonzero()
                    options.append(found + table.options.start)
                    increments.append(values[found])
                    roles.append(factor.role)
        null = log_prior == -np.inf
        log_size[null], log_prior[null] = -np.inf, 0
        places = np.concatenate(options), np.repeat(np.array(roles, int), list(map(len, options[1:])))
        shape = size, len(self.elimination.theory.counts)
        return (
            log_size,
            log_prior,
            csr_array((np.concatenate(increments), places), shape) if roles else csr_array(shape),
        )
