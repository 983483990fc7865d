"""Run solvers.toml in three ways, and write the tables and plots of docs/solver-comparison.md. It needs Moreau."""

import re
import shutil
import tomllib
from pathlib import Path
from statistics import geometric_mean

import maxent_cvx as mx
from maxent_cvx.bench import tables
from maxent_cvx.bench.statistics import grouped
from maxent_cvx.solvers.accuracy import dialect
from maxent_cvx.tables import Table

ROOT = Path(__file__).resolve().parents[1]
OUT, PAGE = ROOT / "results" / "solvers", ROOT / "docs" / "solver-comparison.md"
SOLVERS = ["ECOS", "SCS", "Clarabel", "Moreau"]
# What is compared with what, by the ends of the methods' names.
RATIOS = {
    "our options": ("ours", "alone"),
    "with scaling": ("ours", "unscaled"),
    "with further solves": ("repeated", "alone"),
}


def variants(solver):
    alone = {"accuracy": dialect(solver).tight}
    options = {"ours": {}, "alone": alone, "unscaled": alone | {"scaling": False}, "repeated": {"solves": 3}}
    return [{"solver": solver, "name": f"{solver}, {name}", "options": own} for name, own in options.items()]


def measured(name):
    suite = tomllib.loads((ROOT / "benchmarks" / "solvers.toml").read_text(encoding="utf-8"))
    changes = {
        "tight": {},
        "levels": {"accuracy": ["own", 1e-3, 1e-6, 1e-9]},
        "options": {"form": "primal", "solvers": [variant for solver in SOLVERS for variant in variants(solver)]},
    }
    results = mx.bench.run(
        suite | changes[name], OUT / name, progress=lambda row, done, planned: print(done, "of", planned, end="\r")
    )
    print("\nwrote", mx.bench.report(OUT / name))
    return results


def overview(results):
    """The summary beside the median errors."""
    wanted = ["method", "solved", "mean time (s)", "median primal error", "median dual error", "not solved"]
    summary, errors = tables.summary(results), tables.errors(results)
    columns = [*summary.columns, *errors.columns]
    lines = [dict(zip(columns, [*a, *b], strict=True)) for a, b in zip(summary.rows, errors.rows, strict=True)]
    return Table("", wanted, [[line[name] for name in wanted] for line in lines], digits=2)


def families(results):
    """How many programs of each family a method solved, or refuted."""
    lines = []
    for family, rows in grouped(results.rows, "family").items():
        methods = grouped(rows, "method")
        counts = [sum(bool(row["solved"] or row.get("detected")) for row in runs) for runs in methods.values()]
        lines.append([family.partition(",")[0], len(grouped(rows, "instance")), *counts])
    return Table("", ["family", "programs", *methods], lines)


def iterations(results):
    """The geometric mean of the ratios of iterations in the worst family, where time stopped neither run."""
    ended = [row for row in results.rows if row.get("iterations") and not row.get("message", "").startswith("over")]
    counts = {(row["instance"], row["method"]): row["iterations"] for row in ended}
    lines = []
    for solver in SOLVERS:
        cells = []
        for ends in RATIOS.values():
            ours, plain = (f"{solver}, {end}" for end in ends)
            means = {}
            for family, rows in grouped(results.rows, "family").items():
                both = [name for name in grouped(rows, "instance") if {(name, ours), (name, plain)} <= counts.keys()]
                if both:
                    means[family] = geometric_mean(counts[name, ours] / counts[name, plain] for name in both)
            worst = max(means, key=means.get)
            cells.append(f"{means[worst]:.2f}, {worst.partition(',')[0]}")
        solved = grouped((row for row in results.rows if row["solved"]), "method")
        lines.append([solver, *cells, *(len(solved[f"{solver}, {end}"]) for end in ("unscaled", "ours", "repeated"))])
    return Table("", ["solver", *RATIOS, "solved unscaled", "solved with ours", "solved with further solves"], lines)


def main():
    tight, levels, options = map(measured, ["tight", "levels", "options"])
    for plot in ("profile", "scaling"):
        shutil.copyfile(OUT / "tight" / f"{plot}.svg", PAGE.parent / "images" / f"solver-{plot}.svg")
    made = {
        "tight": overview(tight),
        "families": families(tight),
        "levels": overview(levels),
        "iterations": iterations(options),
        "environment": tables.environment(tight),
    }
    text = re.sub(
        r"<!-- (\w+) -->.*?<!-- end -->",
        lambda match: f"<!-- {match[1]} -->\n\n{made[match[1]].markdown()}\n<!-- end -->",
        PAGE.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    PAGE.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
