"""A checkout compiles a module again when something in it has changed, and only then."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gramfit
from gramfit.kernels.catalogue import INSTALLED

pytestmark = pytest.mark.skipif(INSTALLED.is_dir(), reason="a wheel never compiles")

HASHES = """
from gramfit.kernels import building, homes
print(*{module + "." + building._hash(module) for module in homes().values()})
"""
ANSWER = """
from gramfit.kernels.source.compiling import kernel


@kernel
def answer(x: int) -> tuple[int, bool]:
    return x + 41, x > 0
"""


@pytest.fixture
def package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(gramfit.__file__).parent, tmp_path / "gramfit", ignore=ignored)


def start(package, code):
    folders = {"PYTHONPATH": str(package.parent), "GRAMFIT_BUILD_DIR": str(package.parent / "out")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | folders, **pipes)


def test_a_change_outdates_the_modules_that_depend_on_it(package):
    def hashes():
        return set(start(package, HASHES).communicate()[0].split())

    def outdated_by(file, addition):
        before = hashes()
        with open(package / file, "a") as opened:
            opened.write(addition)
        return {each.partition(".")[0] for each in hashes() - before}

    assert outdated_by("kernels/source/fits.py", "# edited\n") == {"fits", "windows"}
    assert outdated_by("core/rows.py", "# edited\n") == set()
    assert outdated_by("core/rows.py", "MIN_WEIGHT = 1e-50\n") == {"fits", "small_fit", "windows"}
    assert len(outdated_by("kernels/constants.py", "# edited\n")) == len(hashes())


def keep_one_kernel(package):
    for path in (package / "kernels" / "source").glob("*.py"):
        if "kernel\ndef " in path.read_text("utf-8"):
            path.unlink()
    (package / "kernels" / "source" / "trial.py").write_text(ANSWER)


def test_the_compiler_finds_a_package_that_pip_hides(package):
    keep_one_kernel(package)
    folder = str(package.parent)
    (package.parent / "sitecustomize.py").write_text(f"import sys; sys.path.remove({folder!r})")
    code = f"import sys; sys.path.insert(0, {folder!r}); from gramfit import kernels as k"
    output, notes = start(package, code + "; print(k.answer(1))").communicate()
    assert output == "(42, True)\n", notes


def test_two_processes_at_once_compile_a_new_kernel_for_all_later_ones(package):
    keep_one_kernel(package)
    code = "from gramfit import kernels; print(kernels.answer(1))"
    first = [start(package, code) for _ in range(2)]
    (output, notes), (other_output, other_notes) = (run.communicate() for run in first)
    assert output == other_output == "(42, True)\n", notes
    assert "Compiling" in notes + other_notes
    assert start(package, code).communicate() == (output, "")
