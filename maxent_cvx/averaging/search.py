"""The search for the highest maximum: seeded restarts, moves from the best so far, and cases of vanishing premises."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.averaging.cases import Case, Iterate
from maxent_cvx.averaging.polish import PROBE_MASS, Tangent, feasible, polish, restored
from maxent_cvx.averaging.steps import Step, convexify, raised
from maxent_cvx.averaging.subproblem import Method
from maxent_cvx.averaging.symmetry import Symmetry, same

_TIE = 1e-10  # entropies that differ by less are equal
_MOST_CASES, _LEAST_CASES = 60, 6
_MOST_MOVES, _LEAST_MOVES = 24, 6
_FEW_PAIRS = 16  # up to here the search is thorough; beyond, it spends about as much in all
_TRUST, _SETTLING_TRUST = 0.3, 0.01  # at the start of a climb from afar, and from a maximum
_PROMISING, _UNPROMISING = 4, 8  # by which the restarts are divided, in another case
_SPREADS = (1.0, 2.0, 3.0)  # of the random weights of restarts, in turn
_MOST_KINDS = 4  # whose individuals are made like each other
_EXTREMES = {"raised": (-1, -5), "lowered": (-5, -1)}  # the weights of V and F that push an instance to 1 or 0
_MODERATE_WEIGHT = 6
_TEMPERING, _MOST_TEMPERINGS, _LEAST_START = 0.7, 10, 1e-3  # a start leaves each premise that share of its mass
_FORCED = 1e-10  # an instance probability this near to 0 or 1 may be forced there
_KEY_DIGITS = 9


@dataclass(frozen=True, eq=False, repr=False)
class Climb:
    """One local search. `outcome` is "maximum", "infeasible", "vanishing" (a premise fades) or "stalled" at a model.

    `stationarity` is the entropy that one more convex step could gain, and `beside` that of the other components.
    """

    start: str
    outcome: str
    point: Iterate
    trace: tuple[Step, ...]
    stationarity: float = np.inf
    beside: float = 0.0

    @property
    def entropy(self) -> float:
        return self.point.entropy + self.beside

    def among_others(self, entropy: float) -> Climb:
        """The same climb with the entropies of a whole base, whose other components have this much."""
        return replace(self, trace=raised(self.trace, entropy), beside=entropy)

    def __repr__(self) -> str:
        return f"<Climb from {self.start}: {self.outcome}, entropy {self.entropy:.9g}, {len(self.trace) - 1} steps>"


class Search:
    """`runs` has every local search, and `best` the highest maxima, one of each set of mirror images."""

    def __init__(self, root: Case, symmetry: Symmetry, method: Method, tol: float, seed: int) -> None:
        self.root, self.symmetry, self.method, self.tol = root, symmetry, method, tol
        self.runs: list[Climb] = []
        self.best: list[Climb] = []
        self._images: list[Floats] = []
        self._random = np.random.default_rng(seed)
        self._effort = min(1.0, _FEW_PAIRS / len(root.system.pairs))

    @property
    def entropy(self) -> float:
        return self.best[0].entropy if self.best else -np.inf

    def climb(self, case: Case, weights: Floats, start: str, trust: float = _TRUST) -> Climb:
        """Search from one point, and keep what is found."""
        point, trace = Iterate(case, weights), []
        if not point.lost:
            trace.append(Step.to("start", point))
            point = restored(convexify(point, self.method, trust, trace), ~case.signed)
        if feasible(point):
            trace.append(Step.to("polish", point))
            point = polish(point, trace)
            gap = (tangent := Tangent(point)).gap
            outcome = "maximum" if gap <= self.tol and point.residual <= self.tol else "stalled"
            if tangent.holds_down_a_premise:
                outcome = "vanishing"
            run = Climb(start, outcome, point, tuple(trace), gap)
        else:
            run = Climb(start, "vanishing" if len(point.fading()) else "infeasible", point, tuple(trace))
        self.runs.append(run)
        if run.outcome == "maximum":
            self._keep(run)
        return run

    def _keep(self, run: Climb) -> None:
        tie = _TIE * max(1.0, run.entropy)
        if run.entropy > self.entropy + tie:
            self.best, self._images = [], []
        if run.entropy >= self.entropy - tie:
            image = self.symmetry.canonical(run.point.expected)
            if not any(same(image, known) for known in self._images):
                self.best.append(run)
                self._images.append(image)

    def explore(self, restarts: int) -> None:
        """After the first climb: restarts and moves, then the other cases from the highest bound down.

        It gives up once as many cases in a row as there are restarts have not beaten a maximum that it has.
        """
        self._restart(self.root, math.ceil(restarts * self._effort))
        self._improve(restarts)
        leader, fruitless = self.best[:1], 0
        for case in itertools.islice(self._cases(), max(_LEAST_CASES, round(_MOST_CASES * self._effort**2))):
            before = self.entropy
            first = self.climb(case, case.relaxed.weights, "the linear rules' model", trust=1.0)
            if self._curved(case):
                near = first.outcome != "maximum" or self.entropy - first.entropy < (case.bound - first.entropy) / 2
                self._restart(case, round(restarts * self._effort / (_PROMISING if near else _UNPROMISING)))
            fruitless = fruitless + 1 if self.best and self.entropy == before else 0
            if fruitless >= max(_LEAST_CASES, restarts):
                break
        if self.best[:1] != leader:
            self._improve(restarts)

    def _curved(self, case: Case) -> bool:
        """Whether some rule has several instances left."""
        return any(case.possible[r.counts.start // 2 : r.counts.stop // 2].sum() > 1 for r in case.system.readings)

    def _restart(self, case: Case, restarts: int) -> None:
        pairs = case.system.pairs
        for attempt in range(restarts):
            # A premise's mass and its conditional's odds vary independently; rare premises make extreme odds cheap.
            rarity, odds = self._random.standard_normal((2, len(pairs))) * _SPREADS[attempt % len(_SPREADS)]
            shift = np.zeros((case.system.size // 2, 2))
            shift[pairs] = np.column_stack([rarity + odds / 2, rarity - odds / 2])
            self.climb(case, case.relaxed.weights + _tempered(case, shift.ravel()), f"random point {attempt + 1}")

    def _improve(self, restarts: int) -> None:
        """Try the moves from the best maximum, and again from each better one."""
        leader = None
        while restarts and self.best and self.best[0] is not leader:
            leader = self.best[0]
            for name, weights in itertools.islice(
                self._moves(leader.point), max(_LEAST_MOVES, round(_MOST_MOVES * self._effort))
            ):
                self.climb(leader.point.case, weights, name)
                if self.best[0] is not leader:
                    break

    def _moves(self, point: Iterate) -> Iterator[tuple[str, Floats]]:
        """Make individuals like others of their class, and push single instances to the extremes."""
        symmetry, case = self.symmetry, point.case
        alike, pairs = symmetry.alike(point.expected), point.weights.reshape(-1, 2)
        for source, target in itertools.permutations(alike[:_MOST_KINDS], 2):
            if symmetry.class_of[source[0]] == symmetry.class_of[target[0]]:
                for many in sorted({1, max(1, len(source) // 6), max(1, len(source) // 2)}, reverse=True):
                    weights = pairs.copy()
                    for constant in source[:many]:
                        moved = symmetry.moved({constant: target[0], target[0]: constant}) or {}
                        own = symmetry.touching[constant]
                        weights[own] = pairs[[moved[pair] for pair in own]]
                    yield f"{many} like {source[0]} made like {target[0]}", weights.ravel()
        for pair in symmetry.representatives(case.system.pairs[case.possible[case.system.pairs]].tolist(), alike):
            for name, shift in _EXTREMES.items():
                weights = np.clip(pairs, -_MODERATE_WEIGHT, _MODERATE_WEIGHT)
                weights[pair] = shift
                yield f"{case.system.parts[pair]} {name}", weights.ravel()

    def _key(self, case: Case) -> bytes:
        """What a case shares with its mirror images."""
        return self.symmetry.canonical(case.relaxed.expected).round(_KEY_DIGITS).tobytes()

    def _cases(self) -> Iterator[Case]:
        """Cases that may hold a better model: those that a run drifted to, then the others by their bounds."""
        seen, order = {self._key(self.root)}, itertools.count()
        queue: list[tuple[bool, float, int, Case]] = []
        drifts: set[bytes] = set()

        def offer(case: Case | None, urgent: bool = False) -> None:
            if case and (key := self._key(case)) not in seen:
                seen.add(key)
                heapq.heappush(queue, (not urgent, -case.bound, next(order), case))

        pairs, case, read = self.root.system.pairs, self.root, 0
        for reading in self.root.system.readings:
            offer(case.without(range(reading.counts.start, reading.counts.stop)), urgent=not self.best)
        while True:
            for run in self.runs[read:]:
                gone = run.point.fading()
                if run.outcome == "vanishing" and (key := run.point.case.key + gone.tobytes()) not in drifts:
                    drifts.add(key)
                    offer(run.point.case.without_premises(gone), urgent=not self.best)
            read = len(self.runs)
            alike = self.symmetry.alike(case.relaxed.expected)
            for pair in self.symmetry.representatives(pairs[case.possible[pairs]].tolist(), alike)[:_MOST_MOVES]:
                offer(case.without_premises([pair]))
            while queue and queue[0][-1].bound < self.entropy - _TIE:
                heapq.heappop(queue)
            if not queue:
                return
            yield (case := heapq.heappop(queue)[-1])

    def settle(self) -> None:
        """Where the rules force an instance's probability to 0 or 1, take the worlds against it out of the support."""
        for at, run in enumerate(self.best):
            point = run.point
            tangent = Tangent(point)
            forced = [
                count for count in _faint(point) if tangent.holds_down([count], PROBE_MASS * point.premises[count // 2])
            ]
            if forced and (case := point.case.without(forced)):
                exact = Search(case, self.symmetry, self.method, self.tol, 0).climb(
                    case, point.weights, run.start, _SETTLING_TRUST
                )
                if exact.outcome == "maximum" and abs(exact.entropy - run.entropy) <= self.tol:
                    self.best[at] = Climb(
                        run.start, "maximum", exact.point, run.trace + exact.trace[1:], exact.stationarity
                    )

    @property
    def beyond(self) -> Climb | None:
        """The highest run that stayed among the models, got above the best maximum, and found none itself."""
        higher = [run for run in self.runs if run.stationarity < np.inf and run.entropy > self.entropy + self.tol]
        return max(higher, key=lambda run: run.entropy, default=None)


def _tempered(case: Case, shift: Floats) -> Floats:
    """A shift of the weights, scaled down until it leaves every premise some mass: many instances may share an atom."""
    for _ in range(_MOST_TEMPERINGS):
        if np.all(Iterate(case, case.relaxed.weights + shift).premises >= _LEAST_START * case.relaxed.premises):
            break
        shift = _TEMPERING * shift
    return shift


def _faint(point: Iterate) -> list[int]:
    rare = point.case.engine.occurring & (point.expected < _FORCED * np.repeat(point.premises, 2))
    return [count for count in np.flatnonzero(rare).tolist() if count >= 2 * point.case.system.pairs[0]]
