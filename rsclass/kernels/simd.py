"""The vector operations of `intrinsics`, by names that need no numba until a kernel is compiled."""

from typing import TYPE_CHECKING

from rsclass.kernels.loader import Intrinsic

if TYPE_CHECKING:
    from rsclass.kernels.intrinsics import *  # noqa: F403
else:

    def __getattr__(name: str) -> Intrinsic:
        if name.startswith("_"):
            raise AttributeError(name)
        return Intrinsic(name)
