"""`Program`: a thin front that holds the stages of one base, and computes each on first use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scipy.sparse import csr_array, diags_array

from maxent_cvx.arguments import number
from maxent_cvx.circuits.circuit import Circuit
from maxent_cvx.circuits.support import after_cut
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.compilers.formulations import Compiled
from maxent_cvx.displayed import Displayed
from maxent_cvx.errors import InconsistentError, InputError, TooLargeError
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.parsing import as_mean, as_query
from maxent_cvx.logic.worlds import Feature, Worlds
from maxent_cvx.programs.subsystems import Split
from maxent_cvx.programs.system import Row, System
from maxent_cvx.reasoning import checking, restating, solving, stages
from maxent_cvx.reasoning.model import Model
from maxent_cvx.reasoning.presolve import Presolve
from maxent_cvx.reasoning.reasoner import Query
from maxent_cvx.reasoning.solving import Solver, is_conic
from maxent_cvx.reasoning.stages import Bundle, Settings
from maxent_cvx.semantics import LinearlyStructured
from maxent_cvx.solvers.result import Result
from maxent_cvx.solvers.tolerances import DEFAULT_TOL, FLOOR_WITH_NULL_WORLDS

if TYPE_CHECKING:
    from maxent_cvx.reasoning.distribution import Distribution
    from maxent_cvx.reasoning.modelling import Modelling


class NoParametersError(InputError, AttributeError):
    """An attribute error too, so that tools which list attributes pass over `x`."""


@dataclass(frozen=True, eq=False, repr=False)
class Program(Displayed):
    """A base as an entropy program. Make one with `mx.compile`.

    The presolve level decides what a solver sees. The model always lives on the true support, so the level changes
    no answer.
    """

    kb: KnowledgeBase
    semantics: LinearlyStructured
    settings: Settings
    system: System
    prior: Theory | None = None
    kept: Compiled | None = None  # the circuit of an earlier program with the same theory
    linked: bool = False  # whether it was solved with constraints that have no rows
    _first_x: Any = field(default=None, init=False)  # the value of `x` when it was pickled
    _unshown: list[tuple[Result, float]] = field(default_factory=list, init=False)  # a solve before CVXPY was needed

    @classmethod
    def of(
        cls,
        kb: KnowledgeBase,
        semantics: LinearlyStructured,
        settings: Settings,
        prior: Theory | None = None,
        counts: Sequence[Feature] = (),
    ) -> Program:
        """The program of a base over a prior. The further `counts` come last, and are linear in the flows too."""
        return cls(kb, semantics, settings, stages.system_of(kb, semantics, settings, prior, counts), prior)

    def restated(self, numbers: Mapping[int, Any], after: Model | None = None) -> Program:
        """The program in which some rows state other numbers, on the same circuit.

        Parameters
        ----------
        numbers
            A probability or a mean for some rows, by position.
        after
            A model of an earlier restatement, from which Newton's method starts.
        """
        kb, system = restating.restated(self.kb, self.system, numbers)
        system = replace(system, guess=restating.guess(after, len(self.rows)))
        kept = self.declared if isinstance(self._planned, Compiled) else None
        return Program(kb, self.semantics, replace(self.settings, parameters=False), system, self.prior, kept)

    def _current(self) -> Program:
        """The program with the values that `x` has now."""
        if not self.settings.parameters:
            return self
        filled = self._modelling.filled
        return self.restated(self._modelling.changed(), filled.model if filled else None)

    @property
    def _removes_hidden(self) -> bool:
        """Which worlds the rows make null depends on their numbers, so parameters keep them in."""
        return self.settings.presolve == "full" and not self.settings.parameters

    @cached_property
    def _planned(self) -> Compiled | TooLargeError:
        """A refusal is kept too: components may fit apart where they do not fit together."""
        try:
            return self.kept or stages.planned(self.system, self.settings)
        except TooLargeError as error:
            return error

    @property
    def declared(self) -> Compiled:
        """The circuit of the whole base after the rules of probability 0 or 1, and why it has its formulation."""
        if isinstance(self._planned, TooLargeError):
            raise self._planned
        return self._planned

    @cached_property
    def bundles(self) -> tuple[Bundle, ...]:
        """The true support. Finding it proves the base consistent, or raises `InconsistentError`."""
        return stages.bundles_of(self.system, self.settings, lambda: self.declared)

    @cached_property
    def circuit(self) -> Circuit:
        """The one circuit that a solver sees."""
        if not self._removes_hidden:
            return self.declared.circuit
        if len(self.bundles) == 1:
            return self.bundles[0].face.circuit
        circuit = self.declared.circuit
        for bundle in self.bundles:
            for cut in bundle.face.cuts:
                circuit = after_cut(circuit, {bundle.part.counts[at]: weight for at, weight in cut.items()})
        return circuit

    @property
    def _whole(self) -> Compiled | None:
        """The circuit of the whole base, if the stages so far have built it."""
        planned = self.__dict__.get("_planned") if "bundles" in self.__dict__ else self._planned
        return planned if isinstance(planned, Compiled) else None

    @property
    def _largest(self) -> Compiled:
        return self._whole or max((b.declared for b in self.bundles), key=lambda built: built.engine.option_count)

    @property
    def formulation(self) -> str:
        """What was built. Where components were built only apart, it is the formulation of the largest."""
        return self._largest.engine.formulation

    @property
    def reason(self) -> str:
        """Why that formulation was chosen."""
        return self._largest.reason

    @cached_property
    def presolve(self) -> Presolve:
        """What was removed, and by which rules."""
        if not self._removes_hidden and self._whole:
            level = "none" if self.settings.presolve == "none" else "declared"
            return Presolve.declared(level, self.system, self.declared.engine)
        return Presolve.of(self.settings.presolve, self.system, self.bundles)

    @property
    def rows(self) -> tuple[Row, ...]:
        """The labels of the rows of `A`, `V` and `F`."""
        return self.system.rows

    @property
    def worlds(self) -> Worlds:
        """The labels of the columns of `A`, `V` and `F`, where these are worlds."""
        if self.formulation != "worlds":
            raise InputError(
                f"the columns of the formulation '{self.formulation}' are options of a circuit, not worlds"
            )
        return self.circuit.tables[0].worlds(self.system.theory.signature)

    @property
    def A(self) -> csr_array:
        """(1 − x)·V − x·F. A·p = 0, but A·p ≥ 0 in the rows of intervals, where an upper bound's row is negated."""
        system = self._current().system
        return self._by_option(diags_array(system.widths) @ system.coefficients)

    @cached_property
    def V(self) -> csr_array:
        """The verifying counts. The row of a mean has the values f·φ."""
        return self._by_option(self.system.numerators)

    @cached_property
    def F(self) -> csr_array:
        """The falsifying counts: what `V` leaves of the premises."""
        return self._by_option(self.system.premises - self.system.numerators)

    def _by_option(self, by_count: Any) -> csr_array:
        return csr_array((self.circuit.counts @ by_count.T).T)

    @cached_property
    def _modelling(self) -> Modelling:
        from maxent_cvx.reasoning.modelling import Modelling

        modelling = Modelling(self.system, self.circuit, self.settings, self.prior)
        if self._first_x is not None:
            modelling.x.value = self._first_x
        if self._unshown:
            modelling.fill(self.certified(*self._unshown.pop()))
        return modelling

    @property
    def problem(self) -> Any:
        """A plain `cvxpy.Problem`: for `worlds`, maximise sum(entr(p)) subject to A @ p == 0 and sum(p) == 1."""
        return self._modelling.emission.problem

    @property
    def p(self) -> Any:
        """The variable: the probability of each world, or the flow through each option."""
        return self._modelling.emission.flows.p

    @property
    def entropy(self) -> Any:
        """The entropy, as a concave expression of `p`. With a prior, it is minus the relative entropy to that."""
        return self._modelling.emission.flows.entropy

    @property
    def constraints(self) -> list[Any]:
        """The equations of the rules, their bounds, and what makes `p` a distribution. Each call gives a new list."""
        return self._modelling.emission.constraints

    @property
    def x(self) -> Any:
        """The `cvxpy.Parameter` with the probability, or the mean, of each row of `A`."""
        if not self.settings.parameters:
            raise NoParametersError("the probabilities are fixed: use mx.compile(kb, parameters=True)")
        return self._modelling.x

    def probability(self, query: Query) -> Any:
        """An affine expression of `p`. A conditional is a ratio, which compares with a number or a `cvxpy.Parameter`.

        On other formulations than `worlds`, a problem of your own can use only the `formulas` that were compiled. The
        `constraints` of `solve` can use any.

        Parameters
        ----------
        query
            A formula, a conditional or the text of one. With free variables, it is read over all instances together.

        Examples
        --------
        >>> program = mx.compile(mx.parse("(b | a)[0.9]"))
        >>> program.probability("a").is_affine(), (program.probability("a | b") >= 0.8).is_dcp()
        (True, True)
        """
        return self._modelling.expression(as_query(query, self.system.theory.signature))

    def expectation(self, quantity: str) -> Any:
        """Like `probability`, for a mean.

        Parameters
        ----------
        quantity
            What stands between the brackets of ``E[…]``, such as ``"die^2"`` or ``"die | loaded"``.
        """
        return self._modelling.expression(as_mean(quantity, self.system.theory.signature))

    def distribution(self) -> Distribution:
        """The value that `p` has now, to query. It needs `worlds`, and makes no claim to be optimal."""
        _ = self.worlds
        return self._modelling.distribution(self.semantics)

    def solve(
        self, solver: Solver | None = None, *, constraints: Sequence[Any] = (), tol: float = DEFAULT_TOL, **options: Any
    ) -> Model:
        """The certified model. The `problem`, its variables and all constraints get their values and duals too.

        Parameters
        ----------
        solver
            "newton", which is the default, "gis", a CVXPY solver with the exponential cone, or a function.
        constraints
            Your own, in CVXPY, on `probability`, `expectation` or `p`.
        tol
            The largest error in a rule's probability, and in an answer.
        options
            They go to the solver.

        Examples
        --------
        >>> program = mx.compile(mx.parse("(b | a)[0.9]"))
        >>> round(program.solve(constraints=[program.probability("a") == 0.5]).query("a, b"), 6)
        0.45
        """
        tol = number("the tolerance", tol, 0, 1)
        constraints = list(constraints) if isinstance(constraints, Iterable) else [constraints]
        shown = self.settings.parameters or constraints or "_modelling" in vars(self)
        try:
            current = self._current()
            model = (
                self._constrained(current, constraints, solver, tol, options)
                if constraints
                else current._solved(solver, tol, options)
            )
        except InconsistentError:
            if shown:
                self._modelling.emission.refute()
            raise
        if shown:
            self._modelling.fill(model)
        else:
            self._unshown[:] = [(model.result, tol)]
        return model

    def _solved(self, solver: Solver | None, tol: float, options: dict[str, Any]) -> Model:
        if is_conic(solver):
            return self.certified(self._run_conic(str(solver), tol, options), tol)
        if options or str(solver or "newton").lower() != "newton" or self.settings.presolve != "full":
            return self.certified(self.run(solver or "newton", **options), tol)
        return Model(self, checking.checked_reference(self.system, self.bundles, tol))

    def _constrained(
        self, current: Program, constraints: list[Any], solver: Solver | None, tol: float, options: dict[str, Any]
    ) -> Model:
        """Compile the formulas that the constraints use beside the rules, and solve."""
        from maxent_cvx.reasoning.constraints import Constraints
        from maxent_cvx.reasoning.links import linked

        full, modelling = self.settings.presolve == "full", self._modelling
        stated = Constraints(constraints, modelling.terms.values(), self.p, modelling.worlds if full else None)
        system = restating.counting(current, stated.counts)
        program = replace(current, system=system.with_rows(stated.rows(system)), kept=None, linked=bool(stated.others))
        if not stated.others:
            model = program._solved(solver, tol, options)
        elif solver is None or is_conic(solver):
            bundle = stages.supported(Split(program.system).whole, program.declared)
            circuit = bundle.face.circuit if full else bundle.declared.circuit
            model = Model(program, linked(stated, bundle, circuit, str(solver or "CLARABEL"), tol, options))
        else:
            raise InputError(f"{solver} takes only linear constraints; name a conic solver")
        stated.assign(model)
        return model

    def run(self, solver: Solver, **options: Any) -> Result:
        """A solver's raw result, from a cold start and unchecked.

        Parameters
        ----------
        solver, options
            As for `solve`. "newton" and "gis" take bundles of components apart; other solvers get one problem.
        """
        if self.settings.parameters:
            return self._current().run(solver, **options)
        if is_conic(solver):
            return self._run_conic(str(solver), DEFAULT_TOL, options)
        full = self.settings.presolve == "full"
        if str(solver).lower() == "newton" and not full:
            options.setdefault("floor", FLOOR_WITH_NULL_WORLDS)
        if not isinstance(solver, str) or (not full and self._whole):
            return solving.called(solver, self.system, self.circuit, options)
        results = [
            solving.called(solver, bundle.system, bundle.face.circuit if full else bundle.declared.circuit, options)
            for bundle in self.bundles
        ]
        return solving.gathered(self.system, [bundle.part for bundle in self.bundles], results)

    def _run_conic(self, solver: str, tol: float, options: dict[str, Any]) -> Result:
        from maxent_cvx.solvers import conic

        return conic.solve(self.system, self.circuit, solver, self.settings.form, tol, options)

    def model(self, tol: float | None = None) -> Model:
        """The certified model, after you have called ``program.problem.solve(...)`` yourself.

        Parameters
        ----------
        tol
            As for `solve`. By default, the accuracy that your solve reached, from 1e-6 to 1e-3.
        """
        from maxent_cvx.solvers import conic

        if model := self._modelling.own_model():
            return model if tol is None else model.program.certified(model.result, tol)
        result, current = conic.result_of(self._modelling.emission, {}), self._current()
        if tol is None:
            return Model(current, checking.as_reached(current.system, current.bundles, result))
        return current.certified(result, tol)

    def certified(self, result: Result, tol: float = DEFAULT_TOL) -> Model:
        """The model of a result, if its certificate passes.

        Parameters
        ----------
        result
            From `run`, or from a solver of your own.
        tol
            As for `solve`.
        """
        current = self._current()
        return Model(current, current.checked(result, tol))

    def checked(self, result: Result, tol: float = DEFAULT_TOL) -> checking.Checked:
        """A result with its distribution and its certificate, whether or not that passes."""
        current = self._current()
        return checking.checked(current.system, current.bundles, result, number("the tolerance", tol, 0, 1))

    def __getstate__(self) -> dict[str, Any]:
        """A CVXPY problem that was solved may hold its solver, which cannot be pickled."""
        state = {name: value for name, value in vars(self).items() if name != "_modelling"}
        return state | ({"_first_x": self.x.value} if self.settings.parameters else {})

    def __repr__(self) -> str:
        if not isinstance(engine := self._largest.engine, Circuit):
            return f"<Program {self.formulation}: {len(self.rows):,} rows, on dense tables>"
        columns = self.circuit if self._whole else engine
        return f"<Program {self.formulation}: {len(self.rows):,} rows, {columns.option_count:,} columns>"
