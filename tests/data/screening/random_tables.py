"""Seeded tables of ordinary data, and the same with totals planted in them."""

import numpy as np
import polars as pl

KINDS = {
    "small integers": lambda rng, n: rng.integers(0, rng.choice([3, 6, 10, 100]), n),
    "counts": lambda rng, n: rng.poisson(rng.choice([0.3, 2, 20, 90]), n),
    "heavy counts": lambda rng, n: np.floor(rng.pareto(1.0, n) * rng.choice([1, 10, 1000])),
    "heavy amounts": lambda rng, n: rng.lognormal(3, 2, n).round(2),
    "prices": lambda rng, n: (np.ceil(rng.lognormal(2.5, 1, n)) - 0.01).round(2),
    "round prices": lambda rng, n: rng.choice([5, 10, 20, 25, 50, 100, 200, 500], n),
    "dummy": lambda rng, n: (rng.random(n) < rng.choice([2 / n, 0.5])).astype(int),
    "cumulative": lambda rng, n: rng.poisson(rng.choice([1, 30]), n).cumsum(),
    "walk": lambda rng, n: rng.integers(-5, 6, n).cumsum(),
    "centred": lambda rng, n: rng.normal(0, 10, n).round(rng.integers(0, 3)),
    "measured": lambda rng, n: rng.normal(50, 10, n).round(1),
}


def ordinary(rng, rows=None):
    """Columns of 3 to 1,000 rows, mostly few: short tables have the most coincidences."""
    rows = rows or int(3 * (1000 / 3) ** rng.random() ** 2)
    columns = [KINDS[kind](rng, rows) for kind in rng.choice(list(KINDS), rng.integers(2, 6))]
    if rng.random() < 0.2:
        columns[1] = (columns[0] * rng.choice([2, 1.19])).round(2)
    values = np.array(columns, dtype=float).T
    return values[np.argsort(values[:, 0])] if rng.random() < 0.2 else values


def planted(rng, values, place):
    """The rows with totals among them, and which rows those are."""
    if place in ("first", "middle", "last"):
        at = {"first": 0, "middle": len(values) // 2, "last": len(values)}[place]
        return np.insert(values, at, values.sum(axis=0), axis=0).round(2), [at]
    runs = np.array_split(values, rng.integers(2, max(3, min(len(values) // 3, 12))))
    starts = np.cumsum([0, *map(len, runs)])
    at = list(starts[:-1] if place == "above runs" else starts[1:])
    sums = [run.sum(axis=0) for run in runs]
    if place == "below runs and last":
        at, sums = [*at, len(values)], [*sums, values.sum(axis=0)]
    return np.insert(values, at, sums, axis=0).round(2), list(at + np.arange(len(at)))


def write(values, path, labels=None):
    frame = pl.DataFrame(values, schema=[f"c{j}" for j in range(values.shape[1])], orient="row")
    if labels is not None:
        frame.insert_column(0, pl.Series("name", labels))
    frame.write_csv(path)
    return path
