"""The jobs of `reasoning.toml`. A job returns the function to time."""

import random

import highspy
import numpy as np
from scipy.sparse import csc_array, vstack

import maxent_cvx as mx
from maxent_cvx.logic.parsing import as_query
from maxent_cvx.solvers.linear.highs import OPTIONS

# a500 and the two rules make a502 at least 0.648.
PLANTED = ["(a500)[0.8]", "(a501 | a500)[0.9]", "(a502 | a501)[0.9]", "(a502)[0.3]"]


def all_worlds_lp(kb, query, options):
    """The textbook program after Charnes and Cooper: a variable for each world, with the premise's mass fixed at 1."""
    program, asked = mx.compile(kb, presolve="declared"), as_query(query, kb.signature)
    premise, verified = (program.worlds.satisfy(f) * 1.0 for f in (asked.antecedent, asked.verifying.formula))
    matrix = csc_array(vstack([program.A, premise[None, :]]))
    rows, columns = matrix.shape
    highs, right, zeros = highspy.Highs(), np.eye(rows)[-1], np.zeros(columns)
    for name, value in options.items():
        highs.setOptionValue(name, value)
    highs.addRows(rows, right, right, 0, [], [], [])
    highs.addCols(columns, zeros, zeros, zeros + np.inf, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
    ends = []
    for sign in (1, -1):
        highs.changeColsCost(columns, np.arange(columns), sign * verified)
        highs.run()
        assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        ends.append(sign * highs.getObjectiveValue())
    return ends


def interval(text, method, query):
    find = {
        "bounds": mx.bounds,
        "all-worlds LP": lambda kb, asked: all_worlds_lp(kb, asked, OPTIONS),
        "all-worlds LP, default options": lambda kb, asked: all_worlds_lp(kb, asked, {"output_flag": False}),
    }[method]
    find(mx.parse(mx.bench.generate("random", atoms=9)), query)
    return lambda: dict(zip(["lower", "upper"], find(mx.parse(text), query), strict=True))


def own_query(text):
    def work(text):
        kb = mx.parse(text)
        return mx.bounds(kb, kb.queries[0])._asdict()

    work(mx.bench.generate("chain", atoms=400))
    return lambda: work(text)


def planted(text):
    """The base with the conflicting rules scattered among its own."""
    lines, draw = text.splitlines(), random.Random(0)
    for rule in PLANTED:
        lines.insert(draw.randrange(len(lines)), rule)
    return "\n".join(lines)


def task(text, task):
    work = {
        "solve": lambda kb: {"entropy": mx.solve(kb).entropy},
        "bounds": lambda kb: mx.bounds(kb, "a500 | a502")._asdict(),
        "conflict": lambda kb: {"rules": len(mx.check(kb, violation=False).conflict)},
        "check": lambda kb: {"violation": mx.check(kb).violation.one},
        "repair": lambda kb: {"violation": mx.solve(kb, repair=True).violation},
    }[task]
    text = text if task in ("solve", "bounds") else planted(text)
    # A short chain with the same names pays for what is imported on first use.
    short = "\n".join(f"(a{atom + 1} | a{atom})[0.6]" for atom in range(450, 550))
    work(mx.parse(short if task in ("solve", "bounds") else planted(short)))
    return lambda: work(mx.parse(text))
