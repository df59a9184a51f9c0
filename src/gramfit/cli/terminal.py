"""What all commands share: results on standard output, and everything else on standard error."""

import errno
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from gramfit.core.errors import GramfitError, GramfitWarning
from gramfit.core.habits import KEYWORDS
from gramfit.data.options import ReadOptions

if TYPE_CHECKING:
    from gramfit.report import Summary
    from gramfit.report.tables import Format

_CLOSED_PIPE = 128 + 13  # the status that a shell shows for a filter that SIGPIPE has ended
_ROW_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_OTHER_SUFFIXES = (".xlsx", ".xls", ".json", ".gz", ".zip")
# SciPy copies every name of NumPy's, which would load these: a fifth of a short run.
_UNUSED_MODULES = ("numpy.f2py", "numpy.testing", "numpy.polynomial", "numpy.fft")

format_option = click.option(
    "--format",
    type=click.Choice(["text", "json", "csv", "markdown", "latex", "html"]),
    default="text",
)


class Command(click.Command):
    """A command that answers other programs' flags with a pointer to its own."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            name = error.option_name
            if pointer := KEYWORDS.get(name.removeprefix("--").replace("-", "_")):
                raise click.UsageError(f"There is no option {name}. {pointer}", ctx) from None
            raise

    def invoke(self, ctx: click.Context) -> Any:
        for name in _UNUSED_MODULES:
            _import_lazily(name)
        return super().invoke(ctx)


def _import_lazily(name: str) -> None:
    """Have a package's module run only once something in it is used."""
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec and spec.loader:
        spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        package, _, last = name.rpartition(".")
        setattr(sys.modules[package], last, module)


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


def refuse_flags(options: Mapping[str, Any], names: Sequence[str], reason: str) -> None:
    for name in names:
        if name in options:
            raise GramfitError(f"--{name.replace('_', '-')} {reason}.")


def print_text(text: str) -> None:
    """In UTF-8 whatever the locale: names may be in any script."""
    sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()


def print_summary(summary: "Summary", format: "Format") -> None:
    print_text(summary.render(format))
    # A terminal that shows the report has just shown these.
    if format in ("csv", "json") or not sys.stdout.isatty():
        for remark in summary.remarks:
            if format == "csv" or remark.startswith("Warning"):
                tell(remark)


def tell(message: str) -> None:
    click.echo(_harmless(message), err=True)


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
    from gramfit.core.atomic import replacing

    with replacing(path) as draft, draft.open("wb") as file:
        yield file


def format_for(path: str | None, asked: str | None) -> str:
    """The format in which to write rows: as asked, or as the file's name says, or else CSV."""
    suffix = os.path.splitext(path or "")[1].lower()
    format = asked or _ROW_FORMATS.get(suffix, "csv")
    if suffix in _OTHER_SUFFIXES or _ROW_FORMATS.get(suffix, format) != format:
        kind = "plain CSV" if format == "csv" else format
        raise GramfitError(f"The output is {kind}, so don't call it {path}. Use .{format}.")
    return format


def refuse_overwriting(output: str | None, inputs: Sequence[str]) -> None:
    if output is None or output == "-":
        return
    target = os.path.expanduser(output)
    for name in inputs:
        source = "/dev/stdin" if name == "-" else os.path.expanduser(name)
        if os.path.isdir(source) and Path(target).resolve().is_relative_to(Path(source).resolve()):
            raise GramfitError(
                f"{output} is inside the input folder {name}, where it would be read as data. "
                "Write it somewhere else."
            )
        if os.path.isfile(target) and os.path.exists(source) and os.path.samefile(source, target):
            raise GramfitError(
                f"Writing to {output} would overwrite an input. Choose another name."
            )


def _harmless(message: str) -> str:
    from gramfit.report.escaping import without_controls

    return without_controls(message)
