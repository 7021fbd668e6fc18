"""Band ranks and plots, straight from the labelled pixels."""

from pathlib import Path

import numpy as np
from job import INPUTS, TASK, option
from labelled import read_labelled
from scene import Scene

pixels, ids, _ = read_labelled()
classes = [pixels[ids == id_] for id_ in np.unique(ids)]

match TASK.removeprefix("signatures "):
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
