"""How one of our rasters was made, as its tags record it."""

import json
from typing import Any

from rsclass.errors import ImageError
from rsclass.raster.file import Raster


def read_provenance(raster: Raster) -> dict[str, Any]:
    """Empty for another program's raster."""
    try:
        return dict(json.loads(raster.tags.get("RSCLASS_PROVENANCE", "{}")))
    except (ValueError, TypeError) as error:
        raise ImageError(
            f"The provenance in the tags of {raster.path} is damaged. Make it again."
        ) from error
