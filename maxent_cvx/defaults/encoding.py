"""Ground defaults as the clauses of one incremental SAT solver."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pysat.solvers import Minisat22

from maxent_cvx import limits
from maxent_cvx.logic.evaluation import span
from maxent_cvx.logic.formulas import And, Compound, Formula, Leaf, Not, Or, Truth, Variable, Xor
from maxent_cvx.logic.grounding import cap
from maxent_cvx.logic.signature import Signature
from maxent_cvx.logic.worlds import Worlds

TOP = 1
"""The literal that is always true."""

Default = tuple[Formula, Formula]
"""A ground premise and conclusion."""

_FIRST_KEPT = 2  # the literal of the first default, after `TOP`
_SPARE_LITERALS = 1000
_CONFLICTS_PER_CALL = 2000  # between two looks at the clock


class Encoding:
    """Literals for formulas, and for each default i: ``kept[i]`` (not falsified) and ``verified[i]``.

    Each literal is equivalent to its formula, so clauses added for one query never constrain another.
    """

    def __init__(self, signature: Signature, defaults: Sequence[Default]) -> None:
        self.signature = signature
        self.defaults = defaults
        self.size = len(defaults)
        self.kept = list(range(_FIRST_KEPT, _FIRST_KEPT + self.size))
        self.verified = [literal + self.size for literal in self.kept]
        self.top = TOP + 2 * self.size
        self.calls = 0
        self._clauses = [[TOP]]
        self._literals: dict[Any, int] = {}
        self._values: dict[Variable, list[int]] = {}
        self._solver, self._sent = Minisat22(), 0
        for kept, verified, default in zip(self.kept, self.verified, defaults, strict=True):
            premise, conclusion = map(self.literal, default)
            self._define(-kept, (premise, -conclusion))
            self._define(verified, (premise, conclusion))
        self.settle()

    def settle(self) -> None:
        """Make all that has been encoded permanent."""
        self._settled = self.top, len(self._clauses), dict(self._literals), dict(self._values)

    def sweep(self) -> None:
        """Drop the leftovers of earlier queries once they slow the solver. Their literals become invalid."""
        top, clauses, literals, values = self._settled
        if self.top > 2 * top + _SPARE_LITERALS:
            del self._clauses[clauses:]
            self.top, self._literals, self._values = top, dict(literals), dict(values)
            self._solver, self._sent = Minisat22(), 0

    def fresh(self) -> int:
        self.top += 1
        return self.top

    def add(self, *clauses: list[int]) -> None:
        self._clauses += clauses

    def literal(self, formula: Formula) -> int:
        """The literal of a formula that `Grounder.ground` returned."""
        if not isinstance(formula, Compound):
            if isinstance(formula, Truth):
                return TOP if formula.value else -TOP
            return self._literals.get(formula) or self._atom(formula)  # type: ignore[arg-type]
        operands = [self.literal(operand) for operand in formula.operands]
        if isinstance(formula, Not):
            return -operands[0]
        if isinstance(formula, And):
            return self.all(operands)
        if isinstance(formula, Or):
            return self.any(operands)
        if isinstance(formula, Xor):
            return self.all([self.any(operands), -self.all(operands)])
        return self._between(*span(formula), operands)

    def sides(self, query: Default) -> tuple[list[int], list[int]]:
        """The assumptions that a world verifies the query, and that it falsifies it."""
        premise, conclusion = map(self.literal, query)
        return [premise, conclusion], [premise, -conclusion]

    def all(self, literals: Iterable[int]) -> int:
        """The literal of a conjunction."""
        inputs = tuple(sorted(literals))
        if len(inputs) < 2:
            return inputs[0] if inputs else TOP
        if inputs not in self._literals:
            self._literals[inputs] = self.fresh()
            self._define(self.top, inputs)
        return self._literals[inputs]

    def any(self, literals: Iterable[int]) -> int:
        """The literal of a disjunction."""
        return -self.all([-literal for literal in literals])

    def _define(self, gate: int, inputs: Sequence[int]) -> None:
        self._clauses += [[-gate, literal] for literal in inputs]
        self._clauses.append([gate, *[-literal for literal in inputs]])

    def _between(self, least: int, most: int, literals: list[int]) -> int:
        """The literal that from `least` to `most` of some are true, by a counter that stops at its cap."""
        highest = cap(least, most, len(literals))
        limits.require("instances", highest * len(literals) / 2, "counting the true parts of a formula takes {} steps")
        reached: list[int] = []  # at position i: more than i of the literals so far are true
        for literal in literals:
            raised = [literal, *(self.all([lower, literal]) for lower in reached[: highest - 1])]
            reached = [self.any([*reached[at : at + 1], new]) for at, new in enumerate(raised)]
        at_least = [TOP, *reached, -TOP]
        return self.all([at_least[least], -at_least[min(most, highest) + 1]])

    def _atom(self, leaf: Leaf) -> int:
        variable, predicate = leaf.variable, self.signature.predicates[leaf.name]
        if variable not in self._values:
            if predicate.values is None:
                true = self.fresh()
                self._values[variable] = [-true, true]
            else:
                limits.require("instances", predicate.size, f"'{leaf.name}' has {{}} values")
                self._values[variable] = [self.fresh() for _ in range(predicate.size)]
                self.add([self._between(1, 1, self._values[variable])])
        values = enumerate(self._values[variable])
        self._literals[leaf] = self.any([value for position, value in values if self.signature.holds(leaf, position)])
        return self._literals[leaf]

    def possible(self, assumptions: list[int], prefer: Sequence[int] = ()) -> bool:
        """Whether some world makes all the assumptions true. The search tries the literals of `prefer` first."""
        solver = self._solver
        for clause in self._clauses[self._sent :]:
            solver.add_clause(clause)
        self._sent = len(self._clauses)
        if prefer:
            solver.set_phases(prefer)
        while True:
            self.calls += 1
            limits.checkpoint("searching for worlds: %d SAT calls", self.calls)
            limits.require("sat_calls", self.calls, "the search needs at least {} calls to the SAT solver")
            solver.conf_budget(_CONFLICTS_PER_CALL)
            # Expecting an interrupt releases the interpreter's lock, and leaves Ctrl-C to Python.
            if (found := solver.solve_limited(assumptions, expect_interrupt=True)) is not None:
                return bool(found)

    def core(self) -> list[int]:
        """After a failed search, assumptions that cannot hold together."""
        return self._solver.get_core() or []

    def model(self) -> list[int]:
        """After a successful search, the world found: the true literal of variable v stands at v − 1."""
        return self._solver.get_model()  # type: ignore[no-any-return]

    def falsified(self) -> frozenset[int]:
        """After a successful search, the defaults that the world falsifies."""
        return frozenset([-literal - _FIRST_KEPT for literal in self.model()[1 : 1 + self.size] if literal < 0])

    def keeping(self, defaults: Iterable[int]) -> list[int]:
        """The assumptions that none of these defaults is falsified."""
        return [default + _FIRST_KEPT for default in defaults]

    def falsifiable_alone(self, default: int, among: Iterable[int]) -> bool:
        """Whether some world falsifies this default and no other of those."""
        return self.possible([-self.kept[default], *self.keeping([other for other in among if other != default])])

    def blamed(self) -> set[int]:
        """After a failed search, the defaults whose keeping is part of the reason."""
        return {literal - _FIRST_KEPT for literal in self.core() if 0 <= literal - _FIRST_KEPT < self.size}

    def worlds(self, models: Sequence[NDArray[np.bool_]]) -> Worlds:
        """Models, as arrays of truth values, as worlds. An atom that no clause mentions takes its first value."""
        table = np.zeros((len(models), self.top + 1), bool)
        for row, model in zip(table, models, strict=True):
            row[1 : 1 + len(model)] = model
        listed = {
            variable: np.argmax([table[:, abs(literal)] == (literal > 0) for literal in literals], axis=0)
            for variable, literals in self._values.items()
        }
        return Worlds(self.signature, len(models), listed)
