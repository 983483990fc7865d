"""An elimination order by least fill, kept in a heap so that sparse graphs cost linear time."""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from maxent_cvx import limits
from maxent_cvx.compilers.factors import Space
from maxent_cvx.logic.formulas import Variable

_HUB = 48  # with more neighbours than this, counting the fill is not worth its cost
_ROWS_A_TRY = 2000  # what one more try costs for each variable, in rows of tables
_MOST_TRIES, _MOST_ELIMINATED = 40, 8000  # the second counts the variables of all tries


class TooWideError(Exception):
    """Every variable that is left has more neighbours than a table can hold. `clique` is the smallest such set."""

    def __init__(self, clique: Collection[Variable]) -> None:
        self.clique = clique


class Order(NamedTuple):
    """The variables in the order of their elimination. Their tables have so many `rows` in all."""

    rows: int
    width: int
    variables: list[Variable]


def elimination_order(
    scopes: Iterable[tuple[Variable, ...]],
    variables: Collection[Variable],
    space: Space,
    widest: int,
    effort: float = 1.0,
) -> Order:
    """An order for `variables`. Others that occur in the scopes stay to the end. With no `effort`, there is one try."""
    number = {variable: at for at, variable in enumerate(variables)}
    graph: list[set[int]] = [set() for _ in number]
    for scope in dict.fromkeys(scopes):
        members = {number.setdefault(variable, len(number)) for variable in scope}
        graph += [set() for _ in range(len(number) - len(graph))]
        for member in members:
            graph[member] |= members
    for member, neighbours in enumerate(graph):
        neighbours.discard(member)
    names, sizes = list(number), space.shape(number)
    rows, width, order = _greedy(graph, names, sizes, range(len(variables)), widest)
    # Ties decide much, so large tables pay for further tries that break them otherwise.
    shuffler, tries = random.Random(0), 1
    while (
        effort
        and rows > tries * _ROWS_A_TRY * len(variables) / effort
        and tries < min(_MOST_TRIES, _MOST_ELIMINATED / len(variables))
    ):
        tries += 1
        ranks = shuffler.sample(range(len(variables)), len(variables))
        with suppress(TooWideError):
            rows, width, order = min((rows, width, order), _greedy(graph, names, sizes, ranks, widest, tries % 2 == 0))
    return Order(rows, width, [names[member] for member in order])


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
