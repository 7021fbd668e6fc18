"""Each zone's hectares of each class, by exactextract, which weighs pixels by their cover."""

import csv
from pathlib import Path

import geopandas
from exactextract import exact_extract
from job import INPUTS, OUTPUT, option

zones = geopandas.read_file(option("--zones"))
# Its other strategy takes twice as long.
found = exact_extract(INPUTS[0], zones, ["unique", "frac", "count"], strategy="raster-sequential")
with Path(OUTPUT).open("w") as file:
    writer = csv.writer(file)
    for number, zone in enumerate(feature["properties"] for feature in found):
        hectares = (zone["frac"] * zone["count"] * 0.09).tolist()
        writer.writerows(
            (number, *row) for row in zip(zone["unique"].tolist(), hectares, strict=True)
        )
print(sum(feature["properties"]["count"] for feature in found))
