"""The format of the UAI competitions. The last variable of a scope varies fastest, and is the child in a network."""

from __future__ import annotations

import math
import re
import warnings
from typing import Any

import numpy as np

from maxent_cvx import limits
from maxent_cvx.arrays import Floats
from maxent_cvx.circuits.theory import Theory
from maxent_cvx.compilers.factors import FORBIDDEN, WEIGHT, Space, hard_factors, soft_factors
from maxent_cvx.compilers.grading import in_ordinary_counts
from maxent_cvx.errors import InputError
from maxent_cvx.formats.files import Source
from maxent_cvx.formats.tokens import Tokens
from maxent_cvx.inference.vouching import require_everywhere
from maxent_cvx.logic.formulas import Variable
from maxent_cvx.logic.grounding import Grounder
from maxent_cvx.logic.signature import Predicate, Signature
from maxent_cvx.logic.worlds import grid
from maxent_cvx.networks.bayesian import ROUNDING, BayesianNetwork, Node, RowError
from maxent_cvx.networks.markov import MarkovNetwork
from maxent_cvx.reasoning.reasoner import Reasoner

_TOKEN = re.compile(r"#[^\n]*|([^\s#]+)")
_REMARK = re.compile(r"[ \t]*#")
# One empty line, which stands before the tables, and single spaces. Each entry is written as a float.
_PGMPY = re.compile(r"BAYES\n(?:\d++(?: \d++)*+\n)++(?:\n\d++\n\d++[.e][-\de]++(?: \d++[.e][-\de]++)*+)++")


