"""How often the inspection refuses an honest image, and how often it lets a wrong map through.

Run `python -m benchmarks.inspection_rates [SEED]`. It needs the scenes in RSCLASS_DATA.
"""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import rasterio

import rsclass
from benchmarks.sources import DATA

WRONG = 0.01  # of a map's pixels
ENCODINGS = {
    "0 to 1": lambda image: image / 1e4,
    "offset of 1,000": lambda image: image + 1000,
    "Landsat's counts": lambda image: np.rint((image / 1e4 + 0.2) / 2.75e-5),
    "8 bits": lambda image: np.rint(image * 0.0255),
}


def read(pattern: str, bands: list[int] | None = None) -> list[np.ndarray]:
    images = []
    for path in sorted(DATA.glob(pattern)):
        with rasterio.open(path) as dataset:
            images.append(dataset.read(bands, masked=True, out_dtype="float32").filled(np.nan))
    return images


def places() -> Iterator[tuple[list[np.ndarray], bool]]:
    """The dates of each place, blue to SWIR 2, and whether they are reflectance x 10,000."""
    yield read("chiapas-landsat7/*_stack.gtif", [1, 2, 3, 4, 5, 6]), True
    yield [np.vstack(read("gewata-landsat7/GewataB*.tif"))[:, 500:800, 600:900]], True
    yield [read("para-sentinel2/sen2.tif", [2, 3, 4, 8, 11, 12])[0] * 1e4 - 1000], True
    yield read("rondonia-landsat8/*.tif"), True
    yield [x * 1e4 for x in read("slovenia-sentinel2/scene_*.tif", [2, 3, 4, 8, 12, 13])], True
    dates = read("tanzania-s2-gaps/*.tif", [1, 2, 3, 7, 9, 10])
    yield [x * 10 for x in dates if np.isfinite(x).mean() > 0.6][::3], True
    yield read("taizhou-change/taizhou*.tif"), False
    yield [np.vstack(read("nc-landsat7/lsat7*.tif"))[:, 49:395, 58:433]], False


def forms(image: np.ndarray, is_reflectance: bool) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each kind of fault, the image with it, and the pixels that are then fill."""
    rows, columns = np.indices(image.shape[1:]) / image.shape[1]
    hole, collar = np.hypot(rows - 0.45, columns - 0.5) < 0.15, rows + 3 * columns < 0.8
    for encode in ENCODINGS.values() if is_reflectance else ():
        yield "units", encode(image), hole & False
    for order in [0, 1, 3, 2, 4, 5], [2, 1, 0, 3, 4, 5], [5, 4, 3, 2, 1, 0]:
        yield "order", image[order], hole & False
    for where, value in (hole, 0), (hole, 9999), (collar, -1000):
        yield "fill", np.where(where, value, image), where


class Warnings(logging.Handler):
    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += record.levelno >= logging.WARNING


def main(seed: int) -> None:
    random, tallies, warnings = np.random.default_rng(seed), defaultdict(Counter), Warnings()
    logging.getLogger("rsclass").addHandler(warnings)

    def mapped(image: np.ndarray, model: rsclass.Model) -> np.ndarray | None:
        warnings.count = 0
        try:
            return rsclass.classify_array(image, model).classes
        except rsclass.ImageError:
            return None

    def crop(image: np.ndarray) -> np.ndarray:
        side = random.choice([24, 48, 96])
        top, left = (random.integers(size - side) for size in image.shape[1:])
        part = image[:, top : top + side, left : left + side]
        return part if np.isfinite(part).mean() > 0.3 else crop(image)

    for dates, is_reflectance in places():
        for trained in dates:
            labels = np.digitize(trained[3], np.nanquantile(trained[3], [0.3, 0.7])) + 1
            model = rsclass.train_array(trained, labels * (random.random(labels.shape) < 0.03))
            for image in dates:
                when = "the training date" if image is trained else "another date"
                for part in [image, *(crop(image) for _ in range(25 if image is trained else 5))]:
                    tallies["honest", when][
                        "refused" if mapped(part, model) is None else "ran"
                    ] += 1
                right = rsclass.classify_array(
                    image, model, reading=rsclass.ImageOptions(trust_units=True)
                )
                for kind, form, filled in forms(image, is_reflectance):
                    if (found := mapped(form, model)) is None:
                        outcome = "refused"
                    elif np.mean(found != np.where(filled, right.nodata, right.classes)) <= WRONG:
                        outcome = "right"
                    else:
                        outcome = "wrong, warned" if warnings.count else "wrong, silent"
                    tallies[kind, when][outcome] += 1
    for (kind, when), tally in sorted(tallies.items()):
        print(f"{kind:7} {when:18} {tally.total():4}", dict(sorted(tally.items())))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
