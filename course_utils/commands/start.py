"""Copy the chapters that DIR lacks, and open JupyterLab there. Nothing is overwritten."""

import argparse
import json
from pathlib import Path

from course_utils import paths
from course_utils.commands import CommandError

FIRST_CHAPTER = "00_start_here.ipynb"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("my-course"),
        metavar="DIR",
        help="where your copies go (default: %(default)s)",
    )
    parser.add_argument("--no-launch", dest="launch", action="store_false", help="only copy")
    parser.add_argument("--student", action="store_true", help="leave out solutions and outputs")


def run(options: argparse.Namespace) -> int:
    folder = options.folder.expanduser().resolve()
    try:
        _copy_notebooks(folder, options.student)
    except OSError as error:
        raise CommandError(f"Cannot copy the notebooks: {error}. Name another folder.") from None
    print(f"Your notebooks are in {folder}", flush=True)
    if options.launch:
        from jupyterlab.labapp import LabApp

        LabApp.launch_instance([str(folder / FIRST_CHAPTER), f"--ServerApp.root_dir={folder}"])
    return 0


def _copy_notebooks(folder: Path, for_student: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for chapter in paths.chapters():
        target, content = folder / chapter.name, chapter.read_bytes()
        content = _student_copy(content) if for_student else content
        try:
            with target.open("xb") as copy:
                copy.write(content)
            print(f"copied  {chapter.name}")
        except FileExistsError:
            if target.read_bytes() != content:
                print(f"kept    {chapter.name} (yours differs; rename it to get a fresh copy)")


def _student_copy(content: bytes) -> bytes:
    notebook = json.loads(content)
    notebook["cells"] = [
        cell | ({"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {})
        for cell in notebook["cells"]
        if "solution" not in cell["metadata"].get("tags", [])
    ]
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n"
