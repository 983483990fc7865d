"""Names as Alchemy takes them. It has one namespace for sorts, predicates, constants and variables."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from maxent_cvx.formats.mln import ALIAS
from maxent_cvx.logic.formulas import TRUTH_WORDS, quoted
from maxent_cvx.logic.signature import Predicate, Signature

_PLAIN = re.compile(r"[A-Za-z]\w*(?:-\w+|'\w*)*", re.ASCII).fullmatch
_WHOLE = re.compile(r"0|[1-9]\d{0,8}", re.ASCII).fullmatch
_KEYWORDS = {"v", "exist", "exists", "forall", "not", "one_of", "log", "logx", "exp", "sqrt"}
_BUILT_IN = {"greaterThan", "greaterThanEq", "lessThan", "lessThanEq", "substr"}
_BUILT_IN |= {"succ", "plus", "minus", "times", "dividedBy", "mod", "concat"}
_BUILT_IN |= {"P", "R", "SE"}  # pracmln takes a line that starts with P( for a probability constraint


def _in_quotes(name: str) -> str:
    return '"' + quoted(f"{name} ")[1:-2] + '"'


def _is_reserved(name: str) -> bool:
    return name.lower() in _KEYWORDS or name in _BUILT_IN


def _keeps_its_name(predicate: Predicate) -> bool:
    truth_value = predicate.name.lower() in TRUTH_WORDS and not predicate.sorts
    return bool(_PLAIN(predicate.name)) and not _is_reserved(predicate.name) and not truth_value


class Names:
    """How a file spells the names of a signature. Sorts start lower-case, which pracmln needs."""

    def __init__(self, signature: Signature) -> None:
        self.predicates = {name: name for name, p in signature.predicates.items() if _keeps_its_name(p)}
        self._taken = set(self.predicates)
        self.sorts = {name: self._unused(name[:1].lower() + name[1:]) for name in signature.sorts}
        for name in signature.predicates:
            if name not in self.predicates:
                self.predicates[name] = self._unused(f"{name}_")
        many_valued = {name: p.values for name, p in signature.predicates.items() if p.values is not None}
        self.values = {name: self._unused(f"{name[:1].lower()}{name[1:]}_value") for name in many_valued}
        # Alchemy takes bare numbers only in a sort of two or more, with nothing else in it.
        sorts = [*signature.sorts.values(), *many_valued.values()]
        numbered = [sort for sort in sorts if any(map(_WHOLE, sort.landmarks()))]
        self._bare_numbers = all(len(sort) > 1 and all(map(_WHOLE, sort.landmarks())) for sort in numbered)

    def _unused(self, wanted: str) -> str:
        stem = re.sub(r"\W", "_", wanted, flags=re.ASCII)
        if not stem[:1].isalpha():
            stem = f"n{stem}"
        candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(1)))
        name = next(filter(self._is_free, candidates))
        self._taken.add(name)
        return name

    def _is_free(self, name: str) -> bool:
        return name not in self._taken and not _is_reserved(name)

    def aliases(self) -> list[str]:
        """The remarks by which the real names are read back."""
        pairs = [*self.sorts.items(), *self.predicates.items()]
        return [ALIAS.format(spelled, _in_quotes(real)) for real, spelled in pairs if spelled != real]

    def constant(self, name: str) -> str:
        if _WHOLE(name):
            return name if self._bare_numbers else _in_quotes(name)
        return name if _PLAIN(name) and name[0].isupper() and self._is_free(name) else _in_quotes(name)

    def variables(self, wanted: str) -> Iterator[str]:
        """The names that a variable could have, best first."""
        own = [wanted.lower()] if re.fullmatch(r"[A-Za-z]\d*", wanted) else []
        return filter(self._is_free, itertools.chain(own, (f"x{number}" for number in itertools.count(1))))
