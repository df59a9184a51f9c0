"""Run the benchmarks named, or all of them, each in a process of its own. Prints Markdown."""

import subprocess
import sys
from pathlib import Path

ALL = "accuracy", "arrays", "startup", "descent", "tables", "formats", "inference", "penalties"
ALL += "selection", "wide", "groups", "constraints", "panels", "interfaces", "text_files", "scaling"

if __name__ == "__main__":
    for name in sys.argv[1:] or ALL:
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
