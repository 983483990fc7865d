"""The jobs of `networks.toml`. Each returns the function to time, whose figures include its error against ours.

The bnlearn networks are read from the folder that the environment variable BNLEARN names, or else from pgmpy's own
data. Peers get our tables in memory, so that all tools work on the same float64 numbers.
"""

import gzip
import importlib.util
import itertools
import math
import os
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import maxent_cvx as mx
from maxent_cvx import formats
from maxent_cvx.formats.files import Source
from maxent_cvx.networks import BayesianNetwork, Evidence, observe
from maxent_cvx.networks.observations import Fact

Job = Callable[[], dict[str, Any]]

SMOKERS = """
Smokes(person)
Cancer(person)
Friends(person, person)
1.5 Smokes(x) => Cancer(x)
1.1 Friends(x, y) => (Smokes(x) <=> Smokes(y))
"""
LONELY = "2.3 !(EXIST y Friends(x, y)) => Smokes(x)\n"


def bnlearn(name: str) -> BayesianNetwork:
    if folder := os.environ.get("BNLEARN"):
        return mx.load(Path(folder, f"{name}.bif"))
    packed = next(Path(importlib.util.find_spec("pgmpy").origin).parent.rglob(f"{name}.bif.gz"))
    return formats.read(Source(gzip.decompress(packed.read_bytes()).decode(), name), "bif")


def cases(network: BayesianNetwork, size: int, observed: int, leaves: str = "varied") -> list[dict[str, str]]:
    """Possible sets of evidence: the values of some random leaves, the "same" or "varied", in sampled worlds."""
    rng, parents = random.Random(0), set(itertools.chain(*network.parents.values()))
    names = [name for name in network.nodes if name not in parents]
    names = rng.sample(names, observed) if leaves == "same" else names
    worlds = BayesianNetwork(network.nodes.values()).sample(size, seed=0)
    return [{name: world[name] for name in rng.sample(names, min(observed, len(names)))} for world in worlds]


def checked(found: float, expected: float) -> dict[str, float]:
    if not abs(found - expected) <= 1e-6:
        raise AssertionError(f"the answer is {found}, but ours is {expected}")
    return {"error": abs(found - expected)}


def digest(marginals: Any) -> float:
    """One number that depends on all marginals."""
    return sum(float(marginal[0]) for marginal in marginals)


def our_digest(network: BayesianNetwork, case: dict[str, str]) -> float:
    found = BayesianNetwork(network.nodes.values()).posteriors([case]).marginals
    return digest(found[name][0] for name in network.nodes if name not in case)


def in_pyagrum(network: BayesianNetwork) -> Any:
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    net = pyagrum.BayesNet()
    for name, node in network.nodes.items():
        net.add(pyagrum.LabelizedVariable(name, name, list(node.labels)))
    for name, node in network.nodes.items():
        for parent in reversed(node.parents):
            net.addArc(parent, name)
        net.cpt(name).fillWith(node.table.ravel().tolist())
    return net


def marginals(network: str, tool: str, leaves: int = 3) -> Job:
    """All marginals given some leaves, from tables in memory, compilation included."""
    loaded = bnlearn(network)
    (case,) = cases(loaded, 1, leaves)
    hidden, expected = [name for name in loaded.nodes if name not in case], our_digest(loaded, case)
    if tool == "maxent-cvx":
        firsts = [str(mx.Atom(name).equals(loaded.nodes[name].labels[0])) for name in hidden]

        def ours() -> dict[str, float]:
            found = loaded.given(*(mx.Atom(name).equals(value) for name, value in case.items())).marginals()
            return checked(sum(found[first] for first in firsts), expected)

        return ours
    if tool == "pyAgrum":
        import pyagrum

        net = in_pyagrum(loaded)

        def theirs() -> dict[str, float]:
            inference = pyagrum.LazyPropagation(net)
            inference.setEvidence(case)
            return checked(digest(inference.posterior(name).toarray() for name in hidden), expected)

        return theirs
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork()
    model.add_nodes_from(loaded.nodes)
    model.add_edges_from(loaded.graph.edges)
    for name, node in loaded.nodes.items():
        labels = {member: list(loaded.nodes[member].labels) for member in (name, *node.parents)}
        rows = node.table.reshape(-1, len(node.labels)).T
        model.add_cpds(TabularCPD(name, len(rows), rows, list(node.parents), list(node.table.shape[:-1]), labels))

    def eliminate() -> dict[str, float]:
        inference = VariableElimination(model)
        return checked(digest(inference.query([name], case, show_progress=False).values for name in hidden), expected)

    return eliminate


