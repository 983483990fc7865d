"""Boxes of instance probabilities xᵢ and premise masses dᵢ, and McCormick's envelopes of xᵢ = vᵢ/dᵢ on them.

For xᵢ in [l, u] and dᵢ in [a, b]:  l + (v − l·d)/b,  u + (v − u·d)/a  ≤  xᵢ  ≤  l + (v − l·d)/a,  u + (v − u·d)/b.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.averaging.cases import Case
from maxent_cvx.solvers.tolerances import SMALLEST

_OUTWARD = 1e-12  # every end of a box is rounded outward by this
_LEAST_MASS = 1e-4  # an envelope that divides by less is too steep to be of use
_NO_MASS = 1e-100  # a lighter premise bounds nothing
_VIOLATED = 1e-9  # by which a cut must be missed, to be added
_PRICE_FLOOR = 0.2  # each rule gets this share of the highest price on top of its own
_WIDTH_AS_SLACK = 0.02  # so that a wide side is split even where its envelopes are tight
_OFF_CERTAINTY = 1e-14  # keeps the logarithms of a divergence finite, and allows for their rounding
_NEAR_ONE = 1e-9  # a ball that reaches within ten times this of 1 is taken to reach it
_UNBOUNDED_MARGIN = 1e-6  # a radius this near to the divergence of certainty bounds nothing
_BALL_STEPS = 3


class Cut(NamedTuple):
    """A rule's sum of upper envelopes must reach its target (`sign` 1), or that of lower ones stay below it (−1).

    Each envelope has two pieces, and `steep` says for each instance whether the cut takes the one that divides by a.
    """

    rule: int
    sign: int
    steep: bytes


class Instances:
    """The possible instances of a case's rules. Each rule's probabilities have a sum from `least` to `most`."""

    def __init__(self, case: Case, chains: Sequence[Ints] = ()) -> None:
        system = case.system
        rules = np.repeat(np.arange(len(system.readings)), [len(reading.parts) for reading in system.readings])
        self.case, kept = case, case.possible[system.pairs]
        self.pairs, self.rules = system.pairs[kept], rules[kept]
        self.members: Floats = (self.rules == np.arange(len(system.readings))[:, None]).astype(float)
        bounds = np.array([reading.rule.bounds for reading in system.readings], float)
        self.least, self.most = bounds.T * self.members.sum(axis=1)
        self.chains = [np.searchsorted(self.pairs, chain) for chain in chains if case.possible[chain].all()]
        self.verifying, falsifying = np.eye(system.size)[[2 * self.pairs, 2 * self.pairs + 1]]
        self.supposing = self.verifying + falsifying

    @property
    def free(self) -> int:
        """The number of probabilities that the sums leave free."""
        return len(self.pairs) - int(np.sum((self.least == self.most) & self.members.any(axis=1)))

    @cached_property
    def twins(self) -> Ints:
        """A label for each probability, then for each complement. *Twins*, which are one ratio, share theirs."""
        columns = self.case.engine.counts[:, np.concatenate([2 * self.pairs, 2 * self.pairs + 1])].T.tocsr()
        keys = [(row.indices.tobytes(), row.data.tobytes()) for row in columns]
        ratios = list(zip(keys, keys[len(self.pairs) :] + keys[: len(self.pairs)], strict=True))
        return np.array([ratios.index(ratio) for ratio in ratios], int)

    def premises(self, expected: Floats) -> Floats:
        return self.supposing @ expected  # type: ignore[no-any-return]

    def whole(self) -> Box | None:
        verified, falsified = self.case.engine.occurring.reshape(-1, 2)[self.pairs].T
        return Box(
            self,
            np.where(falsified, 0.0, 1.0),
            np.where(verified, 1.0, 0.0),
            np.zeros(len(verified)),
            np.ones(len(verified)),
        ).tightened()


@dataclass(frozen=True, eq=False)
class Box:
    """Probabilities from `lower` to `upper`, and masses of premises from `lightest` to `heaviest`."""

    instances: Instances
    lower: Floats
    upper: Floats
    lightest: Floats
    heaviest: Floats

    def tightened(self) -> Box | None:
        """What the sums, the twins and the order of interchangeable instances leave of the box."""
        instances, lower, upper = self.instances, self.lower, self.upper
        highest = np.zeros(2 * len(lower))
        np.maximum.at(highest, instances.twins, np.concatenate([lower, 1 - upper]))
        floors, complements = highest[instances.twins].reshape(2, -1)
        lower, upper = np.maximum(lower, floors - _OUTWARD), np.minimum(upper, 1 - complements + _OUTWARD)
        for chain in instances.chains:
            lower[chain] = np.maximum.accumulate(lower[chain])
            upper[chain] = np.minimum.accumulate(upper[chain][::-1])[::-1]
        spare = (instances.members @ upper - instances.least)[instances.rules] + _OUTWARD
        room = (instances.most - instances.members @ lower)[instances.rules] + _OUTWARD
        lower, upper = np.maximum(lower, upper - spare), np.minimum(upper, lower + room)
        if np.any(lower > upper) or np.any(self.lightest > self.heaviest):
            return None
        return replace(self, lower=lower, upper=upper)

    def within(self, expected: Floats, divergence: float) -> Box | None:
        """The part of the box that a distribution can reach within this relative entropy of one with these counts."""
        masses, verified = self.instances.premises(expected), self.instances.verifying @ expected
        lightest, heaviest = _ball(masses, np.full(len(masses), divergence))
        lightest, heaviest = np.maximum(self.lightest, lightest), np.minimum(self.heaviest, heaviest)
        # By the chain rule, the divergence of a conditional probability counts with the mass of its premise.
        radii = np.where(masses > _NO_MASS, divergence / np.maximum(lightest, _NO_MASS), 1 / _NO_MASS)
        lower, upper = _ball(verified / np.maximum(masses, SMALLEST), radii)
        return Box(
            self.instances, np.maximum(self.lower, lower), np.minimum(self.upper, upper), lightest, heaviest
        ).tightened()

    @cached_property
    def sides(self) -> tuple[Floats, Floats]:
        """The rows v − l·d and u·d − v."""
        verifying, supposing = self.instances.verifying, self.instances.supposing
        return verifying - self.lower[:, None] * supposing, self.upper[:, None] * supposing - verifying

    def _envelope(self, sign: int, steep: Ints) -> tuple[Floats, Floats]:
        """Rows and offsets that are at least sign · xᵢ."""
        steep = steep & (self.lightest > _LEAST_MASS)
        mass, from_lower = np.where(steep, self.lightest, np.maximum(self.heaviest, _LEAST_MASS)), steep == (sign > 0)
        rows = np.where(from_lower[:, None], self.sides[0], -self.sides[1]) / mass[:, None]
        return sign * rows, sign * np.where(from_lower, self.lower, self.upper)

    def rows(self, cuts: Sequence[Cut]) -> tuple[Floats, Floats]:
        """A matrix and offsets whose rows are at least 0 for every model in the box: its own sides, then the cuts."""
        instances = self.instances
        matrix = [*self.sides, instances.supposing, -instances.supposing]
        offsets = [np.zeros(2 * len(self.lower)), -self.lightest, self.heaviest]
        for cut in cuts:
            rows, constants = self._envelope(cut.sign, np.frombuffer(cut.steep, bool))
            members = instances.members[cut.rule : cut.rule + 1]
            matrix.append(members @ rows)
            offsets.append(members @ constants - self._target(cut.sign)[cut.rule])
        return np.concatenate(matrix), np.concatenate(offsets)

    def _target(self, sign: int) -> Floats:
        return (self.instances.least if sign > 0 else -self.instances.most) - _OUTWARD  # type: ignore[no-any-return]

    def _pieces(self, sign: int, expected: Floats) -> tuple[Floats, Floats]:
        """The values of the flat and the steep piece of each envelope."""
        above, below = (side @ expected for side in self.sides)
        if sign > 0:
            ends, far, near = (self.upper, self.lower), below, above
        else:
            ends, far, near = (-self.lower, -self.upper), above, below
        steep = np.where(self.lightest > _LEAST_MASS, ends[1] + near / np.maximum(self.lightest, _LEAST_MASS), np.inf)
        return ends[0] - far / np.maximum(self.heaviest, _LEAST_MASS), steep

    def violated(self, expected: Floats) -> Iterator[Cut]:
        """For each rule, the cut that these expected counts violate most, if any."""
        members = self.instances.members
        for sign in (1, -1):
            flat, steep = self._pieces(sign, expected)
            for rule in np.flatnonzero(members @ np.minimum(flat, steep) < self._target(sign) - _VIOLATED).tolist():
                yield Cut(rule, sign, ((steep < flat) & (members[rule] > 0)).tobytes())

    def halves(self, expected: Floats, prices: Floats) -> list[Box]:
        """Split where the envelopes' slack is worth the most."""
        slack = sum(np.minimum(*self._pieces(sign, expected)) for sign in (1, -1))
        widths = self.upper - self.lower
        # A rule that has no price yet must get its turn: splitting may be what gives it one.
        prices = prices + _PRICE_FLOOR * prices.max()
        at = int(np.argmax(prices[self.instances.rules] * (np.maximum(slack, 0) + _WIDTH_AS_SLACK * widths)))
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[at] = upper[at] = (lower[at] + upper[at]) / 2
        halves = replace(self, lower=lower).tightened(), replace(self, upper=upper).tightened()
        return [half for half in halves if half]


def _ball(centres: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Bounds on the probabilities q with kl(q‖centre) ≤ radius."""
    centres = np.clip(np.concatenate([centres, 1 - centres]), _OFF_CERTAINTY, 1 - _OFF_CERTAINTY)
    radii = np.concatenate([radii, radii])
    bounded = -np.log(centres) > radii + _UNBOUNDED_MARGIN
    centres = np.where(bounded, centres, 0.5)
    # Pinsker's inequality gives an outer start, and Newton's method on a convex function stays outside.
    reach = np.minimum(centres + np.sqrt(radii / 2) + _OUTWARD, 1 - _NEAR_ONE)
    for _ in range(_BALL_STEPS):
        up, down = np.log(reach / centres), np.log((1 - reach) / (1 - centres))
        excess = np.maximum(reach * up + (1 - reach) * down - radii - _OFF_CERTAINTY, 0)
        reach -= excess / np.maximum(up - down, _OUTWARD)
    reach = np.where(bounded & (reach < 1 - 10 * _NEAR_ONE), reach + _OUTWARD, 1.0)
    return 1 - reach[len(reach) // 2 :], reach[: len(reach) // 2]
