"""gramfit fit"""

import os
import re
import sys
import warnings
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

import gramfit as gf
from gramfit.cli.terminal import (
    Command,
    file_options,
    format_option,
    given,
    print_summary,
    print_text,
    refuse_flags,
    refuse_overwriting,
    reporting,
)
from gramfit.core.errors import GramfitError, GramfitWarning
from gramfit.estimators.registry import ESTIMATORS

if TYPE_CHECKING:
    from gramfit.report.tables import Format

_METHODS = {entry.flag: entry for entry in ESTIMATORS.values() if entry.flag}
_METHOD_FLAGS = (
    "learning_rate",
    "iterations",
    "alpha",
    "l1_ratio",
    "standardize",
    "folds",
    "seed",
    "one_se",
    "restrictions",
    "lower",
    "upper",
    "total",
)
_SINGLE_FIT_FLAGS = ("method", "level", "save", "plot", "select")
_ERROR_FLAGS = ("errors", "lags", "cluster")
_WINDOW_FLAGS = ("on", "min_rows", "std_errors", "statistics", "halflife")


@click.command(cls=Command)
@click.argument("formula")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--where", metavar="CONDITION", help='Use only such rows: "age >= 18 & area < 200".')
@click.option("--time", metavar="COL", help="The time, for lag, lead, diff and HAC errors.")
@click.option("--unit", metavar="COL", multiple=True, help="The firm or person that time runs in.")
@click.option("--weights", metavar="COL", help='The column of weights, or an expression: "1 / h".')
@click.option(
    "--weight-kind", metavar="KIND", help="precision (the default, as in R) or frequency."
)
@click.option("--errors", metavar="KIND", help="classical (the default), HC0 to HC3, or HAC.")
@click.option("--lags", type=int, help="For HAC (Newey-West) errors.")
@click.option(
    "--cluster", metavar="COL", multiple=True, help="Cluster the errors. Repeat for several ways."
)
@click.option("--level", type=float, help="What the intervals cover; 0.95 by default.")
@click.option("--by", metavar="COL", multiple=True, help="Fit each group. May be repeated.")
@click.option("--predict", metavar="FILE", help="With --by: predict each row by its group's fit.")
@click.option(
    "--window", metavar="N", help="Fit rolling windows: rows, a span (30d) or 'expanding'."
)
@click.option("--on", metavar="COL", help="The time column, for a window that is a span.")
@click.option("--min-rows", type=int, help="The fewest complete rows that a window may have.")
@click.option("--std-errors", is_flag=True, default=None, help="Add each window's standard errors.")
@click.option(
    "--statistics",
    is_flag=True,
    default=None,
    help="Add each window's n, r_squared, sigma, fit, residual and forecast.",
)
@click.option("--halflife", metavar="N", help="Halve windows' weights every N rows, or span (30d).")
@click.option("--method", type=click.Choice(list(_METHODS)), help="Exact least squares by default.")
@click.option("--learning-rate", type=float, help="For plain gradient descent.")
@click.option("--iterations", type=int, help="The number of steps of descent.")
@click.option("--alpha", type=float, help="The penalty; cross-validated by default.")
@click.option("--l1-ratio", type=float, help="The lasso's share of an elastic net.")
@click.option(
    "--standardize/--no-standardize", default=None, help="Scale columns to penalise them."
)
@click.option("--folds", type=int, help="For cross-validation.")
@click.option("--seed", type=int, help="For the choice of folds.")
@click.option(
    "--one-se", is_flag=True, default=None, help="Choose alpha by the one-standard-error rule."
)
@click.option(
    "--restrictions",
    "--restrict",
    metavar="TEXT",
    multiple=True,
    help='For --method constrained: "a + b = 1" or "a >= 0". May be repeated.',
)
@click.option("--lower", type=float, help="A lower bound on every slope.")
@click.option("--upper", type=float, help="An upper bound on every slope.")
@click.option("--total", type=float, help="What the slopes add up to.")
@click.option("--select", type=click.Choice(["aic", "bic"]), help="Keep the terms that it chooses.")
@click.option(
    "--search",
    type=click.Choice(["stepwise", "exhaustive"]),
    help="For --select; stepwise by default.",
)
@format_option
@click.option("--save", metavar="MODEL", help="Save the model, for `show` and `predict`.")
@click.option("--plot", metavar="IMAGE", help="Draw diagnostics in a .png, .svg or .pdf file.")
@file_options
@reporting()
def fit(formula: str, files: tuple[str, ...], format: "Format", **flags: Any) -> None:
    """Fit FORMULA, such as "price ~ area + district", to the rows of each FILE.

    A FILE is CSV or other delimited text, JSON Lines, Parquet, Arrow, a workbook, or a Stata, SPSS
    or SAS file, compressed or not; a folder of those; or - for standard input.
    """
    if "~" not in formula and any("~" in word for word in files):
        raise GramfitError('The formula comes first, in quotes: gramfit fit "y ~ x" data.csv')
    options = given(flags)
    if "method" not in options:
        refuse_flags(options, _METHOD_FLAGS, "goes with --method")
    if "select" not in options:
        refuse_flags(options, ("search",), "goes with --select")
    if "window" not in options:
        refuse_flags(options, _WINDOW_FLAGS, "goes with --window")
    else:
        refuse_flags(options, _ERROR_FLAGS, "is for a single fit or for groups, without --window")
    if "by" not in options or "window" in options:
        refuse_flags(options, ("predict",), "goes with --by, without --window")
    if "by" in options or "window" in options:
        refuse_flags(options, _SINGLE_FIT_FLAGS, "is for a single fit, without --by or --window")
        _fit_many(formula, list(files), format, options)
    else:
        _fit_one(formula, list(files), format, options)


