"""Tables as plain text, HTML, Markdown and CSV. In each, a user's text stays text."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$#!@]|:(?=//)|(?<=www)\.")
_FORMULA = re.compile(r"(?![-+]\d*[.,]?\d+(?:[eE][-+]?\d+)?\Z)'*\s*[-+=@]").match  # a signed number is none
_WIDEST_COLUMN = 60  # of plain text; a longer cell pushes only its own line to the right
_PLAIN_NUMBERS = 1000, 1e9  # these are written without an exponent, whatever their digits


def printable(text: object) -> str:
    """Text in which no character can steer a terminal or break a line."""
    return "".join(sign if sign.isprintable() else " " for sign in str(text))


def shown(value: Any, digits: int = 6, missing: str = "undefined") -> str:
    """A value as a person reads it. With more than three digits, rounding never makes a probability look certain.

    >>> shown(0.99999999), shown(12345.678, 3), shown(None)
    ('0.99999999', '12,300', 'undefined')
    """
    if not isinstance(value, float):
        return printable(missing if value is None else value)
    text = f"{value:.{digits}g}"
    if text == "1" and value < 1 and digits > 3:
        return repr(float(value))
    plain = "e" in text and _PLAIN_NUMBERS[0] <= abs(value) < _PLAIN_NUMBERS[1]
    return f"{float(text):,.0f}" if plain else text


class Markup(str):
    """HTML of our own, which a table does not escape."""


@dataclass(frozen=True)
class Table:
    """Floats are shown to `digits` significant digits, but for CSV, which keeps them whole. None is `missing`."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    digits: int = 3
    missing: str = ""

    def text(self, value: Any) -> str:
        return shown(value, self.digits, self.missing)

    def plain(self) -> str:
        cells = [[self.text(value) for value in row] for row in self._lines]
        widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

    @property
    def numeric(self) -> list[bool]:
        return [any(isinstance(row[at], int | float) for row in self.rows) for at in range(len(self.columns))]

    def html(self) -> str:
        sides = ["right" if numeric else "left" for numeric in self.numeric]

        def line(tag: str, values: Sequence[Any]) -> str:
            cells = [value if isinstance(value, Markup) else html_text(self.text(value)) for value in values]
            tagged = [f'<{tag} style="text-align:{side}">{c}</{tag}>' for side, c in zip(sides, cells, strict=True)]
            return f"<tr>{''.join(tagged)}</tr>"

        body = "\n".join(line("td", row) for row in self.rows)
        return f"<table><thead>{line('th', self.columns)}</thead><tbody>\n{body}\n</tbody></table>"

    def markdown(self) -> str:
        head, *body = ([_MARKDOWN_SIGNS.sub(r"\\\g<0>", self.text(v)) for v in row] for row in self._lines)
        rule = ["--:" if numeric else ":--" for numeric in self.numeric]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in [head, rule, *body])

    def csv(self) -> str:
        out = io.StringIO()
        csv.writer(out).writerows([_inert(value) for value in row] for row in self._lines)
        return out.getvalue()

    @property
    def _lines(self) -> list[Sequence[Any]]:
        return [self.columns, *self.rows]


def html_text(text: str) -> str:
    """Text for a page or a notebook. There MathJax reads $…$ and \\(…\\) as TeX, but not across elements."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. An apostrophe before it keeps it text."""
    return f"'{value}" if isinstance(value, str) and _FORMULA(value) else value


def as_written(cell: str) -> str:
    """A cell of a CSV file without the apostrophe that keeps it from being run.

    >>> as_written(_inert("=1+1")), _inert("-2.5")
    ('=1+1', '-2.5')
    """
    return cell[1:] if cell.startswith("'") and _FORMULA(cell) else cell
