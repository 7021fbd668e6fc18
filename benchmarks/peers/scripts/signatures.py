"""Separability, band subsets, band ranks and plots, straight from the labelled pixels."""

from itertools import combinations
from pathlib import Path

import numpy as np
from job import INPUTS, TASK, option
from labelled import read_labelled
from scene import Scene

pixels, ids, _ = read_labelled()
classes = [pixels[ids == id_] for id_ in np.unique(ids)]


def jeffries_matusita(subsets: np.ndarray) -> np.ndarray:
    """The average over the pairs of classes, for each row of band indexes."""
    means = np.array([own.mean(axis=0) for own in classes])[:, subsets]
    spreads = np.array([np.cov(own.T) for own in classes])[:, subsets[..., None], subsets[:, None]]
    a, b = np.triu_indices(len(classes), 1)
    gap, pooled = means[a] - means[b], (spreads[a] + spreads[b]) / 2
    own, both = np.linalg.slogdet(spreads)[1], np.linalg.slogdet(pooled)[1]
    distance = (gap * np.linalg.solve(pooled, gap[..., None])[..., 0]).sum(axis=-1)
    return (2 - 2 * np.exp(-distance / 8 - both / 2 + (own[a] + own[b]) / 4)).mean(axis=0)


bands = range(pixels.shape[1])
match TASK.removeprefix("signatures "):
    case "separability":
        print(jeffries_matusita(np.array([bands]))[0])
    case "subsets":
        for size in range(1, 7):
            print(jeffries_matusita(np.array(list(combinations(bands, size)))).max())
    case "rank":
        from scipy.stats import kruskal, spearmanr

        print((abs(spearmanr(pixels).statistic) >= 0.95).sum())
        print(kruskal(*classes).statistic.max())
    case "plot":
        from pictures import figure, signature_plots

        colours = Scene(INPUTS).grid.read([3, 2, 1]).transpose(1, 2, 0)
        plots = [*signature_plots(pixels, ids), figure("imshow", colours / colours.max())]
        Path(option("--out-dir")).mkdir()
        for number, plot in enumerate(plots):
            plot.savefig(Path(option("--out-dir"), f"{number}.png"))
