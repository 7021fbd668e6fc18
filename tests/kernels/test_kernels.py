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

from rsclass.errors import KernelError
from rsclass.kernels import kernel
from rsclass.kernels.pixels import rescale
from rsclass.methods.base import softmax
from rsclass.raster.tile import Tile

PROGRAM = """
import sys
import numpy as np
from rsclass.kernels.pixels import rescale
out = np.empty((1, 3))
rescale(np.uint8([[1, 2, 3]]), np.array([2.0]), np.array([0.5]), out)
print(out.tolist(), "numba" in sys.modules)
"""


def run(cache, program=PROGRAM, **variables):
    environment = {**os.environ, "RSCLASS_CACHE_DIR": str(cache), **variables}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=environment, text=True, capture_output=True)


def test_a_warm_run_needs_no_numba_and_a_damaged_cache_is_replaced(tmp_path):
    def compiled():
        printed = run(tmp_path).stdout
        assert printed.startswith("[[2.5, 4.5, 6.5]]")
        return printed.split()[-1] == "True"

    assert [compiled(), compiled()] == [True, False]
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [compiled(), compiled()] == [True, False]


def test_a_cache_that_others_may_write_to_is_neither_read_nor_written(tmp_path):
    assert run(tmp_path).stdout.split()[-1] == "True"
    (entry,) = tmp_path.iterdir()
    if sys.platform == "win32":  # there, only a folder outside the profile counts as shared
        elsewhere = dict.fromkeys(["USERPROFILE", "LOCALAPPDATA"], str(tmp_path / "profile"))
    else:
        elsewhere = {}
        entry.chmod(0o666)
        assert run(tmp_path).stdout.split()[-1] == "True"
        assert entry.stat().st_mode & 0o022 == 0
        tmp_path.chmod(0o777)
    written = entry.stat().st_mtime_ns
    done = run(tmp_path, **elsewhere)
    assert done.stdout.split()[-1] == "True" and "other users may write" in done.stderr
    assert entry.stat().st_mtime_ns == written


@pytest.mark.parametrize(
    "call",
    [
        "pixels.rescale(np.ones((2, 3)), np.ones(1), np.ones(2), np.ones((2, 3)))",
        "batches.softmax_in_place(np.ones((2, 12)))",
    ],
)
def test_checked_kernels_stop_at_the_end_of_an_array(call, tmp_path):
    program = f"import numpy as np; from rsclass.kernels import batches, pixels; {call}"
    assert "IndexError: The kernel" in run(tmp_path, program, RSCLASS_CHECK_BOUNDS="1").stderr


@kernel
def allocates(out):
    out[0] = np.ones(3).sum()


def test_a_kernel_that_cannot_compile_gives_one_line():
    with pytest.raises(KernelError, match=r"kernel test_kernels.allocates with numba \d") as caught:
        allocates(np.ones(1))
    assert "\n" not in str(caught.value)


def test_arguments_may_be_named():
    values, out = np.arange(200, dtype=np.int16).reshape(2, 100), np.empty((2, 100))
    rescale(values, out=out, offsets=np.array([1.0, -1.0]), scales=np.array([0.5, 2.0]))
    np.testing.assert_array_equal(out, values * [[0.5], [2]] + [[1], [-1]])


def test_strided_arrays_never_reach_a_kernel():
    with pytest.raises(TypeError, match="contiguous"):
        softmax(np.zeros((2, 64))[:, ::2])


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
