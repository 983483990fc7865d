"""The `worlds` and `classes` formulations: one choice among all non-null worlds, or among their count vectors."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from maxent_cvx import limits
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.engines import log_world_count
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.compilers.buckets import Bucket
from maxent_cvx.compilers.factored import factored
from maxent_cvx.compilers.factors import Space, hard_factors, require_instances, soft_factors
from maxent_cvx.compilers.plans import Plan
from maxent_cvx.errors import TooLargeError
from maxent_cvx.logic.grounding import Grounder

_LARGE_PRIME = 2**53 - 111


def plan_worlds(theory: Theory) -> Plan:
    signature, grounder = theory.signature, Grounder(theory.signature)
    if signature.log_worlds > math.log(limits.maximum("worlds")):
        log_worlds = _log_surviving_worlds(theory)
        limits.require(
            "worlds",
            round(math.exp(log_worlds)) if log_worlds < 700 else math.inf,
            f"{signature.variable_count:,} atoms give {{}} possible worlds; the formulation 'auto' may not list them",
        )
    require_instances(theory, grounder)
    hard = hard_factors(theory.forbidden, grounder)
    root = Bucket((), tuple(signature.variables()), soft_factors(theory, grounder), hard)
    return Plan("worlds", theory, Space(signature), root)


def _log_surviving_worlds(theory: Theory) -> float:
    """Count the worlds without listing them. Where that is hard, the listing itself must find the limit."""
    if not theory.forbidden or theory.needs_whole_worlds:
        return theory.signature.log_worlds
    require_instances(theory, Grounder(theory.signature))
    with suppress(TooLargeError), limits.limit(options=2**20):
        return log_world_count(factored(Theory(theory.signature, forbidden=theory.forbidden)).build())
    return 0.0


def merged_into_classes(worlds: Circuit) -> Circuit:
    """One option for all worlds with the same counts and prior."""
    # Two random 64-bit projections stand in for the rows: sorting those would take a dense table.
    projections = np.random.default_rng(0).integers(0, 2**64, (worlds.counts.shape[1], 2), np.uint64)
    remainders = np.fmod(worlds.counts.data, _LARGE_PRIME).astype(np.uint64)  # a mean's degrees may not fit
    counts = csr_array((remainders, worlds.counts.indices, worlds.counts.indptr), worlds.counts.shape)
    keys = np.vstack([(counts @ projections).T, worlds.log_prior.view(np.uint64)])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.concatenate([[True], np.diff(keys[:, order]).any(axis=0)]))
    first = order[starts]
    return replace(
        worlds,
        formulation="classes",
        starts=np.array([0, len(first)]),
        log_size=np.log(np.diff(starts, append=len(order))),
        log_prior=worlds.log_prior[first],
        counts=worlds.counts[first],
        children=worlds.children[first],
        tables=(),
    )
