"""The classes of processor that kernels are compiled for, and the one that this process uses."""

import os
from typing import NamedTuple

from llvmlite.binding import get_host_cpu_features, get_process_triple

from gramfit.core.errors import GramfitError


class Processor(NamedTuple):
    name: str
    cpu: str  # LLVM's name for it
    lanes: int  # the floats in a vector: 8 fill an AVX-512 register, 4 an AVX2 one or two smaller
    features: tuple[str, ...] = ()  # those that `cpu` may use and its architecture may lack


_LEVEL_2 = "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"
_LEVEL_3 = *_LEVEL_2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"
_LEVEL_4 = *_LEVEL_3, "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"
_X86_64 = (
    Processor("avx512", "x86-64-v4", 8, _LEVEL_4),
    Processor("avx2", "x86-64-v3", 4, _LEVEL_3),
    Processor("plain", "x86-64", 4),  # it calls the C library's `fma`, which is exact but slow
)

# The fastest comes first. Every 64-bit Arm has vectors and fused multiply-add.
PROCESSORS = (
    _X86_64 if get_process_triple().startswith("x86_64") else (Processor("plain", "generic", 4),)
)


def is_available(processor: Processor) -> bool:
    """Whether this machine can run it. LLVM leaves out what the system hasn't enabled."""
    try:
        present = get_host_cpu_features()
    except RuntimeError:  # LLVM can't tell on every platform
        present = {}
    return all(present.get(feature) for feature in processor.features)


def _choose() -> Processor:
    """The fastest that is available, unless GRAMFIT_PROCESSOR names one."""
    if not (name := os.environ.get("GRAMFIT_PROCESSOR")):
        return next(filter(is_available, PROCESSORS))
    by_name = {processor.name: processor for processor in PROCESSORS}
    if name not in by_name:
        raise GramfitError(
            f"GRAMFIT_PROCESSOR is {name!r}. Set it to {' or '.join(by_name)}, or unset it."
        )
    return by_name[name]


PROCESSOR = _choose()
