"""DIMACS CNF with the model counting competition's weights. Atoms are named x1, x2, …."""

from __future__ import annotations

import math
import re
from typing import Any

from maxent_cvx import limits
from maxent_cvx.errors import InputError
from maxent_cvx.formats.files import Source
from maxent_cvx.logic.formulas import Atom, Formula, Not, Or
from maxent_cvx.logic.grounding import Grounder
from maxent_cvx.logic.signature import Signature
from maxent_cvx.networks.bayesian import BayesianNetwork
from maxent_cvx.networks.clauses import clauses, require_first_order
from maxent_cvx.networks.counting import WeightedFormula, encode

_HEADER = re.compile(r"^[ \t]*p[ \t]+cnf[ \t]+(\d{1,18})[ \t]+(\d{1,18})[ \t]*$", re.IGNORECASE | re.MULTILINE)
_LITERAL = re.compile(r"[-+]?\d{1,18}", re.ASCII).fullmatch


def read(source: Source) -> WeightedFormula:
    text = re.split(r"(?m)^[ \t]*%", source.pick({"": source.text}))[0]  # SATLIB's files end at a per cent sign

    def fault(cause: str, offset: int) -> InputError:
        return InputError(cause).locate(text, offset, source.file)

    def literal(word: str, offset: int) -> int:
        if not _LITERAL(word) or abs(int(word)) > size:
            raise fault(f"'{word[:40]}' is no literal: the header declares the atoms 1 to {size}", offset)
        return int(word)

    if not (header := _HEADER.search(text)):
        raise fault("the header is missing, which reads: p cnf ATOMS CLAUSES", 0)
    size = int(header[1])
    limits.require("instances", size, "the formula has {} atoms")
    found: list[list[int]] = [[]]
    weights: dict[int, tuple[float, int]] = {}
    shown: set[int] = set()
    projections: list[int] = []  # where each line that shows atoms stands
    for line in re.finditer(r"\S[^\n]*", text):
        words, at = line[0].lower().split(), line.start()
        if words[:3] == ["c", "p", "weight"]:
            if len(words) < 5 or words[5:] not in ([], ["0"]) or not (signed := literal(words[3], at)):
                raise fault("a weight is written: c p weight LITERAL WEIGHT 0", at)
            weight = _weight(words[4])
            if not 0 <= weight < math.inf:
                raise fault(f"a weight is 0 or a number from 1e-307 to 1e308, not '{words[4][:40]}'", at)
            if weights.setdefault(signed, (weight, at))[0] != weight:
                raise fault(f"the literal {signed} already has another weight", at)
        elif words[:3] == ["c", "p", "show"] or words[:2] == ["c", "ind"]:
            listed = words[3:] if words[1] == "p" else words[2:]
            shown |= {abs(literal(word, at)) for word in listed} - {0}
            projections.append(at)
        elif words[0] == "w" or words[:2] == ["c", "weights"]:
            raise fault("weights are read only in the form: c p weight LITERAL WEIGHT 0", at)
        elif words[0][0] != "c" and not header.start() <= at < header.end():
            for word in words:
                if number := literal(word, at):
                    found[-1].append(number)
                else:
                    found.append([])
    found = found if found[-1] else found[:-1]
    if len(found) != int(header[2]):
        raise fault(f"the header declares {header[2]} clauses, but the file has {len(found)}", header.start(2))
    if projections and len(shown) < size:
        raise fault("this asks for a projected count, but only counts over all atoms are computed", projections[0])
    for signed, (weight, at) in list(weights.items()):
        if -signed not in weights and not 0 < weight < 1:
            raise fault(f"the literal {-signed} needs a weight too, since {signed} has one outside (0, 1)", at)
        weights.setdefault(-signed, (1 - weight, at))
    atoms = [Atom(f"x{number}") for number in range(1, size + 1)]
    literals: list[Formula] = [Or(), *atoms, *map(Not, reversed(atoms))]
    return WeightedFormula(
        [Or(*[literals[number] for number in clause]) for clause in found],
        {literals[signed]: weight for signed, (weight, _) in weights.items()},
        Signature(atom.name for atom in atoms),
    )


def _weight(word: str) -> float:
    """A decimal or a fraction. It is NaN if it is neither, or too small for a float."""
    numerator, bar, denominator = word.partition("/")
    try:
        weight = float(numerator) / float(denominator if bar else 1)
    except (ValueError, ZeroDivisionError):
        return math.nan
    return math.nan if weight < 1e-307 and re.match(r"[^e]*[1-9]", numerator) else weight


def write(value: Any) -> str:
    """A weighted formula, or a Bayesian network's encoding as one. Comments say what each atom stands for."""
    value = encode(value) if isinstance(value, BayesianNetwork) else value
    if not isinstance(value, WeightedFormula):
        raise InputError(f"a .cnf file holds a weighted formula or a Bayesian network, not a {type(value).__name__}")
    signature = value.signature
    for predicate in (predicate for predicate in signature.predicates.values() if predicate.values is not None):
        raise InputError(f"a .cnf file has only Boolean atoms, but '{predicate.name}' is many-valued")
    for formula in value.formulas:
        require_first_order(formula, "a .cnf file cannot say", f"'{formula}'")
    atoms = [Atom(*variable) for variable in signature.variables()]
    numbers: dict[Formula, int] = {atom: at for at, atom in enumerate(atoms, 1)}
    numbers |= {Not(atom): -at for at, atom in enumerate(atoms, 1)}
    ground = [instance for formula in value.formulas for instance in Grounder(signature).instances(formula)]
    found = [clause for formula in ground for clause in clauses(formula, signature)]
    lines = ["c t wmc", f"p cnf {len(atoms)} {len(found)}"]
    lines += [f"c x{at} is {atom}" for at, atom in enumerate(atoms, 1) if str(atom) != f"x{at}"]
    for at, atom in enumerate(atoms, 1):
        false, true = value.weights.get(atom.variable, (1, 1))
        lines += [f"c p weight {at} {float(true)!r} 0", f"c p weight {-at} {float(false)!r} 0"]
    lines += [" ".join([*(str(numbers[literal]) for literal in clause), "0"]) for clause in found]
    return "\n".join(lines) + "\n"
