"""Read a scene with rasterio on all cores, and do nothing else."""

from job import INPUTS
from scene import Scene

scene = Scene(INPUTS)
scene.each_window(lambda window: len(scene.read(window, resample=False)))
