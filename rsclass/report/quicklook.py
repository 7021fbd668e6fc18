"""A picture of a map with its legend, by Pillow, since Matplotlib is slow to load."""

from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image, ImageDraw, ImageFont
from rasterio.windows import Window

from rsclass.raster.maps import ClassAreas, MapCodes
from rsclass.report.fonts import fonts_for
from rsclass.staging.endings import require_ending

_MOST_LEGEND_ROWS = 30
_MOST_LETTERS = 60
# In pixels.
_LONGEST_SIDE, _MARGIN, _TOP = 800, 12, 42
_TITLE_SIZE, _TEXT_SIZE, _ROW, _SWATCH = 22, 18, 26, 36


def map_picture(path: Path | str, codes: MapCodes, longest: int = _LONGEST_SIDE) -> np.ndarray:
    """The map as RGBA, thinned to fit. Unclassified is black and nodata is clear."""
    with rasterio.Env(GDAL_CACHEMAX=32 << 20), rasterio.open(path) as dataset:
        step = max(max(dataset.shape) / longest, 1)
        rows, columns = (_spread(side, max(round(side / step), 1)) for side in dataset.shape)
        # Row by row, since one long read would not stop for Ctrl-C.
        lines = (Window(0, row, dataset.width, 1) for row in rows.tolist())
        stored = np.array([dataset.read(1, window=line)[0, columns] for line in lines])
    colours = np.array([*((*item.rgb, 255) for item in codes.legend), (0, 0, 0, 255), (0, 0, 0, 0)])
    order = np.argsort(codes.table)
    return colours.astype(np.uint8)[order].take(np.searchsorted(codes.table[order], stored), axis=0)


def draw_quicklook(map_path: Path, areas: ClassAreas, output: Path, title: str) -> None:
    require_ending(output, "PNG")
    scene = Image.fromarray(map_picture(map_path, areas.codes))
    size = [max(round(side * _LONGEST_SIDE / max(scene.size)), 1) for side in scene.size]
    scene = scene.resize((size[0], size[1]), Image.Resampling.NEAREST)
    title, rows = _one_line(title), _legend_rows(areas)
    pen = _Pen(fonts_for([title, *(name for _, name, _ in rows), *(row[2] for row in rows)]))

    left = scene.width + 3 * _MARGIN
    text_left = left + _SWATCH + _MARGIN
    longest = max(pen.length(name + share, _TEXT_SIZE) for _, name, share in rows)
    width = round(max(text_left + longest, _MARGIN + pen.length(title, _TITLE_SIZE))) + _MARGIN
    height = _TOP + max(scene.height, _ROW * len(rows)) + _MARGIN
    picture = Image.new("RGB", (width, height), "white")
    picture.paste(scene, (_MARGIN, _TOP), scene)
    draw = ImageDraw.Draw(picture)
    pen.write(draw, _MARGIN, _TOP - _MARGIN, title, _TITLE_SIZE)
    for number, (colour, name, share) in enumerate(rows):
        line = _TOP + _ROW * number + _TEXT_SIZE
        if colour:
            draw.rectangle((left, line - 13, left + _SWATCH, line), colour, outline="#999999")
        # Apart, or a name that runs from right to left would take the figure with it.
        pen.write(draw, pen.write(draw, text_left, line, name, _TEXT_SIZE), line, share, _TEXT_SIZE)
    picture.save(output, "PNG", compress_level=1)


class _Pen:
    """Writes each letter in its own font."""

    def __init__(self, files: dict[str, Path]) -> None:
        self._files, self._font = files, cache(ImageFont.truetype)

    def length(self, text: str, size: int) -> float:
        return sum(font.getlength(run) for font, run in self._runs(text, size))

    def write(self, draw: ImageDraw.ImageDraw, x: float, y: float, text: str, size: int) -> float:
        """From `x` along the baseline `y`. Returns where the text ends."""
        for font, run in self._runs(text, size):
            draw.text((x, y), run, "black", font, anchor="ls")
            x += font.getlength(run)
        return x

    def _runs(self, text: str, size: int) -> list[tuple[ImageFont.FreeTypeFont, str]]:
        runs = groupby(text, self._files.__getitem__)
        return [(self._font(str(file), size), "".join(letters)) for file, letters in runs]


def _legend_rows(areas: ClassAreas) -> list[tuple[str, str, str]]:
    """Each row's colour, name and share of the map."""
    amounts = (areas.pixels if areas.hectares is None else areas.hectares)[:-1]
    entries = [(item.colour, _one_line(item.name)) for item in areas.codes.legend]
    entries += [("#000000", "unclassified")] * bool(amounts[-1])
    largest = sorted(np.argsort(-amounts[: len(entries)], kind="stable")[:_MOST_LEGEND_ROWS])
    rows = [(entries[i][0], entries[i][1], f"  {amounts[i] / amounts.sum():.1%}") for i in largest]
    return [("", f"The {len(rows)} largest classes", "")] * (len(rows) < len(entries)) + rows


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MOST_LETTERS else text[: _MOST_LETTERS - 3] + "..."


def _spread(length: int, count: int) -> np.ndarray:
    """The middles of `count` equal parts."""
    return ((np.arange(count) + 0.5) * length / count).astype(int)
