"""Seeded families of bases. Each generator gives the text of a base, with stored queries.

Most families are consistent whatever their numbers: the rules for an atom have exclusive premises over earlier atoms,
so they are part of a Bayesian network. `random`, `band` and `hidden` read their numbers from one positive distribution.
"""

from __future__ import annotations

import inspect
import math
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import Any

from maxent_cvx import limits
from maxent_cvx.errors import InputError, suggestion

_COMPONENTS = 3

Literal = tuple[int, bool]


def random(atoms: int, rules: int | None = None, seed: int = 0) -> str:
    """Rules such as ``(a3 | !a7, a1)[0.494]`` over any atoms; by default twice as many as atoms."""
    return _base(atoms, _read_off(atoms, rules, atoms, Random(seed)))


def band(atoms: int, width: int = 5, rules: int | None = None, seed: int = 0) -> str:
    """Like `random`, but each rule stays within `width` consecutive atoms."""
    _require(width=(width, 1))
    return _base(atoms, _read_off(atoms, rules, width, Random(seed)))


def chain(atoms: int, seed: int = 0) -> str:
    """A Markov chain: each atom given the one before, and given its negation."""
    draw = Random(seed)
    return _chain(atoms, lambda: _moderate(draw))


def extreme(atoms: int, exponent: int = 9, seed: int = 0) -> str:
    """A chain whose probabilities lie as near as 10^−`exponent` to 0 or to 1."""
    _require(exponent=(exponent, 1))
    draw = Random(seed)
    return _chain(atoms, lambda: f"0.{draw.choice('09') * (draw.randint(1, exponent) - 1)}{draw.randint(1, 9)}")


def intervals(atoms: int, seed: int = 0) -> str:
    """A chain whose probabilities are intervals. Those that hold 0.5 are mostly slack, and the others are attained."""
    draw = Random(seed)
    return _chain(atoms, lambda: f"0.{(low := draw.randint(100, 700))}, 0.{low + draw.randint(50, 200)}")


def redundant(atoms: int, seed: int = 0) -> str:
    """A chain in which every third rule follows from the two before it, so that the multipliers are not unique."""
    _require(atoms=(atoms, 2))
    draw, rules = Random(seed), []
    for atom in range(1, atoms):
        premise, conditional = draw.randint(40, 60), draw.randint(40, 60)
        rules += [f"(a{atom})[0.{premise}]", f"(a{atom + 1} | a{atom})[0.{conditional}]"]
        rules.append(f"(a{atom}, a{atom + 1})[0.{premise * conditional}]")
    return _base(atoms, rules)


def grid(side: int, seed: int = 0) -> str:
    """A square of atoms, each given its neighbours above and to the left."""
    _require(side=(side, 1), atoms=(side * side, 1))
    draw, rules = Random(seed), []
    for atom in range(side * side):
        neighbours = []
        if atom % side:
            neighbours.append(atom - 1)
        if atom >= side:
            neighbours.append(atom - side)
        rules.append(_rule((atom, True), _signed(neighbours, draw), _moderate(draw)))
    return _base(side * side, rules)


def deterministic(atoms: int, share: float = 0.8, seed: int = 0) -> str:
    """A rule for each atom given an earlier one. About `share` of them have the probability 0 or 1."""
    _require(atoms=(atoms, 1))
    draw = Random(seed)
    rules = [_rule((0, True), [], _moderate(draw))]
    for atom in range(1, atoms):
        number = draw.choice("01") if draw.random() < share else _moderate(draw)
        rules.append(_rule((atom, True), _signed([draw.randrange(atom)], draw), number))
    return _base(atoms, rules)


def hidden(atoms: int, nulls: int = 2, seed: int = 0) -> str:
    """A random base in which `nulls` pairs of rules force null worlds, though no probability is 0 or 1."""
    _require(nulls=(nulls, 1), atoms=(atoms, nulls + 1))
    draw, ordinary = Random(seed), atoms - nulls
    rules = _read_off(ordinary, None, ordinary, draw)
    for atom in range(ordinary, atoms):
        other, number = draw.randrange(ordinary) + 1, f"0.0{draw.randint(1, 9)}"
        if (atom - ordinary) % 2:
            rules += [f"(a{other} | a{atom + 1})[{number}]", f"(a{other} | a{atom + 1})[{_moderate(draw)}]"]
        else:
            rules += [f"(a{atom + 1})[{number}]", f"(a{atom + 1}, a{other})[{number}]"]
    return _base(atoms, rules)


def inconsistent(atoms: int, exponent: int = 2, seed: int = 0) -> str:
    """A random base with three more rules, which miss having a model by 10^−`exponent`."""
    _require(atoms=(atoms, 2), exponent=(exponent, 1))
    draw = Random(seed)
    rules = _read_off(atoms, None, atoms, draw)
    a, b = draw.sample(range(1, atoms + 1), 2)
    rules += [f"(a{a})[0.5]", f"(a{b} | a{a})[0.8]", f"(a{b})[0.3{'9' * (exponent - 1)}]"]
    draw.shuffle(rules)
    return _base(atoms, rules)


def cold(people: int) -> str:
    """The common cold, for the aggregating semantics."""
    return _population(
        people,
        "cold(Person), susceptible(Person), contact(Person, Person)",
        "(cold(X))[0.01]",
        "(cold(X) | susceptible(X))[0.1]",
        "(cold(X) | contact(X,Y), cold(Y))[0.6] <X != Y>",
        "? cold(p1) | contact(p1,p2), cold(p2)",
    )


