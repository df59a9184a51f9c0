"""Draw the picture in docs/learning.md: three kinds of descent, and a rate that is too large."""

from itertools import islice
from pathlib import Path

from matplotlib.figure import Figure

from gramfit import scratch

RUNS = {
    "batch: all 200 rows, rate 0.1": (0.1, None),
    "mini-batch: 20 rows, rate 0.3": (0.3, 20),
    "stochastic: one row, rate 0.1": (0.1, 1),
    "batch, rate 0.6: too large": (0.6, None),
}


def main():
    X, y, _ = scratch.simulate(rows=200, features=3, noise=0.1, seed=0)
    bias, *weights = scratch.normal_equation(X, y, decimals=None)
    fits = [bias + sum(w * x for w, x in zip(weights, row, strict=True)) for row in X]
    least = sum((fit - target) ** 2 for fit, target in zip(fits, y, strict=True)) / len(y)
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for order, (label, (rate, size)) in enumerate(RUNS.items()):
        losses = [loss for _, _, loss in islice(scratch.descent_steps(X, y, rate, size), 300)]
        axes.plot(range(1, 301), losses, label=label, linewidth=1 if size else 2, zorder=9 - order)
    axes.axhline(least, color="black", linestyle=":", linewidth=1, label="the least possible")
    axes.set(xlabel="Step", ylabel="Mean squared error", yscale="log", ylim=(least / 1.5, 20))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(Path(__file__).parent.parent / "docs" / "pictures" / "descent.png", dpi=90)


if __name__ == "__main__":
    main()
