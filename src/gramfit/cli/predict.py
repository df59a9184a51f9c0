"""gramfit predict"""

from collections.abc import Iterator
from typing import Any

import click

from gramfit.cli.terminal import (
    announce_compiling,
    file_options,
    given,
    output_to,
    refuse_overwriting,
    reporting,
)
from gramfit.core.errors import GramfitError, MissingColumn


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
    interval: str | None,
    level: float | None,
    weights: str | None,
    output: str | None,
    **read: Any,
) -> None:
    """Copy the rows of FILE as CSV, and add what a saved MODEL predicts for each.

    The new columns are named after the response, as fit[log(price)], and are on its scale.
    """
    import polars as pl

    from gramfit.fitting.table_inputs import table_to_predict
    from gramfit.inference import prediction
    from gramfit.report.frames import write_csv
    from gramfit.storage import files

    announce_compiling()
    refuse_overwriting(output, [model, file])
    if weights and interval != "prediction":
        raise GramfitError("--weights goes with --interval prediction.")
    if level is not None and not interval:
        raise GramfitError("--level goes with --interval.")
    result = files.read(model)
    column, predictor = None, prediction.point_predictor(result)
    if interval:
        column = prediction.weight_column(result, interval, weights)
        level = 0.95 if level is None else level
        predictor = prediction.interval_predictor(result, interval, level, None)
    try:
        table, encode = table_to_predict(result, file, given(read), column)
    except MissingColumn as error:
        raise prediction.explained(error, column) from None

    def frames() -> Iterator[pl.DataFrame]:
        for batch, cells in table.verbatim():
            for name, values in predictor(encode(batch)).items():
                name = f"{name}[{result.design.response}]"
                while name in cells.columns:  # from an earlier prediction, which must survive
                    name += "_"
                cells = cells.with_columns(pl.Series(name, values))
            yield cells

    separator = "," if table.separator == " " else table.separator
    with output_to(output) as stream:
        write_csv(frames(), stream, separator, table.decimal == ",")
