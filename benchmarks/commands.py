"""Each `ft-course` command, from a new process. `check` on a real file is under `auditing`."""

import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.timing import timed


def main() -> None:
    with TemporaryDirectory() as folder:
        for arguments in (
            "--help",
            "start mine --no-launch",
            "start theirs --no-launch --student",
            "prefetch --size laptop",
            "prefetch 00 --size laptop --to stick",
            "doctor",
            "grade theirs/04_pad_and_eos.ipynb",
        ):
            command = [sys.executable, "-m", "course_utils.cli", *arguments.split()]
            seconds, done = timed(partial(subprocess.run, command, cwd=folder, capture_output=True))
            print(f"ft-course {arguments}: {seconds:.2f} s, exit code {done.returncode}")
