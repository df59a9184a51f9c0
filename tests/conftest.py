import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data that belongs to others."""
    folder = Path(os.environ.get("GRAMFIT_DATA", ROOT.parent / "shared"))
    if not (folder / "nist").is_dir():
        pytest.skip("no reference data: set GRAMFIT_DATA")
    return folder
