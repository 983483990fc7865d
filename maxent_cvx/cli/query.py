"""`maxent-cvx query`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import click

from maxent_cvx import limits
from maxent_cvx.api import solve
from maxent_cvx.cli import options
from maxent_cvx.cli.answers import answers_report
from maxent_cvx.cli.jobs import job
from maxent_cvx.cli.reports import Report
from maxent_cvx.errors import InputError
from maxent_cvx.formats import output_format, save
from maxent_cvx.logic.base import KnowledgeBase
from maxent_cvx.logic.conditionals import Conditional, Count, cite
from maxent_cvx.logic.parsing import as_query
from maxent_cvx.reasoning.model import Model
from maxent_cvx.reasoning.reasoner import Reasoner, entropy_text, forbidden_by
from maxent_cvx.reasoning.stages import FORMS

_PRINTED_BYTES = 250  # for each atom of a world, until its report is written


def _option_value(text: str) -> Any:
    """JSON, or a bare word such as `own`."""
    constants = {"true": True, "false": False, "null": None, "none": None}
    return constants.get(text.lower(), text) if text.isidentifier() else json.loads(text)


@click.command()
@options.input_file
@click.argument("queries", nargs=-1, metavar="[QUERY]...")
@options.semantics
@options.solver
@click.option(
    "--option",
    "solver_options",
    multiple=True,
    metavar="NAME=VALUE",
    callback=options.assignments(_option_value),
    help="An option for the solver.",
)
@options.formulation
@options.presolve
@click.option("--form", type=click.Choice(FORMS), default="primal", help="The program that a conic solver gets.")
@options.tolerance
@click.option("--given", multiple=True, metavar="FORMULA", help="Condition the model on an observation.")
@click.option("--evidence", metavar="FILE.db", help="Condition the model on the ground atoms in a file.")
@click.option("--closed", metavar="NAME,...", help="Predicates that are false wherever no observation mentions them.")
@click.option("--split-clauses", is_flag=True, help="Markov logic: share each weight among clauses, as Alchemy does.")
@click.option("--prior", multiple=True, metavar="FILE", help="Revise this base's model, network or cases. Repeatable.")
@options.table_of_cases
@click.option("--reweight", metavar="OUT.csv", help="Write the prior's cases with their new weights.")
@click.option("--repair", is_flag=True, help="For an inconsistent base, use the models of least violation.")
@click.option("--keep", default="", metavar="strict|LINE,...", help="The rules that a repair leaves as written.")
@click.option("--bounds", is_flag=True, help="Show beside each answer the interval that the rules alone force.")
@click.option("--why", is_flag=True, help="Rank the rules by their effect on each answer.")
@click.option("--certify", is_flag=True, help="Under averaging, prove the maximum global by branch and bound.")
@click.option("--instances", is_flag=True, help="List an open query's instances, grouped by equal value.")
@click.option("--explain", is_flag=True, help="Show the choice of formulation, the presolve and each rule's factor.")
@click.option("--most-probable", is_flag=True, help="Show a world of the highest probability.")
@click.option("--samples", type=click.IntRange(1), metavar="N", help="Draw worlds from the model.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="The seed of the samples (0).")
@click.option("--out", metavar="OUT.csv", help="Write the samples to a file.")
@job
def query(
    file: options.InputFile,
    queries: tuple[str, ...],
    given: tuple[str, ...],
    evidence: str | None,
    closed: str | None,
    split_clauses: bool,
    prior: tuple[str, ...],
    solver_options: dict[str, Any],
    bounds: bool,
    why: bool,
    instances: bool,
    explain: bool,
    most_probable: bool,
    samples: int | None,
    seed: int,
    out: str | None,
    reading: dict[str, Any],
    reweight: str | None,
    **settings: Any,
) -> Report:
    """Answer queries from the maximum-entropy model of FILE, or from the network in FILE.

    With no QUERY: the file's own queries, or else the marginals.
    """
    for name in solver_options.keys() & {*settings, "kb", "self", "prior", "constraints"}:
        raise InputError(f"'{name}' is no option of a solver, so it cannot follow --option")
    if out and not samples:
        raise InputError("--out writes the samples: add --samples N")
    for path in filter(None, (out, reweight)):
        if output_format(path) != "csv":
            raise InputError(f"samples and weights are written as .csv, not as '{path}'")
    cases = None
    if prior or reading or reweight:
        from maxent_cvx.cli.priors import with_priors

        loaded, cases, settings["prior"] = with_priors(file, prior, settings, reading)
        if cases is None and (reading or reweight):
            raise InputError(f"--{next(iter(reading), 'reweight')} is for a table of cases: add --prior CASES.csv")
    else:
        loaded = file.load()
    observed: list[Count] = []
    observations = Report("optimal")
    if evidence or closed or getattr(loaded, "closed", None):
        from maxent_cvx.cli.observations import with_evidence

        loaded, observed, observations = with_evidence(loaded, evidence, closed, given)
    if split_clauses:
        from maxent_cvx.cli.networks import split

        loaded = split(loaded)
    # Typos are reported before the solve, which may be long.
    asked = [(text, as_query(text, loaded.signature)) for text in queries]
    asked = asked or [(str(stored), stored) for stored in getattr(loaded, "queries", ())]
    observed += forbidden_by(given, loaded.signature)
    if isinstance(loaded, KnowledgeBase):
        model = solve(loaded, **(solver_options | settings))
        report = _solution_report(model, explain) + _vacuous_report(model.vacuous)
    else:
        from maxent_cvx.cli.networks import network_model, unused_flags

        model, report = network_model(loaded, observed, solver_options | settings)
        report += unused_flags(loaded)
    conditioned = model.without(observed) if observed else model
    answers = answers_report(conditioned, asked, instances)
    if bounds:
        from maxent_cvx.cli.bounds import with_bounds

        answers = with_bounds(answers, loaded, observed, settings)
    if why:
        from maxent_cvx.cli.slopes import with_slopes

        answers = with_slopes(answers, model, observed)
    report += answers + observations
    if most_probable:
        limits.require_memory(model.signature.variable_count * _PRINTED_BYTES, "printing the most probable world")
        world, log_probability = conditioned.most_probable()
        fields = {"most_probable": world, "most_probable_log_probability": log_probability}
        report += Report(report.status, fields, notes=[f"most probable, ln P = {log_probability:.6g}: {_line(world)}"])
    if cases is not None:
        from maxent_cvx.cli.cases import weights_report

        report += weights_report(model, cases, reweight)
    if samples and out:
        save(conditioned.sample(samples, seed), out)
        report += Report(report.status, {"file": out}, notes=[f"wrote {samples:,} samples to {out}"])
    elif samples:
        limits.require_memory(samples * model.signature.variable_count * _PRINTED_BYTES, "printing the samples")
        worlds = list(conditioned.sample(samples, seed))
        report += Report(report.status, {"samples": worlds}, notes=[f"sample: {_line(world)}" for world in worlds])
    return report


def _line(world: dict[str, bool | str]) -> str:
    return ", ".join(atom if v is True else f"!{atom}" if v is False else f"{atom}={v}" for atom, v in world.items())


def _vacuous_report(rules: Sequence[Conditional]) -> Report:
    notes = [f"these rules hold only because their premise is impossible:{cite(rules)}"] if rules else []
    return Report("optimal", {"vacuous": [rule.line for rule in rules]}, notes=notes)


def _solution_report(model: Reasoner, explain: bool) -> Report:
    if not isinstance(model, Model):
        from maxent_cvx.cli.maxima import maxima_report

        return maxima_report(model, explain)
    certificate, program, entropy = model.certificate, model.program, model.vouched_entropy
    fields: dict[str, Any] = {
        "entropy": entropy,
        "solver": model.solver,
        "formulation": model.formulation,
        "reason": program.reason,
        "residual": certificate.residual,
        "gap": certificate.gap,
    }
    notes = [
        f"{model.status}: {entropy_text(entropy, 8)}, residual {certificate.residual:.1e}, "
        f"by {model.solver} on {model.formulation}"
    ]
    if explain:
        weights = [{"rule": str(rule), "alpha": alpha} for rule, alpha in model.weights.items()]
        fields |= {"presolve": str(program.presolve), "weights": weights}
        notes += [f"{model.formulation}, because {program.reason}", str(program.presolve)]
        notes += [f"alpha = {weight['alpha']:<12.6g} {weight['rule']}" for weight in weights]
    report = Report(model.status, fields, notes=notes)
    if hasattr(model, "repairs"):
        from maxent_cvx.cli.check import repair_report

        report += repair_report(model)
    return report
