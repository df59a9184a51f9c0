"""A file on this machine that is read several times, and must stay the same meanwhile."""

import contextlib
import copy
import lzma
import os
import stat
import sys
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from gramfit.core.errors import GramfitError, first_line, suggestion

Unpack = Callable[[IO[bytes]], Any]  # from a file's bytes to an open file of what they hold

_MAGIC_BYTES = 512
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class NotATable(GramfitError):
    """A file of some other sort, which in an archive is passed over."""


def is_open_file(value: object) -> bool:
    """pandas' readers of chunks have `read` too, and a frame may have a column of that name."""
    return callable(getattr(value, "read", None)) and (
        hasattr(value, "readline") or not hasattr(value, "__iter__")
    )


def is_library_fault(error: BaseException, *kinds: type[BaseException]) -> bool:
    """Whether it is of these kinds, or a panic in Rust, whose class differs in each library."""
    is_panic = type(error).__name__ == "PanicException"
    return is_panic or (isinstance(error, kinds) and not isinstance(error, GramfitError))


class File:
    """A local path. What can be read only once is copied to a file that lives as long as this."""

    packing = ""  # such as gzip, if the content is unpacked as it is read
    encoding: str | None = None  # known if it was given as an open file of text
    assumed_1252 = False  # any bytes pass for Windows-1252, so messages must say that it was used
    depth = 0  # how many compressed files and archives it lies within
    _unpack: Unpack | None = None
    _outer: "File | None" = None

    def __init__(self, given: str | os.PathLike[str] | IO[Any]) -> None:
        if not isinstance(given, str | os.PathLike):
            name = getattr(given, "name", None)
            self.name = name if isinstance(name, str) else "the open file"
            self._spool_open_file(given)
        elif given == "-":
            self.name = "standard input"
            self._spool(sys.stdin.buffer)
        else:
            self.name = os.fsdecode(given)
            self.path = os.path.abspath(os.path.expanduser(self.name))
            with self.reading():
                if stat.S_ISFIFO(mode := self._mode()):
                    with open(self.path, "rb") as pipe:
                        self._spool(pipe)
                elif not stat.S_ISREG(mode):
                    raise GramfitError(f"{self.name} is not a regular file.")
        self._first_look()

    def __fspath__(self) -> str:
        return self.path

    @property
    def place(self) -> str:
        """The name, for a message that may quote the file's text."""
        caveat = " (read as Windows-1252; for another encoding pass encoding=, or --encoding)"
        return self.name + caveat * self.assumed_1252

    @contextlib.contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], Callable[[], int]]]:
        """The content, and a function that tells how many bytes of the disk's file are read."""
        with (
            self.reading(),
            open(self.path, "rb") as raw,
            self._unpack(raw) if self._unpack else raw as content,
        ):
            yield content, raw.tell

    def content(self, packing: str, unpack: Unpack, name: str | None = None) -> "File":
        """The file within this compressed file or archive."""
        outer = self.on_disk()
        inner = copy.copy(outer)
        inner._outer = outer  # whose temporary copy must last
        inner.name, inner.packing, inner._unpack = name or self.name, packing, unpack
        inner.depth += 1
        inner._first_look()
        return inner

    def on_disk(self, suffix: str = "") -> "File":
        """The content at a path with this ending, for a library to read: a copy, if need be."""
        if not self.packing and self.path.lower().endswith(suffix):
            return self
        plain = copy.copy(self)
        with self.open() as (content, _):
            plain._spool(content, suffix)
        plain.packing, plain._unpack = "", None
        plain._first_look()
        return plain

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Report the errors of the system, and those of unpacking, as ours."""
        try:
            yield
        except (OSError, *_DAMAGE) as error:
            if self.packing and getattr(error, "errno", None) is None:
                raise self.damaged(self.packing, error) from None
            reason = getattr(error, "strerror", None) or error
            raise GramfitError(f"Can't read {self.name}: {reason}.") from None

    def damaged(self, kind: str, error: BaseException) -> GramfitError:
        reason = first_line(error)[:200]
        return GramfitError(
            f"{self.name} is a damaged or incomplete {kind} file ({reason}). Get a fresh copy."
        )

    def check_unchanged(self) -> None:
        if self._current_stamp() != self._stamp:
            raise GramfitError(
                f"{self.name} changed while it was being read. "
                "Wait until it is complete, or use a copy."
            )

    def _first_look(self) -> None:
        self._stamp = self._current_stamp()
        self.size = self._stamp[0]
        with self.open() as (content, _):
            self.magic = content.read(_MAGIC_BYTES)

    def _current_stamp(self) -> tuple[int, int]:
        with self.reading():
            status = os.stat(self.path)
        return status.st_size, status.st_mtime_ns

    def _mode(self) -> int:
        try:
            return os.stat(self.path).st_mode
        except (FileNotFoundError, ValueError):
            raise GramfitError(f"There is no file {self.name[:200]!r}.{self._advice()}") from None

    def _advice(self) -> str:
        if "://" in self.name:
            return " Only local files are read: download it first."
        if "*" in self.name:
            return " Patterns are not expanded: give a folder, or a list of files."
        folder, name = os.path.split(self.path)
        return suggestion(name, os.listdir(folder)) if os.path.isdir(folder) else ""

    def _spool_open_file(self, stream: IO[Any]) -> None:
        try:
            if hasattr(stream, "readable") and not stream.readable():
                raise ValueError("it is open only for writing")
            self._spool(stream)
        except GramfitError:
            raise
        except ValueError as error:  # it may be closed, or its own decoding may fail
            raise GramfitError(
                f"Can't read {self.name}: {str(error).rstrip('.')}. "
                "Pass its path, or open it in mode 'rb'."
            ) from None
        if not os.path.getsize(self.path):
            raise GramfitError(
                f"There is nothing left to read in {self.name}. If it has been read or written "
                "already, go back to its start with seek(0)."
            )

    def _spool(self, stream: IO[Any], suffix: str = "") -> None:
        """Copy the rest of a stream to a file that only this user can read."""
        import tempfile

        with self.reading():
            handle, self.path = tempfile.mkstemp(suffix, prefix="gramfit-")
            weakref.finalize(self, _remove, self.path, os.getpid())
            with open(handle, "wb") as spool:
                while block := stream.read(1 << 20):
                    if isinstance(block, str):
                        self.encoding, block = "utf-8", block.encode()
                    spool.write(block)


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves it to its parent
        Path(path).unlink(missing_ok=True)


@contextlib.contextmanager
def progress(name: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """A function to call with the amount read so far. A long pass shows it on a terminal."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda done: None
        return
    from tqdm import tqdm

    label = os.path.basename(name)
    with tqdm(desc=label, total=total, unit=unit, unit_scale=True, delay=1, leave=False) as bar:
        yield lambda done: bar.update(done - bar.n)
