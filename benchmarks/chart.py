"""Draw the chart in docs/performance.md: a line for each section, and a dot for each ratio."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
SECTION = re.compile(r"^## ([^\n]+): `\w+`$(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
RATIO = re.compile(r"\| (?:at least )?([\d,.]+)x (?=\|)")


def ratios_by_section(page):
    found = {title: RATIO.findall(text) for title, text in SECTION.findall(page)}
    return {
        title: np.array([float(cell.replace(",", "")) for cell in cells])
        for title, cells in found.items()
        if cells
    }


def main():
    sections = ratios_by_section((DOCS / "performance.md").read_text(encoding="utf-8"))
    figure = Figure(figsize=(9, 1 + 0.35 * len(sections)), layout="constrained")
    axes = figure.subplots()
    for place, ratios in enumerate(sections.values()):
        colours = np.where(ratios < 1, "tab:orange", "tab:blue")
        axes.scatter(ratios, np.full(len(ratios), place), c=colours, alpha=0.6, linewidths=0)
    axes.set_yticks(range(len(sections)), list(sections))
    axes.set(xscale="log", ylim=(len(sections) - 0.5, -0.5))
    axes.set_xlabel("Times as fast as the fastest other library. Each dot is a case; orange loses.")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(axis="y", color="0.92")
    axes.set_axisbelow(True)
    figure.savefig(DOCS / "pictures" / "speed.png", dpi=90)


if __name__ == "__main__":
    main()
