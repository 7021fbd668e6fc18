from rsclass.bands.names import numbered_bands

__all__ = ["numbered_bands"]