class _Numbers(Tokens):
    """The file, read from left to right."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, _TOKEN)
        self.at = 0

    def remarked(self) -> set[int]:
        """The places of the words that a comment follows on their line."""
        words = (match for match in _TOKEN.finditer(self.source.text) if match[1])
        return {at for at, word in enumerate(words) if _REMARK.match(self.source.text, word.end())}

    def take(self, size: int, what: str) -> list[str]:
        self.at += size
        if self.at > len(self.words):
            raise self.fault(f"the file ends before {what}", len(self.words))
        return self.words[self.at - size : self.at]

    def whole(self, what: str, least: int, most: float) -> int:
        (word,) = self.take(1, what)
        if not (word.isascii() and word.isdecimal() and len(word) < 19 and least <= int(word) <= most):
            wanted = str(least) if least == most else f"a whole number from {least} to {most:,.0f}"
            raise self.fault(f"{what} must be {wanted}, not '{word[:40]}'", self.at - 1)
        return int(word)

    def table(self, shape: list[int], what: str) -> Floats:
        size = self.whole(f"the number of entries of {what}", math.prod(shape), math.prod(shape))
        numbers = []
        for at, word in enumerate(self.take(size, f"all entries of {what}"), self.at - size):
            try:
                numbers.append(float(word))
            except ValueError:
                numbers.append(math.nan)
            if not 0 <= numbers[-1] < math.inf:
                raise self.fault(f"an entry of {what} must be a number from 0 up, not '{word[:40]}'", at)
        return np.reshape(numbers, shape)


def read(source: Source) -> BayesianNetwork | MarkovNetwork:
    tokens = source.pick({"": _Numbers(source)})
    kind = tokens.take(1, "the word BAYES or MARKOV")[0].upper()
    if kind not in ("BAYES", "MARKOV"):
        raise tokens.fault(f"the file must start with BAYES or MARKOV, not '{tokens.words[0][:40]}'", 0)
    most = limits.maximum("instances")
    sizes = [
        tokens.whole(f"the size of x{at}", 1, most) for at in range(tokens.whole("the number of variables", 1, most))
    ]
    limits.require("instances", sum(size for size in sizes if size > 16), "the variables have at least {} values")
    scopes, ends, starts, tables = [], [], [], []
    for at in range(tokens.whole("the number of tables", 0, most)):
        length = tokens.whole(f"the size of scope {at + 1}", kind == "BAYES", min(len(sizes), 32))
        scopes.append([tokens.whole(f"a variable of scope {at + 1}", 0, len(sizes) - 1) for _ in range(length)])
        if len(set(scopes[-1])) < length:
            raise tokens.fault(f"scope {at + 1} has a variable twice", tokens.at - length)
        ends.append(tokens.at - 1)
    for at, scope in enumerate(scopes):
        starts.append(tokens.at + 1)
        tables.append(tokens.table([sizes[member] for member in scope], f"table {at + 1}"))
    if tokens.at < len(tokens.words):
        raise tokens.fault("the file goes on after its last table", tokens.at)
    values = {f"x{at}": list(map(str, range(size))) for at, size in enumerate(sizes)}
    names = [[f"x{member}" for member in scope] for scope in scopes]
    if kind == "MARKOV":
        return _product(values, names, tables)
    # pyAgrum names the variable in a comment after each scope, and nothing else tells its files apart.
    if "#" in source.text and tokens.remarked().issuperset(ends) and any(map(_depends_on_parents_order, tables)):
        raise tokens.fault(
            "the comments after the scopes suggest that pyAgrum saved this file, which orders a table's rows against "
            "the format: save the network as .bif or .bifxml instead. If another program wrote it, delete the comments",
            ends[0],
        )
    if _is_pgmpys(source.text, sizes, tables) and any(map(_depends_on_order, tables)):
        raise tokens.fault(
            "the layout suggests that pgmpy saved this file, which orders a table's numbers against the format: save "
            "the network as .bif or .xmlbif instead. If another program wrote it, put an empty line between the tables",
            starts[0],
        )
    own = {scope[-1]: at for at, scope in enumerate(names)}
    for name in (name for name in values if name not in own):
        raise tokens.fault(f"'{name}' has no table of probabilities: it must be last in one scope", 0)
    try:
        order = sorted(range(len(scopes)), key=lambda at: scopes[at][-1])
        return BayesianNetwork(Node(names[at][-1], tables[at], names[at][:-1], values[names[at][-1]]) for at in order)
    except InputError as error:
        at = own[str(error.subject)]
        if isinstance(error, RowError) and all(map(_has_own_value_slowest, tables)):
            raise tokens.fault(
                f"{error.cause}. The rows would sum to 1 in the order in which pgmpy writes them, against the format: "
                "save the network as .bif or .xmlbif instead",
                starts[at],
            ) from None
        if isinstance(error, RowError) and _has_evidence_folded_in(tables):
            return _product(values, names, tables)
        row = (*error.row, 0) if isinstance(error, RowError) else (0,) * tables[at].ndim
        raise tokens.fault(error.cause, starts[at] + int(np.ravel_multi_index(row, tables[at].shape))) from None


def _product(values: dict[str, list[str]], scopes: list[list[str]], tables: list[Floats]) -> MarkovNetwork:
    signature = Signature(Predicate(name, (), labels) for name, labels in values.items())
    return MarkovNetwork(signature, list(zip(scopes, tables, strict=True)))


def _depends_on_parents_order(table: Floats) -> bool:
    """Whether the numbers make another table if the first parent varies fastest, not the last."""
    *parents, size = table.shape
    backwards = table.reshape(*reversed(parents), size)
    return not np.array_equal(table, np.moveaxis(backwards.T, 0, -1))


def _is_pgmpys(text: str, sizes: list[int], tables: list[Floats]) -> bool:
    """Whether pgmpy could have written just this text. It sorts the variables by the digits of their sizes."""
    in_order = sizes == sorted(sizes, key=str)
    return in_order and bool(_PGMPY.fullmatch(text.rstrip())) and all(map(_has_own_value_slowest, tables))


def _depends_on_order(table: Floats) -> bool:
    """Whether the numbers make another table if the first variable of the scope varies fastest, not the last."""
    return not np.array_equal(table, table.reshape(table.shape[::-1]).T)


def _has_own_value_slowest(table: Floats) -> bool:
    sums = table.reshape(table.shape[-1], -1).sum(axis=0)
    return bool(np.abs(sums - 1).max() <= ROUNDING)


def _has_evidence_folded_in(tables: list[Floats]) -> bool:
    """No row sums to more than 1, and a short one shows why: it has a zero for an excluded value, or just one value.

    A short row without such a sign is more likely a slip.
    """
    observed = False
    for table in tables:
        sums = table.sum(axis=-1)
        if sums.max() > 1 + ROUNDING:
            return False
        short = table[sums < 1 - ROUNDING]
        if short.size and (table.shape[-1] == 1 or short.min() == 0):
            observed = True
    return observed


def _ground_tables(theory: Theory) -> list[tuple[tuple[Variable, ...], Floats]]:
    """A table for each potential, and for each ground instance of a formula."""
    space, grounder, tables = Space(theory.signature), Grounder(theory.signature), []
    for factor in soft_factors(theory, grounder) + hard_factors(theory.forbidden, grounder):
        rows = space.rows(factor.scope)
        limits.require("worlds", min(rows, 10**300), "one table would have {} entries")
        columns = dict(zip(factor.scope, grid(space.shape(factor.scope)), strict=True))
        values = np.broadcast_to(factor.values(columns.__getitem__, rows, theory.signature), rows)
        if factor.role == FORBIDDEN:
            values = np.where(values, -np.inf, 0)
        elif factor.role != WEIGHT:
            values = values * theory.weights[factor.role]
        if np.abs(values[values > -np.inf]).max(initial=0) > 700:
            raise InputError("a .uai file holds e^weight, which is past the range of floats for a weight beyond ±700")
        tables.append((factor.scope, np.exp(values)))
    return tables


def write(value: Any) -> str:
    """A Bayesian network as such, and any other network or model as its ground Markov network."""
    if not isinstance(value, Reasoner):
        raise InputError(f"a .uai file holds a network, which a {type(value).__name__} is not")
    if value.weighted.theory.listing:
        raise InputError("a .uai file cannot hold a model of cases: write them with their new weights")
    if value.weighted.theory.cuts:
        raise InputError("a .uai file cannot hold a model with hidden null worlds")
    limits.require("instances", value.signature.variable_count, "the ground network has {} variables")
    tables: list[tuple[tuple[Variable, ...], Any]]
    if isinstance(value, BayesianNetwork):
        tables = [(tuple((name, ()) for name in (*n.parents, n.name)), n.table) for n in value.nodes.values()]
    elif isinstance(value, MarkovNetwork) and not value.features:
        tables = [(tuple((name, ()) for name in scope), table) for scope, table in value.potentials]
    else:
        require_everywhere(value.weighted, "the .uai file")
        tables = _ground_tables(in_ordinary_counts(value.weighted.theory))
    number = {variable: at for at, variable in enumerate(value.signature.variables())}
    if any(variable != (f"x{at}", ()) for variable, at in number.items()):
        warnings.warn("a .uai file has no names: variables become x0, x1, … and values 0, 1, …, in order", stacklevel=3)
    lines = ["BAYES" if isinstance(value, BayesianNetwork) else "MARKOV", str(len(number))]
    lines += [" ".join(map(str, Space(value.signature).shape(number))), str(len(tables))]
    lines += [" ".join(map(str, [len(scope), *map(number.__getitem__, scope)])) for scope, _ in tables]
    for _, table in tables:
        entries = np.array(table, float).ravel().tolist()
        lines += ["", str(len(entries)), " ".join(map(repr, entries))]
    return "\n".join(lines) + "\n"
