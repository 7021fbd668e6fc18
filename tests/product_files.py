"""Sentinel-2 and Landsat products, laid out as they are delivered."""

import numpy as np
from image_files import grid
from support import synthetic_scene, write_raster

SPECTRA, TRUTH = synthetic_scene(bands=13, shape=(36, 48))
COUNTS = SPECTRA * 20  # reflectance x 10,000
S2_BANDS = "B01 B02 B03 B04 B05 B06 B07 B08 B8A B09 B10 B11 B12".split()
S2_METRES = dict(zip(S2_BANDS, [60, 10, 10, 10, 20, 20, 20, 10, 20, 60, 60, 20, 20], strict=True))
S2_LAND = [index for index, band in enumerate(S2_BANDS) if S2_METRES[band] < 60]
TILE = "T33TWL_20230601T100031"
OLI = "LC08_L2SP_190028_20230601_20230607_02_T1"
CLOUDY = np.indices(TRUTH.shape)[0] >= 24


def sentinel2(folder, *, offset=-1000, level="2A", suffix=".tif", day="20230601", **profile):
    tile = TILE.replace("20230601", day)
    root = folder / f"S2A_MSIL{level}_{day}T100031_N0509_R122_T33TWL_20230601T140000.SAFE"
    granule = root / "GRANULE" / f"L{level}_T33TWL_A041480_20230601T100030"

    def write(layer, values, metres):
        name = f"R{metres}m/{tile}_{layer}_{metres}m" if level == "2A" else f"{tile}_{layer}"
        path = granule / "IMG_DATA" / (name + suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_raster(path, values[..., :: metres // 10, :: metres // 10], **grid(metres), **profile)

    for band, values in zip(S2_BANDS, COUNTS, strict=True):
        copies = (10, 20, 60) if level == "2A" and band != "B08" else [S2_METRES[band]]
        for metres in copies:
            if metres >= S2_METRES[band] and (band, level) != ("B10", "2A"):
                write(band, values + np.uint16(-offset), metres)
    write("TCI", SPECTRA[:3].astype("uint8"), 10)
    if level == "2A":
        write("AOT", COUNTS[0], 10)
        write("SCL", np.where(CLOUDY, 9, 4).astype("uint8"), 20)
        write("SCL", np.full(TRUTH.shape, 4, "uint8"), 60)
    (granule / "QI_DATA").mkdir()
    for name in ("MSK_DETFOO_B02", "MSK_DETFOO_B03", f"{tile}_PVI"):
        write_raster(granule / "QI_DATA" / f"{name}.tif", SPECTRA[0])
    (root / "DATASTRIP").mkdir()
    (root / "manifest.safe").write_text("<manifest/>")
    stems = (path.relative_to(root).with_suffix("") for path in granule.glob("IMG_DATA/**/T*"))
    files = (f"<IMAGE_FILE>{stem.as_posix()}</IMAGE_FILE>" for stem in stems)
    tag, whole = ("BOA", "BOA_QUANTIFICATION") if level == "2A" else ("RADIO", "QUANTIFICATION")
    offsets = (f'<{tag}_ADD_OFFSET band_id="{i}">{offset}</{tag}_ADD_OFFSET>' for i in range(13))
    (root / f"MTD_MSIL{level}.xml").write_text(
        f'<n1:Product xmlns:n1="urn:s2">{"".join(files)}'
        f'<{whole}_VALUE unit="none">10000</{whole}_VALUE>'
        "<AOT_QUANTIFICATION_VALUE>1000.0</AOT_QUANTIFICATION_VALUE>"
        f"{''.join(offsets) if offset else ''}</n1:Product>"
    )
    return root


def landsat(folder, name=OLI, metadata="txt"):
    """Band n holds COUNTS[n]."""
    folder.mkdir(exist_ok=True)
    is_oli, is_level_2 = name[3] in "89", "_L2" in name
    thermal = 10 if is_oli else 6
    for number in (*range(1, 8), *[10] * is_oli):
        prefix = ("ST_" if number == thermal else "SR_") * is_level_2
        write_raster(folder / f"{name}_{prefix}B{number}.TIF", COUNTS[number] * 4 + 7273)
    if not is_level_2:
        write_raster(folder / f"{name}_B8.TIF", np.tile(COUNTS[8], (2, 2)), **grid(15))
    for layer in ("QA_RADSAT", "SR_QA_AEROSOL", "ST_EMIS", "SZA"):
        write_raster(folder / f"{name}_{layer}.TIF", COUNTS[0])
    # The second is "clear" and yet in shadow.
    flags = np.where(CLOUDY, np.where(TRUTH == 1, 22280, 23888), 21824).astype("uint16")
    write_raster(folder / f"{name}_QA_PIXEL.TIF", flags, nodata=1)
    write_raster(folder / f"{name}_thumb_small.jpeg", SPECTRA[:3].astype("uint8"), driver="JPEG")
    (folder / f"{name}_ANG.txt").write_text("GROUP = FILE_HEADER")

    def terms(quantity, bands, scale, offset):
        pairs = (("MULT", scale), ("ADD", offset))
        return {f"{quantity}_{term}_BAND_{band}": value for term, value in pairs for band in bands}

    groups = {
        "IMAGE_ATTRIBUTES": {"SUN_ELEVATION": 30},
        "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS": terms("REFLECTANCE", range(1, 8), 2.75e-5, -0.2),
        "LEVEL2_SURFACE_TEMPERATURE_PARAMETERS": terms(
            "TEMPERATURE", [f"ST_B{thermal}"], 0.00341802, 149
        ),
        "LEVEL1_RADIOMETRIC_RESCALING": terms("REFLECTANCE", range(1, 10), 2e-5, -0.1),
    }
    group, pair = {
        "txt": ("GROUP = {0}\n{1}END_GROUP = {0}\n", "  {0} = {1}\n"),
        "xml": ("<{0}>{1}</{0}>", "<{0}>{1}</{0}>"),
    }[metadata]
    inner = (group.format(g, "".join(map(pair.format, v, v.values()))) for g, v in groups.items())
    text = group.format("LANDSAT_METADATA_FILE", "".join(inner))
    (folder / f"{name}_MTL.{metadata}").write_text(text)
    return folder


def native(index):
    step = S2_METRES[S2_BANDS[index]] // 10
    return np.kron(COUNTS[index, ::step, ::step], np.ones((step, step))) / 10_000
