"""Sorts and predicates: what there is to talk about, and so what the worlds are."""

from __future__ import annotations

import itertools
import math
import re
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from maxent_cvx.arguments import typed, whole
from maxent_cvx.errors import InputError, suggestion
from maxent_cvx.logic.formulas import Atom, Formula, Leaf, Not, Sentence, Variable, quoted, quoted_term

_numbered = re.compile(r"(.*?)(\d{1,18})", re.ASCII).fullmatch


@dataclass(frozen=True)
class Range:
    """The constants ``p1..p998``, which are never listed: a million individuals cost as much as ten."""

    prefix: str
    numbers: range
    digits: int = 1

    @classmethod
    def between(cls, first: str, last: str) -> Range:
        start, end = _numbered(first), _numbered(last)
        if not start or not end or start[1] != end[1] or int(start[2]) > int(end[2]):
            raise InputError(f"'{first}..{last}' is no range: write one like p1..p10, below 10^18", subject=first)
        digits = len(start[2]) if start[2].startswith("0") else 1
        return cls(start[1], range(int(start[2]), int(end[2]) + 1), digits)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, position: int) -> str:
        return f"{self.prefix}{self.numbers[position]:0{self.digits}}"

    def position(self, name: str) -> int | None:
        match = _numbered(name)
        if match and int(match[2]) in self.numbers and self[int(match[2]) - self.numbers.start] == name:
            return int(match[2]) - self.numbers.start
        return None

    def runs(self) -> Iterator[tuple[int, int, int]]:
        """For each count of digits in its names: that count, the first such number, and the one past the last."""
        start, stop = self.numbers.start, self.numbers.stop
        while start < stop:
            digits = max(self.digits, len(str(start)))
            yield digits, start, (start := min(stop, 10**digits))

    def __str__(self) -> str:
        return f"{quoted_term(self[0])}..{quoted_term(self[-1])}"


@dataclass(frozen=True, init=False)
class Sort:
    """A named sequence of constants: a domain of individuals, or the values of a many-valued variable.

    Parameters
    ----------
    name
        As predicates refer to it.
    members
        Its constants, in order.
    """

    name: str
    members: tuple[str | Range, ...]

    def __init__(self, name: str, members: Iterable[str | int | Range]) -> None:
        if isinstance(members, str) or not isinstance(members, Iterable):
            raise InputError(f"the members of '{name}' are given as a list, not as {members!r}")
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "members", tuple(m if isinstance(m, Range) else str(m) for m in members))
        if not self.members:
            raise InputError(f"'{name}' needs at least one member", subject=name)
        for repeated in self._repeated():
            raise InputError(f"'{repeated}' is listed twice in '{name}'", subject=repeated)

    def _repeated(self) -> Iterator[str]:
        for member, start in zip(self.members, self._starts, strict=False):
            if isinstance(member, str) and (self._singles[member] != start or self._in_range(member) is not None):
                yield member
        for (prefix, digits), runs in self._runs.items():
            yield from (f"{prefix}{b[0]:0{digits}}" for a, b in itertools.pairwise(runs) if b[0] < a[1])

    @cached_property
    def _starts(self) -> list[int]:
        """The position of each member's first constant, and then the size."""
        return [0, *itertools.accumulate(1 if isinstance(member, str) else len(member) for member in self.members)]

    @cached_property
    def _singles(self) -> dict[str, int]:
        return {m: start for m, start in zip(self.members, self._starts, strict=False) if isinstance(m, str)}

    @cached_property
    def _runs(self) -> dict[tuple[str, int], list[tuple[int, int, int]]]:
        """By prefix and count of digits, in order: where a run of numbers starts and stops, and its first position."""
        runs: dict[tuple[str, int], list[tuple[int, int, int]]] = {}
        for member, position in zip(self.members, self._starts, strict=False):
            if isinstance(member, Range):
                for digits, start, stop in member.runs():
                    run = (start, stop, position + start - member.numbers.start)
                    runs.setdefault((member.prefix, digits), []).append(run)
        return {key: sorted(found) for key, found in runs.items()}

    def _in_range(self, name: str) -> int | None:
        if not self._runs or not (match := _numbered(name)):
            return None
        runs, number = self._runs.get((match[1], len(match[2])), []), int(match[2])
        at = bisect_right(runs, (number, math.inf)) - 1
        return runs[at][2] + number - runs[at][0] if at >= 0 and number < runs[at][1] else None

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[str]:
        for member in self.members:
            yield from [member] if isinstance(member, str) else map(member.__getitem__, range(len(member)))

    def __getitem__(self, position: int) -> str:
        position = range(len(self))[position]
        at = bisect_right(self._starts, position) - 1
        member = self.members[at]
        return member if isinstance(member, str) else member[position - self._starts[at]]

    def __contains__(self, name: str) -> bool:
        return self.position(name) is not None

    def position(self, name: str) -> int | None:
        """The place of a constant in the sort, if it has one."""
        position = self._singles.get(name)
        return self._in_range(name) if position is None else position

    def landmarks(self) -> list[str]:
        """The constants that are written out, for suggestions."""
        return [name for m in self.members for name in ([m] if isinstance(m, str) else [m[0], m[-1]])]

    def __str__(self) -> str:
        return "{" + ", ".join(quoted_term(m) if isinstance(m, str) else str(m) for m in self.members) + "}"


