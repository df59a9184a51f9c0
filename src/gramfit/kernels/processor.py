"""What the kernels need to know of the processor."""

import os

from llvmlite.binding import get_host_cpu_features

from gramfit.core.errors import GramfitError


def vector_lanes() -> int:
    """The floats in a vector: 8 fill an AVX-512 register, 4 an AVX2 one or a pair of Arm's.

    Either number works on any processor, so GRAMFIT_LANES can choose the other for a test.
    """
    if chosen := os.environ.get("GRAMFIT_LANES"):
        if chosen not in ("4", "8"):
            raise GramfitError(f"GRAMFIT_LANES is {chosen!r}. Set it to 4 or 8, or unset it.")
        return int(chosen)
    try:
        return 8 if get_host_cpu_features().get("avx512f") else 4
    except RuntimeError:  # LLVM can't tell on every platform
        return 4
