"""Make the object files named on the command line, each as MODULE.CLASS.HASH.o.

Their classes must have this process's LANES. Any number of these processes may work at once.
"""

import gc
import sys
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from filelock import FileLock, Timeout
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen

from gramfit.kernels.compiler.objects import object_code
from gramfit.kernels.processor import PROCESSOR, PROCESSORS


def make(module: str, paths: list[Path], patience: float) -> None:
    """One module's objects, unless another process holds their lock for too long."""
    lock = paths[0].with_name(f"{module}.{PROCESSOR.lanes}{paths[0].suffixes[1]}.lock")
    with suppress(Timeout), FileLock(lock, timeout=patience):
        for path in paths:
            if not path.exists():
                (processor,) = (each for each in PROCESSORS if f".{each.name}." in path.name)
                partial = path.with_suffix(".partial")
                partial.write_bytes(object_code(module, processor))
                partial.replace(path)


def _do_nothing(*_: object) -> None:
    pass


if __name__ == "__main__":
    # These two steps make machine code to run in this process, where only LLVM's code is wanted.
    JITCodeLibrary._finalize_specific = JITCPUCodegen.set_env = _do_nothing
    gc.disable()  # Numba's objects nearly all stay alive, so looking for garbage only takes time
    objects = sorted(map(Path, sys.argv[1:]))
    for patience in (0, -1):  # first those that nobody else is making; then wait for the rest
        for module, paths in groupby(objects, lambda path: path.name.partition(".")[0]):
            make(module, list(paths), patience)
