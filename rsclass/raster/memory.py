"""The memory ceiling of a sweep on two threads, and its shares. More threads bring more tiles."""

CEILING_BYTES = 400 << 20
_PROGRAM_BYTES = 184 << 20  # Python, the libraries, a model, and results that wait to be written

GDAL_CACHE_BYTES = 24 << 20
BLOCK_CACHE_BYTES = 80 << 20
MOST_TILE_BYTES = (CEILING_BYTES - _PROGRAM_BYTES - GDAL_CACHE_BYTES - BLOCK_CACHE_BYTES) // 2
TILE_BYTES = 24 << 20  # where a larger tile gains nothing
HALO_TILE_BYTES = 40 << 20
