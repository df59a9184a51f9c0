"""gramfit simulate"""

import click

from gramfit.cli.terminal import format_for, output_to, reporting, tell


@click.command()
@click.option("--rows", default=1000, show_default=True)
@click.option("--features", default=10, show_default=True)
@click.option("--noise", default=0.1, show_default=True, help="Its standard deviation.")
@click.option("--seed", default=0, show_default=True)
@click.option("--output", metavar="FILE", help="Write here instead of to standard output.")
@reporting()
def simulate(rows: int, features: int, noise: float, seed: int, output: str | None) -> None:
    """Write a CSV file with known weights: columns x1, x2, ... and y.

    The true weights go to standard error.
    """
    import polars as pl

    from gramfit.data.simulation import simulate_batches
    from gramfit.report import render_table
    from gramfit.report.frames import write_csv

    format_for(output, "csv")
    batches, true_weights = simulate_batches(rows, features, noise, seed)
    names = [f"x{j + 1}" for j in range(features)]
    with output_to(output) as file:
        write_csv(
            (pl.DataFrame(X, names, orient="row").with_columns(y=y) for X, y in batches), file
        )
    tell(render_table({"term": ["(Intercept)", *names], "true_weight": [0.0, *true_weights]}))
