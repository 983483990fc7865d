"""The UAI competition's `.evid` files: how many variables are observed, and then each one's number and value.

Older files begin with the number of samples. Variables and values are named as in a `.uai` file.
"""

from __future__ import annotations

import re

from maxent_cvx.errors import InputError
from maxent_cvx.formats.files import Source
from maxent_cvx.logic.formulas import Atom
from maxent_cvx.networks.observations import Evidence, Fact

_WORD = re.compile(r"[^\s,;]+")
_NUMBER = re.compile(r"\d{1,18}", re.ASCII)


def read(source: Source) -> Evidence:
    words = list(_WORD.finditer(source.pick({"": source.text})))

    def fault(cause: str, at: int) -> InputError:
        return InputError(cause).locate(source.text, words[at].start(), source.file)

    for at, word in enumerate(words):
        if not _NUMBER.fullmatch(word[0]):
            raise fault(f"a .evid file has only whole numbers from 0 up, not '{word[0][:40]}'", at)
    numbers = [int(word[0]) for word in words]
    if not numbers:
        raise InputError(f"{source.file} has no number; a file without observations says 0")
    # One sample has an odd number of words, so a number of samples before it makes them even.
    first = int(len(numbers) % 2 == 0 and numbers[0] == 1)
    following = len(numbers) - first - 1
    # Some lists of numbers can be read both ways. Then a line for each sample tells.
    lengths = [len(_WORD.findall(line)) for line in source.text.splitlines() if line.strip()]
    by_line = len(lengths) == 1 + numbers[0] and all(length % 2 for length in lengths)
    if _has_several_samples(numbers) and (by_line or following != 2 * numbers[0]):
        raise fault(f"the file holds {numbers[0]} samples, but one is read at a time: split it", 0)
    if following != 2 * numbers[first]:
        raise fault(f"{numbers[first]} observations need {2 * numbers[first]} numbers, but {following} follow", first)
    facts = (
        Fact(Atom(f"x{numbers[at]}", (), str(numbers[at + 1])), True, words[at].start())
        for at in range(first + 1, len(numbers), 2)
    )
    return Evidence(tuple(facts), {}, source.text, source.file)


def _has_several_samples(numbers: list[int]) -> bool:
    at, samples = 1, 0
    while at < len(numbers):
        at, samples = at + 1 + 2 * numbers[at], samples + 1
    return at == len(numbers) and samples == numbers[0] > 1
