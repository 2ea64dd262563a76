"""Set up the course in a virtual environment, then use it.

python course.py start [DIR]     open JupyterLab at chapter 00
python course.py test [ARGS]     run every test and every notebook, with pytest's arguments
python course.py site [DIR]      build the course as a web site
python course.py colab [NN ...]  run the chapters on Colab's package versions

`check`, `prefetch`, `doctor` and `grade` are those of `ft-course`. Each takes --help.
"""

import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# For each command, the extras that it needs and what Python runs.
COMMANDS = {
    **{
        name: ("", ["-m", "course_utils.cli", name])
        for name in ("start", "check", "prefetch", "doctor", "grade")
    },
    "test": ("[test]", ["-m", "pytest"]),
    "site": ("[site]", ["-m", "website"]),
    "colab": ("", ["-m", "tools.colab"]),
}


def install(extras: str) -> None:
    """Install the course, unless this pyproject.toml is already installed from this folder."""
    receipt = ENVIRONMENT / f"installed{extras}"
    wanted = os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    if PYTHON.exists() and receipt.exists() and receipt.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. The first time takes a few minutes.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--editable", "." + extras], cwd=ROOT):
        sys.exit("pip could not install the course; its reason is above. See docs/install.md.")
    receipt.write_bytes(wanted)


def run(arguments: list[str], folder: Path) -> int:
    # An editable install puts the clone on the path, so `website` and `tools` are found anywhere.
    process = subprocess.Popen([PYTHON, *arguments], cwd=folder)
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:
            continue  # The child got it too, and Jupyter asks before it shuts down.


def main() -> int:
    command, *arguments = sys.argv[1:] or [""]
    if command not in COMMANDS:
        print(__doc__)
        return 0 if command in ("-h", "--help") else 2
    if sys.version_info < (3, 13):  # noqa: UP036 (this file runs before pip has checked)
        sys.exit(
            f"The course needs Python 3.15, or at least 3.13. This is {sys.version.split()[0]}."
        )
    if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        sys.exit(
            "torch has no build for Intel Macs: use Colab, as docs/colab.md describes. "
            "On Apple silicon, install an arm64 Python."
        )
    extras, program = COMMANDS[command]
    install(extras)
    return run([*program, *arguments], ROOT if command == "test" else Path())


if __name__ == "__main__":
    sys.exit(main())
