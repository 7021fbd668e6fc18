"""Land-cover maps from multiband satellite images. The functions mirror the commands."""

import lazy_loader

__version__ = "0.3.0"

# Each name of __init__.pyi loads on first use, so that a script imports only what its job needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
