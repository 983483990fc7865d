"""The report of what the presolve removed, and why."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from maxent_cvx.circuits.circuit import Engine
from maxent_cvx.circuits.engines import log_world_count
from maxent_cvx.displayed import Displayed
from maxent_cvx.logic.conditionals import Conditional
from maxent_cvx.programs.system import System
from maxent_cvx.reasoning.stages import Bundle

_MOST_REASONS = 20
_LOG_EXACT_COUNT = 25  # a larger number of worlds is written as a power


@dataclass(frozen=True)
class Removal:
    """One step: `declared` for rules with probability 0 or 1, `hidden` for rules that combine to the same effect."""

    kind: str
    rules: tuple[Conditional, ...]
    log_worlds_left: float

    @property
    def reasons(self) -> list[str]:
        if self.kind == "hidden":
            return [rule.cited() for rule in self.rules]
        return [f"{r.cited()} rules out {r.falsifying if r.bounds[0] else r.verifying}" for r in self.rules]


@dataclass(frozen=True, eq=False, repr=False)
class Presolve(Displayed):
    """The steps by which a presolve of some `level` took null worlds out of exp(`log_worlds`)."""

    level: str
    log_worlds: float
    removals: Sequence[Removal]

    @classmethod
    def declared(cls, level: str, system: System, engine: Engine) -> Presolve:
        """The report where only the strict rules remove worlds, and leave this engine."""
        strict = tuple(system.strict_rules)
        removals = [Removal("declared", strict, log_world_count(engine))] if strict else []
        return cls(level, system.theory.signature.log_worlds, removals)

    @classmethod
    def of(cls, level: str, system: System, bundles: Sequence[Bundle]) -> Presolve:
        """The report for the bundles of a system. Each keeps a share of the worlds, whatever the others keep."""
        log_worlds = system.theory.signature.log_worlds
        kept = [log_world_count(bundle.declared.engine) for bundle in bundles]
        left = math.fsum([log_worlds, *kept, *(-bundle.system.theory.signature.log_worlds for bundle in bundles)])
        removals = [Removal("declared", tuple(system.strict_rules), left)] if system.strict else []
        for bundle, before in zip(bundles, kept, strict=True):
            others = left - before
            for reduction in bundle.face.reductions if level == "full" else ():
                left = others + log_world_count(reduction.engine)
                removals.append(Removal("hidden", tuple(reduction.rules), left))
        return cls(level, log_worlds, removals)

    @property
    def log_worlds_left(self) -> float:
        return self.removals[-1].log_worlds_left if self.removals else self.log_worlds

    @property
    def summary(self) -> str:
        return f"presolve {self.level}: {count(self.log_worlds_left)} of {count(self.log_worlds)} worlds left"

    def __repr__(self) -> str:
        lines = [self.summary]
        for removal in self.removals:
            lines.append(f"  {removal.kind} null worlds removed, leaving {count(removal.log_worlds_left)}:")
            lines += [f"    {reason}" for reason in removal.reasons[:_MOST_REASONS]]
            if len(removal.rules) > _MOST_REASONS:
                lines.append(f"    and {len(removal.rules) - _MOST_REASONS} more rules")
        return "\n".join(lines)


def count(log_worlds: float) -> str:
    """A number of worlds, which may be far beyond floats."""
    if log_worlds < _LOG_EXACT_COUNT:
        return f"{round(math.exp(log_worlds)):,}"
    return f"2^{log_worlds / math.log(2):.10g}"
