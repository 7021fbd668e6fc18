"""The stated limits. They lie above what real jobs need, and are checked before the work."""

from rsclass.errors import LimitError

BANDS = 2_000
ITEMS = 10_000
PIXELS = 10**12
CLASSES = 1_000
SIGNATURES = 4_000
MAGNITUDE = 9e18  # from here on lie only the stand-ins for nodata
MODEL_BYTES = 1 << 30
MANIFEST_BYTES = 16 << 20
# These are read whole. In memory a CSV of short numbers is some 30 times its size, and a vector
# file of points some 10 times.
TABLE_BYTES = 128 << 20
VECTOR_BYTES = 256 << 20


def require_within(amount: int, limit: int, what: str, remedy: str) -> None:
    """Refuse `amount` of `what` (such as "bands in a.tif") when it is past `limit`."""
    if amount > limit:
        raise LimitError(f"There are {amount:,} {what}, and the limit is {limit:,}. {remedy}")
