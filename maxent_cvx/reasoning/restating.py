"""A program again, with other numbers in its rules or with further counts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import InputError
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.logic.worlds import Feature
from maxent_cvx.programs.system import System
from maxent_cvx.reasoning.model import Model
from maxent_cvx.reasoning.stages import system_of


def restated(kb: KnowledgeBase, system: System, numbers: Mapping[int, Any]) -> tuple[KnowledgeBase, System]:
    """The base and the system in which some rows state other numbers. A rule changes where all its rows agree."""
    stated: dict[tuple[int, ...], Any] = {}  # by a part's counts, which the two bounds of an interval share
    for at, number in numbers.items():
        row = system.rows[at]
        assert row.part is not None
        if row.bound:
            ends: Any = stated.get(row.premise, row.part.probability)
            lower, upper = ends
            number = (number, upper) if row.bound == "lower" else (lower, number)
        stated[row.premise] = number
    parts: dict[int, Conditional] = {}
    by_rule: dict[int, list[Conditional]] = {}
    for at, row in enumerate(system.rows):
        assert row.part is not None
        if row.premise in stated:
            parts[at] = row.part.stating(stated[row.premise])
        by_rule.setdefault(id(row.rule), []).append(parts.get(at, row.part))
    rules = {}
    for rule in kb:
        first, *others = by_rule.get(id(rule), [rule])
        if first.probability is not rule.probability and all(part.probability == first.probability for part in others):
            whole = first.formulas == rule.formulas
            rules[id(rule)] = first if whole else rule.stating(first.probability)
    return kb.restated(rules.get(id(rule), rule) for rule in kb), system.restated(parts, rules)


def guess(model: Model | None, rows: int) -> Floats | None:
    """The multipliers of an earlier model with so many rows, if it was ordinary."""
    if model is None or len(model.program.rows) != rows or model.program.linked:
        return None
    ordinary = all(bundle.face.ordinary for bundle in model.program.bundles)
    return model.result.multipliers if ordinary else None


def counting(program: Any, counts: Sequence[Feature]) -> System:
    """A program's system with further counts. Under `grounding`, their constants may split its rows."""
    own: System = program.system
    anew = system_of(program.kb, program.semantics, program.settings, program.prior, counts)
    if len(anew.rows) <= len(own.rows):
        return own.with_rows((), counts)
    if any(row.part and row.rule and row.part.probability != row.rule.probability for row in own.rows):
        raise InputError("the constraints tell individuals apart whom x treats alike; name them in formulas=[...]")
    return anew
