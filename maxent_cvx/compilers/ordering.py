"""An elimination order: by least fill, kept in a heap, or for a large thin graph by one breadth-first search."""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from maxent_cvx import limits
from maxent_cvx.compilers.factors import Space
from maxent_cvx.compilers.scopes import Placement, Scopes
from maxent_cvx.logic.formulas import Variable

_HUB = 48  # with more neighbours than this, counting the fill is not worth its cost
_ROWS_A_TRY = 2000  # what one more try costs for each variable, in rows of tables
_MOST_TRIES, _MOST_ELIMINATED = 40, 8000  # the second counts the variables of all tries
_MANY_VARIABLES = 1500  # fewer are ordered by least fill sooner than SciPy's graphs are imported
_THIN_ROWS, _THIN_WIDTH = 32, 10  # with no more rows for each variable, least fill costs more than it saves
_MOST_NEIGHBOURS = 4096  # SciPy sorts those of a variable in quadratic time


class TooWideError(Exception):
    """Every variable that is left has more neighbours than a table can hold. `clique` is the smallest such set."""

    def __init__(self, clique: Collection[Variable]) -> None:
        self.clique = clique


class Order(NamedTuple):
    """An order of elimination, and where it places the scopes. Its tables have so many `rows` in all.

    It is `thin` if they are thousands, and small.
    """

    rows: int
    width: int
    placement: Placement
    thin: bool = False

    @property
    def variables(self) -> list[Variable]:
        return self.placement.variables[: self.placement.end]


def elimination_order(scopes: Scopes, space: Space, widest: int, effort: float = 1.0) -> Order:
    """An order for the variables that are to be eliminated. With no `effort`, there is one try."""
    names, count = scopes.variables, scopes.eliminated
    if len(names) == count >= _MANY_VARIABLES and (thin := _thin_order(scopes, space, widest)):
        return thin
    graph: list[set[int]] = [set() for _ in names]
    for members in scopes.distinct():
        for member in members:
            graph[member].update(members)
    for member, neighbours in enumerate(graph):
        neighbours.discard(member)
    sizes = space.shape(names)
    rows, width, order = _greedy(graph, names, sizes, range(count), widest)
    # Ties decide much, so large tables pay for further tries that break them otherwise.
    shuffler, tries = random.Random(0), 1
    while effort and rows > tries * _ROWS_A_TRY * count / effort and tries < min(_MOST_TRIES, _MOST_ELIMINATED / count):
        tries += 1
        ranks = shuffler.sample(range(count), count)
        with suppress(TooWideError):
            rows, width, order = min((rows, width, order), _greedy(graph, names, sizes, ranks, widest, tries % 2 == 0))
    return Order(rows, width, Placement(scopes, order))


def _thin_order(scopes: Scopes, space: Space, widest: int) -> Order | None:
    """All variables at once, from the ends of the graph inwards; None unless that leaves only small tables."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    graph = scopes.graph()
    if np.diff(graph.indptr).max() > _MOST_NEIGHBOURS:
        return None
    placement = Placement(scopes, reverse_cuthill_mckee(graph, symmetric_mode=True).tolist())
    sizes, rows, width = space.shape(placement.variables), 0, 0
    for size, separator in zip(sizes, placement.separators(), strict=False):
        rows += size * math.prod(map(sizes.__getitem__, separator))
        width = max(width, len(separator))
        if rows > _THIN_ROWS * len(sizes) or width > min(widest, _THIN_WIDTH):
            return None
    return Order(rows, width, placement, thin=True)


def _greedy(
    start: list[set[int]],
    names: list[Variable],
    sizes: tuple[int, ...],
    ranks: Sequence[int],
    widest: int,
    weighted: bool = False,
) -> tuple[int, int, list[int]]:
    """The rows of all tables, the width, and the order. If `weighted`, an edge costs its ends' sizes multiplied."""
    weighted &= len(set(sizes)) > 1
    size = sizes.__getitem__
    graph = [set(neighbours) for neighbours in start]

    def score(member: int) -> tuple[float, int, int, int]:
        neighbours = graph[member]
        degree = len(neighbours)
        if degree > _HUB:
            return math.inf, degree, ranks[member], member
        if weighted:
            missing = [size(other) * (sum(map(size, neighbours - graph[other])) - size(other)) for other in neighbours]
            return sum(missing), degree, ranks[member], member
        fill = degree * (degree - 1) - sum(map(len, map(neighbours.intersection, map(graph.__getitem__, neighbours))))
        return fill, degree, ranks[member], member

    scores = {member: score(member) for member in range(len(ranks))}
    heap = sorted(scores.values())
    rows, width, order = 0, 0, []
    while scores:
        best = heapq.heappop(heap)
        member = best[-1]
        if scores.get(member) != best:
            continue
        del scores[member]
        neighbours = graph[member]
        if len(neighbours) > widest:
            raise TooWideError([names[other] for other in (member, *neighbours)])
        order.append(member)
        width = max(width, len(neighbours))
        if not len(order) % 4096:
            limits.checkpoint("ordering atoms: %d of %d", len(order), len(ranks))
        rows += sizes[member] * math.prod(map(size, neighbours))
        changed = set(neighbours)
        for other in neighbours:
            graph[other].discard(member)
            if best[0]:
                added = neighbours - graph[other] - {other}
                if len(neighbours) <= _HUB:
                    changed.update(*[graph[other] & graph[new] for new in added])
                graph[other] |= added
        for other in changed:
            if other in scores and (rescored := score(other)) != scores[other]:
                scores[other] = rescored
                heapq.heappush(heap, rescored)
    return rows, width, order
