import subprocess
import sys
from pathlib import Path

import pytest

M2PI = Path(sys.executable).with_name("m2pi")


@pytest.mark.parametrize("command", ["run", "predict", "ui", "reproduce"])
def test_each_command_is_found_beside_a_users_own_modules(tmp_path, command):
    for name in ("search.py", "tracking.py"):
        (tmp_path / name).write_text("raise SystemExit('hidden')")
    shown = subprocess.check_output([M2PI, command, "--help"], cwd=tmp_path, text=True)
    assert shown.startswith(f"usage: m2pi {command} [-h]")


def test_flags_and_the_exit_status_pass_through(tmp_path):
    words = [M2PI, "run", "--data", "absent.csv", "--label", "y"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "error: absent.csv: no such file\n")
