"""Plain plots, and a page that holds them."""

import base64
import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


def figure(kind: str, *data: object, **style: object) -> Figure:
    drawn = Figure()
    getattr(drawn.subplots(), kind)(*data, **style)
    return drawn


def signature_plots(pixels: np.ndarray, ranks: np.ndarray) -> list[Figure]:
    """Profiles, feature space, each band's histograms and a dendrogram."""
    from scipy.cluster.hierarchy import dendrogram, linkage

    classes = [pixels[ranks == rank] for rank in np.unique(ranks)]
    means = np.array([own.mean(axis=0) for own in classes])
    histograms, tree = Figure(), Figure()
    for band, axes in enumerate(histograms.subplots(pixels.shape[1])):
        axes.hist([own[:, band] for own in classes], 40, histtype="step")
    dendrogram(linkage(means, "average"), ax=tree.subplots())
    return [figure("plot", means.T), figure("scatter", *pixels.T[2:4], c=ranks), histograms, tree]


def error_matrix(mapped: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return np.histogram2d(mapped, reference, np.arange(reference.max() + 2))[0].astype(int)


def write_page(path: str, matrix: np.ndarray, figures: list[Figure]) -> None:
    parts = [f"<pre>{matrix}</pre>"]
    for drawn in figures:
        drawn.savefig(png := io.BytesIO())
        parts.append(
            f'<img src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
        )
    Path(path).write_text("\n".join(parts))
