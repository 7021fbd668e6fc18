"""STAC items as products."""
