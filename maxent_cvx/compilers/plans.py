"""A plan is a tree of buckets. Its size is known before anything is built."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx import limits
from maxent_cvx.circuits.circuit import Circuit, Group, Table
from maxent_cvx.circuits.support import restricted, with_theory
from maxent_cvx.circuits.theory import NoWorldError, Theory
from maxent_cvx.compilers.alike import plain_block, plain_increments
from maxent_cvx.compilers.buckets import Block, Bucket, Entries
from maxent_cvx.compilers.closure import known_counts
from maxent_cvx.compilers.factors import Factor, Space
from maxent_cvx.compilers.memory import bytes_an_option
from maxent_cvx.errors import TooLargeError
from maxent_cvx.logic.formulas import Variable
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import Feature

SMALL_ENOUGH = 20_000  # options: looking for a smaller plan would cost more than it could save
_READABLE_ROWS = 2**16  # a larger table forgets its separator's values, which only speed up queries
_GAMBLE = 64  # where only hard formulas can keep a plan small, their rows count so many times, for a quick refusal


class CountsTooLargeError(TooLargeError):
    """A refusal that knows the counts that cause it, the worst first."""

    def __init__(self, message: str, counts: Iterable[Feature]) -> None:
        super().__init__(message)
        self.counts = list(counts)


def culprits(clique: Collection[Variable], factors: Iterable[Factor]) -> list[Feature]:
    """The counts that tie the most variables of a clique together."""
    members = set(clique)
    ties: Counter[Any] = Counter()
    for factor in factors:
        ties[factor.origin] += max(0, len(members.intersection(factor.scope)) - 1)
    return [origin for origin, weight in ties.most_common() if weight and origin is not None]


def refuse(what: str, size: float, unit: str, memory: float, counts: Iterable[Feature]) -> None:
    """Raise for the limit `options` or `memory`, whichever a plan is past. `what` starts the message."""
    try:
        limits.require("options", size, f"{what} {{}} {unit}")
        limits.require("memory", memory, f"{what} {{}} bytes")
    except TooLargeError as error:
        raise CountsTooLargeError(str(error), counts) from None


def free_log_sizes(signature: Signature, fixed: Mapping[Variable, int], assigned: Counter[str]) -> Iterator[float]:
    """For each predicate, the log size of its variables that are neither fixed nor among the so many `assigned`."""
    known = known_counts(fixed, signature)
    for name, predicate in signature.predicates.items():
        yield (math.prod(signature.shape(name)) - known[name] - assigned[name]) * math.log(predicate.size)


@dataclass(frozen=True, eq=False)
class Plan:
    formulation: str
    theory: Theory
    space: Space
    root: Bucket
    fixed: Mapping[Variable, int] = field(default_factory=dict)
    groups: tuple[Group, ...] = ()

    @cached_property
    def copies(self) -> dict[Bucket, int]:
        """How often a world passes through each bucket, children first."""
        entries = [(self.root, 1)]
        for bucket, copies in entries:
            entries += [(child, copies * multiplicity) for child, multiplicity in bucket.children]
        return dict(reversed(entries))

    @cached_property
    def size(self) -> int:
        """At most so many options."""
        return sum(bucket.size(self.space) for bucket in self.copies)

    @cached_property
    def _largest(self) -> Bucket:
        return max(self.copies, key=lambda bucket: bucket.size(self.space))

    @property
    def width(self) -> int:
        return max(0, len(self._largest.scope) - 1)

    @cached_property
    def _bytes_an_option(self) -> dict[Bucket, float]:
        return {bucket: bytes_an_option(bucket, self.space) for bucket in self.copies}

    @cached_property
    def memory(self) -> float:
        """About so many bytes to build and solve, or fewer where hard formulas thin the tables."""
        return sum(bucket.size(self.space) * each for bucket, each in self._bytes_an_option.items())

    def require(self, size: float, memory: float = 0) -> None:
        """Refuse a number of options, or of bytes, that is past its limit, and say what causes it."""
        if self.formulation == "worlds":
            limits.require("worlds", size, "listing the worlds takes {} rows; the formulation 'auto' may need fewer")
            limits.require_memory(memory, "listing the worlds")
        elif size > limits.maximum("options") or memory > limits.maximum("memory"):
            width = f"has width {self.width} and " if self.formulation == "factored" else ""
            factors = [factor for bucket in self.copies for factor in bucket.factors + bucket.hard]
            what = f"the {self.formulation} circuit {width}needs"
            refuse(what, size, "options", memory, culprits(self._largest.scope, factors))

    def require_feasible(self) -> None:
        """Refuse the plan unless it is within the limit, or hard formulas may bring it there."""
        if self.size > limits.maximum("worlds" if self.formulation == "worlds" else "options"):
            untouched = 0
            for bucket in self.copies:
                touched = {variable for factor in bucket.hard for variable in factor.scope}
                untouched += bucket.size(self.space) // self.space.rows(touched)
            if untouched > limits.maximum("options"):
                self.require(self.size)

    def build(self) -> Circuit:
        """The circuit, with the theory's weights as its prior and its cuts made."""
        self.require_feasible()
        if not any(bucket.hard for bucket in self.copies):
            self.require(self.size, self.memory)
        blocks: dict[Bucket, Block] = {}
        plain = plain_increments(self.copies, self.space)
        gamble = self.formulation != "worlds" and self.size > limits.maximum("options")
        spent, price, taken = 0.0, 1, 0.0

        def require(rows: float) -> None:
            self.require(spent + price * rows, taken + self._bytes_an_option[bucket] * rows)

        for bucket in self.copies:
            if not len(blocks) % 64:
                limits.checkpoint("building table %d of %d", len(blocks) + 1, len(self.copies))
            price = _GAMBLE if gamble and bucket.hard else 1
            if bucket in plain and (block := plain_block(bucket, plain[bucket], blocks, self.space)):
                require(len(block.log_size))
                blocks[bucket] = block
            else:
                blocks[bucket] = bucket.tabulate(blocks, self.space, require)
            spent += price * len(blocks[bucket].log_size)
            taken += self._bytes_an_option[bucket] * len(blocks[bucket].log_size)
        if not len(blocks[self.root].log_size):
            raise NoWorldError
        sparse = self.size > sum(len(block.log_size) for block in blocks.values())
        circuit = self._assemble(list(blocks.values()))
        if sparse or self.groups:
            circuit = restricted(circuit, np.ones(circuit.option_count, bool))
        return with_theory(circuit, self.theory)

    def _offset(self, blocks: list[Block]) -> float:
        """The log size of the variables that nothing mentions, and what centring the repeated blocks takes out."""
        terms, covered = [], Counter[str]()
        for block in blocks:
            copies = self.copies[block.bucket]
            for name, _ in block.bucket.own:
                covered[name] += copies
            if copies > 1 and len(block.starts):
                centre = math.log(np.diff(block.starts, append=len(block.log_size)).max())
                block.log_size -= centre
                terms.append(copies * centre)
        return math.fsum([*terms, *free_log_sizes(self.space.signature, self.fixed, covered)])

    def _assemble(self, blocks: list[Block]) -> Circuit:
        offset = self._offset(blocks)
        blocks = [block for block in blocks if len(block.starts)]
        level: dict[Block, int] = {}
        for block in blocks:
            level[block] = 1 + max([level.get(child, -1) for child, _, _ in block.children], default=-1)
        layered = sorted(blocks, key=level.__getitem__)
        choices = [0, *accumulate(len(block.starts) for block in layered)]
        options = [0, *accumulate(len(block.log_size) for block in layered)]
        first_choice, first_option = (
            dict(zip(layered, choices, strict=False)),
            dict(zip(layered, options, strict=False)),
        )
        new_layers = [first_choice[later] for earlier, later in pairwise(layered) if level[earlier] != level[later]]
        counts = _matrix([entries for block in layered for entries in block.increments], len(self.theory.counts))
        children = _matrix([_child_entries(block, first_choice) for block in layered], choices[-1])
        return Circuit(
            self.formulation,
            starts=np.concatenate([*(block.starts + first_option[block] for block in layered), options[-1:]]),
            layer_starts=np.array([0, *new_layers, choices[-1]]),
            log_size=np.concatenate([block.log_size for block in layered]),
            log_prior=np.concatenate([block.log_prior for block in layered]),
            counts=counts,
            children=children,
            offset=offset,
            tables=tuple(_table(block, first_option[block]) for block in blocks),
            fixed=self.fixed,
            groups=self.groups,
        )


