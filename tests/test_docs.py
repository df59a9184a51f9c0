"""Every `python` and `sh` block of the manual runs, in order, beside a copy of examples/.

An `output` block must be what the block before it printed.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|output)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("C*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert text.startswith("# ")
    for link in re.findall(r"\]\((?!https?:)([^)#\s]+)[^)\s]*\)", re.sub(r"`[^`]*`", "", text)):
        assert (page.parent / link).exists(), link


@pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capfd):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names, printed = {"__name__": "__main__"}, ""
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "sh":
            subprocess.run(["bash", "-e", "-c", code], check=True)
        elif language == "python":
            exec(compile(code, str(page), "exec"), names)  # noqa: S102
        else:
            assert code.splitlines() == [line.rstrip() for line in printed.splitlines()]
        printed = capfd.readouterr().out
