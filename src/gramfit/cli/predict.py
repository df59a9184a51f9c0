"""gramfit predict"""

from typing import TYPE_CHECKING, Any

import click

from gramfit.cli.terminal import (
    Command,
    file_options,
    format_for,
    given,
    output_to,
    refuse_overwriting,
    reporting,
    tell,
)
from gramfit.core.errors import GramfitError

if TYPE_CHECKING:
    from gramfit.fitting.predicting import Unseen
    from gramfit.inference.prediction import Interval


@click.command(cls=Command)
@click.argument("model")
@click.argument("file")
@click.option("--interval", type=click.Choice(["prediction", "confidence"]), help="Add its bounds.")
@click.option("--level", type=float, help="What the interval covers; 0.95 by default.")
@click.option("--weights", metavar="COL", help="The new rows' weights, for prediction intervals.")
@click.option(
    "--unseen",
    type=click.Choice(["error", "missing"]),
    default="error",
    help="With 'missing', a new level leaves its row without a prediction.",
)
@click.option(
    "--format",
    type=click.Choice(["csv", "jsonl", "parquet"]),
    help="By default as the name of the output says, or else csv.",
)
@click.option("--output", metavar="FILE", help="Write here instead of to standard output.")
@file_options
@reporting()
def predict(
    model: str,
    file: str,
    interval: "Interval | None",
    level: float | None,
    weights: str | None,
    unseen: "Unseen",
    format: str | None,
    output: str | None,
    **read: Any,
) -> None:
    """Copy the rows of FILE, and add what a saved MODEL predicts for each.

    The new columns are named after the response, as fit[log(price)], and are on its scale.
    """
    from gramfit.fitting.predicting import copy_with_predictions, for_unseen
    from gramfit.report.frames import write_csv, write_json_lines, write_parquet
    from gramfit.storage import files

    refuse_overwriting(output, [model, file])
    if weights and interval != "prediction":
        raise GramfitError("--weights goes with --interval prediction.")
    if level is not None and not interval:
        raise GramfitError("--level goes with --interval.")
    level, format = 0.95 if level is None else level, format_for(output, format)
    result = for_unseen(files.read(model), unseen)
    table, frames = copy_with_predictions(
        result, file, given(read), interval, level, weights, typed=format != "csv"
    )
    with output_to(output) as stream:
        if format == "csv":
            separator = "," if table.separator == " " else table.separator
            write_csv(frames, stream, separator, table.decimal == ",")
        else:
            (write_parquet if format == "parquet" else write_json_lines)(frames, stream)
    for note in table.notes:  # complete only after the pass
        tell(f"Note: {note}")
