"""What all plots share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from maxent_cvx.tables import printable

# Okabe and Ito's colours, which people with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "o^sDvPX*<>ph"
_DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)), (0, (1, 3)))
SMALLEST_ERROR = 1e-17  # where a logarithmic axis shows an error of 0


def style(subject: int, variant: int | None = None) -> dict[str, Any]:
    """The look of a curve, which can be told apart in black and white too. The variants of a subject share a colour."""
    dash = subject if variant is None else variant
    return {
        "color": COLOURS[subject % len(COLOURS)],
        "marker": _MARKERS[subject % len(_MARKERS)],
        "linestyle": _DASHES[dash % len(_DASHES)],
        "fillstyle": "none" if variant and variant % 2 else "full",
        "markersize": 4,
    }


def axes(given: Any, width: float = 6, height: float = 3.6) -> Any:
    """The user's axes, or those of a new figure."""
    if given is None:
        from matplotlib import pyplot

        given = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    return tidied(given)


def tidied(ax: Any) -> Any:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25, linewidth=0.5)
    ax.set_axisbelow(True)
    return ax


def literal(text: object, most: int = 60) -> str:
    """A label that Matplotlib does not read as maths."""
    shown = printable(text)
    return (shown if len(shown) <= most else shown[: most - 1] + "…").replace("$", r"\$")


def legend(owner: Any, handles: Sequence[Any], names: Sequence[object], **options: Any) -> None:
    """A legend on axes or a figure. Its labels are set afterwards, or those that start with _ would be left out."""
    made = owner.legend(handles, ["label"] * len(names), frameon=False, **options)
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set_text(literal(name))
