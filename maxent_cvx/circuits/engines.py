"""What works alike on both engines, the circuit and the contraction."""

from __future__ import annotations

from maxent_cvx.arrays import Floats, Numbers
from maxent_cvx.circuits.circuit import Circuit, Engine
from maxent_cvx.circuits.contraction import Contraction, DenseFlow
from maxent_cvx.circuits.passes import Flow, Weighing, maximum


def listed(engine: Engine) -> Circuit:
    """The engine's worlds and counts as a circuit, which CVXPY and exact arithmetic need. It may be refused."""
    if isinstance(engine, Contraction):
        return engine.listed
    assert isinstance(engine, Circuit)
    return engine


def weigh(engine: Engine, scores: Numbers) -> Weighing:
    """The distribution in which a world weighs exp(the sum of its options' scores)."""
    return DenseFlow(engine, scores) if isinstance(engine, Contraction) else Flow(listed(engine), scores)


def ceiling(engine: Engine, scores: Floats) -> float:
    """A score that no world exceeds. On a circuit, some world has it."""
    return engine.ceiling(scores) if isinstance(engine, Contraction) else float(maximum(listed(engine), scores)[1][-1])


def log_world_count(engine: Engine) -> float:
    """The logarithm of the number of an engine's worlds."""
    return engine.offset + float(weigh(engine, engine.log_size).log_total)
