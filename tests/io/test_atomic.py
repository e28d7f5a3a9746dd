import subprocess
import sys

import pytest

from tfspectral import InputError
from tfspectral.io.atomic import require_free, staged, write_text
from tfspectral.threads import in_parallel

KILLED = """
import os, sys, pathlib
from tfspectral.io.atomic import staged
with staged(pathlib.Path(sys.argv[1])) as temporary:
    temporary.write_text("half")
    os.kill(os.getpid(), 9)
"""


def test_the_next_write_clears_what_a_killed_one_left(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "first.txt"])
    assert list(tmp_path.rglob("first.txt")) and not (tmp_path / "first.txt").exists()
    write_text(tmp_path / "second.txt", "whole")
    assert [file.name for file in tmp_path.iterdir()] == ["second.txt"]


def test_a_write_in_progress_is_left_alone(tmp_path):
    with staged(tmp_path / "slow.txt") as temporary:
        temporary.write_text("slow")
        write_text(tmp_path / "quick.txt", "quick")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"slow.txt": "slow", "quick.txt": "quick"}


def test_many_writers_share_a_folder(tmp_path):
    def write(number):
        with staged(tmp_path / str(number % 50)) as temporary:
            temporary.write_text("whole")

    in_parallel(write, range(2000), workers=8)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["whole"] * 50


def test_an_existing_file_needs_overwrite_and_an_input_is_never_replaced(tmp_path):
    old, link = tmp_path / "old.txt", tmp_path / "link.txt"
    old.write_text("measured")
    link.symlink_to(old)
    require_free([tmp_path / "new.txt"], [old, None], overwrite=False)
    require_free([old], [], overwrite=True)
    with pytest.raises(InputError, match="old.txt exists already.*--overwrite"):
        require_free([old], [], overwrite=False)
    with pytest.raises(InputError, match="old.txt is an input"):
        require_free([old], [link], overwrite=True)
