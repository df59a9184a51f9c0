"""Draw the chart in docs/performance.md, from that page's rows with a target above 1x."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
ROW = re.compile(r"\| (.+) \| \S+ ms \| (.+) \| \S+ ms \| (\S+)x \| (\S+)x(, missed)? \|")


def main():
    found = ROW.findall((DOCS / "performance.md").read_text(encoding="utf-8"))
    cases, peers, ratios, targets, missed = zip(*(r for r in found if float(r[3]) > 1), strict=True)
    ratios, places = [float(ratio) for ratio in ratios], range(len(cases))
    figure = Figure(figsize=(9, 1 + 0.3 * len(cases)), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:orange" if miss else "tab:blue" for miss in missed]
    axes.barh(places, [ratio - 1 for ratio in ratios], 0.6, left=1, color=colours)
    axes.plot([float(target) for target in targets], places, "k|", markersize=14)
    for place, ratio, target, peer in zip(places, ratios, targets, peers, strict=True):
        peer = "fixest or pyfixest" if peer.endswith(" ms") else peer  # panels have a column each
        label = f"{ratio:,.{1 if ratio < 100 else 0}f}x {peer}"
        axes.text(1.1 * max(ratio, float(target)), place, label, va="center")
    axes.set_yticks(places, [case.replace("`", "") for case in cases])
    axes.set(xscale="log", xlim=(0.5, 100 * max(ratios)), ylim=(len(cases), -1))
    axes.set_xlabel("Times as fast as the peer. A tick is the target; orange missed it.")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.axvline(1, color="black", linewidth=0.8)
    figure.savefig(DOCS / "pictures" / "speed.png", dpi=90)


if __name__ == "__main__":
    main()
