"""What a band is, and which bands of two lists are the same."""

from rsclass.bands.band import Band
from rsclass.bands.pairing import find_band, pair_bands, same_band

__all__ = ["Band", "find_band", "pair_bands", "same_band"]