def _child_entries(block: Block, first_choice: Mapping[Block, int]) -> Entries:
    shape = (len(block.log_size), len(block.children))
    choices, multiplicities = np.empty(shape, np.int32), np.empty(shape)
    for at, (child, entered, multiplicity) in enumerate(block.children):
        choices[:, at], multiplicities[:, at] = entered + first_choice.get(child, 0), multiplicity
    if multiplicities.all():
        return np.full(shape[0], shape[1]), choices.ravel(), multiplicities.ravel()
    entered = multiplicities > 0
    return entered.sum(axis=1), choices[entered], multiplicities[entered]


def _matrix(parts: list[Entries], columns: int) -> csr_array:
    lengths, indices, data = zip(*parts, strict=True)
    pointers = np.concatenate([[0], *lengths])
    np.cumsum(pointers, out=pointers)
    narrow = pointers.astype(np.int32) if pointers[-1] < 2**31 else pointers
    return csr_array((np.concatenate(data, dtype=float), np.concatenate(indices), narrow), (len(pointers) - 1, columns))


def _table(block: Block, start: int) -> Table:
    bucket, rows = block.bucket, len(block.log_size)
    options = slice(start, start + rows)
    if rows > _READABLE_ROWS and bucket.separator and not bucket.plate:
        return Table(options, bucket.own, block.columns[len(bucket.separator) :].copy(), len(bucket.own))
    return Table(options, bucket.scope, block.columns, len(bucket.own), bucket.plate)
