"""Branch and bound for the averaging semantics, on the instance probabilities xᵢ.

On a box, McCormick's envelopes relax vᵢ = xᵢ·dᵢ to linear rows, so each node is a convex entropy program. Its bound is
the dual value at the solver's multipliers, which holds however inexact they are. A model P in the box has
KL(P‖P*) ≤ bound − H(P) for the node's own P*, which shrinks the box around P*.
"""

from __future__ import annotations

import heapq
import itertools
import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Floats
from maxent_cvx.averaging.cases import Case, Iterate
from maxent_cvx.averaging.corners import Expansion
from maxent_cvx.averaging.envelopes import Box, Cut, Instances
from maxent_cvx.averaging.search import Search
from maxent_cvx.averaging.subproblem import Solution, Subproblem
from maxent_cvx.averaging.system import premises
from maxent_cvx.errors import InconsistentError
from maxent_cvx.programs.system import Row, stating
from maxent_cvx.solvers.support.faces import smallest_face

_PENALTY = 1e6  # for missing a row
_MILD_PENALTY = (
    100.0  # an expansion may exclude all of a box that has models, and must then still give sane multipliers
)
_NODE_ACCURACY = 1e-5  # bounds hold whatever the accuracy, and hardly fall beyond this
_ROUNDS = 4  # of cuts, for one node
_EXPANSIONS = 3
_WORTH_A_ROUND = 0.2  # the share of a node's gap that the last round must have closed
_ROUNDING = 1e-9  # is added to each bound, for the errors of floats
_ROUNDING_OF_WEIGHTS = 1e-14  # and so is this share of the weights' size
_BELOW_ANY_ENTROPY = -0.01
_GAP_SHARE = 0.999  # keeps the final gap within the tolerance after rounding
_RARE_PREMISE = 1e-4  # below this, a box is tested for holding no model with that premise
_LEAST_PRICE = 1e-3
_BOX_GRID = 2**20  # a box's ends are rounded outward to multiples of its inverse, for exact arithmetic
_ANSWER_SECONDS, _ANSWER_SHARE = 0.5, 0.25  # of the time limit, what is kept for answering: the smaller


@dataclass(frozen=True, eq=False)
class Node:
    """The models of a case, with all its premises possible, in a box. Without a box: also those of the cases below."""

    bound: float
    case: Case
    box: Box | None = None
    # What its parent found, to start from.
    cuts: tuple[Cut, ...] = ()
    enveloped: Floats | None = None
    expanded: Floats | None = None
    masses: Floats | None = None


