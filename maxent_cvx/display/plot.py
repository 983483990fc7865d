"""Plots for notebooks. Each draws on `ax`, or on a new figure, and returns Matplotlib's axes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maxent_cvx.display.canvas import COLOURS, SMALLEST_ERROR, axes, legend, literal, style
from maxent_cvx.display.views import answers
from maxent_cvx.errors import InputError, SolverError, TooLargeError
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.formulas import leaves
from maxent_cvx.reasoning.model import Model
from maxent_cvx.reasoning.program import Program
from maxent_cvx.reasoning.reasoner import Reasoner
from maxent_cvx.reasoning.solving import is_conic
from maxent_cvx.reasoning.sweeps import Sweep
from maxent_cvx.solvers.accuracy import dialect

__all__ = ["convergence", "graph", "marginals", "sweep"]

_MOST_BARS = 60
_MOST_NODES = 500
_MOST_LABELS = 80
_NODE_AREAS = ((25, 900), (_MOST_LABELS, 300), (_MOST_NODES, 12))  # up to so many nodes, each has this area


def marginals(models: Reasoner | Mapping[str, Reasoner], atoms: Sequence[str] | None = None, ax: Any = None) -> Any:
    """A bar for the probability of each atom.

    Parameters
    ----------
    models
        One, or several by name, which then stand side by side.
    atoms
        Queries to show in place of all atoms.
    ax
        Matplotlib's axes; by default those of a new figure.
    """
    named = models if isinstance(models, Mapping) else {"": models}
    _expect(named.values(), Reasoner, "a model, or a dictionary of models")
    found = [answers(model, atoms) for model in named.values()]
    names = list(dict.fromkeys(name for values in found for name in values))
    if len(names) > _MOST_BARS:
        raise TooLargeError(f"{len(names):,} bars could not be read; pick at most {_MOST_BARS} with atoms=[...]")
    ax, thickness, bars = axes(ax, height=0.9 + 0.25 * len(names) * len(found)), 0.8 / len(found), []
    for at, (values, colour) in enumerate(zip(found, itertools.cycle(COLOURS))):
        shown = [values.get(name, "") for name in names]
        places = np.arange(len(names)) - 0.4 + (at + 0.5) * thickness
        bars.append(ax.barh(places, [0 if isinstance(v, str) else v for v in shown], thickness, color=colour))
        ax.bar_label(bars[-1], [v if isinstance(v, str) else f"{v:.3g}" for v in shown], padding=3, fontsize=8)
    ax.set_yticks(range(len(names)), list(map(literal, names)))
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.4, -0.6), xlabel="probability")
    if len(named) > 1:
        legend(ax, bars, list(named), loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return ax


def graph(kb: KnowledgeBase, ax: Any = None) -> Any:
    """Which atoms, or predicates, the rules tie together.

    Arrows lead from premises to consequents, and are dotted for a probability of 0 or 1. Lines join the atoms of one
    consequent.

    Parameters
    ----------
    kb
        The base.
    ax
        Matplotlib's axes; by default those of a new figure.
    """
    import networkx as nx

    _expect([kb], KnowledgeBase, "a base")
    if len(kb.signature.predicates) > _MOST_NODES:
        raise TooLargeError(f"a graph of more than {_MOST_NODES} atoms could not be read")
    ties = nx.DiGraph()
    ties.add_nodes_from(kb.signature.predicates)
    for rule in kb:
        heads, premises = (list(dict.fromkeys(leaf.name for leaf in leaves(part))) for part in rule.formulas[:2])
        dash = "dotted" if rule.deterministic else "solid"
        ties.add_edges_from(
            (pair for pair in itertools.combinations(heads, 2) if pair not in ties.edges), kind=("-", dash)
        )
        ties.add_edges_from(itertools.product(premises, heads), kind=("-|>", dash))
    ax, few = axes(ax, 6, 4.5), len(ties) <= _MOST_LABELS
    places = nx.kamada_kawai_layout(ties.to_undirected(), dist=_distances(ties.to_undirected())) if ties else {}
    size = next(area for most, area in _NODE_AREAS if len(ties) <= most)
    nx.draw_networkx_nodes(ties, places, ax=ax, node_size=size, node_color="#cfe5f3" if few else COLOURS[0])
    kinds = nx.get_edge_attributes(ties, "kind")
    for head, dash in dict.fromkeys(kinds.values()):
        edges = [edge for edge, kind in kinds.items() if kind == (head, dash)]
        nx.draw_networkx_edges(
            ties, places, edges, ax=ax, arrowstyle=head, style=dash, node_size=size, edge_color="#555"
        )
    if few:
        nx.draw_networkx_labels(ties, places, {name: literal(name, 24) for name in ties}, ax=ax, font_size=9)
    ax.margins(0.12)
    ax.set_axis_off()
    return ax


def _distances(ties: Any) -> dict[str, dict[str, int]]:
    """Path lengths, with unconnected parts at a middling one, so that they do not squeeze the rest."""
    import networkx as nx

    lengths = dict(nx.shortest_path_length(ties))
    apart = 1 + max(max(row.values()) for row in lengths.values()) // 2
    return {node: {other: lengths[node].get(other, apart) for other in ties} for node in ties}


def convergence(
    subject: Program | Model, solvers: Sequence[str] | None = None, most: int = 1000, ax: Any = None
) -> Any:
    """The certificate's residual against iterations.

    Conic solvers keep no history, so each solver is run again and again under a growing limit of iterations.

    Parameters
    ----------
    subject
        A program or a model.
    solvers
        By default Newton, or a model's own solver.
    most
        The largest number of iterations.
    ax
        Matplotlib's axes; by default those of a new figure.
    """
    _expect([subject], Program | Model, "a program or a model")
    program = subject.program if isinstance(subject, Model) else subject
    names = [solvers] if isinstance(solvers, str) else solvers or [getattr(subject, "solver", "newton")]
    ax, lines = axes(ax), []
    for at, solver in enumerate(names):
        residuals = _residuals(program, solver, most)
        lines += ax.plot(list(residuals), np.maximum(list(residuals.values()), SMALLEST_ERROR), **style(at))
    ax.set(xscale="log", yscale="log", xlabel="iterations", ylabel="largest error in a rule's probability")
    legend(ax, lines, names)
    return ax


def _residuals(program: Program, solver: str, most: int) -> dict[int, float]:
    residuals, option = {}, dialect(solver).iteration_limit or "max_iters"
    once = {"solves": 1} if is_conic(solver) else {}  # further solves would add their iterations
    for limit in np.unique(np.geomspace(1, most, 20).round()).astype(int).tolist():
        try:
            result = program.run(solver, **{option: limit}, **once)
            certificate = program.checked(result).certificate
        except SolverError:
            continue  # so early, the solver has no multipliers to give
        residuals[max(1, result.iterations or limit)] = certificate.residual
        if (result.iterations or 0) < limit:
            break
    return residuals


def sweep(result: Sweep, ax: Any = None) -> Any:
    """The queries of an `mx.sweep` against the rule's probability. Crosses mark where there is no certified model.

    Parameters
    ----------
    result
        Of `mx.sweep`.
    ax
        Matplotlib's axes; by default those of a new figure.
    """
    _expect([result], Sweep, "the result of mx.sweep")
    ax, lines, names = axes(ax), [], list(result.values)
    for number, values in enumerate(result.values.values()):
        lines += ax.plot(result.probabilities, np.array(values, float), **style(number), clip_on=False)
    for status, colour in zip(sorted(set(result.statuses) - {"optimal"}), COLOURS[::-1], strict=False):
        at = [x for x, found in zip(result.probabilities, result.statuses, strict=True) if found == status]
        lines += ax.plot(at, np.zeros(len(at)), "x", color=colour, clip_on=False)
        names.append(status)
    ax.set(ylim=(0, 1), xlabel=f"probability of {literal(result.rule)}", ylabel="probability of the query")
    legend(ax, lines, names)
    return ax


def _expect(values: Any, kind: Any, what: str) -> None:
    for value in values or [None]:
        if not isinstance(value, kind):
            raise InputError(f"this plot needs {what}, not {type(value).__name__}")
