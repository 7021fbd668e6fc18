"""One self-contained HTML page of text, tables and figures. Users' text always stays text."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from rsclass import __version__
from rsclass.credentials import redacted
from rsclass.markup import printable
from rsclass.staging import PathLike
from rsclass.staging.endings import require_ending

INK, ACCENT, MUTED = "#1d2731", "#1f5f8b", "#66727e"

_PLOT_STYLE: Any = {
    "text.parse_math": False,  # a $ in a class's name is a dollar
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": "#aab3bb",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e4e8ec",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "svg.fonttype": "none",  # the browser has letters that matplotlib lacks
    "svg.hashsalt": "rsclass",
}


@dataclass(frozen=True)
class Caution:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Headlines:
    """A row of large figures: (label, value, small print)."""

    figures: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Facts:
    """Names and values. Empty ones are left out."""

    pairs: Sequence[tuple[str, object]]


@dataclass(frozen=True)
class HtmlTable:
    """The first `text_columns` align left. `colours` put a swatch before each row."""

    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    text_columns: int = 1
    caption: str = ""
    colours: Sequence[str | None] = ()


@dataclass(frozen=True)
class HeatMap:
    """A table whose cells are shaded from 0 to 1, or not at all for None."""

    headers: Sequence[str]
    rows: Sequence[tuple[str, Sequence[tuple[str, float | None]]]]  # name, then text and shade
    caption: str = ""


@dataclass(frozen=True)
class Plot:
    """Draw it inside `plot_style()`. Mark artists with thousands of points `rasterized`."""

    figure: Figure
    caption: str
    key: Sequence[tuple[str, str]] = ()  # names and colours, shown beside it


Block = str | Caution | Headlines | Facts | HtmlTable | HeatMap | Plot


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]  # a string is a paragraph


@contextmanager
def plot_style() -> Iterator[None]:
    with matplotlib.rc_context(_PLOT_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def write_page(
    path: PathLike,
    title: str,
    sections: Sequence[Section],
    *,
    subtitle: str = "",
    command: str | None = None,
) -> None:
    """`command` is the command line that made the page, if one did."""
    require_ending(path, "HTML")
    environment = Environment(
        loader=PackageLoader("rsclass.report"),
        autoescape=True,
        finalize=lambda value: redacted(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(kind=lambda block: type(block).__name__, embedded=_embedded)
    page = environment.get_template("page.html").render(
        title=title, subtitle=subtitle, sections=sections, command=command, version=__version__
    )
    Path(path).write_text(page, encoding="utf-8", errors="replace")


def _embedded(figure: Figure) -> str:
    drawing = io.StringIO()
    with plot_style():
        unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(drawing, format="svg", dpi=150, metadata=unsigned)
    text = printable(drawing.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(text.encode()).decode()
