"""Write a file whole, or not at all."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gramfit.core.errors import GramfitError

# These stand for a file that is already open, even when the shell made it an ordinary one.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` if the block ends without error.

    A pipe or a device can't be replaced, so it is yielded itself.
    """
    target = Path(os.path.expanduser(path))
    try:
        if target.is_dir() or os.fspath(path).endswith(os.sep):
            raise OSError(errno.EISDIR, "That is a folder; give the name of a file")
        if str(target).startswith(_DESCRIPTORS) or (target.exists() and not target.is_file()):
            yield target
        else:
            with _draft_of(Path(os.path.realpath(target))) as draft:
                yield draft
    except BrokenPipeError:
        raise  # the reader has seen enough, as `head` does: the caller decides what that means
    except OSError as error:
        raise GramfitError(
            f"Can't write {os.fspath(path)!r}. {error.strerror or error}."
        ) from error


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, f"The folder {str(target.parent)!r} doesn't exist")
    old_mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    if old_mode is not None and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, "The file is read-only")

    # The suffix stays, because some writers choose their format by it.
    draft = target.with_name(f".gramfit-{os.urandom(8).hex()}{target.suffix[:16]}")
    draft.touch(0o666 if old_mode is None else 0o600, exist_ok=False)
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())  # a full disk may show no sooner than this
        if old_mode is not None:
            draft.chmod(old_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
