"""Make the object files named on the command line. Each name begins with that of its module.

Any number of these processes may work at once, on the same files or others.
"""

import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gramfit.kernels.compiler.objects import compile_module


def make(path: Path, patience: float) -> None:
    with suppress(Timeout), FileLock(path.with_suffix(".lock"), timeout=patience):
        if not path.exists():
            partial = path.with_suffix(".partial")
            partial.write_bytes(compile_module(path.name.partition(".")[0]))
            partial.replace(path)


if __name__ == "__main__":
    for patience in (0, -1):  # first those that nobody else is making; then wait for the rest
        for argument in sys.argv[1:]:
            make(Path(argument), patience)
