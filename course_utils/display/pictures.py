"""The look that all pictures share, and the PNG that carries one into a notebook."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from PIL import Image

INK, MUTED, FAINT = "#1a1a1a", "#595959", "#e4e4e4"
BLUE, PALE_BLUE, ORANGE = "#0b5fa5", "#dcebf7", "#c84f00"
# Okabe and Ito's colours, darkened. Each series differs in its line and marker as well.
SERIES: list[dict[str, Any]] = [
    {"color": ORANGE, "linestyle": "-", "marker": "o"},
    {"color": BLUE, "linestyle": "--", "marker": "s"},
    {"color": "#007a5a", "linestyle": ":", "marker": "^"},
    {"color": "#a84d86", "linestyle": "-.", "marker": "D"},
    {"color": MUTED, "linestyle": (0, (6, 2, 1, 2, 1, 2)), "marker": "v"},
]
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # "$x$" in a token is not a formula.
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "legend.frameon": False,
    "hatch.linewidth": 0.6,
}
_DOTS_PER_INCH, _SHOWN_PER_INCH = 160, 90


@dataclass(frozen=True)
class Picture:
    """A PNG on its own white ground, so that it reads on a dark page too."""

    png: bytes = field(repr=False)
    alt: str

    @classmethod
    def of(cls, figure: Figure, alt: str) -> "Picture":
        buffer = io.BytesIO()
        figure.savefig(
            buffer, dpi=_DOTS_PER_INCH, facecolor="white", bbox_inches="tight", pad_inches=0.12
        )
        return cls(buffer.getvalue(), alt)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        width = Image.open(io.BytesIO(self.png)).width * _SHOWN_PER_INCH // _DOTS_PER_INCH
        data = {"image/png": base64.b64encode(self.png).decode("ascii"), "text/plain": self.alt}
        return data, {"image/png": {"width": width, "alt": self.alt}}


@contextmanager
def new_figure(width: float, height: float, layout: Any = "constrained") -> Iterator[Figure]:
    """A figure in the course's style. It is not pyplot's, so the reader's own plots are safe."""
    with matplotlib.style.context(["default", _STYLE]):
        yield Figure(figsize=(width, height), layout=layout)