def _fit_one(formula: str, files: list[str], format: "Format", options: dict[str, Any]) -> None:
    from gramfit.data.opening import rereadable
    from gramfit.data.options import ReadOptions

    level = options.pop("level", 0.95)
    save, plot = options.pop("save", None), options.pop("plot", None)
    criterion, search = options.pop("select", None), options.pop("search", "stepwise")
    refuse_overwriting(save, files)
    refuse_overwriting(plot, files)
    if save == "-":
        raise GramfitError("--save needs a file's name: standard output is for the report.")
    if save and plot and os.path.abspath(save) == os.path.abspath(plot):
        raise GramfitError("--save and --plot name the same file.")
    if plot:
        from gramfit.report import plots

        plots.check_image_path(plot)
    if "method" in options:
        options["method"] = _method(options)
    data = rereadable(files)  # standard input is kept, for the plot to read again
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GramfitWarning)  # the summary has them
        model = gf.lm(formula, data, **options)
        if criterion:
            model = model.select(criterion, search)
    summary = model.summary(level)
    if save:
        model.save(save)
    if plot:
        read = given({field.name: options.get(field.name) for field in fields(ReadOptions)})
        plots.save_figure(model.plot(data, **read), plot)
    print_summary(summary, format)


def _fit_many(formula: str, files: list[str], format: "Format", options: dict[str, Any]) -> None:
    from gramfit.report import render_table
    from gramfit.report.frames import write_csv, write_json

    if "window" in options:
        window = options["window"]
        options["window"] = int(window) if window.removeprefix("-").isdecimal() else window
    if re.fullmatch(r"-?[0-9]*\.?[0-9]+", options.get("halflife", "")):
        options["halflife"] = float(options["halflife"])
    if [options.get("predict")] == files:  # standard input can be read only once
        options["predict"] = files
    table = (gf.lm_rolling if "window" in options else gf.lm_by)(formula, files, **options)
    if format in ("csv", "json"):
        (write_csv if format == "csv" else write_json)([table], sys.stdout.buffer)
    else:
        print_text(render_table(table.to_dict(as_series=False), format))


def _method(options: dict[str, Any]) -> Any:
    """The method that the flags describe. Its flags leave `options`."""
    kind = _METHODS[options["method"]].load()
    own = [field.name for field in fields(kind)]
    others = tuple(name for name in _METHOD_FLAGS if name not in own)
    refuse_flags(options, others, f"doesn't go with --method {options['method']}")
    return kind(**{name: options.pop(name) for name in own if name in options})
