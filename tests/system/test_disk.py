import errno
import os
import stat
import subprocess
import sys
import threading

import pytest

from resnet_cli.files import write_atomically
from resnet_cli.system import disk

HOLD = """
import pathlib, sys
from resnet_cli.system import disk
with disk.locked(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    sys.stdin.read()
"""


def test_a_lock_keeps_other_processes_out_until_its_holder_is_killed(tmp_path):
    lock, pipes = tmp_path / "lock", dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", HOLD, lock], **pipes) as holder:
        assert holder.stdout.readline().strip() == b"held"
        with pytest.raises(disk.LockedError), disk.locked(lock):
            pass
        holder.kill()
    with disk.locked(lock), pytest.raises(disk.LockedError), disk.locked(lock):
        pass


def test_a_file_that_another_program_is_reading_is_replaced(tmp_path):
    path = tmp_path / "best"
    path.write_bytes(b"old")
    closing = threading.Timer(0.1, path.open("rb").close)
    closing.start()
    write_atomically(path, [b"new"])
    closing.join()
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"new", ["best"])


def test_a_folder_takes_the_place_of_an_empty_one_only(tmp_path):
    for name in "new", "empty", "full":
        (tmp_path / name).mkdir()
    (tmp_path / "new" / "a").touch()
    (tmp_path / "full" / "b").touch()
    with pytest.raises(OSError):
        disk.rename(tmp_path / "new", tmp_path / "full")
    disk.rename(tmp_path / "new", tmp_path / "empty")
    assert sorted(tmp_path.glob("*/*")) == [tmp_path / "empty" / "a", tmp_path / "full" / "b"]


@pytest.mark.parametrize("for_files", [None, errno.EINVAL])
def test_a_drive_that_cannot_sync_is_still_written(for_files, tmp_path, monkeypatch):
    def fsync(descriptor):
        if code := errno.EIO if stat.S_ISDIR(os.fstat(descriptor).st_mode) else for_files:
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    write_atomically(tmp_path / "weights", [b"whole"])
    assert (tmp_path / "weights").read_bytes() == b"whole"
