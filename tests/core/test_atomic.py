import errno
import os
import subprocess
import sys

import pytest

from gramfit import GramfitError
from gramfit.core.atomic import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    return path


def write(path):
    with replacing(path) as draft:
        draft.write_text("new")


def test_the_target_changes_only_at_the_end(old):
    with replacing(old) as draft:
        draft.write_text("new")
        assert (old.read_text(), draft.suffix) == ("old", ".csv")
    assert (old.read_text(), os.listdir(old.parent)) == ("new", ["out.csv"])


@pytest.mark.parametrize(
    ("failure", "seen"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), GramfitError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failure_leaves_the_old_file_and_no_litter(old, failure, seen):
    with pytest.raises(seen), replacing(old) as draft:
        draft.write_text("half")
        raise failure
    assert (old.read_text(), os.listdir(old.parent)) == ("old", ["out.csv"])


@pytest.mark.parametrize(
    ("name", "message"), [("no/a.csv", "doesn't exist"), (".", "folder"), ("new/", "folder")]
)
def test_places_that_cannot_be_written(tmp_path, name, message):
    with pytest.raises(GramfitError, match=message):
        write(os.path.join(tmp_path, os.path.normcase(name)))


@posix
def test_permissions_are_ordinary_or_kept(old):
    write(old.with_name("fresh"))
    assert old.with_name("fresh").stat().st_mode == old.stat().st_mode
    old.chmod(0o640)
    write(old)
    assert old.stat().st_mode & 0o777 == 0o640


@posix
def test_a_link_is_followed(old):
    link = old.with_name("link")
    link.symlink_to(old)
    write(link)
    assert link.is_symlink() and old.read_text() == "new"


@posix
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(pipe)
        assert reader.read() == "new" and pipe.is_fifo()


@posix
def test_redirected_standard_output_is_not_replaced(old):
    code = (
        "from gramfit.core.atomic import *\nwith replacing('/dev/stdout') as p: p.write_text('new')"
    )
    with old.open("w+") as output:
        subprocess.run([sys.executable, "-c", code], stdout=output, check=True)
        output.seek(0)
        assert output.read() == "new"
