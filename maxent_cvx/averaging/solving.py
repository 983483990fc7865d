"""Solving a base under a structured semantics that is not linear, component by component.

The components without a non-linear rule go through the convex pipeline together. Each other one has a search, limits
and a proof of its own.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from maxent_cvx import limits
from maxent_cvx.arguments import whole
from maxent_cvx.averaging.branching import BranchAndBound
from maxent_cvx.averaging.cases import Case
from maxent_cvx.averaging.convexity import is_linear
from maxent_cvx.averaging.doubts import doubted
from maxent_cvx.averaging.envelopes import Instances
from maxent_cvx.averaging.maxima import Findings, Maxima, Supremum
from maxent_cvx.averaging.mirrors import Mirrored
from maxent_cvx.averaging.search import Search
from maxent_cvx.averaging.subproblem import Conic, Method, by_newton
from maxent_cvx.averaging.symmetry import Symmetry
from maxent_cvx.averaging.system import Summed, nonlinear_rules, nonlinear_system
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.compilers.components import Components
from maxent_cvx.errors import InconsistentError, InputError, SolverError, TooLargeError, suggestion
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import cite
from maxent_cvx.programs.subsystems import Split
from maxent_cvx.reasoning.program import Program
from maxent_cvx.reasoning.revision import revised
from maxent_cvx.reasoning.solving import Solver, is_conic
from maxent_cvx.reasoning.stages import Settings, planned, supported
from maxent_cvx.semantics import Averaging, Structured
from maxent_cvx.solvers.certificate import Certificate

RESTARTS = 12
_FEW_WORLDS = 2**10  # thousands of passes over so small a circuit go fastest on one choice, whatever the solver
_NODES_TO_EXPLAIN = 600  # to spend unasked where the search finds no model
_AT_THE_BOUND = 1e-12  # a maximum this near to the bound of the linear rules leaves nothing to explore


@dataclass(frozen=True)
class _Request:
    """What was asked of each component. `gap` is its share of the tolerance for the distance to the upper bound."""

    semantics: Structured
    solver: Solver | None
    settings: Settings
    certify: bool
    tol: float
    gap: float
    restarts: int
    seed: int
    options: dict[str, Any]

    @property
    def averaging(self) -> bool:
        return isinstance(self.semantics, Averaging)


def solve_structured(
    kb: KnowledgeBase,
    semantics: Structured,
    solver: Solver | None,
    settings: Settings,
    certify: bool,
    tol: float,
    options: dict[str, Any],
) -> Maxima:
    """Of the `options`, `restarts` and `seed` steer the search, and the others go to the solver of each step."""
    options = dict(options)
    restarts = whole("the option restarts", options.pop("restarts", RESTARTS))
    seed = whole("the option seed", options.pop("seed", 0))
    bases = _components(kb, semantics)
    request = _Request(semantics, solver, settings, certify, tol, tol / len(bases), restarts, seed, options)
    parts, failures = [], []
    for base in bases:
        try:
            parts.append(_searched(base, request) if nonlinear_rules(base, semantics) else _convex(base, request))
        except (SolverError, TooLargeError) as error:
            failures.append(error)  # a conflict in a later component would still decide the status
    if failures:
        raise failures[0]
    return Maxima(kb, semantics, parts, tol)


def _components(kb: KnowledgeBase, semantics: Structured) -> list[KnowledgeBase]:
    """A base for each component with a non-linear rule, and then one for all the others."""
    nonlinear = set(nonlinear_rules(kb, semantics))
    if not nonlinear:
        return [kb]
    counts = [side(rule) for rule in kb for side in (semantics.verifying, semantics.falsifying)]
    components = Components(Theory(kb.signature).counting(counts), ((at, at + 1) for at in range(0, len(counts), 2)))
    curved = dict.fromkeys(components.of_piece[2 * at] for at, rule in enumerate(kb) if rule in nonlinear)
    groups = [[component] for component in curved]
    if others := [component for component in range(len(components)) if component not in curved]:
        groups.append(others)
    if len(groups) == 1:
        return [kb]
    parts = map(components.subtheory, groups)
    return [KnowledgeBase([kb.rules[at // 2] for at in part.counts[::2]], part.theory.signature) for part in parts]


def _convex(kb: KnowledgeBase, request: _Request) -> Findings:
    program = Program.of(kb, Summed(request.semantics), request.settings)
    model = revised(program, request.solver, request.tol, request.options)
    entropy = model.weighted.entropy
    bound = entropy + model.certificate.gap * max(1.0, entropy)
    proof = "every rule is a linear constraint"
    return Findings(
        [Mirrored(model.weighted)], model.solver, model.formulation, program.reason, model.certificate, bound, proof
    )


def _searched(kb: KnowledgeBase, request: _Request) -> Findings:
    if request.certify and not request.averaging:
        raise InputError(
            f"branch and bound has relaxations for the averaging semantics only, not for {request.semantics!r}"
        )
    name, method = _method(request.solver, request.options)
    root, reason = _root(kb, request)
    if request.certify:
        what = "a proof would branch on {} free instance probabilities, and its time grows exponentially with them"
        limits.require("free_probabilities", 0 if is_linear(root) else Instances(root).free, what)
    symmetry = Symmetry(kb, root.system)
    search = Search(root, symmetry, method, request.tol, request.seed)
    bound, proof, nodes = _explored(search, request)
    search.settle()
    supremum = _supremum(search, name)
    if not search.best:
        raise _no_model(kb, search, bound, supremum, request.certify)
    best, bound = search.best[0], max(bound, search.entropy)
    points = [climb.point for climb in search.best]
    return Findings(
        [Mirrored(doubted(point, request.tol), symmetry.classes, symmetry.alike(point.expected)) for point in points],
        name,
        root.engine.formulation,
        reason,
        Certificate(max(point.residual for point in points), bound - best.entropy, request.tol),
        bound,
        proof,
        best.stationarity,
        best.trace,
        tuple(search.runs),
        nodes,
        supremum,
    )


def _method(solver: Solver | None, options: dict[str, Any]) -> tuple[str, Method]:
    if is_conic(solver):
        conic = Conic(str(solver), options)
        return conic.name, conic
    if str(solver or "newton").lower() != "newton":
        raise InputError(f"the steps of a non-linear semantics need newton or a CVXPY solver, not {solver}")
    for name in options:
        raise InputError(
            f"under a non-linear semantics, newton has no option '{name}'{suggestion(name, ['restarts', 'seed'])}"
        )
    return "newton", by_newton


def _root(kb: KnowledgeBase, request: _Request) -> tuple[Case, str]:
    """The case in which no premise vanishes that the linear rules leave possible, and why it has its formulation."""
    system = nonlinear_system(kb, request.semantics)
    few = kb.signature.world_count <= min(_FEW_WORLDS, limits.maximum("worlds"))
    flat = few and request.settings.formulation == "auto"
    dense = request.settings.dense and not request.certify
    declared = planned(system.linear, Settings("classes" if flat else request.settings.formulation, dense=dense))
    face = supported(Split(system.linear).whole, declared).face
    return Case(system, system.linear.theory, face), "there are few worlds" if flat else declared.reason


def _explored(search: Search, request: _Request) -> tuple[float, str, int]:
    """Search until nothing is left to gain or to try. Gives the upper bound, its source, and the number of nodes."""
    root = search.root
    first = search.climb(root, root.relaxed.weights, "the linear rules' model", trust=1.0)
    if first.outcome == "maximum" and request.averaging and is_linear(root):
        proof = "the denominators of each rule are constant or equal, so the problem is linear"
        return first.entropy + first.stationarity, proof, 0
    if search.entropy < root.bound - _AT_THE_BOUND:
        search.explore(request.restarts)
    unexplained = request.averaging and not search.best and Instances(root).free <= limits.maximum("free_probabilities")
    if search.entropy >= root.bound - request.gap or not (request.certify or unexplained):
        return root.bound, "no model of the linear rules alone has a higher entropy", 0
    tree = BranchAndBound(search, request.gap)
    tree.run(limits.maximum("nodes") if request.certify else _NODES_TO_EXPLAIN)
    return tree.upper_bound, f"branch and bound closed the gap in {tree.nodes:,} nodes", tree.nodes


def _supremum(search: Search, solver: str) -> Supremum | None:
    """A climb that got above all maxima either follows a fading premise, or leaves us without a checked answer."""
    if (climb := search.beyond) is None:
        return None
    if not len(pairs := climb.point.fading()):
        raise SolverError(
            f"{solver} stopped at a model of entropy {climb.entropy:.8g} that is not stationary: a step could gain "
            f"{climb.stationarity:.1e}, and the tolerance is {search.tol:g}",
            "inaccurate",
            tuple(search.runs),
        )
    parts = search.root.system.parts
    return Supremum(climb.entropy, tuple(dict.fromkeys(str(parts[pair].antecedent) for pair in pairs.tolist())))


def _no_model(kb: KnowledgeBase, search: Search, bound: float, supremum: Supremum | None, certify: bool) -> Exception:
    if bound == -math.inf:
        message = "the base is inconsistent: branch and bound proved that no distribution satisfies these rules:"
        return InconsistentError(message + cite(kb.rules), kb.rules)
    if supremum:
        return SolverError(f"no maximum was found: {supremum}", "failed", tuple(search.runs))
    advice = (
        f"any model has an entropy of at most {bound:.8g}" if certify else "more restarts or --certify may settle it"
    )
    return SolverError(
        f"no model was found in {len(search.runs)} local searches, which does not prove that there is none; {advice}",
        "limit" if certify else "failed",
        tuple(search.runs),
    )