def relational(people: int, seed: int = 0) -> str:
    """Two properties and a relation that depends on them, for any semantics of open rules."""
    draw = Random(seed)
    return _population(
        people,
        "p(Person), q(Person), r(Person, Person)",
        f"(p(X))[{_moderate(draw)}]",
        f"(q(X) | p(X))[{_moderate(draw)}]",
        f"(r(X,Y) | p(X), q(Y))[{_moderate(draw)}] <X != Y>",
        "? q(p2) | r(p1,p2), p(p1)",
    )


def averaging(people: int, properties: int = 2, seed: int = 0) -> str:
    """One rule with a conjunction as its consequent. The more `properties`, the less convex it is under averaging."""
    _require(properties=(properties, 1))
    names = [f"q{number + 1}" for number in range(properties)]
    return _population(
        people,
        ", ".join(f"{name}(Person)" for name in ["p", *names]),
        f"({', '.join(f'{name}(X)' for name in names)} | p(X))[{_moderate(Random(seed))}]",
        "? q1(X) | p(X)",
    )


_FAMILIES = (
    *(random, band, chain, grid, intervals, extreme, deterministic, hidden, redundant, inconsistent),
    *(cold, relational, averaging),
)
GENERATORS: dict[str, Any] = {family.__name__: family for family in _FAMILIES}


def generate(name: str, /, **parameters: Any) -> str:
    """The text of a seeded base.

    Parameters
    ----------
    name
        Of a built-in generator, or your own as ``"module:function"``.
    parameters
        They go to the generator.

    Examples
    --------
    >>> mx.parse(generate("chain", atoms=3))
    <KnowledgeBase of 5 rules over 3 atoms>
    """
    if ":" not in name and name.lower() not in GENERATORS:
        raise InputError(f"unknown generator '{name}'{suggestion(name, GENERATORS)}", subject=name)
    try:
        generator = pkgutil.resolve_name(name) if ":" in name else GENERATORS[name.lower()]
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the generator '{name}': {error}", subject=name) from None
    try:
        return str(generator(**parameters))
    except (TypeError, ValueError) as error:
        takes = ", ".join(inspect.signature(generator).parameters)
        raise InputError(f"the generator '{name}' takes {takes}: {error}", subject=name) from None


def _read_off(atoms: int, rules: int | None, width: int, draw: Random) -> list[str]:
    """Rules with their probabilities in a mixture of products.

    No two have the same atoms. So they are linearly independent, and rounding cannot set one against the others.
    """
    _require(atoms=(atoms, 1), rules=(rules or 0, 0))
    width = min(width, atoms)
    room = sum(1 + (before := min(atom, width - 1)) + math.comb(before, 2) for atom in range(atoms))
    if rules is not None and rules > room:
        raise InputError(f"{atoms} atoms have room for {room} independent rules, not for {rules}")
    wanted = min(2 * atoms, room) if rules is None else rules
    components = [[draw.uniform(0.15, 0.85) for _ in range(atoms)] for _ in range(_COMPONENTS)]

    def mass(literals: Sequence[Literal]) -> float:
        return sum(math.prod(p[atom] if true else 1 - p[atom] for atom, true in literals) for p in components)

    found: dict[frozenset[int], str] = {}
    while len(found) < wanted:
        start = draw.randrange(atoms - width + 1)
        scope = draw.sample(range(start, start + width), min(width, draw.choice((1, 2, 2, 3, 3, 3))))
        consequent, premise = (scope[0], True), _signed(scope[1:], draw)
        number = f"{mass([consequent, *premise]) / mass(premise):.3f}"
        found.setdefault(frozenset(scope), _rule(consequent, premise, number))
    return list(found.values())


def _chain(atoms: int, number: Callable[[], str]) -> str:
    _require(atoms=(atoms, 1))
    links = [_rule((atom, True), [(atom - 1, true)], number()) for atom in range(1, atoms) for true in (True, False)]
    return _base(atoms, [_rule((0, True), [], number()), *links])


def _moderate(draw: Random) -> str:
    return f"0.{draw.randint(100, 900)}"


def _signed(atoms: Iterable[int], draw: Random) -> list[Literal]:
    return [(atom, draw.random() < 0.5) for atom in atoms]


def _rule(consequent: Literal, premise: Sequence[Literal], number: str) -> str:
    first, *others = (f"{'' if true else '!'}a{atom + 1}" for atom, true in [consequent, *premise])
    return f"({first} | {', '.join(others)})[{number}]" if others else f"({first})[{number}]"


def _base(atoms: int, rules: Sequence[str]) -> str:
    return "\n".join([", ".join(f"a{atom + 1}" for atom in range(atoms)), *rules, f"? a{atoms} | a1", ""])


def _population(people: int, *lines: str) -> str:
    if not isinstance(people, int) or people < 2:
        raise InputError(f"'people' must be a whole number of at least 2, not {people!r}", subject="people")
    return "\n".join([f"Person = {{p1..p{people}}}", *lines, ""])


def _require(**sizes: tuple[int, int]) -> None:
    for name, (size, least) in sizes.items():
        if not isinstance(size, int) or size < least:
            raise InputError(f"'{name}' must be a whole number of at least {least}, not {size!r}", subject=name)
        limits.require("instances", size, f"the generator was asked for {{}} as its '{name}'")
