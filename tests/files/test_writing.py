import os
import signal
import subprocess
import sys

import pytest

from persona_test.files.writing import remove_abandoned_files, replacing, write_text

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL and locks on folders")

KILLED = """
import os, signal, sys
from persona_test.files.writing import replacing

with replacing(sys.argv[1]) as file:
    file.write("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("clean_up", [remove_abandoned_files, lambda folder: write_text(folder / "notes.tmp", "mine")])
def test_what_a_killed_save_left_is_removed_and_nothing_else(tmp_path, clean_up):
    kept = {"baseline.json": "old", "notes.tmp": "mine", f".{'0' * 32}.tmp": "another program's"}
    for name, text in kept.items():
        (tmp_path / name).write_text(text)
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "baseline.json"]).returncode == -signal.SIGKILL
    assert len(list(tmp_path.iterdir())) == len(kept) + 1
    clean_up(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == kept


def test_a_save_in_progress_is_left_alone(tmp_path):
    with replacing(tmp_path / "slow.json") as file:
        remove_abandoned_files(tmp_path)
        write_text(tmp_path / "quick.json", "quick")
        file.write("slow")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"slow.json": "slow", "quick.json": "quick"}


def test_a_folder_that_another_program_locked_is_still_written_and_cleaned_by_age(tmp_path):
    import fcntl

    old, young = (tmp_path / f".persona-test.{digit * 32}.tmp" for digit in "01")
    old.touch()
    young.touch()
    os.utime(old, (0, 0))
    descriptor = os.open(tmp_path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        write_text(tmp_path / "baseline.json", "new")
    finally:
        os.close(descriptor)
    assert set(tmp_path.iterdir()) == {young, tmp_path / "baseline.json"}
