"""Which kernels there are. Their source is read as text, since importing it needs Numba."""

import re
from functools import cache
from pathlib import Path

from gramfit.kernels.processor import Processor

FOLDER = Path(__file__).parent
INSTALLED = FOLDER / "objects"  # a wheel has this folder, and a checkout doesn't

_DECLARATION = re.compile(r"^@\w*kernel\ndef (\w+)", re.MULTILINE)


@cache
def homes() -> dict[str, str]:
    """Each kernel's name, with that of its module in `source/`."""
    return {
        name: path.stem
        for path in sorted((FOLDER / "source").glob("*.py"))
        for name in _DECLARATION.findall(path.read_text("utf-8"))
    }


def installed_object(module: str, processor: Processor) -> Path:
    return INSTALLED / f"{module}.{processor.name}.o"
