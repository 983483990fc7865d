"""Tables that fit the page of a LaTeX `article`, with no package but booktabs.

Text wraps. Columns that still do not fit go into a further tabular, and so do the lines past a page.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from maxent_cvx.tables import Table

_ESCAPES = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
# Lengths are in points, for \footnotesize in an article of 10 pt.
_PAGE_WIDTH = 345
_GAP = 6  # between two columns
_NARROWEST_TEXT = 70
_SIGN_WIDTHS = dict.fromkeys(" .,:;!'()[]fijlt-", 3.4) | dict.fromkeys("mw%&#@+=<>_", 7.2) | dict.fromkeys("MW", 8.8)
_LOWER_CASE, _DIGIT, _OTHER_SIGN = 4.8, 4.3, 6.8
_PAGE_LINES = 48
_RAGGED = 1.3  # wrapped text takes up to so many times the lines that its length would fill


def latex(table: Table) -> str:
    """One or more tabulars. Each repeats the heads, and the leading columns of text that name a line."""
    head, *body = ([table.text(value) for value in row] for row in [table.columns, *table.rows])
    least, most = [], []
    for title, cells, numeric in zip(head, zip(*body, strict=True), table.numeric, strict=True):
        widest = max(map(_width, [*title.split(), *cells]))
        least.append(widest if numeric else min(widest, _NARROWEST_TEXT))
        most.append(widest)
    keys = [at for at, title in enumerate(head) if at == 0 or title == "method"]
    tabulars = []
    for columns in _side_by_side(least, keys):
        widths = _shared_out([least[at] for at in columns], [most[at] for at in columns])
        sides = [r"\raggedleft" if table.numeric[at] else r"\raggedright" for at in columns]
        specification = "".join(rf"p{{{width / _PAGE_WIDTH:.4f}\linewidth}}" for width in widths)
        for page in _pages([[row[at] for at in columns] for row in body], widths):
            first, *others = (_line(row, sides, widths) for row in [[head[at] for at in columns], *page])
            begin = rf"\noindent\begin{{tabular}}{{@{{}}{specification}@{{}}}}"
            tabulars += [begin, r"\toprule", first, r"\midrule", *others, r"\bottomrule", r"\end{tabular}\par\medskip"]
    gap = rf"\setlength{{\tabcolsep}}{{{_GAP / 2 / _PAGE_WIDTH:.4f}\linewidth}}"
    return "\n".join([r"\begingroup\footnotesize" + gap, *tabulars, r"\endgroup", ""])


def _width(text: str) -> float:
    """A little more than the text takes in Computer Modern."""
    return sum(
        _SIGN_WIDTHS.get(sign, _DIGIT if sign.isdigit() else _LOWER_CASE if sign.islower() else _OTHER_SIGN)
        for sign in text
    )


def _side_by_side(widths: Sequence[float], keys: list[int]) -> list[list[int]]:
    """The columns of each tabular."""
    groups = [list(keys)]
    for at in range(len(widths)):
        if at in keys:
            continue
        if sum(widths[column] + _GAP for column in [*groups[-1], at]) > _PAGE_WIDTH:
            groups.append(list(keys))
        groups[-1].append(at)
    return groups


def _shared_out(least: Sequence[float], most: Sequence[float]) -> list[float]:
    """The room that is left goes to the columns that wrap, first to those that lack the least."""
    widths, room = list(least), _PAGE_WIDTH - sum(least) - _GAP * len(least)
    order = sorted(range(len(least)), key=lambda at: most[at] - least[at])
    for served, at in enumerate(order):
        gain = min(most[at] - least[at], room / (len(order) - served))
        widths[at] += gain
        room -= gain
    return widths


def _pages(rows: list[list[str]], widths: Sequence[float]) -> Iterator[list[list[str]]]:
    page: list[list[str]] = []
    lines = 0
    for row in rows:
        fullest = max(_width(cell) / width for cell, width in zip(row, widths, strict=True))
        height = 1 if fullest <= 1 else math.ceil(_RAGGED * fullest)
        if page and lines + height > _PAGE_LINES:
            yield page
            page, lines = [], 0
        page.append(row)
        lines += height
    yield page


def _line(row: Sequence[str], sides: Sequence[str], widths: Sequence[float]) -> str:
    cells = []
    for text, side, width in zip(row, sides, widths, strict=True):
        words = [(r"\allowbreak{}" if _width(word) > width else "").join(map(_escaped, word)) for word in text.split()]
        cells.append(" ".join([side, *words]))
    return " & ".join(cells) + r" \tabularnewline"


def _escaped(sign: str) -> str:
    return _ESCAPES.get(sign, sign)