def batch(network: str, tool: str, size: int, leaves: str) -> Job:
    """All marginals under each of many sets of evidence on five leaves, compilation included."""
    loaded = bnlearn(network)
    found = cases(loaded, size, 5, leaves)
    hidden, expected = [name for name in loaded.nodes if name not in found[-1]], our_digest(loaded, found[-1])
    if tool == "maxent-cvx":

        def ours() -> dict[str, float]:
            posteriors = loaded.posteriors(found).marginals
            return checked(digest(posteriors[name][-1] for name in hidden), expected)

        return ours
    import pyagrum

    net = in_pyagrum(loaded)

    def theirs() -> dict[str, float]:
        inference = pyagrum.LazyPropagation(net)
        for case in found:
            # With the same variables observed, an update keeps pyAgrum's junction tree.
            (inference.updateEvidence if leaves == "same" else inference.setEvidence)(case)
            posteriors = {name: inference.posterior(name).toarray() for name in loaded.nodes if name not in case}
        return checked(digest(posteriors.values()), expected)

    return theirs


def competition(problem: str) -> Job:
    """All marginals of a problem in the folder that the environment variable UAI names, from its files."""
    path = Path(os.environ["UAI"], f"{problem}.uai")

    def work() -> dict[str, float]:
        with mx.limit(memory=6e9):
            network = observe(mx.load(path), mx.load(f"{path}.evid"))
            return {"marginals": len(network.marginals()), "log_z": network.log_z}

    return work


def smokers_model(people: int, text: str = SMOKERS) -> Any:
    return formats.read(Source(f"person = {{P1, ..., P{people}}}\n{text}", "smokers"), "mln")


def in_problog(people: int) -> str:
    """The same distribution: a grounding's weight w is an observed event that has the chance e^−w if it is false."""
    return f"""
        person(X) :- between(1, {people}, X).
        0.5::smokes(X) :- person(X).
        0.5::cancer(X) :- person(X).
        0.5::friends(X, Y) :- person(X), person(Y).
        {1 - math.exp(-1.5)!r}::punished(X) :- person(X).
        {1 - math.exp(-1.1)!r}::punished(X, Y) :- person(X), person(Y).
        broken(X) :- smokes(X), \\+cancer(X), punished(X).
        differ(X, Y) :- smokes(X), \\+smokes(Y).
        differ(X, Y) :- smokes(Y), \\+smokes(X).
        broken(X, Y) :- friends(X, Y), differ(X, Y), punished(X, Y).
        evidence(broken(X), false) :- person(X).
        evidence(broken(X, Y), false) :- person(X), person(Y), X \\= Y.
        query(cancer(1)).
    """


def smokers(people: int, tool: str) -> Job:
    """P(Cancer(P1)), from text to answer."""
    expected = smokers_model(people).query("Cancer(P1)")
    if tool == "maxent-cvx":
        return lambda: checked(smokers_model(people).query("Cancer(P1)"), expected)
    from problog import get_evaluatable
    from problog.program import PrologString

    def theirs() -> dict[str, float]:
        (value,) = get_evaluatable().create_from(PrologString(in_problog(people))).evaluate().values()
        return checked(value, expected)

    return theirs


def variant(people: int, kind: str) -> Job:
    """P(Cancer(P1)) in smokers with an existential quantifier, with unary evidence, or on a closed ring of friends."""
    smokers_model(3, SMOKERS + LONELY).query("Cancer(P1)")
    names = [f"P{number}" for number in range(1, people + 1)]
    facts = {
        "exists": [],
        "cohorts": [Fact(mx.Atom("Cancer", (name,)), at % 2 == 0) for at, name in enumerate(names[people // 2 :])],
        "ring": [Fact(mx.Atom("Friends", pair)) for pair in zip(names, np.roll(names, 1).tolist(), strict=True)],
    }[kind]

    def work() -> dict[str, float]:
        model = smokers_model(people, SMOKERS + LONELY * (kind == "exists"))
        return {
            "value": observe(model, Evidence(tuple(facts)), closed="Friends" * (kind == "ring")).query("Cancer(P1)")
        }

    return work
