import numpy as np
import pytest
import rasterio
from support import read_raster, refusal, run, write_scene


@pytest.mark.parametrize("ending", ["tif", "vrt"])
def test_percentages_are_the_rounded_probabilities(tmp_path, ending):
    image, labels = write_scene(tmp_path, noise=20)
    run("train", image, "-l", labels, "-o", tmp_path / "m.rsc")
    command = ["classify", image, "--model", tmp_path / "m.rsc", "--overwrite"]
    command += ["-o", tmp_path / f"map.{ending}", "--exclude", labels, "--exclude-values", 2]
    paths = {name: tmp_path / f"{name}.{ending}" for name in ("probabilities", "confidence")}
    outputs = [word for name, path in paths.items() for word in (f"--{name}", path)]
    run(*command, *outputs)
    exact = [read_raster(path) for path in paths.values()]
    run(*command, *outputs, "--percent")
    for path, expected in zip(paths.values(), exact, strict=True):
        with rasterio.open(path) as dataset:
            assert dataset.dtypes[0] == "uint8"
            assert "alpha" not in [role.name for role in dataset.colorinterp]
            found = dataset.read(masked=True) * np.array(dataset.scales)[:, None, None]
        assert found.mask.any()
        np.testing.assert_allclose(found.filled(np.nan).squeeze(), expected.squeeze(), atol=0.00501)
    assert "--probabilities or --confidence" in refusal(*command, "--percent")
