"""What all commands share: results on standard output, and everything else on standard error."""

import errno
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, BinaryIO

import click

from gramfit.core.errors import GramfitError, GramfitWarning
from gramfit.data.options import ReadOptions

_CLOSED_PIPE = 128 + 13  # the status that a shell shows for a filter that SIGPIPE has ended
_NOT_CSV = (".parquet", ".xlsx", ".xls", ".json", ".gz", ".zip")


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """A flag for each option for reading files."""
    for field in reversed(fields(ReadOptions)):
        several = field.name == "na_values"
        flag = click.option(
            f"--{field.name.replace('_', '-')}",
            help=field.metadata["help"] + " Give it once for each." * several,
            multiple=several,
            callback=_warn_of_lists if several else None,
        )
        command = flag(command)
    return command


def _warn_of_lists(context: click.Context, flag: click.Parameter, words: tuple[str, ...]) -> Any:
    """A comma may be part of a word, as in -99,9, so a list can't be split safely."""
    for word in words:
        if "," in word:
            tell(f"Warning: {word!r} is taken as one word. For several, repeat {flag.opts[0]}.")
    return words


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The flags that were set."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def tell(message: str) -> None:
    click.echo(_harmless(message), err=True)


def announce_compiling() -> None:
    from gramfit import kernels

    kernels.on_first_compile(
        lambda: tell("Compiling for this processor, once. It takes a few seconds.")
    )


@contextmanager
def reporting() -> Iterator[None]:
    """Show warnings as plain lines, and turn a failure into a short message and exit status 1."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", GramfitWarning)
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
        try:
            yield
            sys.stdout.flush()
        except GramfitError as error:
            raise click.ClickException(_harmless(str(error))) from None
        except MemoryError:
            raise click.ClickException("Out of memory. Try a model with fewer columns.") from None
        except OSError as error:
            # Python would try to flush what is left once more, and print a second error.
            sys.stdout = open(os.devnull, "w")  # noqa: SIM115
            if error.errno == errno.EPIPE or "Broken pipe" in str(error):
                sys.exit(_CLOSED_PIPE)
            raise click.ClickException(_harmless(str(error))) from None


@contextmanager
def output_to(path: str | None) -> Iterator[BinaryIO]:
    """A file that appears only once it is whole, or standard output."""
    if path is None or path == "-":
        yield sys.stdout.buffer
        return
    if path.lower().endswith(_NOT_CSV):
        raise GramfitError(f"The output is plain CSV, so don't call it {path}. Use .csv.")
    from gramfit.core.atomic import replacing

    with replacing(path) as draft, draft.open("wb") as file:
        yield file


def refuse_overwriting(output: str | None, inputs: Sequence[str]) -> None:
    if output is None or not os.path.isfile(target := os.path.expanduser(output)):
        return
    for name in inputs:
        source = "/dev/stdin" if name == "-" else os.path.expanduser(name)
        if os.path.exists(source) and os.path.samefile(source, target):
            raise GramfitError(
                f"Writing to {output} would overwrite an input. Choose another name."
            )


def _harmless(message: str) -> str:
    from gramfit.report.escaping import without_controls

    return without_controls(message)
