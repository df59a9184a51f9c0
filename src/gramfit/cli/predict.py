"""gramfit predict"""

from typing import TYPE_CHECKING, Any

import click

from gramfit.cli.terminal import (
    announce_compiling,
    file_options,
    given,
    output_to,
    refuse_overwriting,
    reporting,
    tell,
)
from gramfit.core.errors import GramfitError

if TYPE_CHECKING:
    from gramfit.inference.prediction import Interval


@click.command()
@click.argument("model")
@click.argument("file")
@click.option("--interval", type=click.Choice(["prediction", "confidence"]), help="Add its bounds.")
@click.option("--level", type=float, help="What the interval covers; 0.95 by default.")
@click.option("--weights", metavar="COL", help="The new rows' weights, for prediction intervals.")
@click.option("--output", metavar="FILE", help="Write here instead of to standard output.")
@file_options
@reporting()
def predict(
    model: str,
    file: str,
    interval: "Interval | None",
    level: float | None,
    weights: str | None,
    output: str | None,
    **read: Any,
) -> None:
    """Copy the rows of FILE as CSV, and add what a saved MODEL predicts for each.

    The new columns are named after the response, as fit[log(price)], and are on its scale.
    """
    from gramfit.fitting.predicting import copy_with_predictions
    from gramfit.report.frames import write_csv
    from gramfit.storage import files

    announce_compiling()
    refuse_overwriting(output, [model, file])
    if weights and interval != "prediction":
        raise GramfitError("--weights goes with --interval prediction.")
    if level is not None and not interval:
        raise GramfitError("--level goes with --interval.")
    level = 0.95 if level is None else level
    table, frames = copy_with_predictions(
        files.read(model), file, given(read), interval, level, weights
    )
    separator = "," if table.separator == " " else table.separator
    with output_to(output) as stream:
        write_csv(frames, stream, separator, table.decimal == ",")
    for note in table.notes:  # complete only after the pass
        tell(f"Note: {note}")
