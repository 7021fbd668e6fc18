"""The cache of machine code, and the kernels that all methods share."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from rasterio.windows import Window
from scipy.special import softmax as reference_softmax

from rsclass.kernels import Kernel
from rsclass.methods.base import softmax
from rsclass.raster.tile import Tile

PROGRAM = """
import sys
import numpy as np
from rsclass.kernels import Kernel
out = np.empty((1, 3))
Kernel("pixels.rescale")(np.uint8([[1, 2, 3]]), np.array([2.0]), np.array([0.5]), out)
print(out.tolist(), "numba" in sys.modules)
"""


def test_a_warm_run_needs_no_numba_and_a_damaged_cache_is_replaced(tmp_path):
    def compiled():
        environment = {**os.environ, "RSCLASS_CACHE_DIR": str(tmp_path)}
        printed = subprocess.check_output(
            [sys.executable, "-c", PROGRAM], env=environment, text=True
        )
        assert printed.startswith("[[2.5, 4.5, 6.5]]")
        return printed.split()[-1] == "True"

    assert [compiled(), compiled()] == [True, False]
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [compiled(), compiled()] == [True, False]


def test_strided_arrays_never_reach_a_kernel():
    with pytest.raises(TypeError, match="contiguous"):
        Kernel("batches.softmax")(np.zeros((2, 64))[:, ::2])


@pytest.mark.parametrize("spread", [1e-3, 1, 100, 1e9])
def test_softmax_has_full_precision(spread):
    scores = np.random.default_rng(0).normal(0, spread, (7, 320))
    expected = reference_softmax(scores, axis=0)
    np.testing.assert_allclose(softmax(scores), expected, rtol=1e-12, atol=1e-300)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_valid_pixels_go_out_and_come_back(valid):
    values = np.arange(1, 2 * valid.size + 1, dtype=np.uint16).reshape(2, *valid.shape)
    tile = Tile(Window(0, 0, *valid.shape[::-1]), values, valid)
    np.testing.assert_array_equal(tile.pixels(), values[:, valid])
    np.testing.assert_array_equal(tile.scatter(tile.pixels(), 0), values * valid)
