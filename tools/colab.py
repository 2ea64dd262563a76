"""Build an environment with Colab's packages, and run the set-up cell and the chapters in it."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent


def find_python(given: str | None) -> list[str]:
    if given:
        return [given]
    if sys.version_info[:2] == (3, 13):
        return [sys.executable]
    if shutil.which("py"):
        return ["py", "-3.13"]
    if shutil.which("python3.13"):
        return ["python3.13"]
    sys.exit("Colab has Python 3.13. Name one with --python.")


def rehearse(options: argparse.Namespace, scratch: Path) -> None:
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    settings.setdefault("FT_COURSE_STRICT", "1")

    def call(*command: str | Path) -> None:
        subprocess.run(command, env=settings, cwd=scratch, check=True)

    environment = options.keep.resolve() if options.keep else scratch / "environment"
    python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        call(*find_python(options.python), "-m", "venv", environment)
    else:
        call(python, "-m", "pip", "uninstall", "--quiet", "--yes", "fine-tuning-mechanics")
    call(python, "-m", "pip", "install", "--quiet", "-r", ROOT / "tools/colab-versions.txt")

    upload = scratch / "content"
    call(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", upload, ROOT)
    numbers = options.chapters or ["[0-9][0-9]"]
    chapters = [p for n in numbers for p in sorted(ROOT.glob(f"notebooks/{n.zfill(2)}_*.ipynb"))]
    if len(chapters) < len(numbers):
        sys.exit(f"Not all of {numbers} are chapters.")
    call(python, "-P", ROOT / "tools/colab_kernel.py", upload, *chapters)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python course.py colab", description=__doc__)
    parser.add_argument("chapters", nargs="*", metavar="NN", help="default: all")
    parser.add_argument("--python", metavar="PATH", help="a Python 3.13 (default: look for one)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="reuse the environment in DIR")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        try:
            rehearse(options, Path(scratch))
        except subprocess.CalledProcessError:
            sys.exit("The rehearsal for Colab failed. The reason is above.")


if __name__ == "__main__":
    main()
