"""The STAC catalogues known by name. This module stays light, because `--help` imports it."""

CATALOGUES = {
    "earth-search": "https://earth-search.aws.element84.com/v1",
    "planetary-computer": "https://planetarycomputer.microsoft.com/api/stac/v1",
    "cdse": "https://stac.dataspace.copernicus.eu/v1",
    "usgs": "https://landsatlook.usgs.gov/stac-server",
    "dea": "https://explorer.dea.ga.gov.au/stac",
}