class BranchAndBound:
    """Best-first. Better maxima that it meets go into the search."""

    def __init__(self, search: Search, gap: float) -> None:
        self.search, self.gap, self.nodes = search, gap, 0
        self._queue: list[tuple[float, int, Node]] = []
        self._order, self._closed = itertools.count(), -math.inf
        self._survivals = 0
        self._cases = {search.root.key}
        self._push(Node(search.root.bound + _ROUNDING, search.root))

    @property
    def upper_bound(self) -> float:
        """No model has a higher entropy. It is −∞ once it is proved that there is no model."""
        return max(self.search.entropy, self._closed, -self._queue[0][0] if self._queue else -math.inf)

    @property
    def _floor(self) -> float:
        """An entropy that every model of interest exceeds."""
        return max(self.search.entropy, _BELOW_ANY_ENTROPY)

    @property
    def _cutoff(self) -> float:
        return self._floor + _GAP_SHARE * self.gap if self.search.best else self._floor

    def run(self, nodes: float) -> None:
        """Go on until the gap is closed, so many nodes are solved, or there is just enough time left to answer."""
        reserve = min(_ANSWER_SECONDS, _ANSWER_SHARE * limits.seconds_left())
        while (
            self._queue and self.upper_bound > self._cutoff and self.nodes < nodes and limits.seconds_left() > reserve
        ):
            limits.progress.info("branch and bound: %d nodes, gap %.1e", self.nodes, self.upper_bound - self._floor)
            node = heapq.heappop(self._queue)[2]
            self.nodes += 1
            for child in self._cases_of(node) if node.box is None else self._halves_of(node):
                self._push(child)

    def _push(self, node: Node) -> None:
        if node.bound > self._cutoff:
            heapq.heappush(self._queue, (-node.bound, next(self._order), node))
        elif node.bound > self._floor:
            self._closed = max(self._closed, node.bound)

    def _cases_of(self, node: Node) -> list[Node]:
        """Either all of the case's premises are possible, or one more vanishes."""
        case, pairs = node.case, node.case.system.pairs
        box = Instances(case, self.search.symmetry.chains() if case is self.search.root else []).whole()
        children = [replace(node, box=box)] if box else []
        for pair in pairs[case.possible[pairs]].tolist():
            if (below := case.without_premises([pair])) and below.key not in self._cases:
                self._cases.add(below.key)
                children.append(Node(below.bound + _ROUNDING, below))
        return children

    def _halves_of(self, node: Node) -> list[Node]:
        fresh = node.enveloped is None
        if node.masses is not None:
            node = self._by_corners(node)
        if node.bound <= self._cutoff:
            return [node]
        node, point = self._by_envelopes(node)
        if node.bound <= self._cutoff:
            return [node]
        box = node.box
        assert box is not None and node.enveloped is not None
        masses = box.instances.premises(point.expected)
        if masses.min(initial=1) < _RARE_PREMISE:
            # The exact test is dear, and a premise that has survived it is mostly just rare: test at 1, 2, 4, …
            self._survivals += 1
            if _is_power_of_two(self._survivals) and _kills_a_premise(box):
                self._survivals = 0
                return []
        if fresh or _is_power_of_two(self.nodes):
            self.search.climb(node.case, point.weights, f"node {self.nodes}")
        if not len(masses):  # only linear rules are left, so there is nothing to split
            self._closed = max(self._closed, node.bound)
            return []
        cuts = node.enveloped[len(node.enveloped) - len(node.cuts) :]
        prices: Any = np.bincount([cut.rule for cut in node.cuts], cuts, len(node.case.system.readings)) + _LEAST_PRICE
        node = replace(node, masses=masses if node.masses is None else node.masses)
        return [replace(node, box=half) for half in box.halves(point.expected, prices)]

    def _solved(self, case: Case, matrix: Floats, offsets: Floats, guess: Floats | None, penalty: float) -> Solution:
        """Maximise the entropy under the linear rules, with these further rows at least 0."""
        linear, own = case.system.linear, np.zeros(len(offsets))
        matrix = np.concatenate([case.system.coefficients, matrix]) * case.engine.occurring
        offsets = np.concatenate([np.zeros(len(linear.rows)), offsets])
        lower = np.concatenate([np.where(linear.inequalities, 0, -_PENALTY), own])
        upper = np.full(len(offsets), penalty)
        problem = Subproblem(
            case, np.zeros(matrix.shape[1]), matrix, offsets, lower, upper, _NODE_ACCURACY, self._floor - 1
        )
        guess = np.concatenate([case.multipliers, own]) if guess is None else guess
        solution = self.search.method(problem, guess)
        rounding = _ROUNDING + _ROUNDING_OF_WEIGHTS * float(np.sum(np.abs(solution.multipliers) @ np.abs(matrix)))
        return replace(solution, bound=solution.bound + rounding)

    def _by_envelopes(self, node: Node) -> tuple[Node, Iterate]:
        """Solve the node's program, adding the cuts that it violates and shrinking the box as the bound falls."""
        box, cuts, multipliers, bound = node.box, node.cuts, node.enveloped, node.bound
        for _ in range(_ROUNDS):
            assert box is not None
            solution = self._solved(node.case, *box.rows(cuts), multipliers, _PENALTY)
            progress, bound, expected = bound - solution.bound, min(bound, solution.bound), solution.point.expected
            if bound <= self._cutoff:
                break
            if (box := box.within(expected, solution.bound - self._floor)) is None:
                bound = -math.inf
                break
            fixed, own = np.split(solution.multipliers, [len(solution.multipliers) - len(cuts)])
            cuts = tuple(itertools.compress(cuts, own > 0))
            added = tuple(cut for cut in box.violated(expected) if cut not in cuts)
            cuts, multipliers = cuts + added, np.concatenate([fixed, own[own > 0], np.zeros(len(added))])
            if not added and progress < _WORTH_A_ROUND * (bound - self._floor):
                break
        return replace(node, bound=bound, box=box, cuts=cuts, enveloped=multipliers), solution.point

    def _by_corners(self, node: Node) -> Node:
        """Expand at the masses that the last solution had, until they settle or the bound is clearly too high."""
        box, masses, multipliers, bound = node.box, node.masses, node.expanded, node.bound
        assert box is not None and masses is not None
        for attempt in range(_EXPANSIONS):
            expansion = Expansion(box, masses)
            solution = self._solved(node.case, expansion.matrix, expansion.offsets, multipliers, _MILD_PENALTY)
            multipliers, point = solution.multipliers, solution.point
            bound = min(bound, solution.bound + expansion.excess(point.weights, multipliers))
            masses = box.instances.premises(point.expected)
            if bound <= self._cutoff or (solution.bound > self._cutoff and attempt):
                break
        return replace(node, bound=bound, expanded=multipliers, masses=masses)


def _is_power_of_two(number: int) -> bool:
    return number.bit_count() == 1


def _kills_a_premise(box: Box) -> bool:
    """Whether, in exact arithmetic, the box holds only distributions that belong to another case."""
    case, rows = box.instances.case, []
    for pair, lower, upper in zip(box.instances.pairs.tolist(), box.lower.tolist(), box.upper.tolist(), strict=True):
        both = 2 * pair, 2 * pair + 1
        low, high = (
            Fraction(math.floor(lower * _BOX_GRID), _BOX_GRID),
            Fraction(math.ceil(upper * _BOX_GRID), _BOX_GRID),
        )
        if low > 0:
            rows.append(Row(stating(low, *both), both, "lower"))
        if high < 1:
            rows.append(Row(stating(high, *both, sign=-1), both, "upper"))
    try:
        face = smallest_face(case.system.linear.with_rows(rows), case.face.circuit)
    except InconsistentError:
        return True
    return not premises(face.engine.occurring)[box.instances.pairs].all()
