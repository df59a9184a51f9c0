"""gramfit show"""

from typing import TYPE_CHECKING, Any

import click

import gramfit as gf
from gramfit.cli.terminal import (
    Command,
    format_option,
    given,
    print_summary,
    print_text,
    refuse_flags,
    reporting,
)
from gramfit.core.errors import GramfitError

if TYPE_CHECKING:
    from gramfit.report.tables import Format

_QUESTIONS = ("anova", "test", "estimate")
_TABLE_FLAGS = ("table", "name", "label", "digits", "no_stars")


@click.command(cls=Command)
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@format_option
@click.option("--level", type=float, help="What the intervals cover; 0.95 by default.")
@click.option("--anova", type=int, metavar="KIND", help="The analysis of variance: 1, 2 or 3.")
@click.option(
    "--test",
    metavar="RESTRICTION",
    multiple=True,
    help='An F test of "a = b", or of a whole term. Repeat it to test several jointly.',
)
@click.option(
    "--estimate",
    metavar="EXPRESSION",
    multiple=True,
    help='A function of the coefficients, such as "a + 2 * b". May be repeated.',
)
@click.option("--table", is_flag=True, default=None, help="A paper's table, even of one model.")
@click.option("--name", multiple=True, help="A heading in the table. Give one for each model.")
@click.option(
    "--label", nargs=2, multiple=True, metavar="TERM TEXT", help="Rename a term. May be repeated."
)
@click.option("--digits", type=int, help="The table's decimal places; 3 by default.")
@click.option("--no-stars", is_flag=True, default=None, help="Leave the stars out of the table.")
@reporting()
def show(models: tuple[str, ...], format: "Format", **flags: Any) -> None:
    """Print a saved MODEL's summary, or the table of several side by side.

    With --anova, --test or --estimate, print the answer for one model instead.

    \b
    gramfit show small.json large.json --format latex
    gramfit show model.json --test "district"
    """
    options = given(flags)
    if len(models) > 1 or options.keys() & _TABLE_FLAGS:
        refuse_flags(options, (*_QUESTIONS, "level"), "is for one model, and not for a table")
        table = gf.table(
            *map(gf.load, models),
            names=options.get("name"),
            labels=dict(options.get("label", ())),
            digits=options.get("digits", 3),
            stars="no_stars" not in options,
        )
        print_text(table.render(format))
    elif options.keys() & _QUESTIONS:
        _answer(gf.load(models[0]), format, options)
    else:
        print_summary(gf.load(models[0]).summary(**options), format)


def _answer(model: "gf.Model", format: "Format", options: dict[str, Any]) -> None:
    from gramfit.report import render_table

    if "estimate" not in options:
        refuse_flags(options, ["level"], "goes with the summary, or with --estimate")
    if format in ("csv", "json") and len(options.keys() & _QUESTIONS) > 1:
        raise GramfitError(f"--format {format} holds one table. Ask one question at a time.")
    tables = []
    if "anova" in options:
        tables.append(model.anova(options["anova"]).to_dict(as_series=False))
    if "test" in options:
        row = {"test": ", ".join(options["test"]), **model.test(*options["test"])._asdict()}
        tables.append({name: [value] for name, value in row.items()})
    if "estimate" in options:
        estimates = model.estimate(*options["estimate"], level=options.get("level", 0.95))
        tables.append(estimates.to_dict(as_series=False))
    print_text("\n\n".join(render_table(table, format) for table in tables))
