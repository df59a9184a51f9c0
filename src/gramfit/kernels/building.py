"""Bring the object files up to date, for a wheel or for a checkout. A wheel never imports this.

Each module of kernels has an object for each class of processor, named by a hash of all that goes
into it. They are kept in the checkout's `build/kernels`, or where GRAMFIT_BUILD_DIR says.

    python -m gramfit.kernels.building [CLASS ...]    # by default, the class in use
"""

import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from llvmlite.binding import get_process_triple

from gramfit.core.errors import missing_extra
from gramfit.core.threads import thread_count
from gramfit.kernels.catalogue import FOLDER, homes
from gramfit.kernels.processor import PROCESSOR, PROCESSORS, Processor

_ROOT = FOLDER.parents[1]  # the folder that holds the package
_COMPILER = "gramfit.kernels.compiler.__main__"
_IMPORT = re.compile(r"^from (gramfit\S*) import (\([^)]*\)|.*)", re.MULTILINE)
_MOST_COPIES = 4  # each compiles the shared subroutines for itself


@cache
def build(*processors: Processor) -> dict[tuple[str, Processor], Path]:
    """The object of each module for each processor, compiled if it is missing."""
    folder = Path(os.environ.get("GRAMFIT_BUILD_DIR") or _ROOT.parent / "build" / "kernels")
    objects = {
        (module, processor): folder.absolute() / f"{module}.{processor.name}.{_hash(module)}.o"
        for module, processor in product(sorted(set(homes().values())), processors)
    }
    by_lanes = {processor.lanes: processor for processor in reversed(processors)}
    missing: dict[Processor, list[Path]] = {}  # one compiler serves all classes of its lanes
    for (_, processor), path in objects.items():
        if not path.exists():
            missing.setdefault(by_lanes[processor.lanes], []).append(path)
    if missing:
        print(f"Compiling gramfit's kernels into {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        # Compilers that are given the same list share it out by their locks.
        copies = min(max(thread_count() // len(missing), 1), _MOST_COPIES)
        jobs = [job for job in missing.items() for _ in range(min(copies, len(job[1])))]
        with ThreadPoolExecutor(len(jobs)) as pool:
            list(pool.map(lambda job: _run_compiler(*job), jobs))
    return objects


def _run_compiler(processor: Processor, objects: list[Path]) -> None:
    """It needs a process of its own, as Numba's target and LANES are fixed at import."""
    environment = {name: value for name, value in os.environ.items() if "NUMBA_" not in name} | {
        "GRAMFIT_PROCESSOR": processor.name,
        "NUMBA_CPU_NAME": processor.cpu,
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_DISABLE_INTEL_SVML": "1",
        "NUMBA_OPT": "0",  # the compiler optimises once, when a module is whole
        "PYTHONSAFEPATH": "",
    }
    # It finds the package in its working folder. pip's isolated build would take that folder off
    # PYTHONPATH wherever an editable install names it too.
    command = [sys.executable, "-m", _COMPILER, *map(str, objects)]
    subprocess.run(command, cwd=_ROOT, env=environment, check=True)


def _hash(module: str) -> str:
    inputs = _inputs(f"gramfit.kernels.source.{module}") | _inputs(_COMPILER) | _toolchain()
    return hashlib.sha256("\0".join(sorted(inputs)).encode()).hexdigest()[:16]


@cache
def _toolchain() -> frozenset[str]:
    if not (find_spec("numba") and find_spec("filelock")):
        raise missing_extra("build", "Running from a checkout")
    versions = (f"{name} {metadata.version(name)}" for name in ("numba", "llvmlite"))
    return frozenset([get_process_triple(), *versions])


@cache
def _inputs(module: str) -> frozenset[str]:
    """The text of a module and of those in `kernels/` that it uses, and its other constants."""
    text = _file(module).read_text("utf-8")
    found = {text}
    for home, imported in _IMPORT.findall(text):
        for name in re.findall(r"\w+", re.sub(r" as \w+|#.*", "", imported)):
            if not home.startswith("gramfit.kernels"):
                value = getattr(import_module(home), name)
                found.add(name if callable(value) else f"{name} = {value!r}")
            else:
                found |= _inputs(f"{home}.{name}" if _file(home).stem == "__init__" else home)
    return frozenset(found)


@cache
def _file(module: str) -> Path:
    path = _ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


if __name__ == "__main__":
    build(*(each for each in PROCESSORS if each.name in (sys.argv[1:] or [PROCESSOR.name])))
