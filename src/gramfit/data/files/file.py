"""A file on this machine that is read several times, and must stay the same meanwhile."""

import contextlib
import os
import shutil
import stat
import sys
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from gramfit.core.errors import GramfitError, suggestion


class File:
    """A local path. Standard input and pipes are copied to a file that lives as long as this."""

    def __init__(self, given: str | os.PathLike[str]) -> None:
        self.name = os.fsdecode(given)
        self.path = os.path.abspath(os.path.expanduser(self.name))
        with self.reading():
            if given == "-":
                self.name = "standard input"
                self._spool(sys.stdin.buffer)
            elif stat.S_ISFIFO(mode := self._mode()):
                with open(self.path, "rb") as pipe:
                    self._spool(pipe)
            elif stat.S_ISDIR(mode):
                raise GramfitError(f"{self.name} is a folder. Name the files in it instead.")
            elif not stat.S_ISREG(mode):
                raise GramfitError(f"{self.name} is not a regular file.")
            self._stamp = self._current_stamp()
            self.size = self._stamp[0]
            with open(self.path, "rb") as stream:
                self.magic = stream.read(8)

    def __fspath__(self) -> str:
        return self.path

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Report the system's errors as ours."""
        try:
            yield
        except OSError as error:
            raise GramfitError(f"Can't read {self.name}: {error.strerror or error}.") from None

    def check_unchanged(self) -> None:
        with self.reading():
            if self._current_stamp() != self._stamp:
                raise GramfitError(
                    f"{self.name} changed while it was being read. "
                    "Wait until it is complete, or use a copy."
                )

    def _current_stamp(self) -> tuple[int, int]:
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
            return " Patterns are not expanded: give a list of files."
        folder, name = os.path.split(self.path)
        return suggestion(name, os.listdir(folder)) if os.path.isdir(folder) else ""

    def _spool(self, stream: BinaryIO) -> None:
        import tempfile

        handle, self.path = tempfile.mkstemp(prefix="gramfit-")
        weakref.finalize(self, _remove, self.path, os.getpid())
        with open(handle, "wb") as copy:
            shutil.copyfileobj(stream, copy)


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
