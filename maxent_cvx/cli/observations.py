"""`--evidence` and `--closed`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from maxent_cvx.cli.reports import Report
from maxent_cvx.compilers.closure import Closure
from maxent_cvx.formats import load
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.networks.observations import Evidence, observations


def with_evidence(
    loaded: Any, evidence: str | None, closed: str | None, given: Sequence[str]
) -> tuple[Any, list[Count], Report]:
    """The base or network with the evidence's constants, the counts that are observed to be 0, and what is closed."""
    facts = Evidence()
    if evidence:
        facts = load(evidence, format="evid" if evidence.lower().endswith(".evid") else "db")
    loaded, forbidden = observations(loaded, facts, closed or (), given)
    names = [count.name for count in forbidden if isinstance(count, Closure)]
    note = f"closed: {', '.join(names)}; in other predicates," if names else "closed: no predicate, so"
    notes = [f"evidence: {len(facts.facts):,} atoms"] if evidence else []
    notes.append(f"{note} what is not observed stays unknown")
    return loaded, forbidden, Report("optimal", {"closed": names}, notes=notes)
