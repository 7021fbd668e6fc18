"""Labels on a series. One with a start date is read in the season that starts then."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from rsclass.errors import ImageError, LabelError, listed
from rsclass.grid import Grid
from rsclass.labels.base import Labels
from rsclass.labels.features import VectorLabels
from rsclass.raster.options import ImageOptions, ImagePaths
from rsclass.season import Season
from rsclass.series.acquisitions import find_acquisitions
from rsclass.series.opening import open_cube
from rsclass.series.options import SeriesOptions
from rsclass.series.periods import anniversary, require_coverage, season_among
from rsclass.series.reading import SeriesContents, contents_of
from rsclass.series.tables import END_COLUMNS, START_COLUMNS, date_column

log = logging.getLogger(__name__)

Span = tuple[date, date | None]


@dataclass(frozen=True)
class LabelledSeason:
    contents: SeriesContents
    labels: list[Labels]


def read_seasons(
    image: ImagePaths,
    open_labels: Callable[[Grid], list[Labels]],
    reading: ImageOptions,
    options: SeriesOptions,
    like: SeriesContents | None = None,
) -> list[LabelledSeason]:
    """Each season with its labels. The first is the model's, unless they must be `like` another."""
    start, end = (None, None) if like else (options.first_day, options.last_day)
    wanted = like.cube.date_bands if like else None
    cube = open_cube(find_acquisitions(image, reading, start, end), wanted)
    sets = open_labels(cube.frame.grid)
    spans = [span for labels in sets for span in _spans(labels) if span]
    if spans and (start or end):
        cube = open_cube(find_acquisitions(image, reading))
        sets = open_labels(cube.frame.grid)
    usual = _usual(spans, cube.dates)
    if like:
        main = contents_of(cube, season_among(like.season, cube.dates, usual and usual[0]))
        require_coverage(main.season, main.clearness)
    elif usual:
        laid = Season((usual[0],), _last_day(usual, spans, cube.dates)).moved_to(start or usual[0])
        main = contents_of(
            cube, replace(options, start=laid.start, end=end or laid.end)
        ).as_trained()
    else:
        main = contents_of(cube, options).as_trained()
    main.explain()
    if not spans:
        return [LabelledSeason(main, sets)]
    return _by_season(main, sets, is_fixed=options.start is not None)


def _by_season(main: SeriesContents, sets: list[Labels], *, is_fixed: bool) -> list[LabelledSeason]:
    dates = main.cube.dates
    parts: dict[Season, list[Labels]] = {main.season: []}
    for labels in sets:
        if not (isinstance(labels, VectorLabels) and (spans := _spans(labels))):
            parts[main.season].append(labels)
            continue
        seasons = {span: _season_of(span, main.season, dates, is_fixed) for span in set(spans)}
        groups = defaultdict(list)
        for group in labels.labelled_features:
            groups[seasons[spans[group]]].append(group)
        for season, members in groups.items():
            parts.setdefault(season, []).append(labels.only(np.array(members)))
    kept = []
    for season, own_sets in parts.items():
        try:
            require_coverage(season, main.clearness)
            kept += [LabelledSeason(replace(main, season=season), own_sets)] if own_sets else []
        except ImageError as error:
            count = sum(len(labels.labelled_features) for labels in own_sets)
            log.warning(f"Left out the {count:,} labels that start on {season.start}. {error}")
    if not kept:
        raise LabelError(
            f"The dates, {dates[0]} to {dates[-1]}, cover the season of no label in "
            f"{sets[0].files[0]}. Give the images of {listed(list(parts)[1:], 3)}."
        )
    starts = sorted(part.contents.season.start for part in kept)
    log.info(f"Each label is read in its own season. These start on {listed(starts)}.")
    return kept


def _spans(labels: Labels) -> list[Span | None]:
    if not isinstance(labels, VectorLabels):
        return []
    columns = {name: list(values) for name, values in labels.attributes.items()}
    starts = date_column(columns, START_COLUMNS, labels.files[0])
    ends = (starts and date_column(columns, END_COLUMNS, labels.files[0])) or [None] * len(starts)
    pairs = zip(starts, ends, strict=True)
    return [
        (start, end if end and end > start else None) if start else None for start, end in pairs
    ]


def _usual(spans: Sequence[Span | None], dates: Sequence[date]) -> Span | None:
    """The commonest among the labels, of those that lie amid the dates."""
    counts = Counter(filter(None, spans))
    return max(counts, key=lambda s: (dates[0] <= _middle(s) <= dates[-1], counts[s]), default=None)


def _last_day(usual: Span, spans: Sequence[Span | None], dates: Sequence[date]) -> date:
    """A year, where labels give no end. They often end on the day when the next season starts."""
    start, end = usual
    last = Season((start,), start).in_year(start.year + 1).start - timedelta(1)
    if end:
        return last if end == last + timedelta(1) else end
    is_only = {span[0] for span in spans if span} == {start}
    return min(last, dates[-1]) if is_only and dates[-1] > start else last


def _middle(span: Span, days: int = 182) -> date:
    start, end = span
    return start + ((end - start) if end else timedelta(days)) / 2


def _season_of(span: Span | None, season: Season, dates: Sequence[date], is_fixed: bool) -> Season:
    """If --start fixes the day of the year, a label only chooses the year."""
    if span is None:
        return season
    if not is_fixed:
        return season.moved_to(span[0])
    middle = _middle(span, season.days)
    years = (anniversary(season, middle.year + step, dates) for step in (-2, -1, 0, 1))
    return min(years, key=lambda each: abs(_middle((each.start, each.end)) - middle))