@dataclass(frozen=True, init=False)
class Predicate:
    """A family of random variables, one for each tuple of arguments. They are Boolean unless it has `values`.

    Parameters
    ----------
    name
        As atoms refer to it.
    sorts
        The name of the sort of each argument.
    values
        Those of a many-valued variable.
    """

    name: str
    sorts: tuple[str, ...]
    values: Sort | None

    def __init__(self, name: str, sorts: Iterable[str] = (), values: Iterable[str | int | Range] | None = None) -> None:
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "sorts", (sorts,) if isinstance(sorts, str) else tuple(sorts))
        object.__setattr__(self, "values", None if values is None else Sort(name, getattr(values, "members", values)))

    @property
    def size(self) -> int:
        """The number of values that each of its variables can take."""
        return 2 if self.values is None else len(self.values)

    def __str__(self) -> str:
        args = f"({', '.join(map(quoted, self.sorts))})" if self.sorts else ""
        return quoted(self.name) + args + ("" if self.values is None else f" in {self.values}")


@dataclass(frozen=True, init=False)
class Signature:
    """The sorts and predicates, by name. A world gives a value to each variable of each predicate.

    Parameters
    ----------
    declarations
        Sorts, predicates, and names of propositional atoms.

    Examples
    --------
    >>> mx.Signature([mx.Sort("P", ["a", "b"]), mx.Predicate("p", ["P"]), "rain"]).variable_count
    3
    """

    sorts: Mapping[str, Sort]
    predicates: Mapping[str, Predicate]

    def __init__(self, declarations: Iterable[Sort | Predicate | str] = ()) -> None:
        sorts: dict[str, Any] = {}
        predicates: dict[str, Any] = {}
        if isinstance(declarations, str) or not isinstance(declarations, Iterable):
            raise InputError("a signature takes a list of declarations; for text, use mx.parse(text).signature")
        for given in declarations:
            item = Predicate(given) if isinstance(given, str) else typed(given, Sort | Predicate, "a sort or predicate")
            if (sorts if isinstance(item, Sort) else predicates).setdefault(item.name, item) != item:
                raise InputError(f"'{item.name}' is declared twice, in different ways", subject=item.name)
        for name in (name for predicate in predicates.values() for name in predicate.sorts if name not in sorts):
            hint = suggestion(name, sorts) or f"; declare it like {name} = {{a, b}}"
            raise InputError(f"unknown sort '{name}'{hint}", subject=name)
        object.__setattr__(self, "sorts", sorts)
        object.__setattr__(self, "predicates", predicates)

    def __hash__(self) -> int:
        return hash((frozenset(self.sorts.values()), frozenset(self.predicates.values())))

    def __add__(self, other: Signature) -> Signature:
        return Signature(
            [*self.sorts.values(), *other.sorts.values(), *self.predicates.values(), *other.predicates.values()]
        )

    def __str__(self) -> str:
        sorts = [f"{quoted(name)} = {sort}" for name, sort in self.sorts.items()]
        return "\n".join([*sorts, *map(str, self.predicates.values())])

    @cached_property
    def propositions(self) -> frozenset[str]:
        """The names of the Boolean predicates without arguments."""
        return frozenset(name for name, p in self.predicates.items() if not p.sorts and p.values is None)

    def is_constant(self, term: str) -> bool:
        return any(term in sort for sort in self.sorts.values())

    def lookalike(self, variable: str) -> str | None:
        """A constant that differs from a variable's name only by letter case and at most one edit."""
        if variable not in self._lookalikes:
            digits, folded = variable[len(variable.rstrip("0123456789")) :], variable.casefold()
            candidates: list[str] = []
            for sort in self.sorts.values():
                numbered = (member.prefix + digits for member in sort.members if isinstance(member, Range))
                candidates += [*filter(sort.__contains__, numbered), *sort.landmarks()]
            self._lookalikes[variable] = next((c for c in candidates if _within_one_edit(folded, c.casefold())), None)
        return self._lookalikes[variable]

    @cached_property
    def _lookalikes(self) -> dict[str, str | None]:
        return {}

    def shape(self, name: str) -> tuple[int, ...]:
        """The sizes of the sorts of a predicate's arguments."""
        return tuple([len(self.sorts[sort]) for sort in self.predicates[name].sorts])

    @cached_property
    def variable_count(self) -> int:
        return sum(math.prod(self.shape(name)) for name in self.predicates)

    @cached_property
    def log_worlds(self) -> float:
        """The natural logarithm of the number of worlds."""
        return math.fsum(math.prod(self.shape(name)) * math.log(p.size) for name, p in self.predicates.items())

    @property
    def world_count(self) -> float:
        """The number of worlds: infinite where floats cannot hold it."""
        return round(math.exp(self.log_worlds)) if self.log_worlds < math.log(sys.float_info.max) else math.inf

    def variables(self) -> Iterator[Variable]:
        """Every random variable, in the order of declaration."""
        for name, predicate in self.predicates.items():
            for args in itertools.product(*(self.sorts[sort] for sort in predicate.sorts)):
                yield name, args

    def cell(self, variable: Variable) -> tuple[Any, ...]:
        """The position of a variable in an array of its predicate's shape."""
        name, args = variable
        return tuple(self.sorts[s].position(a) for s, a in zip(self.predicates[name].sorts, args, strict=True))

    def holds(self, leaf: Leaf, values: Any) -> Any:
        """Whether an atom is true where its variable takes `values`: a value's position, or an array of them."""
        if isinstance(leaf, Sentence):
            return leaf.models[values]
        if leaf.value is None:
            return values == 1
        return values == self.predicates[leaf.name].values.position(leaf.value)  # type: ignore[union-attr]

    def literal(self, variable: Variable, position: int) -> Formula:
        """The formula that a variable takes the value at `position`."""
        values = self.predicates[variable[0]].values
        if values is not None:
            return Atom(*variable, values[position])
        return Atom(*variable) if position else Not(Atom(*variable))

    def resized(self, sizes: Mapping[str, int]) -> Signature:
        """The signature with sorts padded by unnamed individuals, which are called like ``_Person3``."""
        sorts = dict(self.sorts)
        for name, size in sizes.items():
            if name not in sorts:
                raise InputError(f"there is no sort '{name}' to resize{suggestion(name, sorts)}")
            present = len(sorts[name])
            if not present <= whole(f"the size of '{name}'", size) <= 10**15:
                raise InputError(f"'{name}' has {present} constants, so its size must be from {present} to 10^15")
            if size > present:
                padding = Range(f"_{name}".rstrip("0123456789"), range(present + 1, size + 1))
                sorts[name] = replace(sorts[name], members=(*sorts[name].members, padding))
        return Signature([*sorts.values(), *self.predicates.values()])

    def unpadded(self, names: Iterable[str]) -> Signature:
        """The signature without the unnamed individuals that `resized` gave these sorts."""
        sorts = dict(self.sorts)
        for name in sorts.keys() & names:
            *named, last = sorts[name].members
            if named and isinstance(last, Range) and last.prefix == f"_{name}".rstrip("0123456789"):
                sorts[name] = Sort(name, named)
        return Signature([*sorts.values(), *self.predicates.values()])


def _within_one_edit(first: str, second: str) -> bool:
    """Whether the words differ by at most one changed, added or dropped letter, or two swapped ones."""
    if abs(len(first) - len(second)) > 1:
        return False
    same = next((at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(first))
    a, b = first[same:], second[same:]
    return a[1:] == b[1:] or a[1:] == b or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
