"""Each class's course through the season."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rsclass.dates import Period

_MOST_PANELS = 12


def draw_season(
    bands: Mapping[str, Mapping[Period, int]],
    means: np.ndarray,
    deviations: np.ndarray,
    colours: Sequence[object],
) -> Figure:
    """A panel for each of `bands`, which gives its periods' columns in (signatures, variables)."""
    shown = list(bands.items())[:_MOST_PANELS]
    columns = 1 if len(shown) <= 2 else 2
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(9, 1.6 + 2.2 * rows))
    figure.supylabel("Mean ± one deviation", size="medium")
    for number, (band, periods) in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, number, title=band)
        times, variables = np.array(list(periods)), list(periods.values())
        for line, reach, colour in zip(
            means[:, variables], deviations[:, variables], colours, strict=True
        ):
            axes.fill_between(times, line - reach, line + reach, color=colour, alpha=0.12, lw=0)
            axes.plot(times, line, color=colour, marker="o", ms=2.5, lw=1.5)
        if isinstance(times[0], date):
            axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(axis="y")
    return figure
