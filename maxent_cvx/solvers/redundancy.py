"""Rows that repeat others exactly: a combination of them is 0 in every world.

Floats cannot tell such rows from rows that only nearly repeat others, and those are constraints in their own right.
But where probabilities came out of a computer, a combination that their rounding explains counts as 0.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Ints, Numbers
from maxent_cvx.circuits.arithmetic import digits, integers, midpoints, reals
from maxent_cvx.circuits.circuit import Circuit, Engine
from maxent_cvx.circuits.contraction import Contraction
from maxent_cvx.circuits.support import fits_floats, relative
from maxent_cvx.circuits.theory import Potential, Theory
from maxent_cvx.compilers.components import connected
from maxent_cvx.compilers.factors import Space
from maxent_cvx.compilers.formulations import build_within
from maxent_cvx.logic.conditionals import Count
from maxent_cvx.logic.formulas import negation
from maxent_cvx.programs.system import Row, System, Terms, whole
from maxent_cvx.solvers.exact import independent_columns

MOST_ROWS = 300  # for one exact elimination
_MOST_CELLS = 2**26  # options × counts
_WHOLE_FLOATS = 2**53
_SPARE_DIGITS = 60


def repeated_in_tables(system: System, engine: Engine, rows: Sequence[int]) -> list[int]:
    """The rows that are, in each option, a combination of earlier `rows`.

    That finds the usual cause, a table of rules with a rule for every value, in time linear in the engine.
    """
    increments = engine.counts.tocsc()
    firsts = [table.options.start for table in engine.tables]
    table_of = np.searchsorted(sorted(firsts), increments.indices, "right")
    rank = {row: at for at, row in enumerate(rows)}

    def entries(count: int) -> slice:
        return slice(increments.indptr[count], increments.indptr[count + 1])

    def tables(row: int) -> set[int]:
        return {table for count in system.rows[row].terms for table in np.unique(table_of[entries(count)]).tolist()}

    repeated = []
    for block in (block for block in connected(rows, tables) if len(block) <= MOST_ROWS):
        counts = _counts(system, block)
        options = np.unique(np.concatenate([increments.indices[entries(count)] for count in counts]))
        if len(options) * len(counts) <= _MOST_CELLS:
            vectors = np.zeros((len(options), len(counts)))
            for at, count in enumerate(counts):
                vectors[np.searchsorted(options, increments.indices[entries(count)]), at] = increments.data[
                    entries(count)
                ]
            repeated += _dependent(system, sorted(block, key=rank.__getitem__), counts, vectors)
    return repeated


def repeated_in_worlds(system: System, engine: Engine, rows: Sequence[int]) -> list[int]:
    """The rows that are, in each world, a combination of earlier `rows`; none if that is too much work."""
    counts = _counts(system, rows)
    if len(rows) > MOST_ROWS:
        return []
    circuit, columns = engine, counts
    if isinstance(engine, Contraction):
        local = build_within(_around(system.theory, engine, counts), _MOST_CELLS / len(counts), lifted=False)
        circuit, columns = local or engine, np.arange(len(counts))
    if not isinstance(circuit, Circuit) or circuit.option_count * len(counts) > _MOST_CELLS:
        return []
    increments = circuit.counts[:, columns].toarray()
    if not fits_floats(circuit, np.isin(np.arange(circuit.counts.shape[1]), columns)):
        increments = integers(increments)
    # One world, and the changes that single options make, span the counts of all worlds.
    changes, one_world = relative(circuit, increments, circuit.starts[:-1])
    return _dependent(system, rows, counts, np.vstack([changes[changes.any(axis=1)], one_world]))


def _around(theory: Theory, contraction: Contraction, counts: Ints) -> Theory:
    """Some counts alone, which may be narrow, with what the tables rule out among their variables.

    It has all possible worlds and perhaps more, so what is 0 in its worlds is 0 in the possible ones.
    """
    counted = contraction.counts[:, counts].sum(axis=1) > 0
    near = {variable for table in contraction.tables if counted[table.options].any() for variable in table.variables}
    space, potentials = Space(theory.signature), []
    for table in (table for table in contraction.tables if not contraction.possible[table.options].all()):
        if shared := tuple(v for v in table.variables if v in near and v[0] in theory.signature.predicates):
            logs = np.full(space.shape(shared), -np.inf)
            logs[tuple(table.column(variable)[contraction.possible[table.options]] for variable in shared)] = 0
            potentials.append(Potential(shared, logs))
    observed = tuple(Count(negation(theory.signature.literal(*fixed))) for fixed in contraction.fixed.items())
    local = Theory(theory.signature, forbidden=observed, potentials=tuple(potentials))
    return local.counting(theory.counts[count] for count in counts)


def _counts(system: System, rows: Sequence[int]) -> Ints:
    return np.unique(np.array([count for row in rows for count in system.rows[row].counts], int))


def _dependent(system: System, rows: Sequence[int], counts: Ints, vectors: Numbers) -> list[int]:
    """The rows that depend on earlier ones, where the counts take the values of each of some vectors."""
    limits.checkpoint("looking for rules that repeat each other")
    if int(np.abs(vectors).max(initial=0)) ** 2 * len(vectors) >= _WHOLE_FLOATS:
        vectors = integers(vectors)
    gram = integers(vectors.T @ vectors)  # it has the same kernel as the vectors, and few rows
    values = _combined(gram, counts, [whole(system.rows[row].terms) for row in rows])
    independent = [rows[at] for at in independent_columns(values)]
    if system.computed[independent].any():
        independent = _beyond_rounding([system.rows[row] for row in independent], independent, counts, gram)
    return [row for row in rows if row not in independent]


def _combined(matrix: Numbers, counts: Ints, combinations: Sequence[Terms]) -> Numbers:
    """Some combinations of the columns of a matrix, which has one for each of the `counts`."""
    columns = np.zeros((len(matrix), len(combinations)), object)
    for at, terms in enumerate(combinations):
        for count, coefficient in terms.items():
            columns[:, at] += matrix[:, np.searchsorted(counts, count)] * coefficient
    return columns


def _beyond_rounding(rows: Sequence[Row], positions: Sequence[int], counts: Ints, gram: Numbers) -> list[int]:
    """The positions of the rows that earlier ones leave more of than the rounding of their probabilities explains.

    This is Gram and Schmidt's method. `amounts` has each remainder as a combination of the rows.
    """
    finest = min(row.rounding for row in rows if row.rounding)
    with digits(_SPARE_DIGITS + 2 * math.ceil(math.log10(finest.denominator) - math.log10(finest.numerator))):
        terms = [{count: reals(c) for count, c in row.terms.items()} for row in rows]
        products, amounts = _combined(_combined(gram, counts, terms).T, counts, terms), np.eye(len(rows), dtype=object)
        premises = [np.searchsorted(counts, row.premise) for row in rows]
        errors = np.sqrt(reals([gram[np.ix_(at, at)].sum() for at in premises])) * reals([row.rounding for row in rows])
        kept = []
        for at, position in enumerate(positions):
            if products[at, at] > (np.abs(amounts[at]) @ errors) ** 2:
                kept.append(position)
                factors = midpoints(products[at + 1 :, at] / products[at, at])
                products[at + 1 :, at:] = midpoints(products[at + 1 :, at:] - np.outer(factors, products[at, at:]))
                amounts[at + 1 :, : at + 1] -= np.outer(factors, amounts[at, : at + 1])
        return kept
